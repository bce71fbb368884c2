"""What several files of tests use."""

import os
import subprocess
import sys
from pathlib import Path

import tilemm
import torch

ROOT = Path(__file__).resolve().parents[2]


def same(result, expected):
    torch.testing.assert_close(result, expected, rtol=0, atol=0)


def outputs_and_gradients(model, x):
    y = model(x)
    return y, torch.autograd.grad(y.square().sum(), list(model.parameters()))


def run_python(*arguments, program=None):
    """In a new process, with the package under test. Gives standard output."""
    environment = {**os.environ, "PYTHONPATH": str(Path(tilemm.__file__).parents[1]), "OMP_WAIT_POLICY": "passive"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, input=program, env=environment, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
