"""A whole mixture of experts, alone and in the models of Transformers."""

import pickle
import weakref

import pytest
import tilemm.torch
import torch
import transformers
from common import same
from tilemm.torch import QuantizedExperts, mixture_of_experts
from torch.nn import functional

EXPERTS, HIDDEN, INTERMEDIATE = 5, 64, 32
TOLERANCES = {torch.float32: 1e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def make_inputs(device, dtype=torch.float32, tokens=37, choices=3):
    """Expert 2 is never chosen, and -1 and EXPERTS name none."""
    shapes = {
        "x": (tokens, HIDDEN),
        "weights": (tokens, choices),
        "up": (EXPERTS, 2 * INTERMEDIATE, HIDDEN),
        "down": (EXPERTS, INTERMEDIATE, HIDDEN),
        "up_bias": (EXPERTS, 2 * INTERMEDIATE),
        "down_bias": (EXPERTS, HIDDEN),
    }
    inputs = {name: (torch.randn(shape, device=device) / 4).to(dtype) for name, shape in shapes.items()}
    chosen = torch.tensor([-1, 0, 1, 1, 3, 4, EXPERTS], device=device)[torch.randint(7, (tokens, choices))]
    return inputs | {"up": inputs["up"].mT, "chosen": chosen}


def tracked(inputs):
    return [tensor.requires_grad_() for tensor in inputs.values() if tensor.is_floating_point()]


def reference(x, chosen, weights, up, down, up_bias, down_bias):
    """In float64, by every expert for every token."""
    gate_part, other_part = (x.double() @ up.double() + up_bias[:, None]).chunk(2, -1)
    outputs = (functional.silu(gate_part) * other_part) @ down.double() + down_bias[:, None]
    shares = torch.stack([torch.where(chosen == expert, weights.double(), 0).sum(1) for expert in range(EXPERTS)])
    return (shares[..., None] * outputs).sum(0)


def assert_near(result, expected, tolerance):
    """Each element, beside the largest."""
    assert result.shape == expected.shape
    assert (result.double() - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_values_and_gradients_are_right_and_repeat(device, dtype):
    inputs = make_inputs(device, dtype, tokens=700)
    inputs["weights"][inputs["chosen"] < 0] = torch.nan
    fused = mixture_of_experts(**inputs)
    leaves, grad = tracked(inputs), torch.randn_like(fused)
    outputs = [function(**inputs) for function in (reference, mixture_of_experts, mixture_of_experts)]
    expected, first, second = ((y, *torch.autograd.grad(y, leaves, grad.to(y.dtype))) for y in outputs)
    assert fused.dtype is first[0].dtype is dtype
    for result, wanted in zip((fused, *first), (expected[0], *expected)):
        assert_near(result, wanted, TOLERANCES[dtype])
    same(first, second)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_packed_experts(device, dtype):
    inputs = make_inputs(device, dtype, tokens=300)
    packed = {name: tilemm.pack(inputs[name]) for name in ("up", "down")}
    assert_near(mixture_of_experts(**inputs | packed), reference(**inputs), TOLERANCES[dtype])


def test_transforms_and_second_derivatives(device):
    inputs = make_inputs(device)
    names = [name for name in inputs if name != "chosen"]

    def curvature(function):
        gradient = torch.func.grad(lambda some: function(**inputs | some).square().sum())
        some = {name: inputs[name].contiguous() for name in names}
        twice = torch.func.grad(lambda some: sum(each.square().sum() for each in gradient(some).values()))
        return *torch.func.jvp(gradient, (some,), (some,))[1].values(), *twice(some).values()

    for result, expected in zip(curvature(mixture_of_experts), curvature(reference)):
        assert_near(result, expected, 1e-4)


def test_it_compiles_whole_for_any_number_of_tokens(device):
    compiled = torch.compile(mixture_of_experts, backend="aot_eager", fullgraph=True, dynamic=True)
    inputs = make_inputs(device)
    same(compiled(**inputs), mixture_of_experts(**inputs))
    fewer = make_inputs(device, tokens=11)
    with torch.compiler.set_stance("fail_on_recompile"):
        same(compiled(**fewer), mixture_of_experts(**fewer))
    leaves = tracked(inputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(each(**inputs).sum(), leaves) for each in (compiled, mixture_of_experts))
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_token_does_not_depend_on_the_others(device, dtype):
    inputs = make_inputs(device, dtype, tokens=900)
    among_all = mixture_of_experts(**inputs, batch_invariant=True)
    for part in slice(5, 6), slice(0, 0), slice(100, 900, 3), 7:
        some = {name: inputs[name][part] for name in ("x", "chosen", "weights")}
        same(mixture_of_experts(**inputs | some, batch_invariant=True), among_all[part])


def test_leading_axes_autocast_and_an_activation_of_the_callers(device):
    inputs = make_inputs(device, tokens=36)
    stacked = {name: inputs[name].unflatten(0, (4, 9)) for name in ("x", "chosen", "weights")}
    with torch.autocast(device, torch.bfloat16):
        result = mixture_of_experts(**inputs | stacked, activation=functional.silu)
    assert result.dtype is torch.bfloat16
    assert_near(result, reference(**inputs).unflatten(0, (4, 9)), TOLERANCES[torch.bfloat16])


@pytest.mark.parametrize(
    ("dtype", "block", "quantize", "tolerance"),
    [("int4", (32, 1), None, 0.02), ("int8", (None, 1), "int8", 0.04), ("e4m3", (None, 1), "e4m3", 0.1)],
)
def test_quantised_experts(device, dtype, block, quantize, tolerance):
    inputs = make_inputs(device, torch.bfloat16)
    scaled = {name: tilemm.quantize(inputs[name], dtype, block=block) for name in ("up", "down")}
    meant = {
        name: each.values.float() * each.scale.repeat_interleave(each.block[0], 1) for name, each in scaled.items()
    }
    result = mixture_of_experts(**inputs | scaled, quantize=quantize)
    assert_near(result, reference(**inputs | meant), tolerance)
    packed = {name: tilemm.pack(each) for name, each in scaled.items()}
    assert_near(mixture_of_experts(**inputs | packed, quantize=quantize), reference(**inputs | meant), tolerance)


def test_tracked_scales_are_not_dropped():
    inputs = make_inputs("cpu")
    up = tilemm.quantize(inputs["up"], "int8")
    up.scale.requires_grad_()
    with pytest.raises(RuntimeError, match="no derivatives"):
        mixture_of_experts(**inputs | {"up": up}).sum().backward()


def test_the_state_dict_holds_quantised_experts_and_their_activation(device):
    def make(slope):
        inputs = make_inputs(device)
        up, down = (tilemm.quantize(inputs[name].mT, "int4", block=(1, 32)) for name in ("up", "down"))
        return QuantizedExperts(up, down, inputs["up_bias"], activation=torch.nn.PReLU(1, slope, device))

    saved, loaded, inputs = make(0.1), make(0.5), make_inputs(device)
    loaded.load_state_dict(saved.state_dict())
    same(*(each(inputs["x"], inputs["chosen"], inputs["weights"]) for each in (loaded, saved)))


@pytest.mark.gpu
def test_it_never_waits_and_a_graph_is_right_for_new_choices():
    inputs, graph = make_inputs("cuda", torch.bfloat16, tokens=900), torch.cuda.CUDAGraph()

    def step():
        leaves = {name: tensor.detach() for name, tensor in inputs.items()}
        fused, wanted = mixture_of_experts(**leaves), tracked(leaves)
        return fused, torch.autograd.grad(mixture_of_experts(**leaves), wanted, fused)

    step()
    with torch.cuda.graph(graph):
        results = step()
    inputs["chosen"].copy_(inputs["chosen"].flip(0) + 1)
    graph.replay()
    same(results, step())


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"chosen": torch.ones(37, 3)}, TypeError, "chosen has type float32"),
        ({"chosen": [[0]]}, TypeError, "chosen is a list"),
        ({"weights": torch.ones(37, 2)}, ValueError, "as many experts as weights"),
        ({"x": torch.ones(37, HIDDEN).half()}, TypeError, "they must have one type"),
        ({"down": torch.ones(EXPERTS, HIDDEN, INTERMEDIATE)}, ValueError, r"must be \(5, 32, outputs\).*transpose"),
        ({"down": torch.ones(4, INTERMEDIATE, HIDDEN)}, ValueError, "down has shape"),
        ({"up": torch.ones(EXPERTS, HIDDEN, 3), "up_bias": None, "activation": torch.relu}, ValueError, "even number"),
        ({"activation": lambda sums: sums[:1], "gate": None}, ValueError, r"activation gave shape \(1, 64\)"),
        ({"x": torch.ones(37, HIDDEN, device="meta")}, TypeError, "x is a strided tensor on meta"),
        ({"up_bias": torch.ones(3)}, ValueError, "up_bias has shape"),
        ({"activation": "swish"}, ValueError, "the choices are"),
        ({"quantize": "e4m3"}, TypeError, "up is not quantised"),
    ],
)
def test_mistakes_are_named(change, error, words):
    with pytest.raises(error, match=words):
        mixture_of_experts(**make_inputs("cpu") | change)


