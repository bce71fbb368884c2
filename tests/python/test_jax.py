import numpy as np
import pytest
import tilemm
from numpy.testing import assert_array_equal

jax = pytest.importorskip("jax")


@pytest.fixture(params=["cpu", "gpu"])
def put(request):
    try:
        device = jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("no CUDA device")
    return lambda array: jax.device_put(array, device)


@pytest.mark.parametrize("dtype", ["f4", "bfloat16", "i4", "c8", "?"])
def test_types(put, whole, dtype):
    a, b = (whole(*shape, dtype="c8" if dtype == "c8" else "f4").astype(dtype) for shape in [(2, 9, 7), (7, 5)])
    result = tilemm.matmul(put(a), put(b))
    assert isinstance(result, jax.Array) and result.device == put(a).device
    assert_array_equal(np.asarray(result), (a @ b).astype(dtype), strict=True)


@pytest.mark.parametrize("shape", [(3,), (3, 3)])
def test_results_do_not_share_memory(put, shape):
    results = [tilemm.matmul(put(np.full(shape, value, "f4")), put(np.ones(shape, "f4"))) for value in (1, 2)]
    assert_array_equal(np.asarray(results[0]), 3)
    assert_array_equal(np.asarray(results[1]), 6)
    assert_array_equal(np.asarray(jax.numpy.zeros(results[0].shape)), 0)


def test_waits_for_pending_inputs(put):
    a = put(np.ones((512, 512), "f4"))
    assert_array_equal(np.asarray(tilemm.matmul(a + a, a, bias=a) + a), 1026)


def test_promotion_stays_within_32_bits_by_default(put):
    assert tilemm.matmul(put(np.ones((2, 2), "i4")), put(np.ones((2, 2), "f4"))).dtype == np.float32


def test_mistakes(put):
    a = put(np.ones((2, 2), "f4"))
    with pytest.raises(TypeError, match="cannot be changed"):
        tilemm.matmul(a, a, out=a)
    with pytest.raises(TypeError, match="inside jit"):
        jax.jit(tilemm.matmul)(a, a)
