"""Times tilemm's i32 and i64 products on the CPU beside NumPy's, which has no tuned kernel for them.

Both multiply the same random squares in one process, taking turns, and the median ratio counts. The results must be
equal. Needs NumPy and the tilemm package; TILEMM_NUM_THREADS sets tilemm's threads.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tilemm

BURST_SECONDS = 0.1


def seconds_a_call(multiply: Callable[..., Any], a: Any, b: Any, out: Any) -> float:
    calls, start = 0, time.perf_counter()
    while calls == 0 or time.perf_counter() - start < BURST_SECONDS:
        multiply(a, b, out=out)
        calls += 1
    return (time.perf_counter() - start) / calls


def compare(dtype: str, side: int, rounds: int) -> bool:
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(1).integers(limits.min, limits.max, (2, side, side), dtype)
    ours, theirs = np.zeros_like(a), np.ones_like(a)
    times = [
        (seconds_a_call(tilemm.matmul, a, b, ours), seconds_a_call(np.matmul, a, b, theirs)) for _ in range(rounds)
    ]
    our_speed, their_speed = (2 * side**3 / statistics.median(column) / 1e9 for column in zip(*times))
    ratio = statistics.median(slow / fast for fast, slow in times)
    equal = bool(np.array_equal(ours, theirs))
    verdict = "equal" if equal else "RESULTS DIFFER"
    print(f"{dtype}: tilemm {our_speed:.1f} GOP/s, NumPy {their_speed:.2f}, {ratio:.0f}x, {verdict}")
    return equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--side", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.side < 1 or arguments.rounds < 1:
        parser.error("--side and --rounds must be at least 1")
    print(f"{tilemm.devices()[0].name}, n = {arguments.side}, NumPy {np.__version__}, tilemm {tilemm.__version__}")
    results = [compare(dtype, arguments.side, arguments.rounds) for dtype in ("int32", "int64")]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
