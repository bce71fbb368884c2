"""Oclgrind finds no race or bad access in the kernels, and does find each barrier when it is taken out.

Oclgrind exits with 0 whatever it finds, so these tests read its log.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed")

BARRIER = b"barrier(CLK_LOCAL_MEM_FENCE);"
KERNELS = Path(__file__).parents[2] / "src" / "opencl" / "kernels"
BARRIERS = [
    (name, match.start())
    for name in ("pack.cl", "tiled.cl")
    for match in re.finditer(re.escape(BARRIER), (KERNELS / name).read_bytes())
]


def grind(tmp_path, *command, options=()):
    log = tmp_path / "oclgrind.log"
    checks = ["--data-races", "--uniform-writes", "--check-api", "--max-errors", "5", "--log", log]
    run = subprocess.run(
        ["oclgrind", *checks, *options, *command],
        env={**os.environ, "TILEMM_CACHE_DIR": ""},
        capture_output=True,
        text=True,
        timeout=280,
        check=False,
    )
    assert log.exists(), "no call reached Oclgrind: " + run.stdout + run.stderr
    return run, log.read_text()


def assert_clean(run, log):
    assert log == ""
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Oclgrind - " not in run.stderr


@pytest.mark.parametrize(
    ("kernel", "types"),
    [
        ("packed_medium", "f64"),
        ("direct_medium", "c128"),
        ("direct_small", "f64 f16 bf16 u8 i64 c64"),
        ("vector", "i8 c128"),
    ],
)
def test_no_race_or_bad_access(kernels_program, tmp_path, kernel, types):
    assert_clean(*grind(tmp_path, kernels_program, "--kernel", kernel, *types.split()))


def test_every_kernel_conforms(kernels_program, tmp_path):
    conformance = kernels_program.with_name("tilemm_conformance")
    assert_clean(*grind(tmp_path, conformance, "--device", "opencl", "--small", "--type", "f32"))


@pytest.mark.parametrize("limit", ["--max-wgsize 64 --local-mem-size 16384", "--max-wgsize 32 --local-mem-size 9000"])
def test_kernels_shrunk_for_a_small_device(kernels_program, tmp_path, limit):
    assert_clean(*grind(tmp_path, kernels_program, "f32", options=limit.split()))


@pytest.mark.parametrize(("name", "position"), BARRIERS)
def test_a_missing_barrier_is_found(kernels_program, tmp_path, name, position):
    """The kernels' source lies in the program as text, so a copy of the program can have one barrier blanked."""
    program = bytearray(kernels_program.read_bytes())
    start = program.index((KERNELS / name).read_bytes()) + position
    program[start : start + len(BARRIER)] = b" " * len(BARRIER)
    broken = tmp_path / "broken"
    broken.write_bytes(program)
    broken.chmod(0o700)
    _, log = grind(tmp_path, broken, "--kernel", "packed_medium", "f32", options=["--max-wgsize", "32"])
    assert "data race at local memory" in log
