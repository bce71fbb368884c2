"""A linear layer with quantised weights, for inference."""

import sys
from typing import Any, Self

import torch
from torch import Tensor

from .._frameworks import type_name
from .._matmul import matmul
from .._options import choice
from .._quantised import check_formats
from .._scaled import FP8, Quantized, Scaled, quantize
from . import _checkpoints
from ._functions import autocast
from ._packed_weight import PackedWeight, check_weight, round_weight


class QuantizedLinear(PackedWeight):
    """x @ weight.T + bias, in the type of x or of autocast. The weight is packed.

    Args:
        weight: Outputs by inputs.
        activations: Quantises x to this type at each call, with a scale for each row and each of the weight's blocks
            along it. Without it, x is multiplied as it is.
        order: The weight's columns are for x[..., order].
    """

    __module__ = "tilemm.torch"
    order: Tensor | None

    def __init__(
        self,
        weight: Scaled,
        bias: Tensor | None = None,
        *,
        activations: Quantized | None = None,
        order: Tensor | None = None,
        batch_invariant: bool = False,
    ) -> None:
        choice("activations", activations, (None, "e4m3", "e5m2", "int8"))
        check_weight("weight", weight, "outputs", "inputs")
        outputs, inputs = weight.shape
        if activations:
            check_formats("activations", activations, "weight", weight.dtype)
        for role, vector, size in ("bias", bias, outputs), ("order", order, inputs):
            if vector is not None and vector.shape != (size,):
                raise ValueError(f"{role} has shape {tuple(vector.shape)}, but weight needs one of ({size},)")
        super().__init__(weight, bias)
        self.in_features, self.out_features = self.shape
        self.activations, self.batch_invariant = activations, batch_invariant
        self.register_buffer("order", order)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1:] != (self.in_features,):
            raise ValueError(f"x has shape {tuple(x.shape)}, but the layer has {self.in_features} inputs")
        if torch._C._is_any_autocast_enabled():
            x = autocast(x)
        weight = self.factor()
        rows: Any = x.reshape(-1, x.shape[-1])
        if self.order is not None:
            rows = rows[:, self.order]
        if self.activations:
            rows = quantize(rows, self.activations, block=(1, self.block[0] if self.block else None))
        result: Any = matmul(rows, weight, bias=self.bias, out_dtype=x.dtype, batch_invariant=self.batch_invariant)
        return result.view(*x.shape[:-1], self.out_features)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"
        return f"{sizes}, weight={self.weight_dtype}, activations={self.activations}"

    @classmethod
    def from_linear(cls, layer: Any, dtype: Quantized, *, block: Any = "auto", **options: Any) -> Self:
        """From a torch.nn.Linear, or a Conv1D of Transformers.

        The weight is rounded to nearest, in blocks of outputs by inputs: by default whole rows, or 32 for "mxfp4".
        """
        is_transposed = isinstance(layer, getattr(sys.modules.get("transformers.pytorch_utils"), "Conv1D", ()))
        if not is_transposed and not isinstance(layer, torch.nn.Linear):
            raise TypeError(f"layer is a {type_name(layer)}, but it must be a Linear, or a Conv1D of Transformers")
        return cls(round_weight(layer.weight.T if is_transposed else layer.weight, dtype, block), layer.bias, **options)

    @classmethod
    def from_block_fp8(
        cls,
        weight: Tensor,
        weight_scale_inv: Tensor,
        bias: Tensor | None = None,
        *,
        block: Any = (128, 128),
        **options: Any,
    ) -> Self:
        """Activations are quantised to e4m3, as these checkpoints expect, unless `activations=None`."""
        scaled = Scaled(weight, weight_scale_inv, block=block)
        if scaled.dtype not in FP8:
            raise TypeError(f"weight is {weight.dtype}, which is not FP8; if it holds such bits, view it as that type")
        return cls(scaled, bias, **{"activations": "e4m3", **options})

    @classmethod
    def from_gptq(
        cls,
        qweight: Tensor,
        qzeros: Tensor,
        scales: Tensor,
        g_idx: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        group_size: int | None = None,
        checkpoint_format: str = "gptq",
        **options: Any,
    ) -> Self:
        """The format "gptq" stores each zero point less 1, and "gptq_v2" as it is."""
        zero_offset = choice("checkpoint_format", checkpoint_format, ("gptq_v2", "gptq"))
        weight, order = _checkpoints.read_gptq(qweight, qzeros, scales, g_idx, group_size, zero_offset)
        return cls(weight, bias, order=order, **options)

    @classmethod
    def from_awq(
        cls,
        qweight: Tensor,
        qzeros: Tensor,
        scales: Tensor,
        bias: Tensor | None = None,
        *,
        group_size: int | None = None,
        **options: Any,
    ) -> Self:
        return cls(_checkpoints.read_awq(qweight, qzeros, scales, group_size), bias, **options)

    @classmethod
    def from_compressed_tensors(
        cls,
        weight_packed: Tensor,
        weight_scale: Tensor,
        weight_shape: Tensor,
        weight_zero_point: Tensor | None = None,
        weight_g_idx: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        group_size: int | None = None,
        **options: Any,
    ) -> Self:
        """For the format "pack-quantized", in 4 bits."""
        tensors = weight_packed, weight_scale, weight_shape, weight_zero_point, weight_g_idx
        weight, order = _checkpoints.read_compressed_tensors(*tensors, group_size)
        return cls(weight, bias, order=order, **options)

    @classmethod
    def from_mxfp4(cls, blocks: Tensor, scales: Tensor, bias: Tensor | None = None, **options: Any) -> Self:
        """As gpt-oss stores one expert: `blocks` is outputs by inputs / 32 by 16 bytes."""
        return cls(_checkpoints.read_mxfp4(blocks, scales), bias, **options)
