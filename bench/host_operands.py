"""Times f32 products from pageable memory to pageable memory, beside copy, cuBLAS, copy through CuPy.

python3 bench/host_operands.py build/lib/libtilemm_blas.so [--sizes 2048 8192]
"""

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

ROW_MAJOR, NOT_TRANSPOSED = 101, 111
TURNS = 7


def staged_product(library: ctypes.CDLL, a: Any, b: Any, d: Any) -> Callable[[], None]:
    """The drop-in passes its arguments to tilemm_gemm as TILEMM_HOST operands."""
    n, one, zero = len(a), ctypes.c_float(1), ctypes.c_float(0)
    plain = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED
    return lambda: library.cblas_sgemm(*plain, n, n, n, one, a.ctypes, n, b.ctypes, n, zero, d.ctypes, n)


def copied_product(a: Any, b: Any, d: Any) -> Callable[[], None]:
    """The device buffers are allocated beforehand."""
    device_a, device_b, device_d = (cupy.empty(a.shape, a.dtype) for _ in range(3))

    def run() -> None:
        device_a.set(a)
        device_b.set(b)
        cupy.matmul(device_a, device_b, out=device_d)
        device_d.get(out=d)

    return run


def seconds_of(run: Callable[[], None]) -> float:
    time.sleep(0.02)
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def compare(library: ctypes.CDLL, n: int) -> str:
    random = np.random.default_rng(0)
    a, b = (random.random((n, n), np.float32) for _ in range(2))
    ours, theirs = (np.full((n, n), np.nan, np.float32) for _ in range(2))
    runs = staged_product(library, a, b, ours), copied_product(a, b, theirs)
    turns = [[seconds_of(run) for run in runs] for _ in range(1 + TURNS)][1:]
    if not (abs(ours - theirs) <= 2 * (n + 9) * 2.0**-24 * theirs).all():
        sys.exit(f"the two results differ at n = {n}")
    our_ms, their_ms = (1e3 * statistics.median(column) for column in zip(*turns))
    return f"| {n} | {our_ms:.2f} ms | {their_ms:.2f} ms | {statistics.median(t / o for o, t in turns):.2f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", help="the path of libtilemm_blas.so")
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 1024, 2048, 4096, 8192])
    options = parser.parse_args()
    os.environ["TILEMM_DEVICE"] = "cuda:0"
    library = ctypes.CDLL(os.path.abspath(options.library))
    print("| n | tilemm | copy, cuBLAS, copy | ratio |\n|---|---|---|---|")
    for n in options.sizes:
        print(compare(library, n), flush=True)


if __name__ == "__main__":
    main()
