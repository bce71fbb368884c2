"""Times the suite on the GPU with several builds of libtilemm, taking turns, to show what a change gains or loses.

python3 bench/two_builds.py old/libtilemm.so build/lib/libtilemm.so

Each figure is a build's speed over the first one's. Calls are replayed from CUDA graphs, on sets of operands that do
not fit in L2, and each build's result must agree with the first one's. PyTorch holds the memory.
"""

import argparse
import csv
import ctypes
import math
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch

# The number of each in tilemm_type, and PyTorch's name for it.
TYPES = {"f64": (1, "float64"), "f32": (2, "float32"), "f16": (3, "float16"), "bf16": (4, "bfloat16")}
TYPES |= {"i8": (5, "int8"), "i32": (7, "int32"), "i64": (8, "int64"), "c64": (9, "complex64")}
TYPES |= {"c128": (10, "complex128")}
ACCURACIES = ["default", "strict", "fast", "tf32"]
MODES = [*TYPES, "f32 strict", "f32 fast", "f32 tf32"]
ROTATED_BYTES, MOST_SETS, BURST_SECONDS, MOST_CALLS = 150e6, 64, 1e-3, 64


class Matrix(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("offset_and_strides", ctypes.c_int64 * 4), ("type", ctypes.c_int32))


class Scalar(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int32), ("parts", ctypes.c_double * 2), ("integer", ctypes.c_int64))


class Problem(ctypes.Structure):
    """tilemm_problem as in 1.0, which every build takes."""

    _fields_ = (
        ("size", ctypes.c_uint32),
        ("sizes", ctypes.c_int64 * 4),
        *((name, Matrix) for name in ("a", "b", "c", "d", "bias")),
        *((name, Scalar) for name in ("alpha", "beta")),
        *((name, ctypes.c_int32) for name in ("activation", "accuracy")),
        ("kernel", ctypes.c_char_p),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
    )


class PlanInfo(ctypes.Structure):
    _fields_ = (("size", ctypes.c_uint32), ("workspace_bytes", ctypes.c_uint64), ("texts", ctypes.c_char * 320))


class Build:
    def __init__(self, path: Path, stream: torch.cuda.Stream) -> None:
        self.c, self.queue = ctypes.CDLL(str(path.resolve())), ctypes.c_void_p()
        self.c.tilemm_last_error.restype = ctypes.c_char_p
        self.call("wrap", b"cuda", ctypes.c_void_p(stream.cuda_stream), ctypes.byref(self.queue))

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.c, f"tilemm_{name}")(*arguments):
            raise SystemExit(f"tilemm_{name}: {self.c.tilemm_last_error().decode()}")

    def multiply(self, problem: Problem) -> None:
        self.call("gemm", self.queue, ctypes.byref(problem))

    def plan(self, problem: Problem) -> str:
        info = PlanInfo(ctypes.sizeof(PlanInfo))
        self.call("describe", self.queue, ctypes.byref(problem), ctypes.byref(info))
        text = ctypes.string_at(ctypes.addressof(info) + PlanInfo.texts.offset + 64).decode()
        return "+".join([text.partition(",")[0], *re.findall(r"for a tail of .* by (\S+)", text)])


def operand(type_name: str, batch: int, rows: int, cols: int, layout: str) -> torch.Tensor:
    dtype, shape = getattr(torch, TYPES[type_name][1]), (batch, *((rows, cols) if layout == "N" else (cols, rows)))
    made = torch.empty(shape, dtype=dtype, device="cuda")
    made = made.random_(torch.iinfo(dtype).min, None) if type_name[0] == "i" else made.normal_()
    return made if layout == "N" else made.mT


