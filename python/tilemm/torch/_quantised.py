"""The operators tilemm::quantize and tilemm::scaled_matmul, through which compilers and tracers see those calls.

They have no derivatives, and asking for one raises. The compiler traces a backward pass that may never run, so there
the error comes from a third operator, when it is run.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.utils.flop_counter import register_flop_formula

from .._quantised import Product, multiply_eagerly
from .._scaled import ARRAY_TYPES, quantize_eagerly, scale_type
from .._structure import Structure, shapes_of
from ._grouped import count_operations
from ._operator import TENSORS, beneath_autograd
from ._registration import define, register

QUANTIZE = define("quantize", "(Tensor x, str dtype, SymInt rows, SymInt columns) -> (Tensor, Tensor)")
# `types` names those of a, b and the result.
SCALED_MATMUL = define(
    "scaled_matmul",
    "(Tensor a, Tensor b, Tensor? c, Tensor? bias, Tensor? a_scale, Tensor? a_zero, Tensor? b_scale, Tensor? b_zero, "
    "str types, SymInt[] blocks, float alpha, float beta, int activation, int accuracy, bool batch_invariant, "
    "int gate, Tensor? ends, Tensor? rows) -> Tensor",
)
NO_DERIVATIVE = define("no_derivative", "(Tensor grad, SymInt[] shape, ScalarType dtype) -> Tensor")
ARRAY_COUNT = 8

register_flop_formula(torch.ops.tilemm.scaled_matmul)(count_operations)


def record(arrays: list[Any], product: Product) -> Tensor:
    types = " ".join((*product.formats, product.written))
    return SCALED_MATMUL(*arrays, types, product.blocks, *product.options[:5], *(product.structure or Structure(0)))


# ---- Values and shapes ----


def _quantize(x: Tensor, dtype: str, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    return quantize_eagerly(TENSORS, x, dtype, (rows, columns))


def _infer_quantized(x: Tensor, dtype: str, rows: int, columns: int) -> tuple[Tensor, Tensor]:
    blocks = x.shape[0], (x.shape[1] + rows - 1) // rows, (x.shape[2] + columns - 1) // columns
    scale = x.new_empty(blocks, dtype=TENSORS.dtype(scale_type(dtype)))
    return x.new_empty(x.shape, dtype=TENSORS.dtype(ARRAY_TYPES[dtype])), scale


def _read_product(arguments: tuple[Any, ...]) -> Product:
    types, blocks, alpha, beta, activation, accuracy, batch_invariant, gate, ends, rows = arguments[ARRAY_COUNT:]
    a_type, b_type, written = types.split()
    options = alpha, beta, activation, accuracy, batch_invariant, None
    structure = Structure(gate, ends, rows) if gate or ends is not None else None
    return Product((a_type, b_type), tuple(blocks), written, options, structure)


def _multiply(*arguments: Any) -> Tensor:
    return multiply_eagerly(TENSORS, list(arguments[:ARRAY_COUNT]), _read_product(arguments))


def _infer_product(*arguments: Any) -> Tensor:
    (a, b), product = arguments[:2], _read_product(arguments)
    return a.new_empty(shapes_of(a.shape, b.shape, product.structure)[0], dtype=TENSORS.dtype(product.written))


# ---- Refusing derivatives ----


def _refuse(*_: Any) -> NoReturn:
    raise RuntimeError("tilemm's quantised products and quantize have no derivatives; detach their inputs")


def _infer_gradient(grad: Tensor, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return grad.new_empty(shape, dtype=dtype)


class TilemmQuantized(torch.autograd.function._SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, operator: Any, *arguments: Any) -> Any:
        ctx.inputs = [(each.shape, each.dtype) if isinstance(each, Tensor) else None for each in arguments]
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):  # for the outer levels of torch.func
            return beneath_autograd(operator, *arguments)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        wanted = zip(ctx.needs_input_grad[1:], ctx.inputs)
        return None, *(NO_DERIVATIVE(grads[-1], *like) if is_wanted else None for is_wanted, like in wanted)

    jvp = staticmethod(_refuse)


def _track(operator: Any, *arguments: Any) -> Any:
    is_tracked = torch.is_grad_enabled() and any(isinstance(each, Tensor) and each.requires_grad for each in arguments)
    if not (is_tracked or TENSORS.has_transform()):
        return beneath_autograd(operator, *arguments)
    with enable_single_level_autograd_function():
        return TilemmQuantized.apply(operator, *arguments)


def _track_quantize(*arguments: Any) -> Any:
    return _track(QUANTIZE, *arguments)


def _track_product(*arguments: Any) -> Any:
    return _track(SCALED_MATMUL, *arguments)


register(QUANTIZE, _quantize, _infer_quantized, _track_quantize)
register(SCALED_MATMUL, _multiply, _infer_product, _track_product)
register(NO_DERIVATIVE, _refuse, _infer_gradient)
