"""matmul and linear: PyTorch's rules for vectors, autocast and special tensors, around the operator."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._dtypes import TRAITS, Route, addend_type
from .._options import ACCURACIES, ACTIVATIONS, Accuracy, Activation, Options
from .._structure import Structure
from ._grouped import GATED, GROUPED, bias_of_rows, finish
from ._operator import TENSORS, multiply_eagerly, product
from ._special import multiply_special


def autocast(tensor: Any) -> Any:
    if tensor is None or not tensor.is_floating_point() or tensor.dtype == torch.float64:
        return tensor
    place = tensor.device.type
    eligible = place in ("cpu", "cuda") and torch.is_autocast_enabled(place)
    return tensor.to(torch.get_autocast_dtype(place)) if eligible else tensor


def _multiply_vectors(a: Tensor, b: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
    """A vector is a matrix of one row on the left, or of one column on the right, which the result then loses."""
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError(f"cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}")
    if bias is not None and bias.ndim > 0:
        bias = bias.unsqueeze(-1) if b.ndim == 1 else bias
        bias = bias.unsqueeze(-2) if a.ndim == 1 else bias
    result = product(a.unsqueeze(0) if a.ndim == 1 else a, b.unsqueeze(1) if b.ndim == 1 else b, bias, *options)
    result = result.squeeze(-2) if a.ndim == 1 else result
    return result.squeeze(-1) if b.ndim == 1 else result


def _multiply(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    accuracy: str,
    batch_invariant: bool,
    activation: str | None,
    transposes_b: bool,
) -> Tensor:
    if torch._C._is_any_autocast_enabled():
        a, b, bias = autocast(a), autocast(b), autocast(bias)
    if a.dtype is not b.dtype:
        raise TypeError(f"a is {a.dtype} and b is {b.dtype}; they must have one type")
    if bias is not None and bias.dtype is not a.dtype and a.is_complex():
        bias = bias.to(torch.promote_types(bias.dtype, a.dtype))
    if a.ndim > 1 and b.ndim > 1:
        return product(a, b, bias, accuracy, batch_invariant, activation, transposes_b)
    return _multiply_vectors(a, b.t() if transposes_b else b, bias, accuracy, batch_invariant, activation)


def _is_ordinary(a: Any, b: Any) -> bool:
    plain = TENSORS.plain_types
    if type(a) not in plain or type(b) not in plain or a.is_nested or b.is_nested:
        return False
    return not ((TENSORS.is_compiling() or torch._C._is_tracing()) and torch.onnx.is_in_onnx_export())


def _dispatch(public: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """The arguments are those of _multiply."""
    result = None if torch._C._is_any_autocast_enabled() else multiply_eagerly(*arguments)
    if result is not None:
        return result
    return _multiply(*arguments) if _is_ordinary(*arguments[:2]) else multiply_special(public, _multiply, *arguments)


def matmul(
    a: Tensor,
    b: Tensor,
    *,
    bias: Tensor | None = None,
    activation: Activation | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
) -> Tensor:
    """Returns activation(a @ b + bias). Like torch.matmul, it takes factors of one type, and follows autocast."""
    return _dispatch(matmul, a, b, bias, accuracy, batch_invariant, activation, False)


def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: Activation | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
) -> Tensor:
    """torch.nn.functional.linear and then the activation, through tilemm."""
    return _dispatch(linear, input, weight, bias, accuracy, batch_invariant, activation, True)


def _multiply_structured(
    a: Tensor, b: Tensor, bias: Tensor | None, activation: Any, structure: Structure, accuracy: Any, invariant: bool
) -> Tensor:
    gate, ends, rows = structure
    if ends is not None:
        return GROUPED(a, b, bias, ends, rows, None, accuracy, invariant, activation, gate)
    if gate and a.ndim > 1 and _is_ordinary(a, b):
        return GATED(a, b, bias, accuracy, invariant, activation, gate)
    fused = None if gate else activation
    result = matmul(a, b, bias=bias, activation=fused, accuracy=accuracy, batch_invariant=invariant)
    return finish(result, activation, gate) if gate else result


def record(
    a: Tensor, b: Tensor, c: Tensor | None, bias: Any, route: Route, options: Options, structure: Structure | None
) -> Tensor:
    """The products of tensors that are tracked or traced. PyTorch does what the operators do not fuse."""
    alpha, beta, activation_code, accuracy_code, batch_invariant, _ = options
    activation: Any = ACTIVATIONS[activation_code]
    exactness, structure = (ACCURACIES[accuracy_code], batch_invariant), structure or Structure(0)

    # The operator widens factors of one 8-bit type itself, and nothing else.
    widens = route.a == route.b and TRAITS[route.a].bits == 8
    read = TENSORS.dtype(route.a.replace("bool", "uint8") if widens else route.written)
    written = TENSORS.dtype(route.written)
    if bias is not None:
        bias = bias.to(TENSORS.dtype(addend_type("bias", TENSORS.spell(bias.dtype), route)))
    with torch.autocast(a.device.type, enabled=False):
        if alpha == 1 and not beta:
            return _multiply_structured(a.to(read), b.to(read), bias, activation, structure, *exactness)
        ungated = Structure(0, structure.ends, structure.rows)
        result = _multiply_structured(a.to(read), b.to(read), None, None, ungated, *exactness) * alpha
        if bias is not None and structure.ends is not None and b.ndim == 3:
            bias = bias_of_rows(bias, structure.ends, result.shape)
        if beta and c is not None:
            result = result + beta * c.to(written)
        return finish(result if bias is None else result + bias, activation, structure.gate).to(written)
