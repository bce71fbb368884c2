"""A packed weight as the buffers of a module, and in its state dict."""

from typing import Any

import torch
from torch import Tensor

from .._frameworks import type_name
from .._packed import pack
from .._scaled import NIBBLES, Quantized, Scaled, quantize
from ._operator import TENSORS


def round_weight(weight: Tensor, dtype: Quantized, block: Any) -> Scaled:
    """The block "auto" is a whole row, or 32 of it for "mxfp4"."""
    return quantize(weight.detach(), dtype, block=(1, 32 if dtype == "mxfp4" else None) if block == "auto" else block)


def check_weight(role: str, weight: Any, *axes: str) -> None:
    if not isinstance(weight, Scaled) or not isinstance(weight.values, Tensor):
        kind = f"Scaled of {type_name(weight.values)}" if isinstance(weight, Scaled) else type_name(weight)
        raise TypeError(f"{role} is a {kind}, but it must be a Scaled of tensors, as from tilemm.quantize")
    if len(weight.shape) != len(axes):
        raise ValueError(f"{role} has shape {weight.shape}, but it must be {' by '.join(axes)}")


def _pairs_in_order(packed_rows: Tensor) -> Tensor:
    """From the bytes of src/base/nibbles.h to bytes of two neighbours, the first in the low bits."""
    # Of each 128 values, value 32 q + 16 h + 8 n + 2 t + p is nibble n of byte 16 t + 4 q + 2 p + h.
    first, second = (packed_rows ^ 0x88).unflatten(-1, (-1, 4, 4, 2, 2)).unbind(-2)
    pairs = torch.stack((first & 15 | second << 4, first >> 4 | second & 0xF0), -1)
    return pairs.movedim(-4, -1).flatten(-5)


def _split_pairs(pairs: Tensor) -> Tensor:
    """The shifts extend the sign of int8, and not of uint8."""
    return torch.stack((pairs << 4 >> 4, pairs >> 4), -1).flatten(-2)


class PackedWeight(torch.nn.Module):
    """A weight of outputs by inputs, or a stack of them; and a bias.

    The packed layout is no file format, so the state dict has the `values`, `scale` and `zero` of the Scaled. Values of
    four bits lie two to a byte there, the first in the low bits. A pickled module does hold the packed layout, so a
    change of it needs a __setstate__ that migrates.
    """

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

    def _stored_parts(self) -> dict[str, Tensor]:
        """All but the values are views of the buffers."""
        weight = self.factor().T
        values, inputs = weight.values, weight.shape[-1]
        if self.weight_dtype in NIBBLES:
            rows = values.view(torch.uint8).as_strided((*values.shape[:-1], values.stride(-2)), values.stride())
            values = _pairs_in_order(rows)[..., : (inputs + 1) // 2].view(values.dtype)
        return {"values": values, "scale": weight.scale} | ({} if weight.zero is None else {"zero": weight.zero})

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name, part in self._stored_parts().items():
            destination[prefix + name] = part.contiguous()

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *others: Any) -> None:
        """The weight changes as a whole or not at all, and in place."""
        _, _, missing_keys, _, errors = others
        parts, given = self._stored_parts(), {}
        for name, part in parts.items():
            found = state_dict.pop(prefix + name, None)
            if found is None:
                missing_keys.append(prefix + name)
            elif (found.dtype, found.shape) != (part.dtype, part.shape):
                errors.append(
                    f"{prefix}{name} is {found.dtype} of shape {tuple(found.shape)}, "
                    f"but this {self.weight_dtype} weight has {part.dtype} of shape {tuple(part.shape)}"
                )
            else:
                given[name] = found
        if len(given) == len(parts):
            values = given.pop("values").to(self.memory.device)
            if self.weight_dtype in NIBBLES:
                values = _split_pairs(values)[..., : self.shape[-2]]
            self.memory.copy_(pack(Scaled.unchecked(values, None, None, None, self.weight_dtype).T).memory)
            for name, part in given.items():
                parts[name].copy_(part.detach())
        super()._load_from_state_dict(state_dict, prefix, *others)

    def extra_repr(self) -> str:
        return f"{self.weight_dtype}, shape={self.shape}, bias={self.bias is not None}"