def problem_of(mode: str, a: torch.Tensor, b: torch.Tensor, d: torch.Tensor, workspace: torch.Tensor) -> Problem:
    def matrix(of: torch.Tensor) -> Matrix:
        number = next(number for number, name in TYPES.values() if getattr(torch, name) == of.dtype)
        return Matrix(of.data_ptr(), (0, of.stride(1), of.stride(2), of.stride(0)), number)

    accuracy = ACCURACIES.index((*mode.split(), "default")[1])
    sizes = (*d.shape[1:], a.shape[2], d.shape[0])
    rest = {"alpha": Scalar(kind=3, integer=1), "workspace": workspace.data_ptr(), "workspace_bytes": workspace.nbytes}
    return Problem(ctypes.sizeof(Problem), sizes, matrix(a), matrix(b), d=matrix(d), accuracy=accuracy, **rest)


def seconds_of(run: Any) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(100_000)  # so that the host has queued everything
    start.record()
    run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def agrees(result: torch.Tensor, expected: torch.Tensor) -> bool:
    if not (result.is_floating_point() or result.is_complex()):
        return torch.equal(result, expected)
    return bool((result - expected).abs().max() <= 0.02 * expected.abs().max())


def time_shape(builds: list[Build], mode: str, shape: dict[str, str], workspace: torch.Tensor) -> list[float]:
    (m, n, k, batch), type_name = (int(shape[name]) for name in ("m", "n", "k", "batch")), mode.split()[0]
    sets: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = []
    while not sets or len(sets) < min(ROTATED_BYTES / sum(each.nbytes for each in sets[0]), MOST_SETS):
        a, b = operand(type_name, batch, m, k, shape["layout"][0]), operand(type_name, batch, k, n, shape["layout"][1])
        sets.append((a, b, a.new_empty((batch, m, n), dtype=torch.int32 if type_name == "i8" else a.dtype)))
    problems = [problem_of(mode, *each, workspace) for each in sets]
    result, expected, graphs = sets[0][2], None, []
    for build in builds:
        result.zero_()
        build.multiply(problems[0])
        expected = result.clone() if expected is None else expected
        if not agrees(result, expected):
            raise SystemExit(f"{mode} {shape['name']}: the builds' results differ")
    once = seconds_of(lambda: builds[0].multiply(problems[0]))
    calls = min(math.ceil(BURST_SECONDS / once), MOST_CALLS)
    for build in builds:
        graphs.append(torch.cuda.CUDAGraph())
        graphs[-1].capture_begin()
        for call in range(calls):
            build.multiply(problems[call % len(problems)])
        graphs[-1].capture_end()
    rounds = []
    for turn in range(2 if once > 10 * BURST_SECONDS else 6):
        times = {}
        for graph in graphs[::-1] if turn % 2 else graphs:
            time.sleep(min(once * calls, 0.004))
            times[graph] = seconds_of(graph.replay)
        rounds.append([times[graphs[0]] / times[graph] for graph in graphs[1:]])
    speeds = [statistics.median(column) for column in zip(*rounds)]
    plans = dict.fromkeys(build.plan(problems[0]) for build in builds)
    print(f"{mode:11}{shape['name']:13}{1e6 * once:9.1f} us", *(f"{speed:.3f}" for speed in speeds), *plans, flush=True)
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument("--mode", action="append", choices=MODES)
    parser.add_argument("--shapes", type=Path, default=Path(__file__).with_name("shapes.tsv"))
    options = parser.parse_args()
    if len(options.libraries) < 2:
        parser.error("give at least two libraries")
    lines = (line for line in options.shapes.read_text().splitlines() if not line.startswith("#"))
    shapes, classes = list(csv.DictReader(lines, delimiter="\t")), defaultdict(list)
    torch.cuda.set_stream(stream := torch.cuda.Stream())
    builds = [Build(path, stream) for path in options.libraries]
    workspace = torch.empty(2_000_000_000, dtype=torch.uint8, device="cuda")
    print(torch.cuda.get_device_name())
    for mode in options.mode or MODES:
        for shape in shapes:
            classes[mode, shape["class"]].append(time_shape(builds, mode, shape, workspace))
    for (mode, name), speeds in classes.items():
        print(f"class {mode:11}{name:9}", *(f"{statistics.geometric_mean(column):.3f}" for column in zip(*speeds)))


if __name__ == "__main__":
    main()
