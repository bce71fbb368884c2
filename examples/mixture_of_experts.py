"""Trains a small Qwen3 mixture of experts with Transformers' own experts and with tilemm's, and compares the two.

    python mixture_of_experts.py                                          # on a GPU if there is one
    python mixture_of_experts.py --width 128 --tokens 128 --steps 10      # enough for a CPU

The model starts from random weights, and learns the bytes of Python's own help on the language.
"""

import argparse
import copy
import statistics
import time
from pydoc_data.topics import topics
from typing import Any

import tilemm.torch
import torch
from transformers import Qwen3MoeConfig, Qwen3MoeForCausalLM

SEQUENCE = 64


def train(model: Any, batches: torch.Tensor) -> tuple[list[float], float]:
    """The loss at each step, and the median step's seconds."""
    optimiser = torch.optim.AdamW(model.parameters(), 0.1 / model.config.hidden_size, fused=True)
    losses, seconds = [], []
    for batch in batches:
        started = time.perf_counter()
        loss = model(batch, labels=batch, use_cache=False).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - started)
    return losses, statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--width", type=int, default=2048, help="a multiple of 128")
    parser.add_argument("--tokens", type=int, default=8192, help=f"in each step, a multiple of {SEQUENCE}")
    parser.add_argument("--steps", type=int, default=10)
    options = parser.parse_args()
    if options.width % 128 or options.tokens % SEQUENCE or min(options.width, options.tokens, options.steps) < 1:
        parser.error(f"--width must be a positive multiple of 128, --tokens one of {SEQUENCE}, and --steps positive")
    device, dtype = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)

    torch.manual_seed(0)
    text = torch.tensor(list("".join(topics.values()).encode())).unfold(0, SEQUENCE, 1)
    batches = text[torch.randint(len(text), (options.steps, options.tokens // SEQUENCE))].to(device)
    heads = {"num_attention_heads": options.width // 64, "num_key_value_heads": 2}
    experts = {"num_experts": 32, "num_experts_per_tok": 8, "moe_intermediate_size": options.width * 3 // 8}
    config = Qwen3MoeConfig(vocab_size=256, hidden_size=options.width, num_hidden_layers=2, **heads, **experts)
    with torch.device(device):
        model = Qwen3MoeForCausalLM(config).to(dtype)
    ours = copy.deepcopy(model)
    ours.set_experts_implementation(tilemm.torch.register_experts())

    (peer_losses, peer_seconds), (losses, seconds) = train(model, batches), train(ours, batches)
    print("step  Transformers' loss  tilemm's")
    for step, pair in enumerate(zip(peer_losses, losses), 1):
        print(f"{step:4} {pair[0]:19.5f} {pair[1]:9.5f}")
    print(f"a step takes {1e3 * peer_seconds:.1f} ms, and with tilemm {1e3 * seconds:.1f} ms")


if __name__ == "__main__":
    main()