# ---- Transformers ----

SMALL = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 1, "num_experts_per_tok": 2}
SMALL |= {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.2}
MODELS = {
    "qwen3_moe": {"num_experts": 6, "moe_intermediate_size": 16},
    "mixtral": {"num_local_experts": 4, "hidden_act": "gelu_fast"},  # an activation that is not fused
    "gpt_oss": {"num_local_experts": 4},  # with biases, weights by rows, and a gate of its own
    "nemotron_h": {"n_routed_experts": 4, "moe_intermediate_size": 16, "layers_block_type": ["moe"]},  # with no gate
}


def make_model(name, device):
    config = transformers.AutoConfig.for_model(name, **SMALL, **MODELS[name])
    model = transformers.AutoModelForCausalLM.from_config(
        config, experts_implementation=tilemm.torch.register_experts()
    )
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, 0, 0.3)
    return model.to(device), torch.randint(50, (2, 9), device=device)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_same_logits_and_gradients(device, name):
    model, tokens = make_model(name, device)

    def run():
        output = model(tokens, labels=tokens, use_cache=False)
        with torch.no_grad():
            fused = model(tokens, use_cache=False).logits
        return fused, output.logits, *torch.autograd.grad(output.loss, list(model.parameters()))

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        results = run()
    assert "tilemm::grouped_matmul" in {event.name for event in profile.events()}
    model.set_experts_implementation("eager")
    for result, expected in zip(results, run()):
        assert_near(result, expected, 1e-4)


