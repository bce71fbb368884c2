"""Options, mistakes, memory and threads, with NumPy arrays."""

import ctypes
import math
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import tilemm
from numpy.testing import assert_allclose, assert_array_equal

ONES = np.ones((2, 2), np.float32)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("relu", lambda x: max(x, 0)),
        ("gelu", lambda x: x / 2 * math.erfc(-x / math.sqrt(2))),
        ("gelu_tanh", lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
        ("silu", lambda x: x / (1 + math.exp(-x))),
    ],
)
def test_activations(name, function):
    x = np.linspace(-4, 4, 17)
    result = tilemm.matmul(x[:, None], np.ones(1), activation=name)
    assert_allclose(result, [function(value) for value in x], rtol=0, atol=1e-13, equal_nan=False)


@pytest.mark.parametrize(
    ("value", "dtype", "out_dtype", "expected"),
    [
        (1, "float16", "float32", 2049),
        (1, "float16", "float16", 2048),
        (True, "bool", "int32", 2049),
        (100, "int16", "int32", 20490000),
        (100, "int8", "int8", 16),
        (2**20, "int32", "int64", 2049 * 2**40),
        (1, "float64", "float32", 2049),
    ],
)
def test_out_dtype(value, dtype, out_dtype, expected):
    vector = np.full(2049, value, dtype)
    assert_array_equal(tilemm.matmul(vector, vector, out_dtype=out_dtype), np.array(expected, out_dtype), strict=True)
    assert tilemm.matmul(vector, vector, out=np.empty((), out_dtype)) == expected


def test_scalars_of_any_kind():
    assert tilemm.matmul(ONES, ONES, alpha=np.float32(0.5))[0, 0] == 1
    assert tilemm.matmul(ONES, ONES, alpha=2**70)[0, 0] == 2.0**71
    assert tilemm.matmul(ONES.astype("c8"), ONES, alpha=1j)[0, 0] == 2j
    assert tilemm.matmul(np.ones(1, "u8"), np.ones(1, "u8"), alpha=2**64 - 1) == 2**64 - 1


def test_c_is_not_read_when_beta_is_zero():
    assert_array_equal(tilemm.matmul(ONES, ONES, c=ONES * np.nan, beta=0), 2 * ONES)


class Flagged(np.ma.MaskedArray):
    pass


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"c": ONES}, "c is given without beta"),
        ({"a": ONES.astype("i4"), "b": ONES.astype("i4"), "bias": np.full(2, 2**40)}, "bias is int64.* narrowed"),
        ({"a": Flagged(ONES, mask=np.eye(2))}, "mask is ignored"),
    ],
)
def test_ignored_argument_warns_at_the_call(arguments, words):
    with pytest.warns(UserWarning, match=words) as caught:
        assert_array_equal(tilemm.matmul(**{"a": ONES, "b": ONES, **arguments}), 2)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
@pytest.mark.parametrize("role", ["a", "b", "bias"])
def test_sparse_input_is_named(kind, role):
    with pytest.raises(TypeError, match=f"{role} is a sparse matrix"):
        tilemm.matmul(**{"a": ONES, "b": ONES, role: kind(ONES)})


def test_lists_count_as_arrays():
    assert_array_equal(tilemm.matmul([[1, 2]], [3, 4], bias=[1]), [12])


def test_batch_invariant_row_keeps_its_bits():
    a, b = np.random.default_rng(0).standard_normal((2, 300, 300)).astype("f4")
    assert_array_equal(tilemm.matmul(a[7], b, batch_invariant=True), tilemm.matmul(a, b, batch_invariant=True)[7])


def test_bfloat16(whole):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    a, b = whole(5, 7), whole(7, 3)
    assert_array_equal(tilemm.matmul(a.astype(bfloat16), b.astype(bfloat16)), (a @ b).astype(bfloat16), strict=True)
    assert tilemm.matmul(a.astype(bfloat16), b.astype("f2")).dtype == np.float32


def test_complex_field_of_a_record(whole):
    records = np.zeros((3, 3), [("z", "c16"), ("x", "f8")])
    records["z"] = z = whole(3, 3, dtype="c16")
    tilemm.matmul(records["z"], records["z"], out=records["z"])
    assert_array_equal(records["z"], z @ z)


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"b": np.ones((3, 2))}, ValueError, "(2, 2) and (3, 2)"),
        ({"b": np.array([["x"]] * 2)}, TypeError, "b has type str32"),
        ({"b": np.ones((2, 2), np.longdouble)}, TypeError, "b has type float128"),
        ({"b": np.ma.masked_equal(ONES, 1)}, TypeError, "masked"),
        ({"out": np.ones((2, 3))}, ValueError, "out has shape (2, 3), but the product has shape (2, 2)"),
        ({"out": np.ones((2, 2), "i4")}, TypeError, "float32 and float32 cannot be stored as int32"),
        ({"out": np.broadcast_to(ONES, (2, 2))}, ValueError, "read-only"),
        ({"out": [[0, 0], [0, 0]]}, TypeError, "out is a list"),
        ({"out": ONES.copy(), "out_dtype": "f8"}, TypeError, "out has type float32, but out_dtype is float64"),
        ({"bias": np.ones(3)}, ValueError, "bias has shape (3,)"),
        ({"bias": np.ones((1, 2, 2))}, ValueError, "bias has shape (1, 2, 2)"),
        ({"bias": np.ones(2, "c8")}, TypeError, "bias is complex64"),
        ({"beta": 1}, ValueError, "no c"),
        ({"alpha": "2"}, TypeError, "alpha must be a number"),
        ({"alpha": 1j}, ValueError, "alpha"),
        ({"a": ONES.astype("i4"), "b": ONES.astype("i4"), "alpha": 0.5}, ValueError, "alpha"),
        ({"a": ONES.astype("i2"), "b": ONES.astype("i2"), "activation": "gelu"}, ValueError, "activation"),
        ({"activation": "tanh"}, ValueError, "activation is 'tanh'"),
        ({"accuracy": "best"}, ValueError, "accuracy is 'best'"),
        ({"device": "abacus"}, ValueError, "abacus"),
        ({"device": "cuda:99"}, RuntimeError, "cuda"),
    ],
)
def test_mistake_is_named(arguments, kind, words):
    with pytest.raises(kind) as raised:
        tilemm.matmul(**{"a": ONES, "b": ONES, **arguments})
    assert words in str(raised.value)


