"""The gate and grouped products, on NumPy's arrays."""

import numpy as np
import pytest
import tilemm

ENDS = np.array([3, 3, 10, 17], np.int32)  # one group is empty, and of 20 rows three lie past the last end
GROUPS = [slice(first, end) for first, end in zip([0, *ENDS], ENDS)]
same = np.testing.assert_array_equal


def by_groups(a, b, bias=0):
    result = np.zeros((len(a), b.shape[2]), np.result_type(a, b))
    for group, matrix, row in zip(GROUPS, b, np.broadcast_to(bias, (len(b), b.shape[2]))):
        result[group] = a[group] @ matrix + row
    return result


def gated(sums, gate):
    parts = np.split(sums, 2, -1) if gate == "halves" else (sums[..., ::2], sums[..., 1::2])
    return np.maximum(parts[0], 0) * parts[1]


@pytest.mark.parametrize("gate", ["halves", "interleaved"])
@pytest.mark.parametrize(("a_shape", "b_shape"), [((5, 7), (7, 6)), ((7,), (2, 7, 6)), ((3, 1, 5, 7), (2, 7, 6))])
def test_the_gate(whole, gate, a_shape, b_shape):
    a, b, bias = whole(*a_shape), whole(*b_shape), whole(6)
    c = whole(*(a @ b).shape)
    result = tilemm.matmul(a, b, alpha=2, beta=3, c=c, bias=bias, activation="relu", gate=gate)
    same(result, gated(2 * a @ b + 3 * c + bias, gate), strict=True)


def test_the_gated_result_may_lie_in_c(whole):
    a, b, c = whole(5, 7), whole(7, 6), whole(5, 6)
    expected = gated(a @ b + c, "halves")
    same(tilemm.matmul(a, b, beta=1, c=c, activation="relu", gate="halves", out=c[:, :3]), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int32", "int64"])
@pytest.mark.parametrize("bias_shape", [(4, 6), (6,), (4, 1)])
def test_groups_of_rows(whole, dtype, bias_shape):
    a, b, bias = (whole(*shape, dtype=dtype) for shape in [(20, 9), (4, 6, 9), bias_shape])
    b = b.swapaxes(1, 2)
    same(tilemm.grouped_matmul(a, b, ENDS, bias=bias), by_groups(a, b, bias), strict=True)


def test_groups_along_k(whole):
    a, b, bias = whole(20, 5).T, whole(20, 6), whole(4, 1, 6)
    expected = np.stack([a[:, group] @ b[group] for group in GROUPS])
    same(tilemm.grouped_matmul(a, b, ENDS, bias=bias), expected + bias, strict=True)
    same(tilemm.grouped_matmul(a, b, [17]), (a[:, :17] @ b[:17])[None], strict=True)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_rows_with_a_gate_and_strided_indices(whole, dtype):
    a, b, bias, out = whole(8, 9), whole(4, 9, 6), whole(4, 6), np.full((3, 20), np.nan, "f4").T
    rows, ends = (np.arange(40) % 7).astype(dtype)[::2], ENDS.astype(dtype).repeat(2)[::2]
    assert tilemm.grouped_matmul(a, b, ends, rows=rows, bias=bias, activation="relu", gate="halves", out=out) is out
    same(out, gated(by_groups(a[rows], b, bias), "halves"))


def test_out_may_be_an_input(whole):
    a, b = whole(20, 9), whole(4, 9, 9)
    expected = by_groups(a, b)
    same(tilemm.grouped_matmul(a, b, ENDS, beta=1, c=a.copy()), expected + a)
    same(tilemm.grouped_matmul(a, b, ENDS, out=a), expected)


@pytest.mark.parametrize(("rows", "groups", "k"), [(0, 2, 3), (5, 0, 3), (5, 2, 0)])
def test_empty_sizes(rows, groups, k):
    ends, out = np.zeros(groups, np.int32), np.ones((rows, 4))
    same(tilemm.grouped_matmul(np.ones((rows, k)), np.ones((groups, k, 4)), ends, out=out), 0 * np.ones((rows, 4)))
    same(tilemm.grouped_matmul(np.ones((rows, k)), np.ones((k, 4)), ends), np.zeros((groups, rows, 4)), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_packed_weights(whole, dtype):
    a, b = whole(20, 9, dtype=dtype), whole(4, 9, 6, dtype=dtype)
    same(tilemm.grouped_matmul(a, tilemm.pack(b), ENDS), by_groups(a, b), strict=True)


def test_scaled_operands(whole):
    a, b, rows = whole(8, 64, dtype="int8"), whole(4, 64, 6, dtype="int8"), np.arange(20) % 8
    a_scale, b_scale, blocks = 2 ** whole(8, 1), 2 ** whole(4, 1, 6), 2 ** whole(4, 2, 6)
    result = tilemm.grouped_matmul(tilemm.Scaled(a, a_scale), tilemm.Scaled(b, b_scale), ENDS, rows=rows)
    same(result, by_groups((a * a_scale)[rows], b * b_scale), strict=True)
    weights = tilemm.Scaled(b, blocks, block=(32, 1), dtype="int4")
    result = tilemm.grouped_matmul(
        a * a_scale, tilemm.pack(weights), ENDS, rows=rows, activation="relu", gate="interleaved"
    )
    same(result, gated(by_groups((a * a_scale)[rows], b * blocks.repeat(32, 1)), "interleaved"), strict=True)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"ends": [3, 2, 10, 17]}, ValueError, "cannot decrease"),
        ({"ends": [3, 3, 10, 21]}, ValueError, r"ends\[3\] is 21"),
        ({"ends": [3, 3, 10, 2**32 + 17]}, ValueError, r"ends\[3\]"),
        ({"ends": [3, 10]}, ValueError, "b has 4 matrices, but ends has 2 groups"),
        ({"ends": [[3, 3, 10, 17]]}, ValueError, "must be a vector"),
        ({"ends": [3.0, 3, 10, 17]}, TypeError, "ends has type float64"),
        ({"rows": [20] * 20}, ValueError, r"rows\[0\] is 20"),
        ({"rows": [-1] * 20}, ValueError, r"rows\[0\] is -1"),
        ({"rows": [0], "b": np.ones((9, 6))}, ValueError, "groups along k take no rows"),
        ({"a": np.ones((2, 20, 9))}, ValueError, "a must be a matrix"),
        ({"b": np.ones((4, 8, 6))}, ValueError, "inner sizes 9 and 8"),
        ({"bias": np.ones((20, 6))}, ValueError, r"bias has shape \(20, 6\)"),
        ({"gate": "halves"}, ValueError, r"product has shape \(20, 3\)"),
        ({"gate": "odd"}, ValueError, "the choices are"),
        ({"gate": "halves", "b": np.ones((4, 9, 5))}, ValueError, "even number of columns"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(change, error, words):
    out = np.full((20, 6), 7.0)
    with pytest.raises(error, match=words):
        tilemm.grouped_matmul(**{"a": np.ones((20, 9)), "b": np.ones((4, 9, 6)), "ends": ENDS, "out": out} | change)
    assert (out == 7).all()


@pytest.mark.parametrize("options", [{}, {"modulus": 7}, {"overflow": "raise"}])
def test_integers_take_no_gate(options):
    with pytest.raises(TypeError, match="gate is 'halves', which a product of type int64"):
        tilemm.matmul(np.ones((2, 2), "i8"), np.ones((2, 2), "i8"), gate="halves", **options)
