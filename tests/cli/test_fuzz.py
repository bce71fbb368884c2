"""Fuzzes each reader from the other tests' files: briefly and with a fixed seed, or for $TILEMM_FUZZ_SECONDS."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import test_matrix_market as market
import test_npy as npy
import test_tables as tables

ROOT = Path(__file__).resolve().parents[2]
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
FLAGS += [f"-I{ROOT / 'cli'}", f"-I{ROOT / 'include'}"]

SEEDS = {
    "npy": [npy.npy_bytes(np.ones((2, 1, 3), code, "F")) for code in ["f2", ">c8", ">i2", "u8", "?", "V2"]],
    "matrix_market": [market.market_text(market.example(*kind[1:]), *kind) for kind in market.KINDS],
    "table": [*tables.PLAIN.values(), *(text for text, _ in [*tables.NOTED.values(), *tables.BROKEN.values()])],
}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    if not shutil.which("clang"):
        pytest.skip("libFuzzer needs clang")
    folder = tmp_path_factory.mktemp("objects")
    sources = [*ROOT.glob("cli/formats/*.c"), *ROOT.glob("cli/common/*.c")]
    subprocess.run(["clang", *FLAGS, "-c", *sources], cwd=folder, check=True)
    return list(folder.glob("*.o"))


@pytest.mark.parametrize("reader", SEEDS)
def test_reader_survives(reader, objects, tmp_path):
    library = Path(os.environ["TILEMM_BUILD"]).resolve() / "lib" / "libtilemm.so"
    if b"libasan" in library.read_bytes() or b"libtsan" in library.read_bytes():
        pytest.skip("the library was built with another sanitizer's run time")
    target = [f"-DREADER=cli_read_{reader}", Path(__file__).with_name("fuzz_reader.c"), "-o", "fuzzer"]
    linked = [*objects, library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["clang", *FLAGS, *target, *linked], cwd=tmp_path, check=True)
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(SEEDS[reader]):
        (tmp_path / "corpus" / str(number)).write_bytes(b"\0" + (seed.encode() if isinstance(seed, str) else seed))
    seconds = os.environ.get("TILEMM_FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=10000"]
    command = ["./fuzzer", "corpus", "-close_fd_mask=2", "-timeout=20", "-max_len=1024", *length]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    print(done.stderr[-200:])
    assert done.returncode == 0, done.stderr[-5000:]
