"""Times tilemm's FP8 and scaled int8 products beside PyTorch's, and prints the JSON of `tilemm bench --json`.

It reads a suite with the columns type, scales, m, n and k from standard input: run `report.py quantised-torch`.
The peer for FP8 is torch._scaled_mm. For int8 it is torch._int_mm, and then one Triton kernel that scales and rounds.
Where PyTorch refuses so few rows, it is given more, at no cost for the padding. Both sides are replayed from CUDA
graphs, over weights that rotate through 150 MB, and their results are compared in full.
"""

import csv
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import tilemm
import torch
import triton
import triton.language as tl
from torch import Tensor
from turns import Row, Way, print_report, seconds_of, take_turns

ROUNDS, BURST_SECONDS, PAUSE_SECONDS, ROTATED_BYTES = 3, 0.003, 0.01, 150_000_000
SCALED_COLUMNS = 2048  # by one program of the scaling kernel
# The sides of A's blocks, and of B's.
BLOCKS = {
    "tensor": (None, None),
    "rows": (None, None),
    "blocks": ((1, 128), (128, 128)),
    "groups": ((1, 128), (128, 1)),
}


class Factor(NamedTuple):
    values: Tensor
    scale: Tensor


@triton.jit
def scale_sums(
    sums: tl.tensor, rows: tl.tensor, columns: tl.tensor, out: tl.tensor, n: tl.tensor, WIDTH: tl.constexpr
) -> None:
    row, column = tl.program_id(1), tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    scales = tl.load(rows + row) * tl.load(columns + column, column < n)
    scaled = tl.load(sums + row * n + column, column < n).to(tl.float32) * scales
    tl.store(out + row * n + column, scaled.to(tl.bfloat16), column < n)


def int8_product(a: Factor, b: Factor) -> Tensor:
    sums = torch._int_mm(a.values, b.values)
    out = torch.empty_like(sums, dtype=torch.bfloat16)
    m, n = sums.shape
    scale_sums[math.ceil(n / SCALED_COLUMNS), m](sums, a.scale, b.scale, out, n, SCALED_COLUMNS)
    return out


def fp8_product(a: Factor, b: Factor) -> Tensor:
    return torch._scaled_mm(a.values, b.values, a.scale, b.scale, out_dtype=torch.bfloat16)


def random_factor(type_name: str, scales: str, rows: int, k: int, block_rows: int = 1) -> Factor:
    """By rows, with its scales laid out as cuBLASLt needs them."""
    if type_name == "i8":
        values = torch.randint(-127, 128, (rows, k), dtype=torch.int8)
    else:
        values = torch.randn(rows, k, dtype=torch.bfloat16).to(torch.float8_e4m3fn)
    if scales in ("tensor", "rows"):
        return Factor(values, torch.rand(1 if scales == "tensor" else rows, 1) + 0.5)
    if block_rows > 1:
        return Factor(values, torch.rand(rows // block_rows, k // 128) + 0.5)
    return Factor(values, (torch.rand(k // 128, rows) + 0.5).T)


def captured(multiply: Callable[[int], Tensor], calls: int) -> Way:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for call in range(calls):
        result = multiply(call)
    graph.capture_end()
    return Way(lambda: graph.replay() or result)


def measure(case: Row) -> Row:
    type_name, scales, (m, n, k) = case["type"], case["scales"], (int(case[size]) for size in "mnk")
    a_block, b_block = BLOCKS[scales]
    padded_m = max(m, 32) if type_name == "i8" else 4 * math.ceil(m / 4) if a_block else m
    a = random_factor(type_name, scales, padded_m, k)
    weights = [
        random_factor(type_name, scales, n, k, b_block[1] if b_block else 1)
        for _ in range(ROTATED_BYTES // (n * k) + 1)
    ]
    weights = [Factor(weight.values.T, weight.scale.T) for weight in weights]
    our_a = tilemm.Scaled(a.values[:m], a.scale[:m], block=a_block)
    our_weights = [tilemm.Scaled(*weight, block=b_block) for weight in weights]
    peer_name, peer = ("torch._int_mm", int8_product) if type_name == "i8" else ("torch._scaled_mm", fp8_product)
    ways: dict[str, Callable[[int], Any]] = {
        peer_name: lambda call: peer(a, weights[call % len(weights)])[:m],
        "tilemm": lambda call: tilemm.matmul(our_a, our_weights[call % len(weights)], out_dtype=torch.bfloat16),
    }
    for multiply in ways.values():  # compiles and loads
        multiply(0)
    graphs = {name: captured(multiply, 2 * len(weights)) for name, multiply in ways.items()}
    replays = math.ceil(BURST_SECONDS / min(seconds_of(graphs["tilemm"].run) for _ in range(2)))
    timed = take_turns(f"{type_name} {scales} {m}x{n}x{k}", graphs, ROUNDS, replays, PAUSE_SECONDS)
    ratio, peer_tops = timed["ratios"]["tilemm"], 2e-9 * m * n * k * 2 * len(weights) / timed["peer_ms"]
    peer_figures = {"name": peer_name, "tops": peer_tops}
    return {
        **case,
        "m": m,
        "n": n,
        "k": k,
        "status": "passed",
        "tops": ratio * peer_tops,
        "ratio": ratio,
        "peer": peer_figures,
    }


def main() -> None:
    torch.manual_seed(0)
    with torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        results = [measure(case) for case in csv.DictReader(sys.stdin, delimiter="\t")]
    print_report(results, ROUNDS, BURST_SECONDS, PAUSE_SECONDS)


if __name__ == "__main__":
    main()