def test_every_device_takes_host_arrays(whole):
    a, b, bias = whole(2, 1, 9, 17), whole(3, 17, 5), whole(5)
    assert tilemm.devices()[0].id == "cpu"
    for device in ["auto", *(device.id for device in tilemm.devices())]:
        assert_array_equal(tilemm.matmul(a, b, bias=bias, device=device), a @ b + bias)
        tilemm.trim()


def test_views_are_not_copied():
    a, out = np.ones((1000, 1000)), np.empty((2, 500, 500))
    views = a[::-2, :4], np.broadcast_to(a.T[:4, ::2], (2, 4, 500))
    tilemm.matmul(*views, out=out)
    tracemalloc.start()
    tilemm.matmul(*views, out=out, c=out, beta=1, bias=a[:500, :500])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < views[0].nbytes
    assert np.all(out == 9)


def test_references_are_given_back():
    a = np.ones((2, 2))
    before = sys.getrefcount(a)
    tilemm.matmul(a, a, c=a, beta=1, bias=a, out=a)
    with pytest.raises(ValueError):
        tilemm.matmul(a, a, alpha=1j)
    assert sys.getrefcount(a) == before


def test_other_threads_run_during_a_product():
    """With forced switches put off, the main thread can only wake early if the product lets go of the GIL."""
    a, started, finished = np.ones((600, 600)), threading.Event(), threading.Event()
    out, stop = np.empty_like(a), threading.Event()

    def work():
        started.set()
        for _ in range(200):
            if not stop.is_set():
                tilemm.matmul(a, a, out=out)
        finished.set()

    interval, worker = sys.getswitchinterval(), threading.Thread(target=work)
    sys.setswitchinterval(1000)
    try:
        worker.start()
        started.wait()
        woke_early = not finished.is_set()
        stop.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert woke_early


def test_threads_share_a_device(whole):
    factors = [whole(40, 40) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda a: tilemm.matmul(a, a, device=tilemm.devices()[-1].id), factors)
    for a, result in zip(factors, results):
        assert_array_equal(result, a @ a)


def test_imports_no_framework():
    script = f"""
import sys
sys.path.insert(0, {str(Path(tilemm.__file__).parents[1])!r})
import tilemm
frameworks = {{"numpy", "torch", "cupy", "jax"}}
assert not frameworks & set(sys.modules)
import numpy
assert tilemm.matmul(numpy.ones(3), numpy.ones(3)) == 3
assert frameworks & set(sys.modules) == {{"numpy"}}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


class ManagedTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p * 2),
    ]


class OffsetProducer:
    """Exports 8 9 / 10 11 from the middle of its memory, with an offset and without strides."""

    memory = np.arange(12, dtype=np.float32)
    tensor = ManagedTensor(memory.ctypes.data, (1, 0), 2, (2, 32, 1, 0), (ctypes.c_int64 * 2)(2, 2), None, 32)

    def __dlpack__(self, **options):
        new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        return new(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(self.tensor), b"dltensor", None)

    def __dlpack_device__(self):
        return 1, 0


def test_dlpack_offset_without_strides():
    identity, out, f32 = np.eye(2, dtype=np.float32), np.empty((2, 2), np.float32), 2
    assert_array_equal(tilemm.matmul(OffsetProducer(), identity), [[8, 9], [10, 11]])
    capsule = OffsetProducer().__dlpack__()
    assert tilemm._native.multiply((capsule, f32), (identity, f32), None, None, (out, f32), None, 0, None, False)
    assert_array_equal(out, [[8, 9], [10, 11]])


def test_read_only_dlpack_producer(whole):
    """Only a versioned capsule can say that memory is read-only, so NumPy exports no other for such an array."""
    a = whole(3, 3)
    a.flags.writeable = False

    class Producer:
        __dlpack__, __dlpack_device__ = a.__dlpack__, a.__dlpack_device__

    assert_array_equal(tilemm.matmul(Producer(), Producer()), a @ a)
    with pytest.raises(TypeError, match="must be a numpy array"):
        tilemm.matmul(a, a, out=Producer())
