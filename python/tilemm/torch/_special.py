"""Operands that are more than a block of memory: proxies, nested and distributed tensors, and other subclasses."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.nn import functional

from .._frameworks import type_name
from .._options import ACTIVATIONS, choice, warn
from ._operator import ACTIVATION_FUNCTIONS, OPERATOR


def multiply_special(
    public: Callable[..., Tensor],
    multiply: Callable[..., Tensor],
    a: Any,
    b: Any,
    bias: Any,
    accuracy: str,
    batch_invariant: bool,
    activation: str | None,
    transposes_b: bool,
) -> Tensor:
    """`public` is the function that was called, and `multiply` its way for ordinary tensors."""
    keywords = {"bias": bias, "activation": activation, "accuracy": accuracy, "batch_invariant": batch_invariant}
    for operand in (a, b):
        if isinstance(operand, torch.fx.Proxy):
            return operand.__torch_function__(public, (), (a, b), keywords)
    for role, operand in ("a", a), ("b", b):
        if not isinstance(operand, Tensor):
            raise TypeError(f"{role} is a {type_name(operand)}, but it must be a tensor")

    if torch.onnx.is_in_onnx_export():  # ONNX has no tilemm, and its own product means the same
        return _leave_to_pytorch(a, b, bias, activation, transposes_b)
    if a.is_nested and not b.is_nested and b.ndim == 2 and _has_rows(a):
        return _map_rows(a, lambda rows: public(rows, b, **keywords))
    for operand in (a, b):
        if not _reaches_operator(operand):
            kind = "a nested tensor of this shape" if operand.is_nested else f"a {type_name(operand)}"
            if batch_invariant:
                raise TypeError(f"batch_invariant cannot be kept for {kind}; try tilemm.torch.enable()")
            warn(f"PyTorch multiplies {kind} itself; tilemm.torch.enable() reaches the products inside it")
            return _leave_to_pytorch(a, b, bias, activation, transposes_b)
    return multiply(a, b, bias, accuracy, batch_invariant, activation, transposes_b)


def _leave_to_pytorch(a: Tensor, b: Tensor, bias: Tensor | None, activation: str | None, transposes_b: bool) -> Tensor:
    choice("activation", activation, ACTIVATIONS)
    result = functional.linear(a, b, bias) if transposes_b else a @ b if bias is None else a @ b + bias
    return ACTIVATION_FUNCTIONS[activation](result)


def _reaches_operator(tensor: Tensor) -> bool:
    """A subclass with its own dispatch, such as a quantised weight, knows only the operators that it was taught."""
    if tensor.is_nested:
        return False
    if isinstance(tensor, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ())):
        return _teach_dtensor()
    has_own_dispatch = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    return not has_own_dispatch or isinstance(tensor, (FakeTensor, FunctionalTensor))


# ---- Nested tensors ----


def _has_rows(nested: Any) -> bool:
    """Whether it is a ragged collection of rows of one length."""
    return bool(nested.dim() > 2 and (nested.layout is torch.strided or nested._ragged_idx < nested.dim() - 1))


def _map_rows(nested: Any, function: Callable[[Tensor], Tensor]) -> Tensor:
    if nested.layout is torch.jagged:
        return torch.nested.nested_tensor_from_jagged(
            function(nested.values()),
            nested.offsets(),
            nested.lengths(),
            nested._ragged_idx,
            nested._maybe_min_seqlen,
            nested._maybe_max_seqlen,
        )
    pieces = nested.unbind()
    rows = function(torch.cat([piece.flatten(0, -2) for piece in pieces]))
    results = rows.split([piece.shape[:-1].numel() for piece in pieces])
    return torch.nested.as_nested_tensor([new.unflatten(0, old.shape[:-1]) for new, old in zip(results, pieces)])


# ---- DTensor ----


def _sharding_rules(a: Any, b: Any, bias: Any, _: str, batch_invariant: bool, activation: Any = None) -> list[Any]:
    """The ways to compute the result from local pieces: its placement, and those of the arguments."""
    from torch.distributed.tensor import Partial, Replicate, Shard

    def along(operand: Any, from_end: int) -> Any:
        """An operand that is broadcast along an axis stays whole."""
        spans = operand is not None and operand.ndim >= from_end and operand.shape[-from_end] > 1
        return Shard(operand.ndim - from_end) if spans else None if operand is None else Replicate()

    whole, whole_bias, rank = Replicate(), None if bias is None else Replicate(), max(a.ndim, b.ndim)
    rules = [(whole, whole, whole, whole_bias)]
    for from_end in range(1, rank + 1):
        factors = whole if from_end == 1 else along(a, from_end), whole if from_end == 2 else along(b, from_end)
        if factors != (whole, whole):
            rules.append((Shard(rank - from_end), *factors, along(bias, from_end)))
    if activation is None and not batch_invariant:
        rules.append((Partial(), Shard(a.ndim - 1), Shard(b.ndim - 2), None if bias is None else Partial()))
    return [([result], [*inputs, None, None, None]) for result, *inputs in rules]


@functools.cache
def _register_sharding() -> None:
    from torch.distributed.tensor.experimental import register_sharding

    register_sharding(OPERATOR)(_sharding_rules)


def _teach_dtensor() -> bool:
    """On first use, since torch.distributed.tensor is slow to import."""
    _register_sharding()
    return True


_teach_dtensor._dynamo_marked_constant = True  # type: ignore[attr-defined]  # torch.compile runs it, and does not trace it
