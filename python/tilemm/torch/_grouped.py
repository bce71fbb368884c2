"""The operators tilemm::grouped_matmul and tilemm::gated_matmul. Their derivatives are built as in _operator.py.

The derivative of an activation or a gate needs its input, so where one is wanted, PyTorch applies those.
"""

from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils.flop_counter import register_flop_formula

from .._call import Call, run
from .._options import GATES
from .._shapes import Shape
from .._structure import Structure, activate, shapes_of
from ._operator import ACTIVATION_FUNCTIONS, OPERATOR, TENSORS, Exactness, beneath_autograd
from ._registration import call, call_in_forward, define, register
from ._sorting import GATHER_SUM, gather_sum

# The factors have one type, and the vectors are int32. `places`, if given, says where `rows` has each row of a.
_OPTIONS = "str accuracy, bool batch_invariant, str? activation, int gate"
GROUPED = define(
    "grouped_matmul",
    f"(Tensor a, Tensor b, Tensor? bias, Tensor ends, Tensor? rows, Tensor? places, {_OPTIONS}) -> Tensor",
)
GATED = define("gated_matmul", f"(Tensor a, Tensor b, Tensor? bias, {_OPTIONS}) -> Tensor")


def finish(sums: Tensor, activation: str | None, gate: int) -> Tensor:
    if GATES[gate] == "halves":  # the derivative of two slices would fill and add two whole arrays
        gate_part, other_part = sums.chunk(2, -1)
        return ACTIVATION_FUNCTIONS[activation](gate_part) * other_part
    return activate(sums, ACTIVATION_FUNCTIONS[activation], gate)


def _pick_rows(matrix: Tensor, rows: Tensor) -> Tensor:
    """The derivative of an embedding adds in a fixed order, but takes only real numbers."""
    if matrix.is_complex():
        return torch.complex(_pick_rows(matrix.real, rows), _pick_rows(matrix.imag, rows))
    return functional.embedding(rows, matrix)


def bias_of_rows(bias: Tensor, ends: Tensor, shape: Shape) -> Tensor:
    """For each row of a grouped product, its group's bias, or zeros past the last end."""
    groups = torch.searchsorted(ends, torch.arange(shape[0], device=ends.device), right=True)
    return _pick_rows(functional.pad(bias.expand(ends.shape[0], shape[1]), (0, 0, 0, 1)), groups)


# ---- Values and shapes ----


def compute_grouped(a: Tensor, b: Tensor, bias: Any, ends: Any, rows: Any, _: Any, *options: Any) -> Tensor:
    accuracy, batch_invariant, activation, gate = options
    exactness = {"accuracy": accuracy, "batch_invariant": batch_invariant}
    arguments = Call(bias=bias, activation=activation, structure=Structure(gate, ends, rows), **exactness)
    return run(TENSORS, a, b, arguments, recorded=False)


def _compute_gated(a: Tensor, b: Tensor, bias: Any, *options: Any) -> Tensor:
    return compute_grouped(a, b, bias, None, None, None, *options)


def _infer_grouped(a: Tensor, b: Tensor, bias: Any, ends: Any, rows: Any, _: Any, *options: Any) -> Tensor:
    shape = shapes_of(a.shape, b.shape, Structure(options[-1], ends, rows))[0]
    return a.new_empty(shape, dtype=torch.int32 if a.dtype in (torch.int8, torch.uint8) else a.dtype)


def _infer_gated(a: Tensor, b: Tensor, bias: Any, *options: Any) -> Tensor:
    return _infer_grouped(a, b, bias, None, None, None, *options)


def count_operations(a_shape: Shape, b_shape: Shape, *others: Any, out_shape: Shape, **_: Any) -> int:
    is_along_k = len(a_shape) == len(b_shape) < len(out_shape)
    columns = b_shape[-1] if len(b_shape) > 1 else 1
    rows = a_shape[0] if is_along_k else torch.Size(out_shape[:-1] if len(b_shape) > 1 else out_shape).numel()
    return int(2 * rows * a_shape[-1] * columns)


register_flop_formula([torch.ops.tilemm.grouped_matmul, torch.ops.tilemm.gated_matmul])(count_operations)


# ---- Derivatives ----


def _multiply(a: Tensor, b: Tensor, ends: Tensor, options: Exactness) -> Tensor:
    return call(GROUPED, compute_grouped, a, b, None, ends, None, None, *options, None, 0)


