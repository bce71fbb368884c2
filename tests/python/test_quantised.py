import pickle

import ml_dtypes
import numpy as np
import pytest
import tilemm
from numpy.testing import assert_array_equal
from tilemm import Scaled

E4M3, E5M2, BFLOAT16 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.bfloat16


def meaning(x):
    """What a Scaled stands for, by its definition."""

    def spread(part):
        part = np.asarray(part, "f8")
        if x.block is None or not part.ndim:
            return part
        rows, columns = np.ogrid[: x.shape[-2], : x.shape[-1]]
        return part[..., rows // x.block[0], columns // x.block[1]]

    return (x.values.astype("f8") - (0 if x.zero is None else spread(x.zero))) * spread(x.scale)


def powers(*shape):
    return 2.0 ** np.random.default_rng(len(shape)).integers(-2, 3, shape)


@pytest.mark.parametrize("types", [(E4M3, E4M3), (E5M2, E4M3), ("i1", "i1"), ("u1", "i1")])
@pytest.mark.parametrize(
    ("a_scale", "a_block", "b_scale", "b_block"),
    [
        ((), None, (), None),
        ((5, 1), None, (140,), None),
        ((3, 1, 1, 1), None, (2, 1, 140), None),
        ((300,), None, (300, 1), None),
        ((5, 3), (1, 128), (3, 2), (128, 128)),
        ((3, 1, 3, 1), (2, None), (2, 10, 140), (32, 1)),
    ],
)
def test_scales_of_every_shape(whole, types, a_scale, a_block, b_scale, b_block):
    a = Scaled(whole(3, 1, 5, 300, dtype=types[0]), powers(*a_scale), block=a_block)
    b = Scaled(whole(2, 300, 140, dtype=types[1]), powers(*b_scale), block=b_block)
    assert_array_equal(tilemm.matmul(a, b), (meaning(a) @ meaning(b)).astype("f4"), strict=True)
    assert_array_equal(tilemm.matmul(b.T, a.T), (meaning(a) @ meaning(b)).mT)


def test_zero_points_and_vectors(whole):
    a = Scaled(whole(40, dtype="u1"), powers(40), zero=200)
    b = Scaled(whole(40, 7, dtype="i1"), powers(7), zero=np.arange(-3, 4))
    assert_array_equal(tilemm.matmul(a, b), meaning(a) @ meaning(b))
    assert_array_equal(tilemm.matmul(b.T, a), meaning(a) @ meaning(b))


def test_one_factor_or_both_may_be_plain(whole):
    a = whole(6, 6)
    assert_array_equal(tilemm.matmul(a.astype(E4M3), a.astype(E5M2)), a @ a, strict=True)
    assert_array_equal(tilemm.matmul(a.astype("i1"), Scaled(a.astype("i1"), 0.5)), a @ a / 2, strict=True)
    assert_array_equal(tilemm.matmul(Scaled(a.astype(E4M3).view("u1"), 2, dtype="e4m3"), a.astype(E4M3)), 2 * a @ a)


@pytest.mark.parametrize("dtype", ["f4", "f2", BFLOAT16])
def test_epilogue_and_out(whole, dtype):
    a, c, bias = Scaled(whole(6, 6, dtype=E4M3), 0.5), whole(6, 6, dtype=dtype), whole(6, dtype="f8")
    expected = np.maximum(2 * meaning(a) @ meaning(a) - c.astype("f8") + bias, 0).astype(dtype)
    options = {"alpha": 2, "beta": -1, "c": c, "bias": bias, "activation": "relu"}
    assert_array_equal(tilemm.matmul(a, a, out_dtype=dtype, **options), expected, strict=True)
    assert tilemm.matmul(a, a, out=c, **options) is c
    assert_array_equal(c, expected)


def test_out_may_hold_the_scales(whole):
    out = powers(4, 4).astype("f4")
    a = Scaled(whole(4, 4, dtype="i1"), out[:, :1])
    expected = meaning(a) @ meaning(a)
    assert_array_equal(tilemm.matmul(a, a, out=out), expected)


@pytest.mark.parametrize(("dtype", "stored", "most"), [("e4m3", E4M3, 448), ("e5m2", E5M2, 57344), ("int8", "i1", 127)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_quantize_is_numpys_formula(dtype, stored, most, order):
    x = np.random.default_rng(0).standard_normal((70, 256), "f4").copy(order)
    scale = abs(x).reshape(70, 2, 128).max(-1) / np.float32(most)
    quotient = x / scale.repeat(128, 1)
    result = tilemm.quantize(x, dtype, block=(1, 128))
    assert_array_equal(result.scale, scale, strict=True)
    assert_array_equal(result.values, (quotient.round() if dtype == "int8" else quotient).astype(stored), strict=True)
    assert result.values.flags[order]


@pytest.mark.parametrize("shape", [(), (9,), (0, 4), (2, 3, 4, 5)])
def test_quantize_has_one_scale_by_default(shape):
    x = np.random.default_rng(0).standard_normal(shape).astype("f2")
    result = tilemm.quantize(x, "int8")
    assert result.shape == shape and result.scale.shape == ()
    assert np.all(abs(meaning(result) - x) <= result.scale * 0.5001)


@pytest.mark.parametrize("activations", ["f4", "f2", BFLOAT16])
@pytest.mark.parametrize(("stored", "dtype"), [("i1", "int4"), ("i1", None), ("u1", None), (E4M3, None)])
@pytest.mark.parametrize("group", [32, 128, None])
def test_weights_alone_packed_or_not(whole, activations, stored, dtype, group):
    groups = -(-200 // group) if group else 1
    zero = None if stored is E4M3 else whole(groups, 9, dtype=stored)
    b = Scaled(whole(200, 9, dtype=stored), powers(groups, 9), block=(group, 1), zero=zero, dtype=dtype)
    a = whole(2, 3, 200, dtype=activations)
    expected = (a.astype("f8") @ meaning(b)).astype(activations)
    assert_array_equal(tilemm.matmul(a, b), expected, strict=True)
    packed = tilemm.pack(b)
    b.values[:] = b.scale[:] = 0
    assert_array_equal(tilemm.matmul(a, packed), expected, strict=True)


def mxfp4_meaning(x):
    values, scale = x.values.view(ml_dtypes.float4_e2m1fn), x.scale.view(ml_dtypes.float8_e8m0fnu)
    return meaning(Scaled.unchecked(values, scale, None, x.block, x.dtype))


@pytest.mark.parametrize(("activations", "lowest", "highest"), [("f4", 0, 253), (BFLOAT16, 0, 253), ("f2", 104, 141)])
def test_every_mxfp4_weight(activations, lowest, highest):
    scale = np.array([[*range(lowest, highest), 255]], "u1")
    codes = np.arange(16, dtype="u1")[:, None].repeat(scale.size, 1)
    b = Scaled(codes, scale.view(ml_dtypes.float8_e8m0fnu), block=(32, 1), dtype="mxfp4")
    for factor in b, tilemm.pack(b):
        result = tilemm.matmul(np.eye(16, dtype=activations), factor, out_dtype="f4", accuracy="strict")
        assert_array_equal(result, mxfp4_meaning(b))


@pytest.mark.parametrize("order", ["C", "F"])
def test_quantize_to_mxfp4_follows_the_standard(order):
    rng = np.random.default_rng(0)
    x = (rng.integers(-63, 64, (70, 256)) * 2.0 ** rng.integers(-100, 100, (70, 1))).astype("f4", order)
    exponent = np.floor(np.log2(abs(x).reshape(70, 8, 32).max(-1), dtype="f8")) - 2
    scale = 2 ** exponent.repeat(32, 1)
    result = tilemm.quantize(x, "mxfp4", block=(1, 32))
    assert_array_equal(result.scale, (exponent + 127).astype("u1"), strict=True)
    assert_array_equal(mxfp4_meaning(result), (x / scale).astype(ml_dtypes.float4_e2m1fn).astype("f8") * scale)
    assert tilemm.pack(result.T).memory.nbytes < 0.52 * x.size


@pytest.mark.parametrize("dtype", ["int4", "mxfp4", "int8", "e4m3"])
def test_experts_are_packed_together(whole, dtype):
    experts = tilemm.quantize(whole(3, 9, 200, dtype="f4"), dtype, block=(1, 32)).T
    a = whole(5, 200, dtype="f4")
    expected = a @ (mxfp4_meaning if dtype == "mxfp4" else meaning)(experts)
    np.testing.assert_allclose(tilemm.matmul(a, tilemm.pack(experts)), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("shape", [(64, 1), (1, 1), (3, 64, 1), (64, 0), (0, 4), (0, 64, 4)])
def test_four_bits_pack_in_thin_and_empty_shapes(whole, shape):
    a, b = whole(2, shape[-2], dtype="f4"), Scaled(whole(*shape, dtype="i1"), 0.5, dtype="int4")
    assert_array_equal(tilemm.matmul(a, tilemm.pack(b)), (a @ meaning(b)).astype("f4"), strict=True)


@pytest.mark.parametrize("dtype", [">f4", ">f2"])
def test_activations_may_be_byte_swapped(whole, dtype):
    a, b = whole(3, 8, dtype="f4"), Scaled(whole(8, 5, dtype="i1"), 0.5)
    assert_array_equal(tilemm.matmul(a.astype(dtype), b), a @ meaning(b))


def test_int4_takes_four_bits():
    b = tilemm.quantize(np.random.default_rng(0).standard_normal((1024, 512), "f4"), "int4", block=(128, 1))
    assert (b.values.min(), b.values.max()) == (-7, 7)
    assert tilemm.pack(b).memory.nbytes < 0.51 * b.values.size


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "c8", "i1", "i4", "i8", E5M2])
@pytest.mark.parametrize("shape", [(7, 5), (1, 1), (0, 3), (3, 0), (3, 7, 5), (0, 7, 5)])
def test_plain_matrices_pack_too(whole, dtype, shape):
    a, b = whole(4, shape[-2], dtype=dtype), whole(*shape, dtype=dtype)
    assert_array_equal(tilemm.matmul(a, tilemm.pack(b)), tilemm.matmul(a, b), strict=True)


I8, U8 = np.zeros((4, 300), "i1"), np.zeros((4, 300), "u1")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: Scaled(I8, np.ones(4)), ValueError, r"scale has shape \(4,\), which does not broadcast"),
        (lambda: Scaled(I8, np.ones((4, 2)), block=(1, 128)), ValueError, r"have \(4, 3\) blocks of \(1, 128\)"),
        (lambda: Scaled(I8, 1, zero=np.zeros(5, "i1")), ValueError, r"zero has shape \(5,\)"),
        (lambda: Scaled(I8, 1, zero=np.array([[0], [1], [128], [3]])), ValueError, "zero holds 128"),
        (lambda: Scaled(I8, 1, zero=np.zeros(300)), TypeError, "zero has type float64"),
        (lambda: Scaled(I8.astype(E4M3), 1, zero=0), TypeError, "e4m3 values take no zero points"),
        (lambda: Scaled(I8, np.ones(300, "i4")), TypeError, "scale has type int32"),
        (lambda: Scaled(I8.astype("f4"), 1), TypeError, "values has type float32"),
        (lambda: Scaled(I8, 1, dtype="e4m3"), TypeError, "dtype is 'e4m3', but values has type int8"),
        (lambda: Scaled(I8, 1, block=128), TypeError, "must be a pair"),
        (lambda: Scaled(I8, 1, block=(0, 128)), ValueError, "positive integer"),
        (lambda: tilemm.matmul(Scaled(I8, 1), I8.T.astype(E4M3)), TypeError, "a is int8 and b is e4m3"),
        (lambda: tilemm.matmul(Scaled(I8, 1), I8.T.astype("f4")), TypeError, "b has type float32"),
        (lambda: tilemm.matmul(I8.astype(ml_dtypes.float8_e4m3fnuz), I8.T), TypeError, "float8_e4m3fnuz"),
        (lambda: tilemm.matmul(Scaled(I8, 1), I8), ValueError, "inner sizes 300 and 4"),
        (lambda: tilemm.matmul(Scaled(I8, 1), I8.T, out_dtype="i4"), TypeError, "output has type int32"),
        (lambda: tilemm.matmul(Scaled(I8, 1), I8.T, modulus=7), TypeError, "modulus"),
        (lambda: Scaled(I8 + 8, 1, dtype="int4"), ValueError, "values holds 8, but int4 runs from -8 to 7"),
        (lambda: Scaled(I8, 1, zero=I8 - 9, dtype="int4"), ValueError, "zero holds -9"),
        (lambda: Scaled(U8 + 16, U8, dtype="mxfp4"), ValueError, "values holds 16, but mxfp4 runs from 0 to 15"),
        (lambda: Scaled(U8, 0.5, dtype="mxfp4"), TypeError, "scale has type float, but that of mxfp4"),
        (lambda: Scaled(U8, U8, zero=1, dtype="mxfp4"), TypeError, "mxfp4 values take no zero points"),
        (lambda: tilemm.matmul(I8, Scaled(U8, U8, dtype="mxfp4").T), TypeError, "mxfp4 multiplies only as b"),
        (lambda: tilemm.quantize(I8.astype("f4"), "mxfp4"), ValueError, r"mxfp4 takes \(1, 32\)"),
        (lambda: tilemm.matmul(tilemm.pack(I8), I8.T), TypeError, "can only be b"),
        (lambda: tilemm.pack(I8[None, None]), ValueError, "a matrix, or one stack"),
        (lambda: pickle.dumps(tilemm.pack(I8)), TypeError, "cannot be saved"),
        (lambda: tilemm.quantize(I8, "int8"), TypeError, "x has type int8"),
        (lambda: tilemm.quantize(I8.astype("f4"), "fp8"), ValueError, "dtype is 'fp8'"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
