"""Unchanged NumPy and SciPy programs with the drop-in preloaded."""

import subprocess
import sys

import pytest
from preload import DROP_IN, device_or_skip, run

PRODUCTS = """
import numpy as np
{imports}
random = np.random.default_rng(0)
for kind in np.float32, np.float64, np.complex64, np.complex128:
    a, b = (random.integers(-9, 9, shape).astype(kind) for shape in ((70, 33), (51, 33)))
    if np.iscomplexobj(a):
        a += 1j * a[::-1]
    assert ({product} == np.einsum("ik,jk->ij", a, b)).all()
"""
NUMPY = PRODUCTS.format(imports="", product="a @ b.T")
SCIPY = PRODUCTS.format(
    imports="from scipy.linalg import get_blas_funcs", product="get_blas_funcs('gemm', (a, b))(1, a, b, trans_b=1)"
)

FORK = """
import os
import numpy as np
a = np.ones((200, 200), np.float32)
assert (a @ a.copy() == 200).all()
if os.fork() == 0:
    os._exit(int((a @ a.copy() != 200).any()))
assert os.wait()[1] == 0
assert (a @ a.copy() == 200).all()
"""

BAD_CALL = """
import ctypes
ctypes.CDLL(None).cblas_sgemm(7, 111, 111)
"""


def python(script, folder, **variables):
    usual = {"LD_PRELOAD": str(DROP_IN), "TILEMM_VERBOSE": "1", "TILEMM_DEVICE": ""}
    return run([sys.executable, "-W", "ignore", "-c", script], folder, usual | variables)


def calls_on(result, device):
    return sum(count for (_, where), count in result.calls.items() if where == device)


@pytest.mark.parametrize("device", ["cpu", "cuda", "opencl"])
@pytest.mark.parametrize("package, script", [("numpy", NUMPY), ("scipy", SCIPY)], ids=["numpy", "scipy"])
def test_every_type_arrives(package, script, device, tmp_path):
    pytest.importorskip(package)
    logged = device_or_skip(device)
    result = python(script, tmp_path, TILEMM_DEVICE=device)
    assert sorted(symbol.split("gemm")[0][-1] for symbol, _ in result.calls) == list("cdsz")
    assert calls_on(result, logged) == 4


def test_silent_without_configuration(tmp_path):
    result = python(NUMPY, tmp_path, TILEMM_VERBOSE="")
    assert not result.calls and not result.other_errors and not result.output


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_a_wrong_device_is_reported_once(device, tmp_path):
    result = python(NUMPY, tmp_path, TILEMM_DEVICE=device)
    assert result.other_errors.count(f"TILEMM_DEVICE={device}: using the CPU") == 1
    assert calls_on(result, "cpu") == 4


@pytest.mark.parametrize("device", ["cuda", "opencl"])
def test_a_forked_child_uses_the_cpu(device, tmp_path):
    logged = device_or_skip(device)
    result = python(FORK, tmp_path, TILEMM_DEVICE=device)
    assert (calls_on(result, logged), calls_on(result, "cpu")) == (2, 1)


def test_a_bad_argument_is_printed_when_there_is_no_handler(tmp_path):
    assert "cblas_sgemm: parameter number 1 (layout)" in python(BAD_CALL, tmp_path).other_errors


def test_only_gemm_is_exported():
    listing = subprocess.run(["nm", "-D", "--defined-only", DROP_IN], capture_output=True, text=True, check=True)
    names = listing.stdout.splitlines()
    assert len(names) == 40 and all("gemm" in name for name in names)
