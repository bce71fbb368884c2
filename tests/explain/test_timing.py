"""`--time`, which needs a GPU."""

import subprocess

import pytest
from explaining import LADDER, TILEMM, command, needs_nvcc, report_of

HAS_GPU = '"cuda:0"' in subprocess.run([TILEMM, "devices", "--json"], capture_output=True, text=True, check=True).stdout
TILED = [LADDER / "04_tiled_coalesced.cu", "--grid", "32,16", "--block", "16,16", "--shape", "256x512x128"]

pytestmark = needs_nvcc


@pytest.mark.skipif(not HAS_GPU, reason="there is no CUDA device")
@pytest.mark.parametrize("kernel", [TILED, [LADDER / "bf16" / "14_swizzled.cu"]])
def test_a_kernel_is_checked_and_timed_beside_the_library(kernel):
    results = report_of(command(*kernel, "--time", "--json"))["timing"]["results"]
    assert [row["name"] for row in results[:2]] == ["kernel", "tilemm"]
    assert all(row["status"] == "passed" and row["seconds"] > 0 for row in results)


@pytest.mark.skipif(HAS_GPU, reason="there is a CUDA device")
def test_without_a_gpu_the_rest_of_the_report_stands():
    result = command(*TILED, "--time")
    assert result.returncode == 1
    assert "not timed" in result.stderr
    assert "Product: right" in result.stdout
