"""The sections of frameworks.py that time whole models of Transformers."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tilemm.torch
import torch
import transformers
from turns import Row, Way, check_norm, take_turns

LLAMA_3_8B = {"hidden_size": 4096, "intermediate_size": 14336, "num_key_value_heads": 8, "vocab_size": 128256}
MODELS = {
    "BERT base": (transformers.AutoModelForMaskedLM, transformers.BertConfig()),
    "GPT-2": (transformers.AutoModelForCausalLM, transformers.GPT2Config()),
    "Llama 3 8B, 4 layers": (
        transformers.AutoModelForCausalLM,
        transformers.LlamaConfig(num_hidden_layers=4, **LLAMA_3_8B),
    ),
}
# The model, its type, and a training step's sequences and their length.
CASES = (
    ("BERT base", torch.float32, 32, 512),
    ("GPT-2", torch.float32, 8, 1024),
    ("BERT base", torch.bfloat16, 32, 512),
    ("Llama 3 8B, 4 layers", torch.bfloat16, 2, 2048),
)
CPU_ROUNDS = 9
MINILM, DISTILGPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
CPU_CASES = (
    (MINILM, torch.float32, 1, 8),
    (MINILM, torch.float32, 1, 128),
    (MINILM, torch.float32, 8, 64),
    (DISTILGPT2, torch.float32, 1, 1),
    (DISTILGPT2, torch.float32, 1, 128),
    (MINILM, torch.bfloat16, 1, 128),
)


def build(name: str, dtype: torch.dtype) -> Any:
    """With random weights, which take the same time as trained ones."""
    kind, config = MODELS[name]
    with torch.device("cuda"):
        return kind.from_config(config, dtype=dtype)


def three_ways(model: Any, run: Callable[[Any], Any]) -> dict[str, Way]:
    shared = {id(parameter): parameter for parameter in model.parameters()}
    replaced = tilemm.torch.replace_linear(copy.deepcopy(model, shared))
    return {
        "PyTorch": Way(partial(run, model)),
        "enable": Way(partial(run, model), tilemm.torch.enable),
        "replace_linear": Way(partial(run, replaced)),
    }


def label(name: str, dtype: torch.dtype, tokens: torch.Tensor) -> str:
    return f"{name}, {str(dtype).removeprefix('torch.')}, {tokens.shape[0]} x {tokens.shape[1]}"


def train(tokens: torch.Tensor, optimiser: torch.optim.Optimizer, model: Any) -> torch.Tensor:
    """Gives the gradient of the last parameter but one. The seed fixes the dropout."""
    torch.manual_seed(0)
    optimiser.zero_grad()
    model(tokens, labels=tokens).loss.backward()
    optimiser.step()
    return optimiser.param_groups[0]["params"][-2].grad


def infer(tokens: torch.Tensor, tracks: bool, model: Any) -> torch.Tensor:
    with torch.set_grad_enabled(tracks):
        return model(tokens)[0].detach()


def training_steps() -> Iterator[Row]:
    """Forward, backward and fused AdamW, whose rate is 0 so that every step must give the same gradient."""
    for name, dtype, sequences, length in CASES:
        model = build(name, dtype).train()
        tokens = torch.randint(model.config.vocab_size, (sequences, length), device="cuda")
        step = partial(train, tokens, torch.optim.AdamW(model.parameters(), lr=0, fused=True))
        rounds = 3 if dtype == torch.float32 else 5
        row = take_turns(label(name, dtype, tokens), three_ways(model, step), rounds, check=check_norm)
        yield {**row, "note": str(tilemm.torch.report()).partition("\n")[0]}


def short_inputs() -> Iterator[Row]:
    for name, dtype, _, _ in CASES:
        model = build(name, dtype).eval()
        tokens = torch.randint(model.config.vocab_size, (1, 8), device="cuda")
        for tracks in (False, True):
            work = label(name, dtype, tokens) + (", with autograd" if tracks else "")
            ways = three_ways(model, partial(infer, tokens, tracks))
            yield take_turns(work, ways, rounds=21, pause=0, check=check_norm)


def on_cpu() -> Iterator[Row]:
    for name, dtype, sequences, length in CPU_CASES:
        model = transformers.AutoModel.from_pretrained(name, dtype=dtype).eval()
        tokens = torch.randint(model.config.vocab_size, (sequences, length))
        work = label(name.partition("/")[2], dtype, tokens)
        ways = three_ways(model, partial(infer, tokens, False))
        yield take_turns(work, ways, CPU_ROUNDS, pause=0, check=check_norm)
