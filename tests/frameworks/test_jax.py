"""tilemm.matmul on JAX's arrays, and tilemm.jax."""

import subprocess
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilemm
from common import ROOT
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

exact = partial(jnp.matmul, precision="highest")


@pytest.fixture
def put(device):
    return partial(jax.device_put, device=jax.devices(device)[0])


def agree(ours, theirs):
    jax.tree.map(partial(assert_allclose, rtol=1e-4, atol=1e-4, equal_nan=False, strict=True), ours, theirs)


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
    with pytest.raises(TypeError, match="alpha is traced"):
        jax.jit(lambda alpha: tilemm.jax.matmul(a, a, alpha=alpha))(2.0)
    with pytest.raises(ValueError, match="inner sizes"):
        jax.jit(tilemm.jax.matmul)(a, a[:1])
    with pytest.raises(ValueError, match="activation"):
        tilemm.jax.matmul(a.astype("i4"), a.astype("i4"), activation="gelu")


def test_wide_integers_need_x64(put):
    a = put(np.array([2**20], "i4"))
    with pytest.raises(TypeError, match="jax_enable_x64"):
        tilemm.matmul(a, a, out_dtype="int64")
    with jax.enable_x64():
        assert tilemm.matmul(a, a, out_dtype="int64").item() == 2**40


def test_result_is_placed_as_by_jax():
    """The product of arrays that were never placed may move to another device; that of placed ones stays."""
    a, elsewhere = jnp.ones((2, 2)), jax.device_put(np.ones((2, 2), "f4"), jax.devices("cpu")[1])
    for result in tilemm.matmul(a, a) + elsewhere, tilemm.matmul(a, elsewhere) + 1:
        assert result.device == elsewhere.device
        assert_array_equal(result, 3)


def test_pinned_host_arrays(put, whole):
    a = whole(30, 30)
    pinned = jax.device_put(a, put(a).sharding.with_memory_kind("pinned_host"))
    assert_array_equal(tilemm.matmul(pinned, pinned), a @ a)


TRANSFORMS = {
    "jit": lambda f: jax.jit(f),
    "grad": lambda f: jax.jit(jax.grad(lambda *x: (f(*x) ** 2).sum(), (0, 1, 2))),
    "jvp": lambda f: lambda *x: jax.jvp(f, x, x[:1] + tuple(map(jnp.ones_like, x[1:]))),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("shapes", [((3,), (3, 4)), ((2, 5, 3), (3, 4)), ((2, 1, 5, 3), (3, 3, 4)), ((4, 3), (3,))])
def test_transforms(put, whole, transform, shapes):
    arrays = [put(whole(*shape) / 2) for shape in (*shapes, (4,))]
    ours = TRANSFORMS[transform](lambda a, b, bias: tilemm.jax.matmul(a, b, bias=bias, alpha=2, activation="silu"))
    agree(ours(*arrays), TRANSFORMS[transform](lambda a, b, bias: jax.nn.silu(2 * exact(a, b) + bias))(*arrays))


@pytest.mark.parametrize("axes", [(0, None, None), (None, 1, None), (None, None, 0), (2, 0, 1)])
def test_vmap(put, whole, axes):
    arrays = [put(whole(3, 3, 3)), put(whole(3, 3, 3)), put(whole(3, 3))]
    ours = jax.vmap(lambda a, b, bias: tilemm.jax.matmul(a, b, bias=bias), axes)
    agree(ours(*arrays), jax.vmap(lambda a, b, bias: exact(a, b) + bias, axes)(*arrays))


def test_transforms_nest(put, whole):
    def loss(multiply, w, x):
        last, _ = jax.lax.scan(lambda h, _: (jnp.tanh(jax.checkpoint(multiply)(h, w)), None), x, length=2)
        return last.sum()

    w, x = put(whole(3, 3) / 4), put(whole(4, 2, 3))
    ours, theirs = (jax.vmap(jax.hessian(partial(loss, each)), (None, 0)) for each in (tilemm.jax.matmul, exact))
    agree(jax.jit(ours)(w, x), jax.jit(theirs)(w, x))


def test_complex_gradient_with_c(put, whole):
    def gradients(function):
        return jax.grad(lambda *x: (abs(function(*x)) ** 2).sum(), (0, 1, 2))(*arrays)

    arrays = [put(whole(3, 3, dtype="c8")) for _ in range(3)]
    ours = gradients(lambda a, b, c: tilemm.jax.matmul(a, b, alpha=1j, c=c, beta=2))
    agree(ours, gradients(lambda a, b, c: 1j * exact(a, b) + 2 * c))


def test_large_product_with_scratch(put, whole):
    a, b = whole(1030, 1040), whole(1040, 1050)
    assert_array_equal(jax.jit(lambda a, b: tilemm.jax.matmul(a + 1, b) - 1)(put(a), put(b)), (a + 1) @ b - 1)


def test_subnormals_count(put):
    tiny = np.full((2, 2), 2.0**-140, "f4")
    assert_array_equal(np.asarray(tilemm.jax.matmul(put(tiny), put(np.ones((2, 2), "f4")))), 2 * tiny)


def test_sharded_arrays(whole):
    mesh, rows = Mesh(jax.devices("cpu")[:2], "x"), PartitionSpec("x")
    a, b = whole(4, 3), whole(3, 5)
    sharded = jax.device_put(a, NamedSharding(mesh, rows))
    assert_array_equal(jax.jit(tilemm.jax.matmul)(sharded, b), a @ b)
    local = jax.shard_map(tilemm.jax.matmul, mesh=mesh, in_specs=(rows, PartitionSpec()), out_specs=rows)
    assert_array_equal(local(sharded, b), a @ b)
    assert_array_equal(jax.grad(lambda b: local(sharded, b).sum())(b), a.T @ np.ones((4, 5)))


@pytest.mark.gpu
def test_does_not_wait():
    a = jnp.ones((8192, 8192))
    multiply = jax.jit(lambda a: tilemm.jax.matmul(tilemm.jax.matmul(a, a), a))
    multiply(a).block_until_ready()
    result = multiply(a)
    assert not result.is_ready()
    assert (result == 2**26).all()


def test_declarations_match_jaxlib():
    folders = [f"-I{jax.ffi.include_dir()}", f"-I{ROOT / 'python' / 'native'}"]
    command = ["c++", "-fsyntax-only", *folders, ROOT / "tests" / "frameworks" / "xla_layout.cpp"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_modulus_and_overflow(put):
    x = np.array([[2**32 - 1, 5], [2**31, 7]], "u4")
    square = x.astype(object) @ x.astype(object)
    assert jax.jit(partial(tilemm.jax.matmul, modulus=10**9 + 7))(put(x), x).tolist() == (square % (10**9 + 7)).tolist()
    with pytest.raises(TypeError, match="jax_enable_x64"):
        tilemm.matmul(put(x), put(x), modulus=2**63)
    with jax.enable_x64():
        assert tilemm.matmul(put(x), put(x), modulus=2**63).tolist() == (square % 2**63).tolist()
    assert tilemm.matmul(put(x), put(np.eye(2, dtype="u4")), overflow="raise").tolist() == x.tolist()
    with pytest.raises(OverflowError):
        tilemm.matmul(put(x), put(x), overflow="raise")
