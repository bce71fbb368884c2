"""Prints how fast `tilemm mul` reads text tables, beside numpy.loadtxt. usage: read_speed.py PATH_TO_TILEMM"""

import io
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

ROWS, COLS, ROUNDS = 4000, 1000, 3
DELIMITERS = {" ": "spaces", ",": "commas", "\t": "tabs"}


def processor_seconds() -> float:
    """User and system time, with that of finished child processes. Other work on the machine disturbs it little."""
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(use.ru_utime + use.ru_stime for use in uses)


def best_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        started = processor_seconds()
        call()
        times.append(processor_seconds() - started)
    return min(times)


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    normal = np.random.default_rng(0).standard_normal((ROWS, COLS))
    cases = [("%.18e", " ", normal), ("%.17g", ",", normal), ("%.3f", "\t", normal), ("%d", ",", normal > 0)]
    cases += [('"%.3f"', ",", normal)]
    print("| numbers | tilemm, MB/s | `numpy.loadtxt`, MB/s | speed |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        table, ones = Path(folder, "table.txt"), Path(folder, "ones.npy")

        def add_rows() -> bytes:
            return subprocess.check_output([program, "mul", table, ones, "--format", "npy"])

        np.save(ones, np.ones(COLS))
        for spelling, delimiter, values in cases:
            np.savetxt(table, values, spelling, delimiter)
            megabytes = table.stat().st_size / 1e6
            seconds = best_seconds(add_rows)
            load = partial(np.loadtxt, table, delimiter=delimiter, quotechar='"')
            peer_seconds, expected = best_seconds(load), load().sum(axis=1)
            np.testing.assert_allclose(np.load(io.BytesIO(add_rows())), expected, rtol=0, atol=1e-10, equal_nan=False)
            speeds = f"{megabytes / seconds:.0f} | {megabytes / peer_seconds:.0f} | {peer_seconds / seconds:.1f}x"
            print(f"| `{spelling}`, between {DELIMITERS[delimiter]} | {speeds} |")


if __name__ == "__main__":
    main()
