"""Times grouped products, the gate and a whole mixture of experts beside PyTorch; prints `tilemm bench --json`'s JSON.

Both run in one process on the same random operands. Group sizes have log-normal weights, and the weights of one call
are too large for the L2 cache. The two take turns at bursts, each after a pause, and the median ratio counts. Products
are replayed from CUDA graphs; a block of Transformers is called from Python, as a model would. The timed results are
compared in full. Needs PyTorch and the tilemm package, and Transformers for the blocks.
"""

import argparse
import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import tilemm.torch
import torch
from torch import Tensor
from turns import check_elements, check_norm, print_report

BURST_SECONDS, PAUSE_SECONDS, SIGMA = 0.004, 0.02, 0.6
CHECKED_ELEMENTS = 1 << 26  # at a time

# The first product of each model's experts: groups, rows in all groups, n and k.
SHAPES = {
    "DeepSeek-V3, prefill": (8, 32768, 4096, 7168),
    "DeepSeek-V3, decode": (32, 1024, 4096, 7168),
    "Qwen3, prefill": (128, 32768, 1536, 2048),
    "Qwen3, decode": (128, 512, 1536, 2048),
    "Mixtral, prefill": (8, 8192, 28672, 4096),
    "gpt-oss, prefill": (128, 16384, 5760, 2880),
}
PREFILL = {name: shape for name, shape in SHAPES.items() if name.endswith("prefill")}
QWEN3 = {"num_experts": 128, "num_experts_per_tok": 8, "hidden_size": 2048, "moe_intermediate_size": 768}


class Case(NamedTuple):
    name: str
    shape: tuple[int, int, int, int]
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    expected: Callable[[], Any] | None = None  # if the peer gives something else
    is_whole_layer: bool = False


def normal(*shape: int, deviation: float = 1) -> Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device="cuda").normal_(0, deviation)