def _add_up_rows(picked: Tensor, rows: Tensor, places: Tensor | None, count: int) -> Tensor:
    """The transpose of picking rows, with sums in a fixed order."""
    if places is not None:
        return call(GATHER_SUM, gather_sum, picked, places, None, rows)
    if picked.is_complex():
        parts = _add_up_rows(torch.view_as_real(picked).flatten(1), rows, None, count)
        return torch.view_as_complex(parts.unflatten(1, (-1, 2)))
    return torch.ops.aten.embedding_dense_backward(picked, rows, count, -1, False)


def _clamp_rows(rows: Tensor, count: int) -> Tensor:
    """As a GPU's product reads them."""
    return torch.where((rows >= 0) & (rows < count), rows, count - 1)


class TilemmGroupedMatmul(torch.autograd.function._SingleLevelFunction):
    """The grouped product with a bias. Autograd sums the bias's gradient over broadcast axes."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, bias: Any, ends: Tensor, rows: Any, places: Any, options: Any) -> Any:
        result = call_in_forward(GROUPED, compute_grouped, a, b, bias, ends, rows, places, *options, None, 0)
        ctx.save_for_forward(a, b, ends, rows, places)
        ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None, ends, rows, places)
        ctx.options, ctx.a_rows, ctx.is_along_k, ctx.is_by_columns = options, a.shape[0], b.ndim == 2, b.stride(-2) == 1
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b, ends, rows, places = ctx.saved_tensors
        wants_a, wants_b, wants_bias = ctx.needs_input_grad[:3]
        of_a, of_b, of_bias, options = None, None, None, ctx.options
        if ctx.is_along_k:
            of_a = _multiply(b.conj(), grad.mT, ends, options).mT if wants_a else None
            of_b = _multiply(a.mH, grad, ends, options) if wants_b else None
            return of_a, of_b, grad if wants_bias else None, None, None, None, None
        if rows is not None and places is None:
            rows = _clamp_rows(rows, ctx.a_rows)
        if wants_a:
            of_a = _multiply(grad, b.mH, ends, options)
            of_a = of_a if rows is None else _add_up_rows(of_a, rows, places, ctx.a_rows)
        if wants_b:  # in the layout of b, which spares a weight's gradient a transposing copy
            a = (a if rows is None else _pick_rows(a, rows)).conj()
            of_b = (
                _multiply(grad.mT, a, ends, options).mT if ctx.is_by_columns else _multiply(a.mT, grad, ends, options)
            )
        if wants_bias:  # eight rows of ones are aligned, and one is not
            of_bias = _multiply(grad.new_ones(grad.shape[0], 8).mT, grad, ends, options)[:, 0]
        return of_a, of_b, of_bias, None, None, None, None

    @staticmethod
    def jvp(ctx: Any, a_tangent: Tensor, b_tangent: Tensor, bias_tangent: Any, *_: None) -> Tensor:
        with forward_ad._set_fwd_grad_enabled(True):  # for the outer levels again; the primals hide this one
            a, b = (torch._unpack_dual(each, 0)[0] for each in ctx.saved_tensors[:2])
            others = *ctx.saved_tensors[2:], *ctx.options, None, 0
            return GROUPED(a_tangent, b, bias_tangent, *others) + GROUPED(a, b_tangent, None, *others)


def _track_grouped(a: Tensor, b: Tensor, bias: Any, *others: Any) -> Tensor:
    if not (TENSORS.is_tracked(a, b, bias) or TENSORS.has_transform()):
        return beneath_autograd(GROUPED, a, b, bias, *others)
    with enable_single_level_autograd_function():
        return finish(TilemmGroupedMatmul.apply(a, b, bias, *others[:3], others[3:5]), *others[5:])


def _track_gated(a: Tensor, b: Tensor, bias: Any, *options: Any) -> Tensor:
    if not (TENSORS.is_tracked(a, b, bias) or TENSORS.has_transform()):
        return beneath_autograd(GATED, a, b, bias, *options)
    return finish(OPERATOR(a, b, bias, *options[:2]), *options[2:])


register(GROUPED, compute_grouped, _infer_grouped, _track_grouped)
register(GATED, _compute_gated, _infer_gated, _track_gated)
