"""Times an unchanged NumPy program with and without the BLAS drop-in preloaded.

python3 bench/numpy_preload.py build/lib/libtilemm_blas.so [--size 8192] [--repeats 5]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

# These keep OpenBLAS from choosing its best kernels.
HANDICAPS = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"

# It prints the seconds of each product, and holds a sample of each result to the contract's bound.
PROGRAM = """
import sys, time
import numpy as np
kind, n, repeats = np.dtype(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(0)
a, b = random.random((n, n), kind), random.random((n, n), kind)
rows, cols = random.integers(n, size=(2, 200))
right = (a[rows].astype(np.longdouble) * b[:, cols].T).sum(axis=1)
seconds = []
for _ in range(repeats):
    start = time.perf_counter()
    c = a @ b
    seconds.append(time.perf_counter() - start)
    assert (abs(c[rows, cols] - right) <= (n + 9) * np.finfo(kind).eps / 2 * right).all()
    del c
print(seconds)
"""


def time_products(kind: str, size: int, repeats: int, preload: str) -> list[float]:
    command = [sys.executable, "-c", PROGRAM, kind, str(size), str(repeats)]
    variables = {name: value for name, value in os.environ.items() if name not in HANDICAPS} | {"LD_PRELOAD": preload}
    seconds: list[float] = json.loads(subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="the path of libtilemm_blas.so")
    parser.add_argument("--size", type=int, default=8192)
    parser.add_argument("--repeats", type=int, default=5, help="products after the first, with the drop-in")
    parser.add_argument("--plain-repeats", type=int, default=2, help="products without it; the fastest counts")
    options = parser.parse_args()
    if not options.library.is_file():
        parser.error(f"{options.library} does not exist")
    if min(options.size, options.repeats, options.plain_repeats) < 1:
        parser.error("the size and the repeats must be at least 1")

    print("| type | NumPy alone | preloaded, first product | preloaded, later products |\n|---|---|---|---|")
    for kind in "float32", "float64":
        plain = min(time_products(kind, options.size, options.plain_repeats, ""))
        first, *rest = time_products(kind, options.size, 1 + options.repeats, str(options.library.resolve()))
        later = statistics.median(rest)
        print(f"| {kind} | {plain:.3f} s | {first:.3f} s, {plain / first:.1f}x | {later:.3f} s, {plain / later:.1f}x |")


if __name__ == "__main__":
    main()
