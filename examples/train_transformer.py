"""Trains one transformer block in float32 twice, with PyTorch's Linear layers and with tilemm's, and compares them.

The block learns to add the previous token to each token, which it can only do through attention.

    python train_transformer.py                                    # on a GPU
    python train_transformer.py --width 128 --batch 4 --tokens 32  # anywhere
"""

import argparse
import copy
import statistics
import sys
import time

import tilemm.torch
import torch
from torch import nn
from torch.nn import functional

HEAD_WIDTH = 128
TOLERANCE = 1e-4  # on each step's loss, relative


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = self.project(x).unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def train(model: nn.Module, inputs: torch.Tensor, steps: int) -> tuple[list[float], float]:
    """Each step's loss, and the median seconds of a step."""
    targets = inputs + functional.pad(inputs[:, :-1], (0, 0, 1, 0))
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.1 / inputs.shape[-1], fused=True)
    losses, seconds = [], []
    for _ in range(steps):
        started = time.perf_counter()
        optimiser.zero_grad()
        loss = functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())  # waits for the whole step
        seconds.append(time.perf_counter() - started)
    return losses, statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--width", type=int, default=4096, help=f"a multiple of {HEAD_WIDTH}")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=512, help="in each sequence")
    parser.add_argument("--steps", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.width % HEAD_WIDTH:
        parser.error(f"--width must be a multiple of {HEAD_WIDTH}")

    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = Block(arguments.width)
        inputs = torch.randn(arguments.batch, arguments.tokens, arguments.width)
    switched = tilemm.torch.replace_linear(copy.deepcopy(model))

    peer_losses, peer_seconds = train(model, inputs, arguments.steps)
    losses, seconds = train(switched, inputs, arguments.steps)
    print("step    PyTorch     tilemm")
    for step, (peer_loss, loss) in enumerate(zip(peer_losses, losses), 1):
        print(f"{step:4} {peer_loss:10.7f} {loss:10.7f}")
    difference = (torch.tensor(losses) / torch.tensor(peer_losses) - 1).abs().max().item()
    print(f"largest relative difference: {difference:.1e}")
    print(f"a step: PyTorch {peer_seconds * 1e3:.1f} ms, tilemm {seconds * 1e3:.1f} ms: {peer_seconds / seconds:.2f}x")
    if not difference <= TOLERANCE:
        sys.exit("the losses do not match")


if __name__ == "__main__":
    main()
