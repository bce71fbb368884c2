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

from .._call import Call, run
from .._frameworks import load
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
# Their derivatives need their input, and keeping that is quicker than a second product.
NEED_INPUT = ("gelu", "gelu_tanh", "silu")

# activation(a @ b + bias), for factors of one type with at least two dimensions each.
_library = torch.library.Library("tilemm", "FRAGMENT")
_library.define(
    "matmul(Tensor a, Tensor b, Tensor? bias, str accuracy, bool batch_invariant, str? activation=None) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag,),
)
OPERATOR = torch.ops.tilemm.matmul.default


def multiply_eagerly(
    a: Any, b: Any, bias: Any, accuracy: str, batch_invariant: bool, activation: str | None, transposes_b: bool
) -> Tensor | None:
    """The operator's result without the dispatcher, or None if the call is not a plain one.

    A small model waits for the host, so this path is kept short. With `transposes_b`, b is read across, which saves
    a layer the cost of a view and of its node in the graph.
    """
    if not TENSORS.are_plain(a, b, bias):
        return None
    is_tracked = TENSORS.is_tracked(a, b, bias)
    fused = None if is_tracked and activation in NEED_INPUT else activation
    result = TENSORS.multiply_plain(
        a, b, None, bias, None, plain_options(fused, accuracy, batch_invariant), transposes_b
    )
    if result is None or not is_tracked:
        return result
    result = TilemmMatmul.apply(a, b, bias, (result, (accuracy, batch_invariant), fused, transposes_b))
    return result if fused is activation else ACTIVATION_FUNCTIONS[activation](result)


def product(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    accuracy: str,
    batch_invariant: bool,
    activation: str | None = None,
    transposes_b: bool = False,
) -> Tensor:
    result = multiply_eagerly(a, b, bias, accuracy, batch_invariant, activation, transposes_b)
    if result is None:
        return OPERATOR(a, b.t() if transposes_b else b, bias, accuracy, batch_invariant, activation)
    return result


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


def beneath_autograd(operator: Any, *arguments: Any) -> Tensor:
    with torch._C._AutoDispatchBelowAutograd():
        return operator(*arguments)


def _gradient_of_b(a: Tensor, grad: Tensor, b_strides: Shape, transposes_b: bool, options: Exactness) -> Tensor:
    """In the layout of b, which spares a Linear layer's weight gradient a transposing copy."""
    if len(b_strides) == 2 and a.ndim > 2:  # one tall product, and not a sum of many
        rows = a.shape[:-1].numel()
        a, grad = a.reshape(rows, a.shape[-1]), grad.reshape(rows, grad.shape[-1])
    by_columns = bool(b_strides[-1 if transposes_b else -2] == 1)
    result = product(grad.mT, a.conj(), None, *options) if by_columns else product(a.mH, grad, None, *options)
    return result if by_columns == transposes_b else result.mT


class TilemmMatmul(torch.autograd.function._SingleLevelFunction):
    """The product with ReLU or no activation, whose derivatives need nothing that the fused kernel drops.

    The settings open with the result, if multiply_eagerly has made it. Autograd sums a gradient over broadcast axes.
    """

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, bias: Any, settings: tuple[Tensor | None, Exactness, str | None, bool]
    ) -> Tensor:
        result, options, activation, transposes_b = settings
        if result is None:
            with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):  # for the outer levels of torch.func
                result = beneath_autograd(OPERATOR, a, b, bias, *options, activation)
            ctx.save_for_forward(a, b, result if activation else None)
            ctx.set_materialize_grads(False)
            ctx.result_shape = result.shape
        rectified = result if activation else None
        ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None, rectified)
        ctx.layout = options, transposes_b, b.stride()
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return None, None, None, None
        a, b, rectified = ctx.saved_tensors
        options, transposes_b, b_strides = ctx.layout
        wants_a, wants_b, wants_bias = ctx.needs_input_grad[:3]
        if rectified is not None:
            grad = torch.ops.aten.threshold_backward(grad, rectified, 0)
        of_a = product(grad, b.conj() if transposes_b else b.mH, None, *options) if wants_a else None
        of_b = _gradient_of_b(a, grad, b_strides, transposes_b, options) if wants_b else None
        return of_a, of_b, grad if wants_bias else None, None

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


def _track(
    a: Tensor, b: Tensor, bias: Tensor | None, accuracy: str, batch_invariant: bool, activation: str | None = None
) -> Tensor:
    if not (TENSORS.is_tracked(a, b, bias) or TENSORS.has_transform()):
        return beneath_autograd(OPERATOR, a, b, bias, accuracy, batch_invariant, activation)
    fused = None if activation in NEED_INPUT else activation
    with enable_single_level_autograd_function():
        result = TilemmMatmul.apply(a, b, bias, (None, (accuracy, batch_invariant), fused, False))
    return result if fused is activation else ACTIVATION_FUNCTIONS[activation](result)


_library.impl("matmul", hide_from_dynamo(_track), "Autograd")
