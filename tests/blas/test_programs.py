"""Unchanged NumPy and SciPy programs with the drop-in preloaded."""

import re
import subprocess
import sys

import pytest
from preload import DROP_IN, SYSTEM, device_or_skip, environment, installed, run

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

EVERYDAY = """
import numpy as np
from scipy.linalg import blas
x = np.random.default_rng(0).integers(-9, 9, (70, 40)).astype(float)
gram, lower = np.einsum("ki,kj->ij", x, x), np.tril(np.ones((40, 40)))
assert (x.T @ x == gram).all()
assert np.allclose(np.cov(x.T), np.einsum("ki,kj->ij", x - x.mean(0), x - x.mean(0)) / 69, atol=1e-12, rtol=0)
assert (blas.dsyr2k(1, x, x, trans=1) == np.triu(2 * gram)).all()
assert (blas.dsymm(1, np.triu(gram), np.eye(40)) == gram).all()
assert (blas.dtrmm(1, lower, x.T, lower=1) == x.T.cumsum(0)).all()
assert (blas.dtrsm(1, lower, x.T.cumsum(0), lower=1) == x.T).all()
"""

ODD_ARGUMENTS = """
import ctypes, os, re
import numpy as np
from scipy.linalg import blas
print(blas.dgemm(1, np.ones((2, 0)), np.ones((0, 2)), beta=0.5, c=np.ones((2, 2))), flush=True)
path = re.search(r"/\\S+libscipy_openblas-\\S+", open("/proc/self/maps").read())[0]
c, one = np.ones(4), ctypes.c_double(1)
dgemm = ctypes.CDLL(None if os.environ["LD_PRELOAD"] else path).scipy_cblas_dgemm
dgemm(101, 111, 111, 2, 2, 0, one, c.ctypes, 0, c.ctypes, 2, ctypes.c_double(3), c.ctypes, 2)
dgemm(101, 111, 111, 2, 2, 2, one, c.ctypes, 1, c.ctypes, 2, one, c.ctypes, 2)
print("still here", c)
"""

WITH_INF = """
import numpy as np
a, b = np.ones((2, 3, 3))
b[0, 0] = np.inf
with np.errstate(all="raise"):
    assert (a @ b)[1].tolist() == [np.inf, 3, 3]
"""

WIDE_BLAS = """
void cblas_dgemm(int l, int p, int q, long m, long n, long k, double alpha, void *a, long lda, void *b, long ldb,
                 double beta, double *c, long ldc) { *c = lda; }
"""
CALLER = """
void cblas_dgemm(int, int, int, long, long, long, double, void *, long, void *, long, double, double *, long);
static double a[10000], c[10000];
void multiply(long n, long lda) {
    for (int at = 0; at < 10000; at++) a[at] = 1;
    cblas_dgemm(102, 111, 111, n, n, n, 1, a, lda, a, n, 0, c, n);
}
double result(void) { return *c; }
"""
TWO_CALLERS = """
from ctypes import CDLL, c_double, c_long
first, second = CDLL("./first.so"), CDLL("./second.so")
for caller, n, lda in (first, 2, 2), (first, 100, 100), (second, 2, 2), (second, 2, 2**32 + 2), (first, 2, 3):
    caller.multiply(c_long(n), c_long(lda))
    caller.result.restype = c_double
    print(caller.result())
"""

CHOLESKY = """
#include <stdio.h>
void dpotrf_(const char *, int *, double *, int *, int *, size_t);
static double a[400][400];
int main(void) {
    int n = 400, info;
    for (int i = 0; i < n; i++) a[i][i] = 4;
    dpotrf_("L", &n, *a, &n, &info, 1);
    printf("%d %g\\n", info, a[n - 1][n - 1]);
}
"""

UNLOADING = """
import _ctypes, ctypes, resource
a, c, peaks = (ctypes.c_float * 90000)(), (ctypes.c_float * 90000)(), []
for _ in range(41):
    library = ctypes.CDLL({library!r})
    library.cblas_sgemm(102, 111, 111, 300, 300, 300, ctypes.c_float(1), a, 300, a, 300, ctypes.c_float(0), c, 300)
    _ctypes.dlclose(library._handle)
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
print(peaks[-1] - peaks[0])
"""


