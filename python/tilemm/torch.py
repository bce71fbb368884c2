"""tilemm as a PyTorch operator, with gradients, that torch.compile can trace."""

from typing import Any, TypeVar

import torch
from torch.nn import functional

from . import _matmul
from ._dtypes import Route
from ._matmul import ACCURACIES, Accuracy, Call, choice

__all__ = ["Linear", "linear", "matmul", "replace_linear"]

Model = TypeVar("Model", bound=torch.nn.Module)


@torch.library.custom_op("tilemm::matmul", mutates_args=())
def _product(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, accuracy: str, batch_invariant: bool
) -> torch.Tensor:
    """a @ b + bias, for factors of one type with at least two dimensions each."""
    options: dict[str, Any] = {"bias": bias, "accuracy": accuracy, "batch_invariant": batch_invariant}
    with torch.no_grad():
        return _matmul.matmul(a, b, **options)


@_product.register_fake
def _product_shape(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, accuracy: str, batch_invariant: bool
) -> torch.Tensor:
    torch._check(a.shape[-1] == b.shape[-2], lambda: f"cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}")
    shape = (*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return a.new_empty(shape, dtype=torch.int32 if a.dtype in (torch.int8, torch.uint8) else a.dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    a, b, bias, *ctx.options = inputs
    ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)
    ctx.shapes = a.shape, b.shape, None if bias is None else bias.shape
    ctx.b_by_columns = b.stride(-2) == 1


def _backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    a, b = ctx.saved_tensors
    grad_a = grad_b = grad_bias = None
    if ctx.needs_input_grad[0]:
        grad_a = _product(grad, b.mH, None, *ctx.options).sum_to_size(ctx.shapes[0])
    if ctx.needs_input_grad[1]:
        # In the layout of b, which spares a Linear layer's weight gradient a transposing copy.
        left, right = (grad.mT, a.conj()) if ctx.b_by_columns else (a.mH, grad)
        grad_b = _product(left, right, None, *ctx.options)
        grad_b = (grad_b.mT if ctx.b_by_columns else grad_b).sum_to_size(ctx.shapes[1])
    if ctx.shapes[2] is not None and ctx.needs_input_grad[2]:
        grad_bias = grad.sum_to_size(ctx.shapes[2])
    return grad_a, grad_b, grad_bias, None, None


_product.register_autograd(_backward, setup_context=_save)


def _autocast(tensor: torch.Tensor) -> torch.Tensor:
    place = tensor.device.type
    eligible = place in ("cpu", "cuda") and tensor.is_floating_point() and tensor.dtype != torch.float64
    return tensor.to(torch.get_autocast_dtype(place)) if eligible and torch.is_autocast_enabled(place) else tensor


def matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    bias: torch.Tensor | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
) -> torch.Tensor:
    """Returns a @ b + bias. Like torch.matmul, it takes factors of one type, and follows autocast."""
    a, b = _autocast(a), _autocast(b)
    if a.dtype != b.dtype:
        raise TypeError(f"a is {a.dtype} and b is {b.dtype}; they must have one type")
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[-2 if b.ndim > 1 else 0]:
        raise ValueError(f"cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}")
    if bias is not None and bias.is_complex() != a.is_complex():
        bias = bias.to(torch.promote_types(bias.dtype, a.dtype))

    result: torch.Tensor
    if b.ndim == 2 and (bias is None or bias.ndim <= 1):
        # As one tall matrix, so that the gradient of b is one product and not a sum of many.
        rows = a.reshape(a.shape[:-1].numel(), a.shape[-1])
        result = _product(rows, b, bias, accuracy, batch_invariant)
        return result.view(*a.shape[:-1], b.shape[1])
    if a.ndim > 1 and b.ndim > 1:
        result = _product(a, b, bias, accuracy, batch_invariant)
        return result
    result = _product(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b, None, accuracy, batch_invariant)
    result = result.squeeze(-2) if a.ndim == 1 else result
    result = result.squeeze(-1) if b.ndim == 1 else result
    return result if bias is None else (result + bias).to(result.dtype)


def linear(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
) -> torch.Tensor:
    """torch.nn.functional.linear, through tilemm."""
    return matmul(input, weight.t(), bias=bias, accuracy=accuracy, batch_invariant=batch_invariant)


class Linear(torch.nn.Linear):
    """torch.nn.Linear, through tilemm, with the options in two more attributes."""

    accuracy: Accuracy = "default"
    batch_invariant: bool = False

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return linear(input, self.weight, self.bias, accuracy=self.accuracy, batch_invariant=self.batch_invariant)


def replace_linear(model: Model, *, accuracy: Accuracy = "default", batch_invariant: bool = False) -> Model:
    """Switches every torch.nn.Linear in `model` to tilemm, in place, and returns the model.

    The layers keep their parameters and hooks, so optimisers and checkpoints are unaffected. Subclasses of
    torch.nn.Linear may compute something else, and are left alone.
    """
    choice("accuracy", accuracy, ACCURACIES)
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.__class__ = Linear
        if type(layer) is Linear:
            layer.accuracy, layer.batch_invariant = accuracy, batch_invariant
    return model


def _differentiable(a: torch.Tensor, b: torch.Tensor, call: Call, route: Route) -> torch.Tensor:
    """tilemm.matmul for tensors that require a gradient. PyTorch does what the operator does not fuse."""
    if call.out is not None or call.device not in (None, a.device, a.device.type, str(a.device)):
        raise ValueError("out and device cannot be used with tensors that require a gradient; try torch.no_grad()")
    written = getattr(torch, route.written)
    fused = call.alpha == 1
    with torch.autocast(a.device.type, enabled=False):
        bias = call.bias if fused else None
        result = matmul(
            a.to(written), b.to(written), bias=bias, accuracy=call.accuracy, batch_invariant=call.batch_invariant
        )
    if not fused:
        result = result * call.alpha if call.bias is None else result * call.alpha + call.bias
    if call.beta != 0:
        result = result + call.beta * call.c
    if call.activation == "gelu_tanh":
        result = functional.gelu(result, approximate="tanh")
    elif call.activation:
        result = getattr(functional, call.activation)(result)
    return result.to(getattr(torch, route.result))
