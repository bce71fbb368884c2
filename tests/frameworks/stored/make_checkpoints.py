"""Writes checkpoints.pt into the current folder: one weight, as three quantisation tools store it.

It was run with auto-gptq 0.7.1, autoawq 0.2.7 and compressed-tensors 0.21.0. The first two no longer import as a whole
beside today's Transformers, so only their layers are loaded.
"""

import importlib.util
import sys

import torch
from compressed_tensors.compressors.pack_quantized.base import PackedQuantizationCompressor
from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme

for package in "auto_gptq", "awq":
    sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
QuantLinear = importlib.import_module("auto_gptq.nn_modules.qlinear.qlinear_cuda").QuantLinear
WQLinear_GEMM = importlib.import_module("awq.modules.linear.gemm").WQLinear_GEMM

OUTPUTS, INPUTS, GROUP = 32, 96, 32
torch.manual_seed(0)
values = torch.randint(0, 16, (OUTPUTS, INPUTS))
zeros = torch.randint(1, 16, (OUTPUTS, INPUTS // GROUP))
scales = torch.randint(1, 8, zeros.shape) / 8
in_order, shuffled = torch.arange(INPUTS) // GROUP, torch.randperm(INPUTS) // GROUP


def layer_of(groups, zeros):
    layer = torch.nn.Linear(INPUTS, OUTPUTS, bias=False).requires_grad_(False)
    layer.weight.copy_((values - zeros[:, groups]) * scales[:, groups])
    return layer


def gptq(groups):
    layer, stored = layer_of(groups, zeros), QuantLinear(4, GROUP, INPUTS, OUTPUTS, False)
    stored.pack(layer, scales, zeros.float(), groups.int())
    return "from_gptq", dict(stored.state_dict()), layer.weight.half()


def awq():
    layer = layer_of(in_order, zeros)
    stored = WQLinear_GEMM.from_linear(layer, 4, GROUP, scales=scales.T, zeros=zeros.T)
    return "from_awq", dict(stored.state_dict()), layer.weight.half()


def compressed(symmetric):
    used = torch.full_like(zeros, 8) if symmetric else zeros
    weight = layer_of(in_order, used).weight.data
    scheme = QuantizationScheme(
        targets=["Linear"], weights=QuantizationArgs(num_bits=4, group_size=GROUP, symmetric=symmetric)
    )
    tensors = {"weight": weight, "weight_scale": scales, "weight_zero_point": (used - 8).to(torch.int8)}
    return "from_compressed_tensors", PackedQuantizationCompressor.compress(tensors, scheme), weight.half()


torch.save([gptq(in_order), gptq(shuffled), awq(), compressed(True), compressed(False)], "checkpoints.pt")
