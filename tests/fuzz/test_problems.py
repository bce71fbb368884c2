"""Fuzzes the validation and planning of problems: briefly and with a fixed seed, or for $TILEMM_FUZZ_SECONDS."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-g1", "-O1", "-fsanitize=fuzzer,address,undefined"]
FLAGS += ["-fno-sanitize-recover=all", f"-I{ROOT / 'src'}", f"-I{ROOT / 'include'}"]


def right_problem(type_code):
    """A batch of 2 products, 3 x 4 x 5 with C and a bias, in the encoding of problems.c."""
    out = 7 if type_code in (5, 6) else type_code
    a, b, d = [4, 0, 5, 1, 15, type_code, 0], [40, 0, 4, 1, 20, type_code, 0], [80, 0, 4, 1, 12, out, 0]
    c, bias = [120, 0, 1, 3, 12, out, 0], [160, 0, 0, 1, 0, out, 0]
    return bytes([0, 3, 4, 5, 2, 3, 1, *a, *b, *d, *c, *bias, 1, 4, 0, 0, 0])


@pytest.mark.skipif(not shutil.which("clang"), reason="libFuzzer needs clang")
def test_no_problem_breaks_the_library(tmp_path):
    sources = [HERE / "problems.c", *ROOT.glob("src/core/*.c"), *ROOT.glob("src/cpu/*.c")]
    kernels = Path(os.environ["TILEMM_BUILD"]) / "lib" / "libtilemm.a"
    subprocess.run(["clang", *FLAGS, *sources, kernels, "-o", "fuzzer"], cwd=tmp_path, check=True)
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(map(right_problem, range(1, 11))):
        (tmp_path / "corpus" / str(number)).write_bytes(seed)
    seconds = os.environ.get("TILEMM_FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=200000"]
    command = ["./fuzzer", "corpus", "-timeout=20", "-max_len=200", *length]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    print(done.stderr[-200:])
    assert done.returncode == 0, done.stderr[-3000:]
