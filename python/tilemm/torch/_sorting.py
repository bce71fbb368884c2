"""The operators tilemm::sort_choices and tilemm::gather_sum, which take tokens to their experts and back.

They are the C functions of those names. A sort gives `ends`, `rows` and `places`, and the derivatives of a sum over
`places` need the `rows` of the same sort.
"""

from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.nn import functional

from .. import _native
from .._frameworks import Operand
from ._operator import TENSORS, beneath_autograd, product
from ._registration import call_in_forward, define, register

SORT_CHOICES = define("sort_choices", "(Tensor chosen, int groups) -> (Tensor, Tensor, Tensor)")
GATHER_SUM = define("gather_sum", "(Tensor x, Tensor places, Tensor? weights, Tensor rows) -> Tensor")


def _read(tensor: Tensor) -> Operand:
    return TENSORS.read(tensor, TENSORS.element(TENSORS.name("an array", tensor.dtype)))


def _empty_sort(chosen: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
    ends = chosen.new_empty(groups, dtype=torch.int32)
    return ends, ends.new_empty(chosen.numel()), ends.new_empty(chosen.shape)


def sort_choices(chosen: Tensor, groups: int) -> tuple[Tensor, Tensor, Tensor]:
    element = TENSORS.element("int32")
    ends, to_ends = TENSORS.create(chosen, (groups,), element)
    rows, to_rows = TENSORS.create(ends, (chosen.numel(),), element)
    places, to_places = TENSORS.create(ends, chosen.shape, element)
    _native.sort_choices(_read(chosen.contiguous()), to_ends, to_rows, to_places, TENSORS.stream(chosen))
    return ends, rows, places


def _empty_sum(x: Tensor, places: Tensor, *_: Any) -> Tensor:
    return x.new_empty((places.shape[0], x.shape[1]))


def gather_sum(x: Tensor, places: Tensor, weights: Tensor | None, _: Tensor) -> Tensor:
    result, factors = _empty_sum(x, places), None if weights is None else _read(weights)
    _native.gather_sum(_read(x), _read(places.contiguous()), factors, _read(result), TENSORS.stream(x))
    return result


def _spread(grad: Tensor, places: Tensor, weights: Tensor | None, rows: Tensor) -> Tensor:
    """Gives each place its token's gradient, times its weight. A place of -1 indexes a spare element at the end."""
    weights = grad.new_ones(places.shape) if weights is None else weights
    factors = weights.new_zeros(rows.shape[0] + 1).index_put((places,), weights)[:-1, None]
    if torch.is_grad_enabled() or TENSORS.has_transform():  # a sum over `rows` has no derivatives
        return (functional.embedding(rows, grad) * factors).to(grad.dtype)
    return GATHER_SUM(grad, rows[:, None], factors, rows)


def _weigh(grad: Tensor, x: Tensor, places: Tensor) -> Tensor:
    """The dot product of each term's row with its token's gradient."""
    dots = product(functional.embedding(places.clamp(min=0), x), grad[:, :, None], None, "default", False)
    return torch.where(places < 0, 0, dots.squeeze(2))


class TilemmGatherSum(torch.autograd.function._SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, x: Tensor, places: Tensor, weights: Any, rows: Tensor) -> Tensor:
        result = call_in_forward(GATHER_SUM, gather_sum, x, places, weights, rows)
        ctx.save_for_forward(x, places, weights, rows)
        ctx.save_for_backward(x if weights is not None and weights.requires_grad else None, places, weights, rows)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, places, weights, rows = ctx.saved_tensors
        wants_x, _, wants_weights, _ = ctx.needs_input_grad
        of_x = _spread(grad, places, weights, rows) if wants_x else None
        return of_x, None, _weigh(grad, x, places) if wants_weights else None, None

    @staticmethod
    def jvp(ctx: Any, x_tangent: Tensor, _: None, weights_tangent: Any, __: None) -> Tensor:
        x, places, weights, rows = ctx.saved_tensors
        with forward_ad._set_fwd_grad_enabled(True):  # for the outer levels again; the primals hide this one
            if weights is None:
                return GATHER_SUM(x_tangent, places, None, rows)
            x, weights = (torch._unpack_dual(each, 0)[0] for each in (x, weights))
            return GATHER_SUM(x_tangent, places, weights, rows) + GATHER_SUM(x, places, weights_tangent, rows)


def _track_sum(x: Tensor, places: Tensor, weights: Tensor | None, rows: Tensor) -> Tensor:
    if not (TENSORS.is_tracked(x, x, weights) or TENSORS.has_transform()):
        return beneath_autograd(GATHER_SUM, x, places, weights, rows)
    with enable_single_level_autograd_function():
        return TilemmGatherSum.apply(x, places, weights, rows)


register(SORT_CHOICES, sort_choices, _empty_sort)
register(GATHER_SUM, gather_sum, _empty_sum, _track_sum)
