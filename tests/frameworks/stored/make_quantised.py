"""Pickles quantised layers into the current folder, each with its inputs and the right result. Run it with release
1.1.0 installed. The numbers are small and whole, so that every sum is exact."""

import tilemm.torch
import torch

torch.manual_seed(0)
x = torch.randint(-2, 3, (2, 160)).float()
values, zero = (torch.randint(-8, 8, shape, dtype=torch.int8) for shape in [(3, 160), (3, 5)])
scale = 2.0 ** torch.randint(-1, 2, (3, 5))
codes = (values + 8).to(torch.uint8)
e2m1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6])

weights = [
    (tilemm.Scaled(values, scale, block=(1, 32), zero=zero, dtype="int4"), values - zero.repeat_interleave(32, 1)),
    (tilemm.Scaled(values, scale, block=(1, 32)), values),
    (tilemm.Scaled(values.float().to(torch.float8_e4m3fn), scale, block=(1, 32)), values),
    (tilemm.Scaled(codes, (scale.log2() + 127).to(torch.uint8), block=(1, 32), dtype="mxfp4"), e2m1[codes.long()]),
]
cases = [
    (tilemm.torch.QuantizedLinear(weight), [x], x @ (plain * scale.repeat_interleave(32, 1)).T)
    for weight, plain in weights
]

up, down = (torch.randint(-2, 3, shape, dtype=torch.int8) for shape in [(2, 4, 8), (2, 8, 2)])
stacks = (tilemm.Scaled(stack, 1.0, dtype="int4") for stack in (up, down))
gate, other = (x[:, :8] @ up[1].float().T).chunk(2, 1)
inputs = [x[:, :8], torch.ones(2, 1, dtype=torch.int32), torch.ones(2, 1)]
cases.append(
    (tilemm.torch.QuantizedExperts(*stacks, activation="relu"), inputs, gate.relu() * other @ down[1].float().T)
)
torch.save(cases, "quantised.pt")
