"""Times tilemm's i32 and i64 products beside CuPy's, and prints the JSON of `tilemm bench --json`.

Both run in one process on the same random operands, which rotate over 150 MB. They take turns at bursts, each after a
pause, and the median ratio counts. Short calls are replayed from a CUDA graph. The timed results are compared in full,
and samples of both against Python's integers. Needs CuPy and the tilemm package.
"""

import argparse
import csv
import json
import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import tilemm

BURST_SECONDS, PAUSE_SECONDS, GRAPH_BELOW_SECONDS = 0.012, 0.02, 0.002
ROTATED_BYTES, SAMPLES = 150_000_000, 16
DTYPES = {"i32": "int32", "i64": "int64"}

Operands = tuple[Any, Any, Any]


def random_matrices(count: int, rows: int, cols: int, by_columns: bool, dtype: str, small: bool) -> Any:
    size = count * rows * cols
    if small:
        values = cupy.random.randint(-256, 257, size, "int32").astype(dtype)
    else:
        values = cupy.random.randint(0, 2**32, size * cupy.dtype(dtype).itemsize // 4, "uint32").view(dtype)
    return values.reshape(count, cols, rows).swapaxes(1, 2) if by_columns else values.reshape(count, rows, cols)


class Contender:
    """One library's burst of products over the operand sets."""

    def __init__(self, multiply: Callable[..., Any], sets: list[Operands]) -> None:
        self.multiply, self.sets = multiply, sets
        self.graph, self.calls, self.turn = None, 1, 0
        once = self.time()  # compiles and loads
        if once < 20 * BURST_SECONDS:
            once = self.time()
        self.calls = math.ceil(BURST_SECONDS / once)
        if once < GRAPH_BELOW_SECONDS:
            stream = cupy.cuda.get_current_stream()
            stream.begin_capture()
            self.launch()
            self.graph = stream.end_capture()
            self.graph.launch()

    def launch(self) -> None:
        for _ in range(self.calls):
            self.turn = (self.turn + 1) % len(self.sets)
            a, b, out = self.sets[self.turn]
            self.multiply(a, b, out=out)

    def time(self) -> float:
        """Seconds for each call of one burst."""
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        (self.graph.launch if self.graph else self.launch)()
        stop.record()
        stop.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, stop)) / 1e3 / self.calls

    def time_after_pause(self) -> float:
        cupy.cuda.get_current_stream().synchronize()
        time.sleep(PAUSE_SECONDS)
        return self.time()


def sampled_error(operands: Operands) -> int:
    """1 if any sampled element differs from the exact sum, else 0."""
    a, b, out = (array.reshape(-1, *array.shape[-2:]) for array in operands)
    picker = random.Random(1)
    for _ in range(SAMPLES):
        batch, row, col = (picker.randrange(size) for size in out.shape)
        exact = sum(map(int.__mul__, a[batch, row].tolist(), b[batch, :, col].tolist()))
        if (exact - int(out[batch, row, col])) % 2 ** (8 * out.itemsize):
            return 1
    return 0


def make_contenders(shape: dict[str, Any], dtype: str, small: bool) -> tuple[Contender, Contender]:
    m, n, k, batch = (shape[size] for size in ("m", "n", "k", "batch"))
    count = math.ceil(ROTATED_BYTES / (batch * (m * k + k * n + m * n) * cupy.dtype(dtype).itemsize))
    a = random_matrices(count * batch, m, k, shape["layout"][0] == "T", dtype, small)
    b = random_matrices(count * batch, k, n, shape["layout"][1] == "T", dtype, small)
    parts = [slice(i * batch, (i + 1) * batch) if batch > 1 else i for i in range(count)]

    def contender(multiply: Callable[..., Any]) -> Contender:
        out = cupy.zeros((count * batch, m, n), dtype)
        return Contender(multiply, [(a[part], b[part], out[part]) for part in parts])

    return contender(tilemm.matmul), contender(cupy.matmul)


def measure(shape: dict[str, Any], type_name: str, data: str, rounds: int) -> dict[str, Any]:
    ours, peer = make_contenders(shape, DTYPES[type_name], data == "small")
    times = [(ours.time_after_pause(), peer.time_after_pause()) for _ in range(rounds)]
    shared = 1 % len(ours.sets)  # the first set that each multiplied
    error, peer_error = sampled_error(ours.sets[shared]), sampled_error(peer.sets[shared])
    agree = bool(cupy.array_equal(ours.sets[shared][2], peer.sets[shared][2]))
    operations = 2 * shape["m"] * shape["n"] * shape["k"] * shape["batch"]

    def figures(side: int, contender: Contender, wrong: int) -> dict[str, Any]:
        seconds = statistics.median(pair[side] for pair in times)
        errors = {"error": wrong, "rms_error": wrong, "bound_used": wrong}
        return {"seconds": seconds, "tops": operations / seconds / 1e12, **errors, "graph": contender.graph is not None}

    return {
        "type": type_name,
        "out_type": type_name,
        "data": data,
        "accuracy": "default",
        "activation": "none",
        **dict.fromkeys(["bias", "batch_invariant", "host"], False),
        **dict.fromkeys(["forced_kernel", "note", "kernel", "plan"], None),
        **shape,
        "status": "passed" if agree and not error else "wrong",
        **figures(0, ours, error),
        "peer": {"name": "CuPy", **figures(1, peer, peer_error)},
        "ratio": statistics.median(theirs / mine for mine, theirs in times),
    }


def read_suite(path: Path) -> list[dict[str, Any]]:
    lines = [line for line in path.read_text().splitlines() if line.strip() and not line.startswith("#")]
    rows = csv.DictReader(lines, delimiter="\t")
    return [{key: int(cell) if key in ("m", "n", "k", "batch") else cell for key, cell in row.items()} for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--suite", type=Path, default=Path(__file__).with_name("shapes.tsv"))
    parser.add_argument("--class", dest="classes", action="append", help="only this class of the suite; repeatable")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    shapes = [
        shape for shape in read_suite(arguments.suite) if shape["class"] in (arguments.classes or [shape["class"]])
    ]
    cases = [(shape, name, "normal") for name in DTYPES for shape in shapes]
    cases += [(shape, "i32", "small") for shape in shapes if shape["class"] == "large"]

    results = []
    with cupy.cuda.Stream(non_blocking=True):
        cupy.random.seed(1)
        for case in cases:
            results.append(result := measure(*case, arguments.rounds))
            line = "{type} {data:6} {name:14} {tops:7.2f} TOP/s, CuPy {peer[tops]:6.2f}, {ratio:6.2f}x {status}"
            print(line.format(**result), file=sys.stderr)
    device = next(device for device in tilemm.devices() if device.id == f"cuda:{cupy.cuda.Device().id}")
    method = {"rounds": arguments.rounds, "burst_seconds": BURST_SECONDS, "pause_seconds": PAUSE_SECONDS}
    report = {
        "version": tilemm.__version__,
        "device": {"id": device.id, "name": device.name, "details": device.details, "threads": 1},
        "peers": [{"name": "CuPy", "version": cupy.__version__}],
        "method": {**method, "samples": SAMPLES},
        "results": results,
    }
    print(json.dumps(report))
    return int(any(result["status"] != "passed" for result in results))


if __name__ == "__main__":
    sys.exit(main())
