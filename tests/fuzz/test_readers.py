"""Fuzzes each file reader, starting from the files of the tests in ../cli."""

import sys

import numpy as np
import pytest
from fuzzing import LIB, ROOT, clang, fuzz

sys.path.insert(0, str(ROOT / "tests" / "cli"))

import test_matrix_market as market  # noqa: E402
import test_npy as npy  # noqa: E402
import test_octave as octave  # noqa: E402
import test_tables as tables  # noqa: E402

SEEDS = {
    "npy": [npy.npy_bytes(np.ones((2, 1, 3), code, "F")) for code in ["f2", ">c8", ">i2", "u8", "?", "V2"]],
    "matrix_market": [market.market_text(market.example(*kind[1:]), *kind) for kind in market.KINDS],
    "octave": [octave.saved(variable) for variable in octave.VARIABLES],
    "table": [*tables.PLAIN.values(), *(text for text, _ in [*tables.NOTED.values(), *tables.BROKEN.values()])],
}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    clang(folder, "-c", *ROOT.glob("cli/formats/*.c"), *ROOT.glob("cli/common/*.c"))
    return list(folder.glob("*.o"))


@pytest.mark.parametrize("reader", SEEDS)
def test_reader_survives(reader, objects, tmp_path):
    target = [f"-DREADER=cli_read_{reader}", ROOT / "tests/fuzz/readers.c", "-o", "fuzzer"]
    clang(tmp_path, *target, *objects, LIB / "libtilemm.so", f"-Wl,-rpath,{LIB}")
    seeds = (b"\0" + (seed.encode() if isinstance(seed, str) else seed) for seed in SEEDS[reader])
    fuzz(tmp_path, seeds, 10_000, "-close_fd_mask=2", "-max_len=1024")
