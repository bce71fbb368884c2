"""The operator tilemm::matmul, with a rule for each transform, and the way round it when nothing watches.

The derivatives are a kernel under the Autograd key, as those of PyTorch's own operators are. torch.func calls that
kernel once for each of its levels, so transforms nest in any order. A torch.autograd.Function would not do: it cannot
be functionalised, and gives zero for a forward derivative of a forward derivative.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils.flop_counter import register_flop_formula

from .._frameworks import load
from .._matmul import Call, run
from .._options import ACCURACIES, ACTIVATIONS, choice, plain_options
from .._shapes import Shape
from .._tensors import Torch

Exactness = tuple[str, bool]  # accuracy and batch_invariant
TENSORS = cast(Torch, load("torch"))

ACTIVATION_FUNCTIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}

# activation(a @ b + bias), for factors of one type with at least two dimensions each.
_library = torch.library.Library("tilemm", "FRAGMENT")
_library.define(
    "matmul(Tensor a, Tensor b, Tensor? bias, str accuracy, bool batch_invariant, str? activation=None) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag,),
)
OPERATOR = torch.ops.tilemm.matmul.default


def product(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    accuracy: str,
    batch_invariant: bool,
    activation: str | None = None,
    transposes_b: bool = False,
) -> Tensor:
    """The operator's result. The dispatcher is skipped where it would only cost time."""
    if TENSORS.are_plain(a, b, bias):
        if TENSORS.is_tracked(a, b, bias):
            return _differentiate(a, b, bias, (accuracy, batch_invariant), activation, transposes_b, True)
        options = plain_options(activation, accuracy, batch_invariant)
        result: Tensor | None = TENSORS.multiply_plain(a, b, None, bias, None, options, transposes_b)
        if result is not None:
            return result
    return OPERATOR(a, b.t() if transposes_b else b, bias, accuracy, batch_invariant, activation)


