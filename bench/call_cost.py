"""Prints the host time of a small GPU product through tilemm.matmul beside torch.matmul's, taking turns."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import tilemm
import torch

CALLS, ROUNDS = 200, 21  # a burst must fit the driver's launch queue, or the host waits for the device


def host_microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - started) / CALLS * 1e6


def compare(label: str, ours: Callable[[], torch.Tensor], theirs: Callable[[], torch.Tensor]) -> None:
    torch.testing.assert_close(ours(), theirs(), rtol=0, atol=0)
    rounds = [(host_microseconds(ours), host_microseconds(theirs)) for _ in range(ROUNDS)]
    mine, peer = (statistics.median(times) for times in zip(*rounds))
    print(f"| {label} | {mine:.1f} | {peer:.1f} |")


def main() -> None:
    print("| call | tilemm, us | PyTorch, us |\n|---|--:|--:|")
    for dtype in (torch.float32, torch.bfloat16, torch.float64):
        for size in (16, 64, 256):
            a, b = torch.randint(-1, 2, (2, size, size), device="cuda", dtype=dtype)
            label = f"{str(dtype).removeprefix('torch.')}, n = {size}"
            compare(label, partial(tilemm.matmul, a, b), partial(torch.matmul, a, b))
    a, b, out = torch.randint(-1, 2, (3, 64, 64), device="cuda", dtype=torch.float32)
    label = "float32, n = 64, with "
    compare(label + "out", partial(tilemm.matmul, a, b, out=out), partial(torch.matmul, a, b, out=out.clone()))
    compare(label + "bias (torch.addmm)", partial(tilemm.matmul, a, b, bias=a[0]), partial(torch.addmm, a[0], a, b))


if __name__ == "__main__":
    main()
