"""The operators tilemm::quantize and tilemm::scaled_matmul, through which compilers and tracers see those calls.

They have no derivatives, so a backward pass through one raises.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._quantised import Product, multiply_eagerly
from .._scaled import ARRAY_TYPES, quantize_eagerly, scale_type
from .._structure import Structure, shapes_of
from ._operator import TENSORS


@torch.library.custom_op("tilemm::quantize", mutates_args=())
def quantize(x: Tensor, dtype: str, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    return quantize_eagerly(TENSORS, x, dtype, (rows, columns))


@quantize.register_fake
def _infer_quantized(x: Tensor, dtype: str, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    blocks = x.shape[0], (x.shape[1] + rows - 1) // rows, (x.shape[2] + columns - 1) // columns
    scale = x.new_empty(blocks, dtype=TENSORS.dtype(scale_type(dtype)))
    return x.new_empty(x.shape, dtype=TENSORS.dtype(ARRAY_TYPES[dtype])), scale


@torch.library.custom_op("tilemm::scaled_matmul", mutates_args=())
def scaled_matmul(
    a: Tensor,
    b: Tensor,
    c: Tensor | None,
    bias: Tensor | None,
    a_scale: Tensor | None,
    a_zero: Tensor | None,
    b_scale: Tensor | None,
    b_zero: Tensor | None,
    types: str,
    blocks: Sequence[int],
    alpha: float,
    beta: float,
    activation: int,
    accuracy: int,
    batch_invariant: bool,
    gate: int = 0,
    ends: Tensor | None = None,
    rows: Tensor | None = None,
) -> Tensor:
    """`types` names those of a, b and the result."""
    a_type, b_type, written = types.split()
    options = alpha, beta, activation, accuracy, batch_invariant, None
    arrays = [a, b, c, bias, a_scale, a_zero, b_scale, b_zero]
    structure = Structure(gate, ends, rows) if gate or ends is not None else None
    return multiply_eagerly(TENSORS, arrays, Product((a_type, b_type), tuple(blocks), written, options, structure))


@scaled_matmul.register_fake
def _infer_product(a: Tensor, b: Tensor, *others: Any) -> Tensor:
    types, structure = others[6], Structure(*others[13:]) if others[13:] else None
    return a.new_empty(shapes_of(a.shape, b.shape, structure)[0], dtype=TENSORS.dtype(types.split()[2]))


def record(arrays: list[Any], product: Product) -> Tensor:
    types = " ".join((*product.formats, product.written))
    return scaled_matmul(*arrays, types, product.blocks, *product.options[:5], *(product.structure or ()))
