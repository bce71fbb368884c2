"""A whole mixture of experts: a sort, two grouped products and a weighted sum."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .. import _scaled
from .._frameworks import type_name
from .._matmul import grouped_matmul
from .._options import ACCURACIES, ACTIVATIONS, GATES, Accuracy, Activation, Gate, choice
from .._packed import Packed
from .._scaled import FLOATS, Quantized, Scaled
from .._shapes import check_addend
from .._structure import activate
from ._functions import autocast
from ._grouped import GROUPED, compute_grouped
from ._operator import TENSORS
from ._registration import call
from ._sorting import GATHER_SUM, SORT_CHOICES, gather_sum, sort_choices

Weights: TypeAlias = Tensor | Scaled | Packed


class _Products(NamedTuple):
    """What the two products share."""

    ends: Tensor
    quantize: Any
    accuracy: Any
    batch_invariant: bool

    def multiply(self, x: Any, weights: Any, bias: Any, rows: Any, places: Any, activation: Any, gate: int) -> Tensor:
        if isinstance(weights, Tensor):
            settings = self.accuracy, self.batch_invariant, activation, gate
            return call(GROUPED, compute_grouped, x, weights, bias, self.ends, rows, places, *settings)
        options: Any = {"bias": bias, "activation": activation, "gate": GATES[gate], "out_dtype": x.dtype}
        if self.quantize:
            block = (weights.factor if isinstance(weights, Packed) else weights).block
            x = _scaled.quantize(x, self.quantize, block=(1, block[0] if block else None))
        exactness: Any = {"accuracy": self.accuracy, "batch_invariant": self.batch_invariant}
        return grouped_matmul(x, weights, self.ends, rows=rows, **options, **exactness)


def _check_routing(x: Any, chosen: Any, weights: Any) -> None:
    for role, tensor in ("x", x), ("chosen", chosen), ("weights", weights):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{role} is a {type_name(tensor)}, but it must be a tensor")
        TENSORS.adopt(role, tensor)
        if tensor.device != x.device:
            raise ValueError(f"x is on {x.device}, but {role} is on {tensor.device}")
        types = ("int32", "int64") if role == "chosen" else FLOATS
        if TENSORS.spell(tensor.dtype) not in types:
            raise TypeError(f"{role} has type {TENSORS.spell(tensor.dtype)}; it must be one of {', '.join(types)}")
    if not x.ndim or chosen.ndim != x.ndim or chosen.shape[:-1] != x.shape[:-1] or weights.shape != chosen.shape:
        shapes = ", ".join(str(tuple(tensor.shape)) for tensor in (x, chosen, weights))
        raise ValueError(f"x, chosen and weights have shapes {shapes}, but each token needs as many experts as weights")


def _check_experts(role: str, weights: Any, bias: Any, x: Tensor, experts: int | None, quantize: str | None) -> None:
    if not isinstance(weights, (Tensor, Scaled, Packed)):
        raise TypeError(f"{role} is a {type_name(weights)}, but it must be a tensor, a Scaled or a Packed")
    if isinstance(weights, Tensor) and weights.dtype is not x.dtype:
        raise TypeError(f"x is {x.dtype} and {role} is {weights.dtype}; they must have one type")
    if quantize and not isinstance(weights.factor if isinstance(weights, Packed) else weights, Scaled):
        raise TypeError(f"quantize is {quantize!r}, but {role} is not quantised")
    shape = weights.shape
    if len(shape) != 3 or not shape[0] or shape[1] != x.shape[-1] or (experts is not None and shape[0] != experts):
        raise ValueError(
            f"{role} has shape {tuple(shape)}, but it must be ({experts or 'experts'}, {x.shape[-1]}, outputs); "
            "for weights that are stored as outputs by inputs, pass their transpose"
        )
    if bias is not None:
        check_addend(f"{role}_bias", TENSORS.adopt(f"{role}_bias", bias).shape, (shape[0], shape[2]))


def mixture_of_experts(
    x: Tensor,
    chosen: Tensor,
    weights: Tensor,
    up: Weights,
    down: Weights,
    *,
    up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    activation: Activation | Callable[[Tensor], Tensor] | None = "silu",
    gate: Gate | None = "halves",
    quantize: Quantized | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
) -> Tensor:
    """For each token, the weighted sum of what its chosen experts make of it. It never waits for the device.

    Expert e makes `gated(x @ up[e] + up_bias[e]) @ down[e] + down_bias[e]`, with a gate as in tilemm.matmul.

    Args:
        x: The tokens, along the last axis, in bfloat16, float16 or float32.
        chosen, weights: For each token, its experts' numbers and their weights. A number that names no expert is left
            out, with its weight.
        up, down: Experts by inputs by outputs. Scaled and packed ones are for inference.
        activation: A name, which is fused, or a function. Without a gate, a function gets all the columns of the
            first product, and may gate them in a way of its own.
        quantize: With quantised experts, rounds the input of each product to this type, with a scale for each row and
            each of the weights' blocks along it.
        batch_invariant: Makes each token's bits independent of the other tokens.
    """
    _check_routing(x, chosen, weights)
    choice("accuracy", accuracy, ACCURACIES)
    choice("quantize", quantize, (None, "e4m3", "e5m2", "int8"))
    gate_code = choice("gate", gate, GATES)
    if not callable(activation):
        choice("activation", activation, ACTIVATIONS)
    if torch._C._is_any_autocast_enabled():
        arguments = x, up, down, up_bias, down_bias
        x, up, down, up_bias, down_bias = (autocast(each) if isinstance(each, Tensor) else each for each in arguments)
    _check_experts("up", up, up_bias, x, None, quantize)
    if gate and up.shape[2] % 2:
        raise ValueError(f"up has shape {tuple(up.shape)}, but a gate needs an even number of outputs")

    shape = x.shape[:-1]
    if x.ndim != 2:
        x, chosen, weights = (tensor.reshape(shape.numel(), tensor.shape[-1]) for tensor in (x, chosen, weights))
    ends, rows, places = call(SORT_CHOICES, sort_choices, chosen, up.shape[0])
    products = _Products(ends, quantize, accuracy, batch_invariant)
    if callable(activation):
        hidden = activate(products.multiply(x, up, up_bias, rows, places, None, 0), activation, gate_code).to(x.dtype)
        if hidden.shape[:-1] != rows.shape:
            raise ValueError(f"activation gave shape {tuple(hidden.shape)} for a matrix of {rows.shape[0]} rows")
    else:
        hidden = products.multiply(x, up, up_bias, rows, places, activation, gate_code)
    _check_experts("down", down, down_bias, hidden, up.shape[0], quantize)
    outputs = products.multiply(hidden, down, down_bias, None, None, None, 0)
    result = call(GATHER_SUM, gather_sum, outputs, places, weights, rows)
    return result if len(shape) == 1 else result.view(*shape, result.shape[1])
