"""The mixture of experts as an implementation for the modules of Transformers."""

from typing import Any

import torch
from torch import Tensor

from .._options import ACCURACIES, Accuracy, choice
from .._scaled import Scaled
from ._experts import mixture_of_experts
from ._switch import is_batch_invariant

# The classes of PyTorch and Transformers that the epilogue can stand in for.
FUSED_ACTIVATIONS = {
    "SiLU": "silu",
    "SiLUActivation": "silu",
    "ReLU": "relu",
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
}


def _has_usual_gate(module: Any) -> bool:
    from transformers.integrations.finegrained_fp8 import FP8Experts
    from transformers.integrations.moe import _default_apply_gate

    if type(module)._apply_gate is FP8Experts._apply_gate:
        return getattr(module, "swiglu_alpha", None) is None and getattr(module, "limit", None) is None
    return type(module)._apply_gate is _default_apply_gate


def read_gate(module: Any) -> dict[str, Any]:
    """The arguments `activation` and `gate`. What the epilogue lacks is left to the module."""
    if module.has_gate and not _has_usual_gate(module):
        return {"activation": module._apply_gate, "gate": None}
    activation = FUSED_ACTIVATIONS.get(type(module.act_fn).__name__, module.act_fn)
    return {"activation": activation, "gate": "halves" if module.has_gate else None}


def read_projection(module: Any, is_up: bool) -> tuple[Any, Tensor | None]:
    """Its weights, as experts by inputs by outputs, and its bias."""
    name = "down_proj" if not is_up else "gate_up_proj" if module.has_gate else "up_proj"
    weights, bias = getattr(module, name), getattr(module, f"{name}_bias") if module.has_bias else None
    if weights.element_size() > 1:
        return weights if module.is_transposed else weights.mT, bias
    if not weights.is_floating_point():
        raise TypeError(f"{name} is {weights.dtype}, but tilemm's experts take floats and FP8")
    scale = getattr(module, f"{name}_scale_inv").detach()
    block = module.block_size or (weights.shape[1] // scale.shape[1], None)  # or one scale for each projection
    return Scaled(weights.detach(), scale, block=block).T, bias


def _forward(module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor, **options: Any) -> Tensor:
    (up, up_bias), (down, down_bias) = read_projection(module, True), read_projection(module, False)
    is_quantised = isinstance(up, Scaled)
    options["batch_invariant"] |= is_batch_invariant()
    options |= {"up_bias": up_bias, "down_bias": down_bias, "quantize": "e4m3" if is_quantised else None}
    x = hidden_states if is_quantised or torch._C._is_any_autocast_enabled() else hidden_states.to(up.dtype)
    result = mixture_of_experts(x, top_k_index, top_k_weights, up, down, **read_gate(module), **options)
    return result.to(hidden_states.dtype)


def register_experts(name: str = "tilemm", *, accuracy: Accuracy = "default", batch_invariant: bool = False) -> str:
    """Makes `name` an `experts_implementation` of Transformers' models, FP8 ones included, and returns it."""
    choice("accuracy", accuracy, ACCURACIES)
    try:
        from transformers.integrations.finegrained_fp8 import ALL_FP8_EXPERTS_FUNCTIONS
        from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
    except ImportError as error:
        raise RuntimeError(f"register_experts needs a Transformers with experts implementations: {error}") from error

    def forward(module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        return _forward(
            module, hidden_states, top_k_index, top_k_weights, accuracy=accuracy, batch_invariant=batch_invariant
        )

    for registry in ALL_EXPERTS_FUNCTIONS, ALL_FP8_EXPERTS_FUNCTIONS:
        registry.register(name, forward)
    return name
