"""A mixture's experts with quantised weights, for inference."""

import copy
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from .._scaled import Quantized, Scaled
from ._checkpoints import read_mxfp4
from ._experts import mixture_of_experts
from ._packed_weight import PackedWeight, check_weight, round_weight
from ._transformers import read_gate, read_projection


def _gate_as_gpt_oss(sums: Tensor, limit: float) -> Tensor:
    gate_part, other_part = sums[..., 0::2].clamp(max=limit), sums[..., 1::2].clamp(-limit, limit)
    return gate_part * torch.sigmoid(1.702 * gate_part) * (other_part + 1)


class QuantizedExperts(torch.nn.Module):
    """tilemm.torch.mixture_of_experts over packed weights.

    Args:
        up, down: Experts by outputs by inputs.
        options: `activation`, `gate`, `quantize` and `batch_invariant`, as for that function.
    """

    __module__ = "tilemm.torch"

    def __init__(
        self, up: Scaled, down: Scaled, up_bias: Tensor | None = None, down_bias: Tensor | None = None, **options: Any
    ) -> None:
        super().__init__()
        for role, weight in ("up", up), ("down", down):
            check_weight(role, weight, "experts", "outputs", "inputs")
        self.up, self.down, self.options = PackedWeight(up, up_bias), PackedWeight(down, down_bias), options
        if isinstance(activation := options.get("activation"), torch.nn.Module):
            self.activation = activation  # so that any parameters of its own are moved and saved too
        nothing = self.up.memory.new_empty((0, up.shape[-1]), dtype=torch.float32)
        self(nothing, nothing[:, :1].int(), nothing[:, :1])  # raises now for arguments that do not fit together

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        up, down = self.up.factor(), self.down.factor()
        biases: dict[str, Any] = {"up_bias": self.up.bias, "down_bias": self.down.bias}
        return mixture_of_experts(hidden_states, top_k_index, top_k_weights, up, down, **biases, **self.options)

    @classmethod
    def from_transformers(cls, experts: Any, dtype: Quantized, *, block: Any = "auto", **options: Any) -> Self:
        """A stand-in for a module of experts. It rounds as QuantizedLinear.from_linear does."""
        if not hasattr(experts, "has_gate"):
            raise TypeError(f"experts is a {type(experts).__name__}, which takes no experts_implementation")
        (up, up_bias), (down, down_bias) = read_projection(experts, True), read_projection(experts, False)
        if isinstance(up, Scaled):
            raise TypeError("experts is quantised already; tilemm.torch.register_experts runs it as it is")
        hollow = copy.copy(experts)  # its gate must not keep the weights alive
        hollow._parameters = {name: each for name, each in experts._parameters.items() if each is None or each.ndim < 3}
        up, down = round_weight(up.mT, dtype, block), round_weight(down.mT, dtype, block)
        return cls(up, down, up_bias, down_bias, **read_gate(hollow), **options)

    @classmethod
    def from_gpt_oss(
        cls,
        gate_up_proj_blocks: Tensor,
        gate_up_proj_scales: Tensor,
        gate_up_proj_bias: Tensor,
        down_proj_blocks: Tensor,
        down_proj_scales: Tensor,
        down_proj_bias: Tensor,
        *,
        swiglu_limit: float = 7.0,
        **options: Any,
    ) -> Self:
        """From the MXFP4 tensors of one layer's experts, by their names in the checkpoint."""
        up, down = read_mxfp4(gate_up_proj_blocks, gate_up_proj_scales), read_mxfp4(down_proj_blocks, down_proj_scales)
        activation = partial(_gate_as_gpt_oss, limit=swiglu_limit)
        return cls(up, down, gate_up_proj_bias, down_proj_bias, activation=activation, gate=None, **options)
