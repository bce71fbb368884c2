"""Layers that multiply through tilemm, and switching a model's layers to them."""

import functools
import sys
import types
from collections import Counter
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._options import ACCURACIES, Accuracy, choice, warn
from ._functions import linear, matmul
from ._operator import TENSORS

Model = TypeVar("Model", bound=torch.nn.Module)


def _show_options(layer: Any) -> str:
    return f"accuracy={layer.accuracy!r}, batch_invariant={layer.batch_invariant}"


class Linear(torch.nn.Linear):
    """torch.nn.Linear, through tilemm, with the options in two more attributes."""

    __module__ = "tilemm.torch"  # the name in pickles
    accuracy: Accuracy = "default"
    batch_invariant: bool = False

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, accuracy=self.accuracy, batch_invariant=self.batch_invariant)

    def _get_name(self) -> str:
        return "tilemm.Linear" if type(self) is Linear else type(self).__name__

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, {_show_options(self)}"


@functools.cache
def conv1d_class() -> type:
    from transformers import pytorch_utils

    class Conv1D(pytorch_utils.Conv1D):  # type: ignore[misc]
        """The linear layer of GPT-2 and its relatives, whose weight is stored transposed, through tilemm."""

        __module__, __qualname__ = "tilemm.torch", "Conv1D"
        accuracy: Accuracy = "default"
        batch_invariant: bool = False

        def forward(self, x: Tensor) -> Tensor:
            return matmul(x, self.weight, bias=self.bias, accuracy=self.accuracy, batch_invariant=self.batch_invariant)

        def __repr__(self) -> str:
            return f"tilemm.Conv1D(nf={self.nf}, nx={self.nx}, {_show_options(self)})"

    return Conv1D


def _replacements() -> dict[type, type]:
    found: dict[type, type] = {torch.nn.Linear: Linear}
    if utilities := sys.modules.get("transformers.pytorch_utils"):
        found[utilities.Conv1D] = conv1d_class()
    return found


def _replace(layer: Any, new_class: type) -> None:
    """Leaves a layer that has a `forward` of its own. accelerate's hooks set one, but keep the class's beside it."""
    if "forward" in vars(layer):
        name = "_old_forward" if "_hf_hook" in vars(layer) else "forward"
        if getattr(vars(layer).get(name), "__func__", None) is not type(layer).forward:
            return
        setattr(layer, name, types.MethodType(new_class.forward, layer))  # type: ignore[attr-defined]
    layer.__class__ = new_class


def _align(layer: torch.nn.Module) -> None:
    """Copies a weight that was mapped from an odd place in a file once, and not at each product."""
    for parameter in layer.parameters(recurse=False):
        if type(parameter) in TENSORS.plain_types and parameter.is_cpu and not TENSORS.is_aligned(parameter):
            parameter.data = parameter.data.clone()


def _why_unreached(layer: torch.nn.Module, replacements: dict[type, type]) -> str | None:
    if isinstance(layer, torch.nn.TransformerEncoderLayer):
        return "its fused path for inference reads its layers' weights directly"
    if isinstance(layer, (torch.nn.MultiheadAttention, torch.nn.RNNBase, torch.nn.RNNCellBase)):
        return "it multiplies by its weights directly"
    if type(layer) in replacements:
        return "its forward was replaced"
    if isinstance(layer, tuple(replacements)) and not isinstance(layer, tuple(replacements.values())):
        return "a subclass may compute something else"
    return None


def replace_linear(model: Model, *, accuracy: Accuracy = "default", batch_invariant: bool = False) -> Model:
    """Switches every torch.nn.Linear in `model`, and Transformers' Conv1D, to tilemm, in place. Returns the model.

    The layers keep their parameters and hooks, so optimisers and checkpoints are unaffected. A warning lists the
    layers whose products stay with PyTorch; `enable` reaches those too.
    """
    choice("accuracy", accuracy, ACCURACIES)
    replacements, replaced = _replacements(), 0
    unreached: Counter[tuple[str, str]] = Counter()
    for layer in model.modules():
        if type(layer) in replacements:
            _replace(layer, replacements[type(layer)])
        if type(layer) in replacements.values():
            layer.accuracy, layer.batch_invariant = accuracy, batch_invariant
            _align(layer)
            replaced += 1
        elif reason := _why_unreached(layer, replacements):
            unreached[type(layer).__name__, reason] += 1
    if unreached or not replaced:
        left = "".join(f", but not {count} {name} ({reason})" for (name, reason), count in unreached.items())
        warn(f"replace_linear switched {replaced} layers{left}; tilemm.torch.enable() reaches products in any module")
    return model
