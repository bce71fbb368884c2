"""Prints how the time and memory of `tilemm mul` grow with a file ten times as large.

usage: read_growth.py PATH_TO_TILEMM
"""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

COUNT, COLS, ROUNDS = 1_000_000, 1000, 3
BANNER = "%%MatrixMarket matrix "


def npy(count: int, code: str) -> bytes:
    file = io.BytesIO()
    np.save(file, np.ones((count // COLS, COLS), code))
    return file.getvalue()


def table(count: int, cell: str, delimiter: str = ",", label: str = "") -> str:
    return (label + delimiter.join([cell] * COLS) + "\n") * (count // COLS)


# Each kind gives the number of columns, and the contents of a file with so many elements, entries or comments.
KINDS: dict[str, Callable[[int], tuple[int, str | bytes]]] = {
    ".npy": lambda count: (COLS, npy(count, "f8")),
    ".npy, byte-swapped": lambda count: (COLS, npy(count, ">f8")),
    "Matrix Market array": lambda count: (
        COLS,
        f"{BANNER}array real general\n{count // COLS} {COLS}\n" + "1.25\n" * count,
    ),
    "Matrix Market, one entry repeated": lambda count: (
        2,
        f"{BANNER}coordinate real symmetric\n2 2 {count}\n" + "2 1 1.25\n" * count,
    ),
    "CSV": lambda count: (COLS, table(count, "1.25")),
    "CSV in UTF-16": lambda count: (COLS, table(count, "1.25").encode("utf-16")),
    "labels, and a decimal mark settled last": lambda count: (
        COLS,
        table(count, "1,234", "\t", "row\t") + table(COLS, "1,5", "\t", "row\t"),
    ),
    "one column": lambda count: (1, "1.25\n" * count),
    "one row under a header": lambda count: (count, "x," * (count - 1) + "x\n" + "1.25," * (count - 1) + "1.25\n"),
    "comments": lambda count: (2, "# a comment\n" * count + "1,2\n"),
}


def cost(program: Path, folder: Path, columns: int, content: str | bytes) -> tuple[float, float]:
    """The least CPU seconds and peak MB of adding up the rows."""
    (folder / "a").write_bytes(content.encode() if isinstance(content, str) else content)
    np.save(folder / "ones.npy", np.ones(columns))
    # A child of this large process would start with its peak, so a small one launches the command and reports.
    launcher = (
        "import os, sys; *_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000); sys.exit(status != 0)"
    )
    command = [sys.executable, "-Sc", launcher, str(program), "mul", "a", "ones.npy", "--device=cpu", "-oc.npy"]
    runs = [subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.split() for _ in range(ROUNDS)]
    return min(float(run[0]) for run in runs), min(float(run[1]) for run in runs)


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        for name, make in KINDS.items():
            (time, memory), (more_time, more_memory) = (
                cost(program, Path(folder), *make(count)) for count in (COUNT, 10 * COUNT)
            )
            print(
                f"{name:40} {time:6.3f} -> {more_time:6.3f} s ({more_time / time:4.1f}x)"
                f"  {memory:4.0f} -> {more_memory:4.0f} MB ({more_memory / memory:4.1f}x)"
            )


if __name__ == "__main__":
    main()
