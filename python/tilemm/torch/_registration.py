"""Declares operators that vmap calls once for each index, and gives them their kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._operator import TENSORS, beneath_autograd, hide_from_dynamo

Kernel = Callable[..., Any]

_library = torch.library.Library("tilemm", "FRAGMENT")


def define(name: str, signature: str) -> Any:
    _library.define(name + signature, tags=(torch.Tag.pt2_compliant_tag,))
    return getattr(torch.ops.tilemm, name).default


def _map_in_turn(operator: Any, info: Any, axes: tuple[Any, ...], *arguments: Any) -> tuple[Any, Any]:
    results = [
        operator(*(each.select(axis, index) if isinstance(axis, int) else each for each, axis in zip(arguments, axes)))
        for index in range(info.batch_size)
    ]
    if isinstance(results[0], Tensor):
        return torch.stack(results), 0
    return tuple(map(torch.stack, zip(*results))), (0,) * len(results[0])


def _must_record(arguments: tuple[Any, ...]) -> bool:
    return TENSORS.must_record(*[each for each in arguments if isinstance(each, Tensor)])


def call(operator: Any, compute: Kernel, *arguments: Any) -> Any:
    """Goes round the dispatcher if nothing watches, since each of its steps into Python outlasts a small kernel."""
    return (operator if _must_record(arguments) else compute)(*arguments)


def call_in_forward(operator: Any, compute: Kernel, *arguments: Any) -> Tensor:
    """The same for the `forward` of the operator's derivatives."""
    if not _must_record(arguments):
        return compute(*arguments)
    with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):  # for the outer levels of torch.func
        return beneath_autograd(operator, *arguments)


def register(operator: Any, compute: Kernel, infer: Kernel, track: Kernel | None = None) -> None:
    """`infer` gives empty results, and `track` is the kernel for autograd."""
    _library.impl(operator, hide_from_dynamo(compute), "CompositeExplicitAutograd")
    torch.library.register_fake(operator, infer, lib=_library)
    torch.library.register_vmap(operator, partial(_map_in_turn, operator), lib=_library)
    if track:
        _library.impl(operator, hide_from_dynamo(track), "Autograd")
