"""A packed weight as the buffers of a module."""

from typing import Any

import torch
from torch import Tensor

from .._packed import pack
from .._scaled import Quantized, Scaled, quantize
from ._operator import TENSORS


def round_weight(weight: Tensor, dtype: Quantized, block: Any) -> Scaled:
    """The block "auto" is a whole row, or 32 of it for "mxfp4"."""
    return quantize(weight.detach(), dtype, block=(1, 32 if dtype == "mxfp4" else None) if block == "auto" else block)


class PackedWeight(torch.nn.Module):
    """A weight of outputs by inputs, or a stack of them, which is not in the state dict; and a bias."""

    memory: Tensor
    scale_bits: Tensor  # as integers, so that a cast of the model leaves the scales as they are
    zero: Tensor | None

    def __init__(self, weight: Scaled, bias: Tensor | None) -> None:
        super().__init__()
        packed = pack(weight.T)
        factor = packed.factor
        self.shape, self.weight_dtype, self.block = packed.shape, weight.dtype, factor.block
        self.layout = factor.dtype, factor.values.dtype, factor.values.stride(-1), factor.scale.dtype
        self.bias = None if bias is None else torch.nn.Parameter(bias.detach(), requires_grad=False)
        scale_bits = factor.scale.view(torch.int32) if factor.scale.is_floating_point() else factor.scale
        for name, tensor in ("memory", packed.memory), ("scale_bits", scale_bits), ("zero", factor.zero):
            self.register_buffer(name, tensor, persistent=False)

    def factor(self) -> Scaled:
        """Inputs by outputs, for a product."""
        format_name, dtype, stride, scale_dtype = self.layout
        values = TENSORS.view_columns(self.memory, dtype, self.shape, stride)
        return Scaled.unchecked(values, self.scale_bits.view(scale_dtype), self.zero, self.block, format_name)

    def extra_repr(self) -> str:
        return f"{self.weight_dtype}, shape={self.shape}, bias={self.bias is not None}"