def test_a_model_compiles_whole(device):
    model, tokens = make_model("qwen3_moe", device)
    block, x = model.model.layers[0].mlp, model.model.embed_tokens(tokens).detach()
    with torch.no_grad():
        same(torch.compile(block, backend="aot_eager", fullgraph=True)(x), block(x))


def test_the_experts_of_an_fp8_checkpoint(device):
    from transformers.integrations import finegrained_fp8, moe

    model, tokens = make_model("qwen3_moe", device)
    block, x = model.model.layers[0].mlp, model.model.embed_tokens(tokens).detach()
    kind = type("FP8Experts", (finegrained_fp8.FP8Experts,), {})
    kind = moe.use_experts_implementation(kind, experts_interface=finegrained_fp8.ALL_FP8_EXPERTS_FUNCTIONS)
    experts = kind(model.config, block_size=(16, 16)).to(device)
    with torch.no_grad():
        expected = block(x)
        for name in "gate_up_proj", "down_proj":
            weights = tilemm.quantize(getattr(block.experts, name), "e4m3", block=(16, 16))
            getattr(experts, name).copy_(weights.values)
            getattr(experts, f"{name}_scale_inv").copy_(weights.scale)
        block.experts = experts
        assert_near(block(x), expected, 0.15)


@pytest.mark.parametrize(("name", "quantize"), [("qwen3_moe", "int8"), ("gpt_oss", None)])
def test_quantised_experts_stand_in_and_can_be_stored_moved_and_compiled(device, name, quantize):
    block = make_model(name, "cpu")[0].model.layers[0].mlp
    inputs = torch.randn(9, 32), torch.rand(9, 4).topk(2).indices, torch.rand(9, 2)
    expected, old_weights = block.experts(*inputs).detach(), weakref.ref(block.experts.down_proj.untyped_storage())
    block.experts = QuantizedExperts.from_transformers(block.experts, "int8", quantize=quantize)
    assert old_weights() is None
    experts, inputs = pickle.loads(pickle.dumps(block.experts)).to(device), [each.to(device) for each in inputs]
    assert_near(experts(*inputs).cpu(), expected, 0.04)
    same(torch.compile(experts, backend="eager", fullgraph=True)(*inputs), experts(*inputs))
    with pytest.raises(TypeError, match="takes no experts_implementation"):
        QuantizedExperts.from_transformers(block, "int8")


def test_the_experts_of_an_mxfp4_checkpoint(device):
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    config = transformers.GptOssConfig(num_local_experts=4, hidden_size=64, intermediate_size=32)
    config._experts_implementation = "eager"
    theirs, tensors = transformers.models.gpt_oss.modeling_gpt_oss.GptOssExperts(config).requires_grad_(False), {}
    for name, outputs, inputs in ("gate_up_proj", 64, 64), ("down_proj", 64, 32):
        blocks = torch.randint(256, (4, outputs, inputs // 32, 16), dtype=torch.uint8)
        scales = torch.randint(122, 126, blocks.shape[:-1], dtype=torch.uint8)
        getattr(theirs, name).copy_(convert_moe_packed_tensors(blocks, scales))
        bias = getattr(theirs, f"{name}_bias").normal_()
        tensors |= {f"{name}_blocks": blocks, f"{name}_scales": scales, f"{name}_bias": bias}
    x, chosen, weights = torch.randn(9, 64).bfloat16(), torch.rand(9, 4).topk(2).indices, torch.rand(9, 2)
    ours = QuantizedExperts.from_gpt_oss(**{name: tensor.to(device) for name, tensor in tensors.items()})
    assert_near(
        ours(x.to(device), chosen.to(device), weights.to(device)).cpu(), theirs(x.float(), chosen, weights), 0.02
    )
