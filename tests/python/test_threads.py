"""The number of host threads, from Python and through threadpoolctl."""

import pytest
import threadpoolctl
import tilemm


@pytest.fixture(autouse=True)
def default():
    yield tilemm.get_num_threads()
    tilemm.set_num_threads(0)


def test_set_and_restore(default):
    tilemm.set_num_threads(default + 3)
    assert tilemm.get_num_threads() == default + 3
    tilemm.set_num_threads(0)
    assert tilemm.get_num_threads() == default


@pytest.mark.parametrize(("threads", "kind"), [(-1, ValueError), (2**40, OverflowError), (1.5, TypeError)])
def test_bad_number(default, threads, kind):
    with pytest.raises(kind):
        tilemm.set_num_threads(threads)
    assert tilemm.get_num_threads() == default


def test_threadpoolctl():
    tilemm.set_num_threads(5)
    (seen,) = (pool for pool in threadpoolctl.threadpool_info() if pool["internal_api"] == "tilemm")
    assert (seen["num_threads"], seen["version"]) == (5, tilemm.__version__)
    with threadpoolctl.threadpool_limits(1, "blas"):
        assert tilemm.get_num_threads() == 1
    assert tilemm.get_num_threads() == 5
