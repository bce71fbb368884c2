"""tilemm.matmul against numpy.matmul, on generated shapes, types and views."""

import itertools

import numpy as np
import pytest
import tilemm
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64", "complex64", "complex128"]
TYPES = ["bool", *INTEGERS, *FLOATS]

shapes = arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=1, max_side=5, max_dims=3)
shapes |= arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=3, max_dims=2)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def values(rng, shape, dtype):
    """Integers span their type. Other values are small and whole, so that their products are exact."""
    if dtype in INTEGERS:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    real, imag = rng.integers(-1 if dtype == "bool" else -4, 2 if dtype == "bool" else 5, (2, *shape))
    return np.asarray(real + 1j * imag if dtype.startswith("complex") else real).astype(dtype)


def scrambled(rng, array):
    """The same values, with axes permuted, spaced and reversed in memory, and now and then swapped or unaligned."""
    steps, order = rng.choice([1, 1, -1, 2, -3], array.ndim), rng.permutation(array.ndim)
    dtype = array.dtype.newbyteorder() if rng.random() < 0.1 else array.dtype
    spread = [int(array.shape[axis] * abs(steps[axis])) for axis in order]
    memory = np.zeros(int(np.prod(spread)) * dtype.itemsize + 1, np.uint8)
    store = np.ndarray(spread, dtype, memory, offset=int(rng.random() < 0.1))
    view = store.transpose(np.argsort(order))[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = array
    return view


def expected_product(a, b):
    if a.itemsize == b.itemsize == 1 and not a.dtype == b.dtype == bool:
        return np.matmul(a.astype(np.int32), b.astype(np.int32))
    return np.matmul(a, b)


@pytest.mark.parametrize("a_type", TYPES)
def test_types_promote_as_in_numpy(whole, a_type):
    for b_type in TYPES:
        a, b = whole(3, 4, dtype=a_type), whole(4, 2, dtype=b_type)
        assert_array_equal(tilemm.matmul(a, b), expected_product(a, b), strict=True)


@given(shapes, st.sampled_from(TYPES), generators)
def test_any_shape_and_view(shape, dtype, rng):
    a, b = (values(rng, size, dtype) for size in shape.input_shapes)
    views = [scrambled(rng, a), scrambled(rng, b)]
    for view in views:
        view.flags.writeable = False
    result, expected = tilemm.matmul(*views), expected_product(a, b)
    assert type(result) is type(expected)
    assert_array_equal(result, expected, strict=True)


@given(shapes, st.sampled_from(list(itertools.product(INTEGERS[:-1], repeat=2))), generators)
def test_mixed_integers_wrap_before_relu(shape, dtypes, rng):
    a, b = (values(rng, size, dtype) for size, dtype in zip(shape.input_shapes, dtypes))
    assert_array_equal(tilemm.matmul(a, b, activation="relu"), np.maximum(expected_product(a, b), 0), strict=True)


@given(shapes, st.sampled_from(INTEGERS[2:] + FLOATS), st.integers(0, 3), st.integers(0, 3), generators)
def test_epilogue_broadcasts_into_any_out(shape, dtype, alpha, beta, rng):
    def addend():
        sizes = [size if rng.random() < 0.7 else 1 for size in shape.result_shape]
        return scrambled(rng, values(rng, tuple(sizes[rng.integers(len(sizes) + 1) :]), dtype))

    a, b = (scrambled(rng, values(rng, size, dtype)) for size in shape.input_shapes)
    c, bias, out = addend(), addend(), scrambled(rng, values(rng, shape.result_shape, dtype))
    with np.errstate(over="ignore"):
        expected = np.matmul(a, b) * np.array(alpha, dtype) + c * np.array(beta, dtype) + bias
    assert tilemm.matmul(a, b, out=out, alpha=alpha, beta=beta, c=c, bias=bias) is out
    assert_array_equal(out, expected)


@given(st.integers(1, 5), st.integers(1, 3), generators)
def test_out_may_overlap_any_input(size, batch, rng):
    memory = values(rng, (batch + 1, size + 2, size + 2), "float64")

    def window():
        first, row, col = rng.integers(2, size=3)
        view = memory[first : first + batch, row : row + size, col : col + size]
        return view.swapaxes(1, 2) if rng.random() < 0.3 else view

    a, b, c, out = window(), window(), window(), window()
    expected = a @ b + 2 * c
    tilemm.matmul(a, b, c=c, beta=2, out=out)
    assert_array_equal(out, expected)


@given(st.tuples(*[st.integers(1, 70)] * 3), st.sampled_from(["float32", "float64"]), generators)
def test_error_is_within_the_bound(sizes, dtype, rng):
    m, n, k = sizes
    a, b = ((rng.standard_normal(size) * 2.0 ** rng.integers(-20, 20, size)).astype(dtype) for size in [(m, k), (k, n)])
    wide_a, wide_b = a.astype(np.longdouble), b.astype(np.longdouble)
    bound = (k + 8) * np.finfo(dtype).eps / 2 * (abs(wide_a) @ abs(wide_b))
    assert np.all(abs(tilemm.matmul(a, b) - wide_a @ wide_b) <= bound)


@given(*[arrays.array_shapes(min_dims=0, max_dims=4, max_side=3)] * 2)
def test_refuses_the_shapes_that_numpy_refuses(a_shape, b_shape):
    a, b = np.ones(a_shape), np.ones(b_shape)
    try:
        expected = np.matmul(a, b)
    except ValueError:
        with pytest.raises(ValueError) as raised:
            tilemm.matmul(a, b)
        assert f"{a_shape} and {b_shape}" in str(raised.value)
    else:
        assert_array_equal(tilemm.matmul(a, b), expected)
