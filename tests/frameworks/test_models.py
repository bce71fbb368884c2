"""Transformers' models against their plain selves: logits, generated tokens and gradients."""

import contextlib
import copy
import functools

import pytest
import tilemm.torch
import torch
import transformers
from common import same
from torch.testing import assert_close

TEXTS = ["The product of two matrices is", "A short one", "Rows times columns, added up along the way"]


@functools.cache
def download(name, kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return kind.from_pretrained(name).eval(), tokenizer(TEXTS, padding=True, padding_side="left", return_tensors="pt")


@contextlib.contextmanager
def switched(model, way):
    """Gives the model to run, and then checks that its products arrived."""
    if way == "replace_linear":
        model = tilemm.torch.replace_linear(copy.deepcopy(model))
        kinds = torch.nn.Linear, transformers.pytorch_utils.Conv1D
        assert all(type(each).__module__ == "tilemm.torch" for each in model.modules() if isinstance(each, kinds))
        yield model
        return
    with tilemm.torch.enable(always=way == "always") as switch:
        yield model
    report = switch.report()
    assert report.taken > 0 and report.passed_on == 0 if way == "always" else report.taken + report.passed_on > 0


def outputs_and_gradients(model, inputs):
    """The gradients as one vector of length 1, since some are 0 but for rounding."""
    output = model(**inputs)[0]
    gradients = torch.autograd.grad(output[:, -1].sin().sum(), list(model.parameters()), allow_unused=True)
    joined = torch.cat([gradient.flatten() for gradient in gradients if gradient is not None])
    return output.detach(), joined


def check_model(model, inputs, way):
    expected_output, expected_gradient = outputs_and_gradients(model, inputs)
    with switched(model, way) as ours:
        output, gradient = outputs_and_gradients(ours, inputs)
    real = inputs["attention_mask"].bool()
    assert_close(output[real], expected_output[real], rtol=1e-4, atol=1e-4)
    assert (gradient - expected_gradient).norm() < 1e-3 * expected_gradient.norm()


WAYS = ["enable", "always", "replace_linear"]


@pytest.mark.hub
@pytest.mark.parametrize("way", WAYS)
def test_minilm(device, way):
    model, inputs = download("sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel)
    check_model(model.to(device), inputs.to(device), way)


@pytest.mark.hub
@pytest.mark.parametrize("way", WAYS)
def test_distilgpt2(device, way):
    model, inputs = download("distilbert/distilgpt2", transformers.AutoModelForCausalLM)
    check_model(model.to(device), inputs.to(device), way)
    options = {"max_new_tokens": 6, "do_sample": False, "pad_token_id": model.config.eos_token_id}
    with switched(model, way) as ours:
        tokens = ours.generate(**inputs, **options)
    same(tokens, model.generate(**inputs, **options))


@pytest.mark.hub
def test_weights_straight_from_the_file():
    """distilgpt2's file puts them on odd addresses, where they stay unless the model is copied."""
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = torch.arange(5)[None]
    with torch.no_grad():
        expected = model(tokens).logits
        assert_close(tilemm.torch.replace_linear(model)(tokens).logits, expected, rtol=1e-4, atol=1e-4)
    assert "tilemm.Conv1D(nf=2304" in repr(model)


def small_llama(device, dtype=torch.float32):
    sizes = {"hidden_size": 512, "intermediate_size": 1376, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(num_hidden_layers=2, vocab_size=1001, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).to(device).eval()


@pytest.mark.parametrize("way", WAYS)
def test_llama(device, way):
    tokens = torch.randint(1001, (4, 64), device=device)
    check_model(small_llama(device), {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}, way)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_sequence_does_not_depend_on_its_batch(device, dtype):
    model, tokens = small_llama(device, dtype), torch.randint(1001, (9, 32), device=device)
    with torch.no_grad(), tilemm.torch.enable(batch_invariant=True):
        same(model(tokens[:1]).logits, model(tokens).logits[:1])
