"""Quantised products of PyTorch's tensors and JAX's arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tilemm
import torch
from common import ROOT, run_python, same
from tilemm.torch import QuantizedLinear


def layer(x, weight, bias, out_dtype):
    activations = tilemm.quantize(x, "e4m3", block=(1, 128))
    return tilemm.matmul(activations, weight, bias=bias, out_dtype=out_dtype)


def widened(x):
    scale = x.scale.repeat_interleave(x.block[0], -2).repeat_interleave(x.block[1], -1)
    return x.values.double() * scale[..., : x.shape[-2], : x.shape[-1]]


def test_a_layer_in_pytorch(device):
    x, weight, bias = (torch.randn(shape, device=device) for shape in [(2, 7, 300), (200, 300), (200,)])
    quantised = tilemm.quantize(weight.T, "e4m3", block=(128, 128))
    assert quantised.values.dtype is torch.float8_e4m3fn and quantised.values.stride() == (1, 300)
    a, b = widened(tilemm.quantize(x, "e4m3", block=(1, 128))), widened(quantised)
    result = layer(x, quantised, bias, torch.float32)
    assert torch.all((result - (a @ b + bias)).abs() <= 1e-3 * (a.abs() @ b.abs()))
    assert (result - (x @ weight.T + bias)).norm() < 0.05 * result.norm()
    same(layer(x, quantised, bias, torch.bfloat16), result.bfloat16())


def test_pytorch_compiles_it_whole(device):
    x, weight = torch.randn(7, 300, device=device), torch.randn(300, 200, device=device)
    arguments = x, tilemm.quantize(weight, "e5m2", block=(None, 1)), None, torch.float16
    expected = layer(*arguments)
    same(torch.compile(layer, backend="aot_eager", fullgraph=True)(*arguments), expected)


def test_pytorch_gives_no_silent_gradient(device):
    x, weight = torch.randn(7, 16, device=device), torch.randn(16, 8, device=device)
    result = layer(x.requires_grad_(), tilemm.quantize(weight, "e4m3"), None, None)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        result.sum().backward()


@pytest.mark.parametrize("index", range(5))
def test_layers_from_what_the_tools_wrote(device, index):
    reader, tensors, weight = torch.load(ROOT / "tests/frameworks/stored/checkpoints.pt", device)[index]
    made = getattr(QuantizedLinear, reader)(**tensors)
    same(made(torch.eye(96, dtype=torch.float16, device=device)), weight.T)


@pytest.mark.parametrize(("dtype", "lowest", "highest"), [(torch.bfloat16, 2, 250), (torch.float16, 104, 141)])
def test_mxfp4_layer_agrees_with_transformers(device, dtype, lowest, highest):
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    blocks = torch.randint(256, (1, 200, 5, 16), dtype=torch.uint8)
    scales = torch.randint(lowest, highest, (1, 200, 5), dtype=torch.uint8)
    expected = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)[0].to(device, dtype)
    made = QuantizedLinear.from_mxfp4(blocks[0], scales[0]).to(device, dtype)
    same(made(torch.eye(160, dtype=dtype, device=device)), expected)
    with pytest.raises(ValueError, match="16 uint8 for each scale"):
        QuantizedLinear.from_mxfp4(blocks[0].flatten(1), scales[0])


def test_checkpoints_of_another_kind_are_refused():
    _, tensors, _ = torch.load(ROOT / "tests/frameworks/stored/checkpoints.pt")[0]
    with pytest.raises(ValueError, match="not 4-bit GPTQ"):
        QuantizedLinear.from_gptq(**tensors | {"qzeros": tensors["qzeros"].repeat(1, 2)})
    with pytest.raises(ValueError, match="g_idx does not put 32"):
        QuantizedLinear.from_gptq(**tensors | {"g_idx": torch.zeros(96)})


def test_block_fp8_layer_with_partial_blocks(device):
    weight, scale = torch.randn(130, 200, device=device).to(torch.float8_e4m3fn), torch.rand(2, 2, device=device)
    x = torch.eye(200, device=device)
    expected = widened(tilemm.Scaled(weight, scale, block=(128, 128))).T.float()
    for activations in "e4m3", None:
        made = QuantizedLinear.from_block_fp8(weight, scale, activations=activations)
        torch.testing.assert_close(made(x), expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize(
    ("dtype", "block", "activations"), [("int4", (1, 32), None), ("int8", (1, None), "int8"), ("mxfp4", "auto", None)]
)
def test_a_layer_can_be_cast_moved_and_compiled(device, dtype, block, activations):
    plain, x = torch.nn.Linear(160, 24), torch.randn(2, 3, 160)
    most_error = 0.2 if dtype == "mxfp4" else 0.1  # whose largest values are clipped, and have two bits
    made = QuantizedLinear.from_linear(plain, dtype, block=block, activations=activations).to(device, torch.bfloat16)
    result = made(x.to(device, torch.bfloat16))
    assert (result.cpu() - plain(x)).norm() < most_error * result.norm().cpu()
    same(torch.compile(made, backend="aot_eager", fullgraph=True)(x.to(device, torch.bfloat16)), result)


@pytest.mark.hub
def test_a_quantised_model_keeps_its_perplexity():
    printed = run_python(ROOT / "examples" / "quantize_model.py", "--model=distilbert/distilgpt2", "--tokens=64")
    before, *after = (float(line.split()[-1]) for line in printed.splitlines())
    assert after == pytest.approx([before] * 4, rel=0.2) and before not in after


def test_jax_agrees_with_numpy_under_jit_and_vmap():
    x, weight = np.random.default_rng(0).standard_normal((2, 3, 130, 130), "f4")
    expected = layer(x, tilemm.quantize(weight[0], "e4m3", block=(128, 128)), x[0, 0], "f4")
    quantised = tilemm.quantize(jnp.asarray(weight[0]), "e4m3", block=(128, 128))
    bias = jnp.asarray(x[0, 0])
    compiled = jax.jit(lambda x, weight: layer(x, weight, bias, "f4"))
    for function in compiled, jax.vmap(compiled, (0, None)):
        np.testing.assert_allclose(function(jnp.asarray(x), quantised), expected, rtol=0, atol=0.1)

    def weights_only(x):
        return tilemm.matmul(x, tilemm.quantize(x, "mxfp4", block=(32, 1)))

    np.testing.assert_allclose(jax.jit(weights_only)(jnp.asarray(x[0])), weights_only(x[0]), rtol=0, atol=1e-3)
    values = jnp.arange(6, dtype="int8")
    assert tilemm.matmul(tilemm.Scaled(values, 0.5, zero=1), values) == 20


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64, torch.int32, torch.int64])
def test_packed_weights_of_wide_types(device, dtype):
    x, weight = (torch.randint(-9, 10, (rows, 512), device=device).to(dtype) for rows in (300, 1024))
    expected = (x.cpu().to(torch.complex128) @ weight.cpu().to(torch.complex128).T).real.to(device, dtype)
    packed = tilemm.pack(weight.T)
    assert packed.has_planes == (device == "cuda" and torch.cuda.get_device_capability()[0] >= 8)
    same(tilemm.matmul(x, packed), expected)
    same(tilemm.matmul(x.view(3, 100, 512), packed, alpha=2), 2 * expected.view(3, 100, 1024))
    same(tilemm.matmul(x[0], packed), expected[0])
    if dtype is torch.float32:
        same(tilemm.matmul(x.double(), packed), expected.double())
        tilemm.matmul(x.requires_grad_(), packed).sum().backward()
        same(x.grad, weight.sum(0).expand_as(x))


@pytest.mark.gpu
def test_both_ways_through_python_read_the_planes():
    x, weight = torch.randn(2, 2048, 2048, device="cuda")
    packed = tilemm.pack(weight)
    expected = tilemm.matmul(x, packed)
    packed.factor.zero_()
    same(tilemm.matmul(x, packed), expected)
    same(tilemm.matmul(x, packed, alpha=2.0), 2 * expected)
