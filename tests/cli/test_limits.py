"""A small file that asks for too much is refused before the memory is touched, and what exists is left whole."""

import resource

import numpy as np
import pytest
from test_npy import with_header

BANNER = "%%MatrixMarket matrix "
CAP_BYTES = 100 << 20


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.fixture
def refusal(tilemm):
    if b"libasan" in tilemm.path.read_bytes():
        pytest.skip("the address sanitizer needs more than the limit")

    def run(a, b, *options):
        tilemm.write("c.csv", "earlier")
        arguments = ["mul", a, b, "--device=cpu", "-oc.csv", *options]
        done = tilemm.run(*arguments, status=1, preexec_fn=cap_memory_and_time, env={"TILEMM_NUM_THREADS": "1"})
        assert (tilemm.folder / "c.csv").read_text() == "earlier"
        return done.stderr

    return run


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{BANNER}coordinate real general\n4000 4000 1\n1 1 1\n", "4000 x 4000 elements of f64 need 0.1 GB"),
        (f"{BANNER}coordinate real general\n{2**40} {2**40} 1\n1 1 1\n", "more memory than there is"),
        (f"{BANNER}coordinate real general\n{2**64} 1 1\n1 1 1\n", "line 2"),
        (f"{BANNER}coordinate real general\n2 2 {2**62}\n1 1 1\n", f"{2**62}"),
        (f"{BANNER}array real general\n1000000 1000000\n1\n", "line 2"),
        (with_header("{'descr': '>f8', 'fortran_order': False, 'shape': (1000000, 1000000)}"), "is cut short"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "ends inside its header"),
    ],
    ids=["past the cap", "past any memory", "past 64 bits", "entries", "array", "npy shape", "npy header"],
)
def test_stated_size(tilemm, refusal, content, cause):
    name = tilemm.write("a", content)
    assert cause in refusal(name, name, "--transpose-b")


def test_product(tilemm, refusal):
    name = tilemm.write("a.npy", np.ones((10000, 1)))
    assert "10000 x 10000 elements of f64 need 0.8 GB" in refusal(name, name, "--transpose-b")


def test_empty_factors_of_a_vast_product(tilemm, refusal):
    name = tilemm.write("a.npy", np.ones((2**40, 0)))
    assert "more memory than there is" in refusal(name, name, "--transpose-b")


def test_endless_stream(refusal):
    assert "/dev/zero does not fit in memory" in refusal("/dev/zero", "/dev/zero")
