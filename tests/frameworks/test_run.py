"""An unchanged PyTorch program under `tilemm run` and torchrun."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import torch
a = torch.ones(2048, 2048, device={device!r})
assert (torch.nn.functional.linear(a, a, a[0])[:, ::100] == 2049).all()
"""

GRAPH = """
import torch
a, lower = torch.ones(2, 1024, 1024, device="cuda")
def work():
    product = torch.nn.functional.linear(a @ a, a, a[0]) / 2**20
    return torch.linalg.solve_triangular(lower, product, upper=False)
with torch.cuda.stream(torch.cuda.Stream()):
    torch.cuda.synchronize(), work(), torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = work()
for value in 2, 4:
    a.fill_(value), graph.replay()
    assert (result[0] == value**3 + value / 2**20).all() and (result[1:].abs() <= 1e-4).all()
"""


def test_every_rank_is_counted(device, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM.format(device=device))
    with socket.create_server(("127.0.0.1", 0)) as free:
        torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
        torchrun.append(f"--master-port={free.getsockname()[1]}")
    command = [Path(os.environ["TILEMM_BUILD"]) / "bin" / "tilemm", "run", "--report", "report.json", sys.executable]
    subprocess.run(
        [*command, *torchrun, "program.py"], cwd=tmp_path, env=os.environ | {"TILEMM_DEVICE": device}, check=True
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["taken"] == {"calls": 2, "multiply_adds": 2 * 2048**3}
    assert [row["library"] for row in report["routines"]] == ["cublas" if device == "cuda" else "blas"]


@pytest.mark.gpu
def test_a_graph_replays_on_new_data(tmp_path):
    command = [Path(os.environ["TILEMM_BUILD"]) / "bin" / "tilemm", "run", "--report", "report.json", sys.executable]
    subprocess.run([*command, "-c", GRAPH], cwd=tmp_path, env=os.environ | {"TILEMM_DEVICE": "cuda"}, check=True)
    report = json.loads((tmp_path / "report.json").read_text())
    assert {row["routine"]: row["taken"]["gpu"]["calls"] for row in report["routines"]} == {"gemm": 4, "trsm": 2}
