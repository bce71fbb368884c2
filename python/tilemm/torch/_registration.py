"""Declares operators that vmap calls once for each index, and gives them their kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._operator import hide_from_dynamo

Kernel = Callable[..., Any]

_library = torch.library.Library("tilemm", "FRAGMENT")


def define(name: str, signature: str) -> Any:
    _library.define(name + signature, tags=(torch.Tag.pt2_compliant_tag,))
    return getattr(torch.ops.tilemm, name).default


def _map_in_turn(operator: Any, info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
    results = [
        operator(*(each if axis is None else each.select(axis, index) for each, axis in zip(arguments, axes)))
        for index in range(info.batch_size)
    ]
    if isinstance(results[0], Tensor):
        return torch.stack(results), 0
    return tuple(map(torch.stack, zip(*results))), (0,) * len(results[0])


def register(operator: Any, compute: Kernel, infer: Kernel, track: Kernel | None = None) -> None:
    """`infer` gives empty results, and `track` is the kernel for autograd."""
    _library.impl(operator, hide_from_dynamo(compute), "CompositeExplicitAutograd")
    torch.library.register_fake(operator, infer, lib=_library)
    torch.library.register_vmap(operator, partial(_map_in_turn, operator), lib=_library)
    if track:
        _library.impl(operator, hide_from_dynamo(track), "Autograd")
