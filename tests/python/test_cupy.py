import numpy as np
import pytest
import tilemm
from numpy.testing import assert_array_equal

HAS_GPU = any(device.id.startswith("cuda") for device in tilemm.devices())
pytestmark = pytest.mark.skipif(not HAS_GPU, reason="no CUDA device")
if HAS_GPU:
    cupy = pytest.importorskip("cupy")  # each CUDA release has a package of its own, so no list names one


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i4", "u4", "i8", "c8", "c16", "i2", "?"])
def test_types_and_views(whole, dtype):
    a, b = whole(2, 1, 9, 14, dtype=dtype), whole(3, 5, 7, dtype=dtype)
    result = tilemm.matmul(cupy.asarray(a)[..., ::-1, ::2], cupy.asarray(b).swapaxes(1, 2))
    assert isinstance(result, cupy.ndarray)
    assert_array_equal(result.get(), a[..., ::-1, ::2] @ b.swapaxes(1, 2), strict=True)


def test_bfloat16(whole):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    a = whole(8, 8)
    on_device = cupy.asarray(a.astype(bfloat16))
    assert_array_equal(tilemm.matmul(on_device, on_device, out_dtype="f4").get(), a @ a)


def test_out_bias_and_empty_sizes(whole):
    a = whole(40, 40)
    on_device = cupy.asarray(a)
    assert tilemm.matmul(on_device, on_device, bias=on_device[0], out=on_device) is on_device
    assert_array_equal(on_device.get(), a @ a + a[0])
    assert_array_equal(tilemm.matmul(on_device[:, :0], on_device[:0]).get(), np.zeros((40, 40)))
    with pytest.raises(TypeError, match="numpy.ndarray"):
        tilemm.matmul(on_device, a)


def test_runs_on_the_current_stream():
    """A stream's capture records only what is queued on that stream."""
    ones = np.ones((64, 64), "f4")
    a, out = cupy.asarray(0 * ones), cupy.asarray(ones)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        tilemm.matmul(a, a, out=out)
        graph = stream.end_capture()
        a.set(ones)
        graph.launch()
        assert_array_equal(out.get(), 64 * ones)


def test_streams_may_come_and_go():
    a = cupy.asarray(np.ones((301, 301), "f4"))
    for _ in range(2):
        streams = [cupy.cuda.Stream() for _ in range(40)]
        while streams:
            with streams.pop():
                assert_array_equal(tilemm.matmul(a, a).get(), 301)
    tilemm.trim()


def test_scratch_comes_from_cupy_and_trim_frees_it():
    a, pool = cupy.ones((2048, 2048), "f4"), cupy.get_default_memory_pool()
    out = cupy.empty_like(a)
    pool.free_all_blocks()
    before = pool.total_bytes()
    tilemm.matmul(a, a, out=out)
    assert pool.total_bytes() > before
    tilemm.trim()
    assert pool.total_bytes() == before
    assert_array_equal(out.get(), 2048)


@pytest.mark.parametrize("dtype", ["i1", "i4", "u4", "i8", "u8"])
def test_modulus_and_overflow(dtype):
    values = np.array([[np.iinfo(dtype).max, 5], [np.iinfo(dtype).min, 7]], dtype)
    x, square = cupy.asarray(values), values.astype(object) @ values.astype(object)
    for modulus in 251, 2**63 - 25:
        assert tilemm.matmul(x, x, modulus=modulus).tolist() == (square % modulus).tolist()
    assert tilemm.matmul(x, cupy.eye(2, dtype=dtype), overflow="raise").tolist() == values.tolist()
    with pytest.raises(OverflowError):
        tilemm.matmul(x, x, out_dtype=dtype, overflow="raise")


@pytest.mark.parametrize("dtype", ["int8", "e4m3"])
def test_quantised(whole, dtype):
    a = whole(40, 300)
    on_device, on_host = (tilemm.quantize(x, dtype, block=(1, None)) for x in (cupy.asarray(a), a))
    np.testing.assert_allclose(
        tilemm.matmul(on_device, on_device.T).get(), tilemm.matmul(on_host, on_host.T), rtol=0, atol=1
    )


def test_grouped_products(whole):
    a, b, ends, rows = whole(8, 16), whole(3, 16, 8), np.array([3, 3, 17]), np.arange(40) % 7
    options = {"activation": "relu", "gate": "halves"}
    result = tilemm.grouped_matmul(*map(cupy.asarray, (a, b, ends)), rows=cupy.asarray(rows, "i4")[::2], **options)
    assert_array_equal(result.get(), tilemm.grouped_matmul(a, b, ends, rows=rows[::2], **options), strict=True)
