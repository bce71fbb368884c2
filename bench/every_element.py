"""f32 and c64 products of structured data on the GPU, beside PyTorch's, with every element held to the contract.

`tilemm bench --data` times like data more carefully, but checks a sample. Here the reference is PyTorch's own product
in double precision. Each kind is tried as A, and transposed as B; the other operand is normal.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import tilemm
import torch
from torch import Tensor

SPARE_TERMS: dict[Literal["default", "fast"], int] = {"default": 8, "fast": 32}  # of each mode's error bound


def kinds(size: int) -> Iterator[tuple[str, Tensor]]:
    def normal(columns: int = size) -> Tensor:
        return torch.randn(size, columns, device="cuda", dtype=torch.float64)

    def with_extremes(every: int) -> Tensor:
        values = normal()
        values[::every, 5], values[::every, 6] = 1e30, 1e-40
        return values

    points, index = 4 * normal(3), torch.arange(size, device="cuda", dtype=torch.float64)
    yield "normal", normal()
    yield "Gaussian kernel", torch.exp(-(torch.cdist(points, points) ** 2) / 2)
    yield "0.9^|i - j|", 0.9 ** (index[:, None] - index).abs()
    yield "softmax", torch.softmax(3 * normal(), 1)
    yield "sharp softmax", torch.softmax(30 * normal(), 1)
    yield "gated", torch.nn.functional.silu(3 * normal()) * normal()
    yield "log-normal", torch.exp(8 * normal())
    yield "Vandermonde", (index[:, None] / size) ** index
    yield "times 1e20", 1e20 * normal()
    yield "times 1e-30", 1e-30 * normal()
    yield "graded rows", normal() * 10 ** (60 * index[:, None] / size - 30)
    yield "graded columns", normal() * 10 ** (40 * index / size - 20)
    for value in math.nan, math.inf:
        yield f"a column of {value}", normal().index_fill(1, index[7:8].long(), value)
    for every in size, 16, 5, 3, 1:
        yield f"1e30, 1e-40 in 1/{every} of rows", with_extremes(every)


def seconds(call: Callable[[], object]) -> float:
    def once() -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        time.sleep(0.004)  # as in `tilemm bench`, so that the clock stays up
        call()
        start.record()
        call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    return statistics.median(once() for _ in range(3))


def bound_used(a: Tensor, b: Tensor, d: Tensor, spare_terms: int) -> float:
    """The largest error over its bound; infinite unless Inf and NaN stand where the reference has them."""
    wide = torch.complex128 if a.is_complex() else torch.float64
    a, b, d, k = a.to(wide), b.to(wide), d.to(wide), a.shape[1]
    reference = a @ b
    finite = reference.isfinite()
    alike = ~d.isfinite() if a.is_complex() else (d == reference) | (d.isnan() & reference.isnan())
    terms = math.sqrt(2) * (2 * k + spare_terms) if a.is_complex() else k + spare_terms
    bound = terms * (2**-24 * (a.abs() @ b.abs()) + 2**-149)
    used = torch.where(finite, (d - reference).abs() / bound, torch.where(alike, 0, math.inf))
    return float(used.nan_to_num(math.inf, math.inf).max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--type", choices=["f32", "c64"], default="f32")
    options = parser.parse_args()
    torch.manual_seed(1)
    dtype = torch.complex64 if options.type == "c64" else torch.float32
    other, most_used = torch.randn(options.size, options.size, device="cuda", dtype=dtype), 0.0
    peer = seconds(partial(torch.matmul, other, other))
    print(f"{torch.cuda.get_device_name()}: speed over PyTorch's, and the share of the error bound used")
    print(f"{'':32}{'default, A':>15}{'fast, A':>15}{'default, B':>15}{'fast, B':>15}")
    for name, values in kinds(options.size):
        structured = (values * (0.6 + 0.8j) if dtype.is_complex else values).to(dtype)
        print(f"{name:32}", end="")
        for a, b in (structured, other), (other, structured.T.contiguous()):
            for accuracy, spare_terms in SPARE_TERMS.items():
                product = partial(tilemm.matmul, a, b, accuracy=accuracy)
                used = bound_used(a, b, product(), spare_terms)
                most_used = max(most_used, used)
                print(f"{peer / seconds(product):8.2f}x{used:6.3f}", end="")
        print(flush=True)
    print("every element is within its bound" if most_used <= 1 else "WRONG RESULTS")
    return most_used > 1


if __name__ == "__main__":
    sys.exit(main())
