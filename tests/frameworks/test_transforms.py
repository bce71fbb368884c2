"""Derivatives, transforms and tracers: each way into tilemm gives what torch.matmul gives."""

import contextlib

import pytest
import tilemm.torch
import torch
from common import same
from torch import func
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

WAYS = {
    "tilemm.matmul": lambda a, b, bias: tilemm.matmul(a, b, bias=bias),
    "matmul": lambda a, b, bias: tilemm.torch.matmul(a, b, bias=bias),
    "linear": lambda a, b, bias: tilemm.torch.linear(a, b.T, bias),
    "enable": lambda a, b, bias: functional.linear(a, b.T, bias),
}


def reference(a, b, bias):
    return a @ b + bias


def scalar(function):
    return lambda *arguments: function(*arguments).sin().sum()


def with_dual_tensors(function, *primals):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(function(*(forward_ad.make_dual(x, x.cos()) for x in primals))))


TRANSFORMS = {
    "jvp": lambda f, *x: func.jvp(f, x, tuple(each.cos() for each in x)),
    "jvp of the bias": lambda f, a, b, bias: func.jvp(lambda v: f(a, b, v), (bias,), (bias,)),
    "dual tensors": with_dual_tensors,
    "grad": lambda f, *x: func.grad(scalar(f), (0, 1, 2))(*x),
    "jacrev": lambda f, *x: func.jacrev(f, (0, 1, 2))(*x),
    "jacfwd twice": lambda f, *x: func.jacfwd(func.jacfwd(scalar(f), 0), 1)(*x),
    "hessian": lambda f, *x: func.hessian(scalar(f), 1)(*x),
    "vmap of a": lambda f, *x: func.vmap(f, (1, None, None))(*x),
    "vmap of b": lambda f, a, b, bias: func.vmap(f, (None, 2, None))(a, torch.stack([b, -b], 2), bias),
    "vmap of the bias": lambda f, a, b, bias: func.vmap(f, (None, None, 0))(a, b, b),
    "gradients of each sample": lambda f, *x: func.vmap(func.grad(scalar(f), 1), (0, None, None))(*x),
    "functionalize": lambda f, *x: func.functionalize(f)(*x),
    "make_fx": lambda f, a, *x: make_fx(lambda v: f(v, *x))(a)(2 * a),
    "make_fx before dispatch": lambda f, a, *x: make_fx(lambda v: f(v, *x), pre_dispatch=True)(a)(2 * a),
    "symbolic make_fx": lambda f, a, *x: make_fx(f, tracing_mode="symbolic")(a, *x)(a.repeat(2, 1, 1), *x),
    "jit.trace": lambda f, a, *x: torch.jit.trace(f, (a, *x))(a.repeat(2, 1, 1), *x),
}


@pytest.mark.filterwarnings("error:.*batching rule", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transform(device, way, transform):
    arguments = [torch.randn(shape, dtype=torch.float64, device=device) for shape in [(2, 3, 4), (4, 5), (5,)]]
    expected = TRANSFORMS[transform](reference, *arguments)
    with tilemm.torch.enable(always=True) if way == "enable" else contextlib.nullcontext() as switch:
        torch.testing.assert_close(TRANSFORMS[transform](WAYS[way], *arguments), expected)
    assert switch is None or (switch.report().taken and not switch.report().passed_on)


def test_forward_derivative_of_ones(device):
    v, ones = torch.ones(2, 3, device=device), torch.ones(3, 2, device=device)
    same(func.jvp(lambda v: tilemm.torch.matmul(v, ones), (v,), (v,))[1], torch.full((2, 2), 3.0, device=device))


ACTIVATIONS = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_fused_activation(device, activation):
    def ours(x, weight, bias):
        return tilemm.torch.linear(x, weight, bias, activation=activation)

    inputs = [torch.randn(shape, dtype=torch.float64, device=device) for shape in [(2, 2, 3), (2, 3), (2,)]]
    torch.testing.assert_close(ours(*inputs), ACTIVATIONS[activation](functional.linear(*inputs)))
    inputs = [each.requires_grad_() for each in inputs]
    torch.testing.assert_close(ours(*inputs), ACTIVATIONS[activation](functional.linear(*inputs)))
    assert torch.autograd.gradcheck(ours, inputs, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(ours, inputs, check_fwd_over_rev=True)


def test_complex_layer(device):
    x, weight = (torch.randn(2, 2, dtype=torch.complex128, device=device, requires_grad=True) for _ in range(2))
    assert torch.autograd.gradcheck(tilemm.torch.linear, (x, weight), check_forward_ad=True)


def test_tracked_scalar_is_refused(device):
    a = torch.ones(2, 2, device=device)
    with pytest.raises(TypeError, match="alpha is a tracked tensor"):
        tilemm.matmul(a, a, alpha=torch.tensor(2.0, requires_grad=True))
