"""tilemm.matmul on PyTorch's tensors."""

import numpy as np
import pytest
import tilemm
import torch
from common import same

SHAPES = [((3,), (3,)), ((3,), (2, 3, 4)), ((2, 4, 3), (3,)), ((2, 4, 3), (3, 2)), ((2, 1, 2, 3), (3, 3, 2))]


@pytest.mark.parametrize(
    "name", ["float64", "float32", "float16", "bfloat16", "int8", "int16", "int32", "int64", "complex64", "complex128"]
)
def test_types_and_shapes(device, whole, name):
    dtype = getattr(torch, name)
    for a_shape, b_shape in [*SHAPES, ((0, 3), (3, 2)), ((2, 0), (0, 2)), ((130, 40), (40, 257))]:
        a, b = (whole(*shape, dtype="c16" if dtype.is_complex else "f8") for shape in (a_shape, b_shape))
        result = tilemm.matmul(torch.tensor(a).to(device, dtype), torch.tensor(b).to(device, dtype))
        same(result, torch.tensor(a @ b).to(device, torch.int32 if name == "int8" else dtype))


def test_mixed_types_views_and_options(device, whole):
    a, b, bias = (torch.tensor(whole(*shape), device=device) for shape in [(6, 8), (5, 8), (5,)])
    a, b = a[::2, 1:].expand(2, 3, 7), b[:, :7].T
    same(tilemm.matmul(a.int(), b), (a @ b).double())
    same(tilemm.matmul(a.bool(), b.bool()), a.abs() @ b.abs() > 0)
    result = tilemm.matmul(a.half(), b.half(), alpha=2, bias=bias, activation="relu", out_dtype=torch.float32)
    same(result, (2 * a @ b + bias).relu())


@pytest.mark.parametrize("private_allocators", [True, False])
def test_short_cut_for_common_calls(device, whole, monkeypatch, private_allocators):
    a, b, bias = (torch.tensor(whole(*shape), device=device) for shape in [(2, 3, 4), (2, 4, 5), (5,)])
    framework = tilemm._frameworks.framework_of(a)
    if not private_allocators:
        monkeypatch.setattr(framework, "create_on_cpu", None)
        monkeypatch.setattr(framework, "create_on_gpu", None)
    monkeypatch.delattr(tilemm._matmul, "_multiply")
    result = tilemm.matmul(a, b, bias=bias, activation="relu", accuracy="strict")
    same(result, (a @ b + bias).relu())
    assert result.is_contiguous() and tilemm.matmul(a, b[1], out=result) is result
    same(result, a @ b[1])
    with torch.inference_mode():
        same(tilemm.matmul(a, torch.nn.Parameter(b), out=torch.empty_like(result)), a @ b)


def test_lazy_conjugates_and_negations(device, whole):
    z = torch.tensor(whole(4, 4, dtype="c8"), device=device)
    conjugate = z.conj().resolve_conj()
    same(tilemm.matmul(z.mH, z.conj(), c=z.conj(), beta=1), conjugate.T @ conjugate + conjugate)
    assert z.conj().imag.is_neg()
    same(tilemm.matmul(z.conj().imag, z.real), -z.imag @ z.real)
    out = torch.empty_like(z).conj()
    same(tilemm.matmul(z, z, out=out).resolve_conj(), z @ z)


def test_out_may_be_an_input(device, whole):
    a = torch.tensor(whole(50, 50), device=device)
    expected = a @ a
    assert tilemm.matmul(a, a, out=a) is a
    same(a, expected)
    expected = a @ a + a
    assert tilemm.matmul(a, a, c=a, beta=1, out=a) is a
    same(a, expected)