def hide_from_dynamo(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps torch.compile out of a kernel that uncompiled code calls. torch.compiler.disable would slow each call."""
    frames = torch._C._dynamo.eval_frame
    if not hasattr(frames, "set_code_exec_strategy"):
        return torch.compiler.disable(kernel)
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    return kernel


# ---- Values and shapes ----


def _compute(
    a: Tensor, b: Tensor, bias: Tensor | None, accuracy: Any, batch_invariant: bool, activation: Any = None
) -> Tensor:
    result = TENSORS.multiply_plain(a, b, None, bias, None, plain_options(activation, accuracy, batch_invariant))
    if result is not None:
        return result
    call = Call(bias=bias, activation=activation, accuracy=accuracy, batch_invariant=batch_invariant)
    return run(TENSORS, TENSORS.adopt("a", a), TENSORS.adopt("b", b), call, recorded=False)


_library.impl("matmul", hide_from_dynamo(_compute), "CompositeExplicitAutograd")


@torch.library.register_fake(OPERATOR, lib=_library)
def _infer(
    a: Tensor, b: Tensor, bias: Tensor | None, accuracy: str, batch_invariant: bool, activation: str | None = None
) -> Tensor:
    choice("accuracy", accuracy, ACCURACIES)
    choice("activation", activation, ACTIVATIONS)
    torch._check(a.shape[-1] == b.shape[-2], lambda: f"cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}")
    shape = (*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return a.new_empty(shape, dtype=torch.int32 if a.dtype in (torch.int8, torch.uint8) else a.dtype)


@register_flop_formula(torch.ops.tilemm.matmul)
def _count_operations(a_shape: Shape, *_: Any, out_shape: Shape, **__: Any) -> int:
    return int(2 * torch.Size(out_shape).numel() * a_shape[-1])


@torch.library.register_vmap(OPERATOR, lib=_library)
def _map(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
    """The mapped axis becomes the first batch axis."""
    rank = max(factor.ndim - (axis is not None) for factor, axis in zip(arguments[:2], axes))

    def lead(tensor: Any, axis: int | None) -> Any:
        if axis is None:
            return tensor
        return tensor.movedim(axis, 0)[(slice(None), *[None] * (rank + 1 - tensor.ndim))]

    a, b, bias = map(lead, arguments[:3], axes)
    if axes[0] is None and axes[1] is None:
        a = lead(a.expand(info.batch_size, *a.shape), 0)
    return OPERATOR(a, b, bias, *arguments[3:]), 0


# ---- Derivatives ----


def _beneath_autograd(*arguments: Any) -> Tensor:
    with torch._C._AutoDispatchBelowAutograd():
        return OPERATOR(*arguments)


def _gradient_of_b(a: Tensor, grad: Tensor, b_shape: Shape, by_columns: bool, options: Exactness) -> Tensor:
    """In the layout of b, which spares a Linear layer's weight gradient a transposing copy."""
    if len(b_shape) == 2 and a.ndim > 2:  # one tall product, and not a sum of many
        rows = a.shape[:-1].numel()
        a, grad = a.reshape(rows, a.shape[-1]), grad.reshape(rows, grad.shape[-1])
    result = product(grad.mT, a.conj(), None, *options).mT if by_columns else product(a.mH, grad, None, *options)
    return result.sum_to_size(b_shape)


class TilemmMatmul(torch.autograd.function._SingleLevelFunction):
    """The product with ReLU or no activation, whose derivatives need nothing that the fused kernel drops.

    With `transposes_b`, b is a matrix that is read across, which saves a layer the cost of a view and its node.
    """

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, bias: Any, settings: tuple[Exactness, str | None, bool, bool]
    ) -> Tensor:
        options, activation, transposes_b, are_plain = settings
        result = None
        if are_plain:
            result = TENSORS.multiply_plain(a, b, None, bias, None, plain_options(activation, *options), transposes_b)
        if result is None:
            right = b.t() if transposes_b else b
            with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):  # for the outer levels of torch.func
                result = _beneath_autograd(a, right, bias, *options, activation)
        rectified = result if activation else None
        ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None, rectified)
        if not are_plain:
            ctx.save_for_forward(a, b, rectified)
            ctx.set_materialize_grads(False)
            ctx.result_shape = result.shape
        b_by_columns = b.stride()[-1 if transposes_b else -2] == 1
        ctx.layout = options, transposes_b, b_by_columns, a.shape, b.shape, None if bias is None else bias.shape
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        grads: list[Tensor | None] = [None] * 4
        if grad is None:
            return tuple(grads)
        a, b, rectified = ctx.saved_tensors
        options, transposes_b, b_by_columns, a_shape, b_shape, bias_shape = ctx.layout
        if rectified is not None:
            grad = torch.ops.aten.threshold_backward(grad, rectified, 0)
        if ctx.needs_input_grad[0]:
            grads[0] = product(grad, b.conj() if transposes_b else b.mH, None, *options).sum_to_size(a_shape)
        if ctx.needs_input_grad[1]:
            of_b = _gradient_of_b(a, grad, b_shape[::-1] if transposes_b else b_shape, b_by_columns, options)
            grads[1] = of_b.t() if transposes_b else of_b
        if ctx.needs_input_grad[2]:
            grads[2] = grad.sum_to_size(bias_shape)
        return tuple(grads)

    @staticmethod
    def jvp(ctx: Any, a_tangent: Any, b_tangent: Any, bias_tangent: Any, _: None) -> Tensor:
        with forward_ad._set_fwd_grad_enabled(True):  # for the outer levels again; the primals hide this one
            a, b, rectified = (None if each is None else torch._unpack_dual(each, 0)[0] for each in ctx.saved_tensors)
            assert a is not None and b is not None
            options, tangent = ctx.layout[0], bias_tangent
            if a_tangent is not None:
                tangent = OPERATOR(a_tangent.to(a.dtype), b, tangent, *options)
            if b_tangent is not None:
                tangent = OPERATOR(a, b_tangent.to(b.dtype), tangent, *options)
            if a_tangent is None and b_tangent is None:
                tangent = tangent.to(a.dtype).expand(ctx.result_shape).clone()
            return tangent if rectified is None else torch.ops.aten.threshold_backward(tangent, rectified, 0)


def _differentiate(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    options: Exactness,
    activation: str | None,
    transposes_b: bool = False,
    are_plain: bool = False,
) -> Tensor:
    if activation is None or activation == "relu":
        return TilemmMatmul.apply(a, b, bias, (options, activation, transposes_b, are_plain))
    # The derivative needs the activation's input, and keeping that is quicker than a second product.
    choice("activation", activation, ACTIVATIONS)
    return ACTIVATION_FUNCTIONS[activation](TilemmMatmul.apply(a, b, bias, (options, None, transposes_b, are_plain)))


def _track(
    a: Tensor, b: Tensor, bias: Tensor | None, accuracy: str, batch_invariant: bool, activation: str | None = None
) -> Tensor:
    if not (TENSORS.is_tracked(a, b, bias) or TENSORS.has_transform()):
        return _beneath_autograd(a, b, bias, accuracy, batch_invariant, activation)
    with enable_single_level_autograd_function():
        return _differentiate(a, b, bias, (accuracy, batch_invariant), activation)


_library.impl("matmul", hide_from_dynamo(_track), "Autograd")
