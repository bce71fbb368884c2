"""Reads the 4-bit layouts of quantised checkpoints. Each gives a weight of outputs by inputs."""

import torch
from torch import Tensor

from .._scaled import Scaled

IN_ORDER = tuple(range(8))
AWQ_ORDER = 0, 4, 1, 5, 2, 6, 3, 7  # the nibble that holds each of eight neighbours


def _unpack(role: str, words: Tensor, axis: int, order: tuple[int, ...] = IN_ORDER) -> Tensor:
    """Each word's nibbles side by side along the axis, from 0 to 15."""
    if words.dtype is not torch.int32 or words.ndim != 2:
        raise TypeError(f"{role} is {words.dtype} of shape {tuple(words.shape)}; it must be a matrix of int32")
    nibbles = [(words >> 4 * place & 15).to(torch.int8) for place in order]
    return torch.stack(nibbles, axis + 1).flatten(axis, axis + 1)


def _find_group_size(inputs: int, groups: int, g_idx: Tensor | None) -> int:
    """The last group may be partial, so the shapes do not always tell: 960 inputs make 8 groups of 120, or of 128."""

    def fits(size: int) -> bool:
        return size > 0 and -(-inputs // size) == groups

    if groups == 1:
        return inputs
    if g_idx is not None and fits(size := int((g_idx == 0).sum())):
        return size
    if not groups or inputs % groups:
        raise ValueError(f"{groups} groups do not divide {inputs} inputs; give group_size")
    even = inputs // groups
    power_of_two = 1 << (even - 1).bit_length()
    if power_of_two != even and fits(power_of_two):
        raise ValueError(f"{inputs} inputs make {groups} groups of {even}, or of {power_of_two}; give group_size")
    return even


def _grouped(
    values: Tensor, scale: Tensor, zero: Tensor | None, group_size: int | None, g_idx: Tensor | None = None
) -> Scaled:
    """The values and zero points run from 0 to 15. As in the checkpoints' settings, a size of -1 is all the inputs."""
    if group_size is None:
        group_size = _find_group_size(values.shape[1], scale.shape[-1], g_idx)
    if zero is not None:
        zero = None if bool((zero == 8).all()) else zero - 8
    return Scaled(values - 8, scale, block=(1, None if group_size == -1 else group_size), zero=zero, dtype="int4")


def _sorted_by_group(weight: Scaled, groups: Tensor | None) -> tuple[Scaled, Tensor | None]:
    """Also gives the order in which the weight then wants its inputs, unless that is their own."""
    if groups is None or not groups.numel() or bool((groups < 0).all()):
        return weight, None
    assert weight.block
    ordered, order = groups.long().sort(stable=True)
    places = torch.arange(weight.shape[1], device=groups.device)
    if ordered.shape != places.shape or not torch.equal(ordered, places // weight.block[1]):
        raise ValueError(f"g_idx does not put {weight.block[1]} of the {weight.shape[1]} inputs in each group")
    if torch.equal(order, places):
        return weight, None
    return Scaled.unchecked(weight.values[:, order], weight.scale, weight.zero, weight.block, weight.dtype), order


def read_gptq(
    qweight: Tensor, qzeros: Tensor, scales: Tensor, g_idx: Tensor | None, group_size: int | None, zero_offset: int
) -> tuple[Scaled, Tensor | None]:
    if qzeros.shape[-1] * 8 != qweight.shape[-1]:
        raise ValueError(f"qweight is {tuple(qweight.shape)} and qzeros {tuple(qzeros.shape)}, which is not 4-bit GPTQ")
    zero = (_unpack("qzeros", qzeros, 1) + zero_offset) & 15
    return _sorted_by_group(_grouped(_unpack("qweight", qweight, 0).T, scales.T, zero.T, group_size, g_idx), g_idx)


def read_awq(qweight: Tensor, qzeros: Tensor, scales: Tensor, group_size: int | None) -> Scaled:
    if qweight.shape[-1] * 8 != scales.shape[-1]:
        raise ValueError(f"qweight is {tuple(qweight.shape)} and scales {tuple(scales.shape)}, which is not 4-bit AWQ")
    values, zero = _unpack("qweight", qweight, 1, AWQ_ORDER), _unpack("qzeros", qzeros, 1, AWQ_ORDER)
    return _grouped(values.T, scales.T, zero.T, group_size)


def read_compressed_tensors(
    packed: Tensor, scale: Tensor, shape: Tensor, zero: Tensor | None, g_idx: Tensor | None, group_size: int | None
) -> tuple[Scaled, Tensor | None]:
    outputs, inputs = map(int, shape)
    if tuple(packed.shape) != (outputs, -(-inputs // 8)):
        raise ValueError(f"weight_packed is {tuple(packed.shape)}, which is not {outputs} x {inputs} in 4 bits")
    if zero is not None:
        zero = _unpack("weight_zero_point", zero, 0)[:outputs] if zero.dtype is torch.int32 else zero + 8
    values = _unpack("weight_packed", packed, 1)[:, :inputs]
    return _sorted_by_group(_grouped(values, scale, zero, group_size, g_idx), g_idx)


def read_mxfp4(blocks: Tensor, scales: Tensor) -> Scaled:
    """The weight of an MXFP4 checkpoint, of outputs by inputs; or a stack of them, if it has one for each expert."""
    if blocks.dtype is not torch.uint8 or blocks.ndim < 3 or blocks.shape != (*scales.shape, 16):
        raise ValueError(
            f"blocks is {blocks.dtype} of shape {tuple(blocks.shape)} and scales has shape {tuple(scales.shape)}; "
            "MXFP4 has 16 uint8 for each scale"
        )
    return Scaled(torch.stack((blocks & 15, blocks >> 4), -1).flatten(-3), scales, block=(1, 32), dtype="mxfp4")
