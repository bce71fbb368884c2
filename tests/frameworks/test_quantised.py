"""Quantised products of PyTorch's tensors and JAX's arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.torch
import tilemm
import torch
from common import ROOT, run_python, same
from tilemm.torch import QuantizedLinear
from torch.utils.flop_counter import FlopCounterMode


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
    quantised = tilemm.quantize(weight, "e4m3")
    for function in lambda x: layer(x, quantised, None, None), lambda x: tilemm.matmul(x, quantised):
        with pytest.raises(RuntimeError, match="no derivatives"):
            torch.func.jvp(function, (x,), (x,))
        for version in function, torch.compile(function, backend="aot_eager", fullgraph=True):
            result = version(x.clone().requires_grad_())
            same(result, function(x))
            with pytest.raises(RuntimeError, match="no derivatives"):
                result.sum().backward()


def test_pytorch_maps_and_counts_it(device):
    x, weight = torch.randn(3, 7, 16, device=device), tilemm.quantize(torch.randn(16, 8, device=device), "e4m3")
    mapped = torch.vmap(lambda x: layer(x, weight, None, None))(x)
    same(mapped, torch.stack([layer(each, weight, None, None) for each in x]))
    with FlopCounterMode(display=False) as counter:
        layer(x, weight, None, None)
    assert counter.get_total_flops() == 2 * x.numel() * 8


def test_a_device_is_not_ignored_while_pytorch_records():
    with pytest.raises(ValueError, match="device cannot be used"):
        tilemm.matmul(torch.ones(2, 2, requires_grad=True), tilemm.quantize(torch.ones(2, 2), "int8"), device="cuda")


def test_a_scaled_can_be_made_while_tracing():
    def multiply(x, values, scale, zero):
        return tilemm.matmul(x, tilemm.Scaled(values, scale, zero=zero, dtype="int4"))

    values = np.arange(-8, 8, dtype="i1").reshape(4, 4)
    arrays, expected = (np.eye(4, dtype="f4"), values, np.full(4, 0.5, "f4"), values[0]), (values - values[0]) / 2
    compiled = torch.compile(multiply, backend="eager", fullgraph=True)
    np.testing.assert_array_equal(compiled(*map(torch.tensor, arrays)), expected)
    np.testing.assert_array_equal(jax.jit(multiply)(*arrays), expected)
    with pytest.raises(TypeError, match="its range cannot be checked"):
        jax.jit(multiply)(*arrays[:3], values[0].astype("i4"))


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


def test_the_size_of_a_group_is_not_guessed():
    words, scales = torch.full((120, 8), 0x99999999 - 2**32, dtype=torch.int32), torch.arange(64.0).view(8, 8)
    tensors = words, torch.full((8, 1), 0x77777777, dtype=torch.int32), scales  # every weight is its scale
    with pytest.raises(ValueError, match="8 groups of 120, or of 128; give group_size"):
        QuantizedLinear.from_gptq(*tensors)
    groups, x = torch.arange(960) // 128, torch.eye(960)
    for told in {"g_idx": groups}, {"group_size": 128}:
        same(QuantizedLinear.from_gptq(*tensors, **told)(x), scales[groups])
    same(QuantizedLinear.from_gptq(words, tensors[1][:1], scales[:1], group_size=-1)(x), scales[0 * groups])


@pytest.mark.parametrize("dtype", ["int4", "mxfp4", "int8", "e4m3"])
def test_the_state_dict_holds_the_weight(device, dtype):
    def make(outputs=6):
        weight = tilemm.quantize(torch.randn(outputs, 301, device=device), dtype, block=(1, 32))
        if dtype.startswith("int"):
            weight.zero = torch.randint(-8, 8, weight.scale.shape, dtype=torch.int8, device=device)
        order = torch.randperm(301, device=device)
        return weight, QuantizedLinear(weight, torch.randn(outputs, device=device), order=order)

    (weight, saved), (_, loaded), x = make(), make(), torch.randn(3, 301, device=device)
    state = safetensors.torch.load(safetensors.torch.save(saved.state_dict()))
    codes = weight.values.view(torch.uint8).cpu()
    if dtype in ("int4", "mxfp4"):
        codes = codes[:, 0::2] & 15 | torch.nn.functional.pad(codes[:, 1::2], (0, 1)) << 4
    same(state["values"].view(torch.uint8), codes)
    with pytest.raises(RuntimeError, match='Missing key.*"scale"'):
        loaded.load_state_dict({name: part for name, part in state.items() if name != "scale"})
    with pytest.raises(RuntimeError, match=f"but this {dtype} weight has"):
        make(outputs=7)[1].load_state_dict(state)
    loaded.load_state_dict(state)
    same(loaded(x), saved(x))


def test_a_layer_from_a_conv1d_follows_autocast(device):
    from transformers.pytorch_utils import Conv1D

    plain, x = Conv1D(32, 32).to(device), torch.randn(3, 32, device=device)
    with torch.autocast(device, torch.bfloat16):
        result, expected = QuantizedLinear.from_linear(plain, "int8")(x), plain(x)
    assert result.dtype is expected.dtype is torch.bfloat16
    assert (result - expected).norm() < 0.03 * expected.norm()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda w: QuantizedLinear(w.values), TypeError, "must be a Scaled of tensors"),
        (lambda w: QuantizedLinear(tilemm.Scaled(w.values[None], 1)), ValueError, "must be outputs by inputs"),
        (lambda w: QuantizedLinear(w, torch.ones(2, 1)), ValueError, r"bias has shape \(2, 1\)"),
        (lambda w: QuantizedLinear(w, order=torch.arange(5)), ValueError, r"order has shape \(5,\)"),
        (lambda w: QuantizedLinear(w, order=torch.arange(8))(torch.ones(2, 9)), ValueError, "layer has 8 inputs"),
        (lambda w: QuantizedLinear(w, activations="e4m3"), TypeError, "activations is e4m3 and weight is int8"),
        (lambda w: QuantizedLinear.from_linear(torch.nn.Embedding(4, 8), "int8"), TypeError, "must be a Linear"),
        (lambda w: QuantizedLinear.from_block_fp8(w.values, torch.ones(1, 1)), TypeError, "which is not FP8"),
        (lambda w: QuantizedLinear.from_awq(*[w.values.int()] * 3), ValueError, "not 4-bit AWQ"),
    ],
)
def test_mistakes_with_a_layer_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call(tilemm.quantize(torch.ones(4, 8), "int8"))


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
    assert tilemm.quantize(jnp.ones((0, 4)), "e4m3").shape == (0, 4)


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
