"""Integer products that do not wrap, against Python's own integers."""

import itertools

import numpy as np
import pytest
import tilemm
from numpy.testing import assert_array_equal

TYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
ONES = np.ones((2, 2), np.int64)


def anything(dtype, *shape):
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    array = np.random.default_rng(shape).integers(least, most, shape, dtype, endpoint=True)
    array.flat[:2] = least, most
    return array


def true(array):
    return array.astype(np.uint8 if array.dtype == bool else array.dtype).astype(object)


@pytest.mark.parametrize("modulus", [2, 251, 10**9 + 7, 2**31, 2**31 + 1, 2**61 - 1, 2**63])
def test_every_pair_of_types(modulus):
    for left, right in itertools.product(TYPES, repeat=2):
        a, b = anything(left, 2, 5, 9), anything(right, 9, 4)
        result = tilemm.matmul(a, b, modulus=modulus)
        assert result.dtype.kind in "iu"
        assert_array_equal(true(result), true(a) @ true(b) % modulus, f"{left} and {right}")


@pytest.mark.parametrize("addend", TYPES)
@pytest.mark.parametrize("modulus", [7, 2**63 - 25])
def test_scalars_and_addends_of_any_size(addend, modulus):
    a, c, bias = anything("int32", 6, 6), anything(addend, 6, 6), anything(addend, 6)
    result = tilemm.matmul(a, a, alpha=-(3**90), beta=2**64 + 1, c=c, bias=bias, modulus=np.uint64(modulus))
    assert_array_equal(true(result), (-(3**90) * (true(a) @ true(a)) + (2**64 + 1) * true(c) + true(bias)) % modulus)


@pytest.mark.parametrize(
    ("dtype", "modulus", "expected"),
    [
        ("bool", 2, "int32"),
        ("uint8", 251, "int32"),
        ("int16", 2**15, "int16"),
        ("int16", 2**15 + 1, "int32"),
        ("int32", 2**31 + 1, "int64"),
        ("uint32", 2**32, "uint32"),
        ("uint64", 3, "uint64"),
    ],
)
def test_result_is_widened_only_if_it_must_be(dtype, modulus, expected):
    assert tilemm.matmul(ONES.astype(dtype), ONES.astype(dtype), modulus=modulus).dtype == expected


@pytest.mark.parametrize(("dtype", "modulus"), [("int64", 10**9 + 7), ("uint8", 256), ("bool", 2)])
def test_power_in_place(dtype, modulus):
    x = anything(dtype, 40, 40)
    expected = true(x)
    for _ in range(3):
        assert tilemm.matmul(x, x, out=x, modulus=modulus) is x
        expected = expected @ expected % modulus
    assert_array_equal(true(x), expected)


def test_vectors_and_no_terms():
    assert tilemm.matmul([2**62, -5], [2**62, 3], modulus=1000) == (2**124 - 15) % 1000
    assert_array_equal(tilemm.matmul(ONES[:, :0], ONES[:0], bias=[-1, 9], modulus=7), [[6, 2], [6, 2]])


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        ({"modulus": 0}, ValueError, "modulus is 0; it must be from 2"),
        ({"modulus": -7}, ValueError, "modulus is -7"),
        ({"modulus": 2**63 + 1}, ValueError, "must be from 2"),
        ({"modulus": 1e9 + 7}, TypeError, "modulus must be an integer, not float"),
        ({"modulus": 7, "b": ONES / 2}, TypeError, "b has type float64, but modulus is for integers"),
        ({"modulus": 7, "alpha": 0.5}, ValueError, "alpha is 0.5"),
        ({"modulus": 7, "beta": 7}, ValueError, "no c"),
        ({"modulus": 7, "activation": "relu"}, ValueError, "takes none"),
        ({"modulus": 251, "out_dtype": "int8"}, TypeError, "int8, but it must hold the integers from 0 to 250"),
        ({"overflow": "warn"}, ValueError, "overflow is 'warn'"),
        ({"overflow": "raise", "a": ONES / 2}, TypeError, "a has type float64"),
        ({"overflow": "raise", "out_dtype": "f4"}, TypeError, "the product has type float32"),
    ],
)
def test_mistakes(arguments, kind, words):
    with pytest.raises(kind, match=words):
        tilemm.matmul(**{"a": ONES, "b": ONES, **arguments})


@pytest.mark.parametrize("dtype", TYPES[1:])
def test_overflow_is_found_at_the_very_limit(dtype):
    limits, one = np.iinfo(dtype), np.ones(1, dtype)
    for end, step in (limits.max, 1), (limits.min, -1):
        arguments = {"a": np.array([end], dtype), "b": one, "c": one[0], "out_dtype": dtype, "overflow": "raise"}
        assert tilemm.matmul(beta=0, **arguments) == end
        assert tilemm.matmul(beta=-step, **arguments) == end - step
        with pytest.raises(OverflowError, match=f"overflows {dtype}"):
            tilemm.matmul(beta=step, **arguments)


def test_large_terms_that_cancel_do_not_raise():
    a = np.array([[2**62, 2**62, -3], [2**62, 2**62, 3]])
    assert_array_equal(tilemm.matmul(a, [2**62, -(2**62), 5], overflow="raise"), [-15, 15])
    assert_array_equal(tilemm.matmul(a, [2**62, -(2**62), 5], overflow="raise", activation="relu"), [0, 15])


@pytest.mark.parametrize("hidden", [1, 2**30 - 1, (2**30 - 1) * (2**30 - 3)])
def test_a_multiple_of_the_first_checks_still_raises_and_spares_out(hidden):
    out = np.full((1, 1), 7)
    with pytest.raises(OverflowError, match="at least 1 of its 1 elements"):
        tilemm.matmul([[2**62]], [[4 * hidden]], out=out, overflow="raise")
    assert out == 7