def test_autograd_notices_an_overwritten_tensor(device):
    weight, saved = torch.ones(2, 2, device=device, requires_grad=True), torch.ones(2, 2, device=device)
    loss = (weight * saved).sum()
    tilemm.matmul(weight.detach(), weight.detach(), out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_older_route_through_capsules(device, whole, monkeypatch):
    a = torch.tensor(whole(4, 4, dtype="c8"), device=device)
    monkeypatch.setattr(tilemm._frameworks.framework_of(a), "direct", False)
    same(tilemm.matmul(a.mH, a), a.mH @ a)


def test_mistakes(device):
    a = torch.ones(2, 2, device=device)
    with pytest.raises(TypeError, match="numpy.ndarray"):
        tilemm.matmul(a, np.ones((2, 2)))
    with pytest.raises(TypeError, match="torch.Tensor"):
        tilemm.matmul(np.ones((2, 2)), a)
    with pytest.raises(TypeError, match="float8"):
        tilemm.matmul(a, a.to(torch.float8_e5m2fnuz))
    with pytest.raises(TypeError, match="sparse"):
        tilemm.matmul(a.cpu().to_sparse(), a.cpu())
    with pytest.raises((TypeError, ValueError), match="meta"):
        tilemm.matmul(a.to("meta"), a.to("meta"))
    with pytest.raises(ValueError, match=r"\(2, 2\) and \(1, 2\)"):
        tilemm.matmul(a, a[:1])
    with pytest.raises(ValueError, match="gradient"):
        tilemm.matmul(a.clone().requires_grad_(), a, out=a)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("shapes", SHAPES)
def test_gradients(device, shapes, dtype):
    a, b = (torch.randn(shape, dtype=dtype, device=device, requires_grad=True) for shape in shapes)
    bias = torch.randn((a @ b).shape[-1:], dtype=dtype, device=device, requires_grad=True)
    grad = torch.randn_like(a @ b)
    for right in [b, b.mT.contiguous().mT if b.ndim > 1 else b]:
        ours, theirs = tilemm.torch.matmul(a, right, bias=bias), a @ right + bias
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(*(torch.autograd.grad(y, (a, right, bias), grad) for y in (ours, theirs)))


def test_second_derivatives(device):
    a, b = (torch.randn(2, 2, dtype=torch.float64, device=device, requires_grad=True) for _ in range(2))
    assert torch.autograd.gradgradcheck(tilemm.torch.matmul, (a, b))


def test_plain_call_keeps_gradients(device):
    inputs = a, b, c, bias = [torch.randn(3, 3, device=device, requires_grad=True) for _ in range(4)]
    assert tilemm.matmul(a, b).requires_grad
    ours = tilemm.matmul(a, b, alpha=2, beta=3, c=c, bias=bias, activation="silu")
    theirs = torch.nn.functional.silu(2 * a @ b + 3 * c + bias)
    torch.testing.assert_close(*((y, torch.autograd.grad(y.sum(), inputs)) for y in (ours, theirs)))


def test_operator_is_registered_properly(device):
    a, b, bias = (torch.randn(shape, device=device, requires_grad=True) for shape in [(2, 3, 4), (4, 5), (5,)])
    torch.testing.assert_close(tilemm.torch.matmul(a, b), torch.ops.tilemm.matmul(a, b, None, "default", False))
    results = torch.library.opcheck(torch.ops.tilemm.matmul.default, (a, b, bias, "default", False))
    assert set(results.values()) == {"SUCCESS"}


def test_plain_call_works_in_compiled_code(device, whole):
    a = torch.tensor(whole(4, 4), device=device)
    same(torch.compile(lambda x: tilemm.matmul(x + 1, x) * 2, backend="aot_eager")(a), (a + 1) @ a * 2)


@pytest.mark.gpu
def test_devices_must_agree():
    a = torch.ones(2, 2, device="cuda")
    with pytest.raises(ValueError, match="a is on cuda:0, but b is on cpu"):
        tilemm.matmul(a, a.cpu())
    with pytest.raises(ValueError, match="arrays are on cuda:0"):
        tilemm.matmul(a, a, device="cpu")
    same(tilemm.matmul(a.cpu().pin_memory(), a.cpu(), device="cuda"), 2 * a.cpu())


@pytest.mark.gpu
def test_runs_on_the_current_stream_without_waiting():
    a = torch.zeros(256, 256, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        tilemm.matmul(a.fill_(0), a)
        torch.cuda.synchronize()
        torch.cuda._sleep(200_000_000)
        result = tilemm.matmul(a.fill_(1), a)
        assert not torch.cuda.current_stream().query()
        same(result, torch.full_like(a, 256))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_graph_replays_on_new_data(whole, dtype):
    a, graph = torch.zeros(1001, 1001, dtype=dtype, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = tilemm.matmul(a, a)
    for _ in range(2):
        a.copy_(torch.tensor(whole(1001, 1001)))
        graph.replay()
        same(result, (a.double() @ a.double()).to(dtype))


def test_unaligned_tensors(whole):
    """Weights that are mapped from a file may start on any byte."""
    a = torch.tensor(whole(5, 5))
    odd = torch.frombuffer(bytearray(101), dtype=torch.float32, offset=1).view(5, 5).copy_(a)
    assert odd.data_ptr() % 4
    same(tilemm.matmul(odd, a, bias=odd[0]), a @ a + a[0])
    same(tilemm.torch.linear(a, odd, odd[0]), a @ a.T + a[0])
    same(tilemm.matmul(a, a, out=odd), a @ a)


def test_lazy_zeros(device):
    """Forward derivatives make these, and they have no memory."""
    a, zeros = torch.ones(2, 2, device=device), torch._efficientzerotensor(2, 2, device=device)
    same(tilemm.matmul(zeros, a, bias=a), a)
    with tilemm.torch.enable(always=True):
        same(torch.addmm(zeros, a, a), 2 * a)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_modulus_and_overflow(device, dtype):
    values = np.array([[np.iinfo(dtype).max, 5], [np.iinfo(dtype).min, 7]], dtype)
    x, square = torch.tensor(values, device=device), values.astype(object) @ values.astype(object)
    for modulus in 251, 2**63 - 25:
        assert tilemm.matmul(x, x, modulus=modulus).tolist() == (square % modulus).tolist()
    identity = torch.tensor(np.eye(2, dtype=dtype), device=device)
    assert tilemm.matmul(x, identity, overflow="raise").tolist() == values.tolist()
    with pytest.raises(OverflowError):
        tilemm.matmul(x, x, overflow="raise")
    with pytest.raises(TypeError, match="plain tensors"):
        torch.vmap(lambda row: tilemm.matmul(row, x, modulus=7))(x)