def build(folder, name, source, *libraries):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", *libraries, "-o", folder / name]
    subprocess.run(command, input=source, text=True, check=True)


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


def test_only_level_3_is_exported():
    listing = subprocess.run(["nm", "-D", "--defined-only", DROP_IN], capture_output=True, text=True, check=True)
    names = listing.stdout.splitlines()
    assert len(names) == 380 and all(re.search(r"(ge|sy|he|tr)(mm|rk|r2k|sm)", name) for name in names)


@pytest.mark.parametrize("device", ["cpu", "cuda", "opencl"])
def test_everyday_calls_arrive(device, tmp_path):
    logged = device_or_skip(device)
    result = python(EVERYDAY, tmp_path, TILEMM_DEVICE=device)
    assert calls_on(result, logged) == sum(result.calls.values())
    assert set(re.findall(r"d(syrk|symm|trmm|trsm|syr2k)", str(result.calls))) == {
        "syrk",
        "symm",
        "trmm",
        "trsm",
        "syr2k",
    }


def test_a_tuned_blas_keeps_the_calls_of_the_cpu(tmp_path):
    result = python(NUMPY + SCIPY + EVERYDAY, tmp_path)
    assert calls_on(result, None) == sum(result.calls.values()) >= 14


@pytest.mark.parametrize("device", ["", "cpu"])
def test_odd_arguments_get_what_the_programs_blas_does(device, tmp_path):
    alone = python(ODD_ARGUMENTS, tmp_path, LD_PRELOAD="")
    assert "[[0.5 0.5]" in alone.output and "still here" in alone.output
    assert python(ODD_ARGUMENTS, tmp_path, TILEMM_DEVICE=device).output == alone.output


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_an_inf_raises_no_false_exception(device, tmp_path):
    logged = device_or_skip(device)
    assert calls_on(python(WITH_INF, tmp_path, TILEMM_DEVICE=device), logged) == 1


def test_each_caller_keeps_its_own_blas(tmp_path):
    """Both are loaded privately. One is slow, and one takes 64-bit sizes under the plain name."""
    reference = installed(SYSTEM / "blas" / "libblas.so.3", "libblas3")
    build(tmp_path, "wide.so", WIDE_BLAS)
    build(tmp_path, "first.so", CALLER, reference)
    build(tmp_path, "second.so", CALLER, tmp_path / "wide.so")
    result = python(TWO_CALLERS, tmp_path, LD_LIBRARY_PATH=str(reference.parent))
    assert result.output.split() == ["2.0", "100.0", "2.0", str(float(2**32 + 2)), "2.0"]
    assert result.calls == {("cblas_dgemm", None): 4, ("cblas_dgemm", "cpu"): 1}


def test_a_program_that_calls_only_lapack_can_link_it(tmp_path):
    lapack = installed(SYSTEM / "lapack" / "liblapack.so.3", "liblapack3")
    linked = ["-Wl,--as-needed", "-Wl,--no-as-needed", DROP_IN, lapack]
    subprocess.run(
        ["cc", "-xc", "-", "-xnone", *linked, "-o", tmp_path / "program"], input=CHOLESKY, text=True, check=True
    )
    variables = environment("") | {"LD_PRELOAD": ""}
    variables["LD_LIBRARY_PATH"] += f":{DROP_IN.parent}"
    result = run([tmp_path / "program"], tmp_path, variables)
    assert result.output == "0 2\n"
    assert result.calls["dsyrk_", "cpu"] > 0 and result.calls["dtrsm_", "cpu"] > 0


def test_unloading_loses_no_memory(tmp_path):
    device_or_skip("opencl")
    result = python(UNLOADING.format(library=str(DROP_IN)), tmp_path, LD_PRELOAD="", TILEMM_DEVICE="opencl")
    assert calls_on(result, "opencl:0") == 41
    assert int(result.output) < 20_000
