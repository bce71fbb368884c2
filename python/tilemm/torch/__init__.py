"""tilemm in PyTorch: one switch for a whole program, and functions and layers for chosen products."""

from ._experts import mixture_of_experts
from ._functions import linear, matmul
from ._layers import Linear, conv1d_class, replace_linear
from ._quantised_experts import QuantizedExperts
from ._quantised_layer import QuantizedLinear
from ._report import Report, Tally
from ._switch import Switch, disable, enable, report
from ._transformers import register_experts

__all__ = [
    "Linear",
    "QuantizedExperts",
    "QuantizedLinear",
    "Report",
    "Switch",
    "Tally",
    "disable",
    "enable",
    "linear",
    "matmul",
    "mixture_of_experts",
    "register_experts",
    "replace_linear",
    "report",
]


def __getattr__(name: str) -> type:
    if name == "Conv1D":  # on first use, as when a model is unpickled, since it imports Transformers
        return conv1d_class()
    raise AttributeError(f"module 'tilemm.torch' has no attribute {name!r}")
