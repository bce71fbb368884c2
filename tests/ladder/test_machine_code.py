"""What docs/ladder.md says about the compiler's output. These need nvcc, but no GPU."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXPERIMENTS = Path(__file__).resolve().parents[2] / "ladder" / "experiments"
IMAGE = Path(os.environ["TILEMM_BUILD"]) / "src" / "cuda" / "ladder_f32.fatbin"


def multiply_adds_before_each_wait(kernel):
    command = [sys.executable, EXPERIMENTS / "scoreboard.py", IMAGE, kernel]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [int(count) for count in re.findall(r"(\d+) multiply-adds", listing)]


@pytest.mark.skipif(not IMAGE.exists() or not shutil.which("cuobjdump"), reason="needs the CUDA back end and cuobjdump")
def test_only_the_double_buffer_multiplies_while_it_loads():
    assert set(multiply_adds_before_each_wait("ladder_09_vector_loads_f32")) == {0}
    assert sum(count >= 256 for count in multiply_adds_before_each_wait("ladder_10_double_buffered_f32")) >= 4


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_whole_row_spills_and_a_narrow_one_does_not(tmp_path):
    command = ["nvcc", "-std=c++17", "-arch=sm_90", "-cubin", "-Xptxas=-v", "-o", tmp_path / "panel.cubin"]
    report = subprocess.run([*command, EXPERIMENTS / "panel.cu"], check=True, capture_output=True, text=True).stderr
    spills = re.findall(
        r"for \w*load_panelsI\d+(?:Scalar|Vectors|Shuffled)ILi(\d+)\w*Lb0\w*\n.* (\d+) bytes spill stores", report
    )
    assert sorted((int(columns), int(size) > 0) for columns, size in spills) == [(32, False)] * 3 + [(128, True)] * 3