def uneven_ends(groups: int, rows: int, multiple: int = 1) -> Tensor:
    """Each group has a multiple of `multiple` rows. With too few rows for that, groups are padded to one."""
    generator = torch.Generator().manual_seed(groups + rows)
    weights = (SIGMA * torch.randn(groups, generator=generator)).exp()
    unit = multiple if rows >= 4 * groups * multiple else 1
    sizes = unit * torch.multinomial(weights, rows // unit, True, generator=generator).bincount(minlength=groups)
    return ((sizes + multiple - 1) // multiple * multiple).cumsum(0).to("cuda", torch.int32)


def weights_of(groups: int, n: int, k: int) -> Tensor:
    """Stored as outputs by inputs."""
    return normal(groups, n, k, deviation=k**-0.5).mT


def forward() -> Iterator[Case]:
    for name, (groups, rows, n, k) in SHAPES.items():
        arguments = normal(rows, k), weights_of(groups, n, k), uneven_ends(groups, rows)
        yield Case(
            name, SHAPES[name], partial(tilemm.grouped_matmul, *arguments), partial(torch._grouped_mm, *arguments)
        )


def gradient() -> Iterator[Case]:
    """PyTorch's kernel needs groups of whole 16-byte units."""
    for name, (groups, rows, n, k) in PREFILL.items():
        arguments = normal(rows, n).T, normal(rows, k), uneven_ends(groups, rows, 16)
        yield Case(
            name, SHAPES[name], partial(tilemm.grouped_matmul, *arguments), partial(torch._grouped_mm, *arguments)
        )


def fp8() -> Iterator[Case]:
    """Both get groups that are padded to 16 rows, as PyTorch's kernel needs."""
    for name, (groups, rows, n, k) in SHAPES.items():
        ends = uneven_ends(groups, rows, 16)
        a = tilemm.quantize(normal(int(ends[-1]), k), "e4m3", block=(1, None))
        b = tilemm.quantize(weights_of(groups, n, k), "e4m3", block=(None, 1))
        arguments = a.values, b.values, a.scale.flatten(), b.scale.reshape(groups, n), ends
        peer = partial(torch._scaled_grouped_mm, *arguments, out_dtype=torch.bfloat16, use_fast_accum=False)
        yield Case(name, SHAPES[name], partial(tilemm.grouped_matmul, a, b, ends, out_dtype=torch.bfloat16), peer)


def gate_eagerly(a: Tensor, b: Tensor, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    gate_part, other_part = (a @ b if dtype is a.dtype else torch.mm(a, b, dtype)).chunk(2, -1)
    return (torch.nn.functional.silu(gate_part) * other_part).to(a.dtype)


def gate() -> Iterator[Case]:
    for m in 16, 256, 4096:
        a, b = normal(m, 4096), weights_of(1, 28672, 4096)[0]
        ours = partial(tilemm.matmul, a, b, activation="silu", gate="halves")
        peer = partial(gate_eagerly, a, b)
        yield Case(
            f"Llama 3 8B, {m} tokens", (1, m, 28672, 4096), ours, peer, partial(gate_eagerly, a, b, torch.float32)
        )


def run_block(block: Any, x: Tensor, implementation: str) -> Any:
    """With the gradients, if x wants one."""
    block.experts.config._experts_implementation = implementation
    with torch.set_grad_enabled(x.requires_grad):
        y = block(x)
    return (y.detach(), *torch.autograd.grad(y, [x, *block.parameters()], x.detach())) if x.requires_grad else y


def blocks(is_training: bool = False) -> Iterator[Case]:
    """The rows of the router have log-normal sizes, so that the experts are chosen unevenly."""
    qwen3 = importlib.import_module("transformers.models.qwen3_moe.modeling_qwen3_moe")
    experts, active, hidden, intermediate = QWEN3.values()
    with torch.device("meta"):
        block = qwen3.Qwen3MoeSparseMoeBlock(qwen3.Qwen3MoeConfig(**QWEN3, norm_topk_prob=True))
    block.bfloat16().to_empty(device="cuda")
    for parameter in block.parameters():
        torch.nn.init.normal_(parameter, 0, parameter.shape[-1] ** -0.5)
    block.gate.weight.data *= normal(experts, 1, deviation=SIGMA / 3).exp()
    for tokens in (4096,) if is_training else (1, 64, 4096, 16384):
        run = partial(run_block, block, normal(1, tokens, hidden).requires_grad_(is_training))
        shape = experts, tokens * active, 3 * intermediate * (3 if is_training else 1), hidden
        ours, peer = partial(run, tilemm.torch.register_experts()), partial(run, "grouped_mm")
        yield Case(f"Qwen3, {tokens} token{'s' * (tokens > 1)}", shape, ours, peer, is_whole_layer=True)


# The cases, their type and their peer.
CLASSES: dict[str, tuple[Callable[[], Iterator[Case]], str, str]] = {
    "forward": (forward, "bf16", "torch._grouped_mm"),
    "gradient": (gradient, "bf16", "torch._grouped_mm"),
    "fp8": (fp8, "e4m3", "torch._scaled_grouped_mm"),
    "gate": (gate, "bf16", "eager PyTorch"),
    "block": (blocks, "bf16", "grouped_mm experts"),
    "training": (partial(blocks, True), "bf16", "grouped_mm experts"),
}


class Burst:
    """As many calls as fill BURST_SECONDS. `result` is that of the last."""

    def __init__(self, run: Callable[[], Any], is_replayed: bool) -> None:
        self.run, self.calls, self.result = run, 1, run()
        self.launch = self.call
        self.calls = math.ceil(BURST_SECONDS / self.time()) * (1 if is_replayed else 4)
        if is_replayed:
            self.result, graph = None, torch.cuda.CUDAGraph()
            graph.capture_begin()
            self.call()
            graph.capture_end()
            self.launch = graph.replay
            self.launch()

    def call(self) -> None:
        for _ in range(self.calls):
            self.result = None
            self.result = self.run()

    def time(self, pause: float = 0) -> float:
        """Seconds for each call."""
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        time.sleep(pause)
        start.record()
        self.launch()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3 / self.calls


def find_fault(case: Case, result: Any, expected: Any) -> str | None:
    check = check_norm if case.is_whole_layer else check_elements
    try:
        for ours, theirs in zip(*(each if isinstance(each, tuple) else (each,) for each in (result, expected))):
            for pieces in zip(ours.flatten().split(CHECKED_ELEMENTS), theirs.flatten().split(CHECKED_ELEMENTS)):
                check(case.name, *pieces)
    except SystemExit as fault:
        return str(fault)
    return None


def measure(case: Case, kind: str, rounds: int) -> dict[str, Any]:
    ours, peer = Burst(case.ours, not case.is_whole_layer), Burst(case.peer, not case.is_whole_layer)
    times = [(ours.time(PAUSE_SECONDS), peer.time(PAUSE_SECONDS)) for _ in range(rounds)]
    fault = find_fault(case, ours.result, case.expected() if case.expected else peer.result)
    ours_tops, peer_tops = (2e-12 * math.prod(case.shape[1:]) / statistics.median(side) for side in zip(*times))
    return {
        "type": CLASSES[kind][1],
        "class": kind,
        "name": case.name,
        **dict(zip(("groups", "m", "n", "k"), case.shape)),
        "layout": "TN" if kind == "gradient" else "NT",
        "status": "wrong" if fault else "passed",
        "note": fault,
        "tops": ours_tops,
        "peer": {"name": CLASSES[kind][2], "tops": peer_tops},
        "ratio": statistics.median(theirs / mine for mine, theirs in times),
    }


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--class", dest="classes", action="append", choices=CLASSES, help="only this one; repeatable")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args(words)
    if not torch.cuda.is_available():
        parser.error("this needs a CUDA device")
    results = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for kind in arguments.classes or CLASSES:
            torch.manual_seed(0)
            for case in CLASSES[kind][0]():
                results.append(result := measure(case, kind, arguments.rounds))
                microseconds = 2e-6 * math.prod(case.shape[1:]) / result["tops"]
                line = "{class:9} {name:24} {0:8.1f} us {tops:7.1f} TOP/s, peer {peer[tops]:7.1f} {ratio:5.2f}x {1}"
                print(line.format(microseconds, result["note"] or "", **result), file=sys.stderr, flush=True)
            torch.cuda.empty_cache()
    print_report(results, arguments.rounds, BURST_SECONDS, PAUSE_SECONDS)
    return int(any(result["status"] != "passed" for result in results))


if __name__ == "__main__":
    sys.exit(main())
