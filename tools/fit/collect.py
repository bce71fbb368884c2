"""Times candidate plans of random problems on the GPU.

A problem is one CUDA graph, with an event after each plan's few calls. Calls take turns on sets of operands, as in
`tilemm bench`, so that L2 does not flatter.
"""

import ctypes
import math
import random
import time
from collections.abc import Iterator

import numpy as np
from planner import Planner, Properties, c_problem
from problems import MODES, MOST_OPERAND_BYTES, TYPES, Problem, draw
from timings import Timings

ROTATED_BYTES, MOST_SETS, WORKSPACE_BYTES = 150e6, 256, 2_000_000_000
STRETCH_SECONDS, MOST_CALLS = 100e-6, 16  # of one plan
USUAL_SECONDS, LONGEST_SECONDS = 150e-6, 12e-3  # of one call; longer ones are rarer
MOST_PLANS, FEWEST_PLANS, PROBLEM_SECONDS = 24, 6, 20e-3
RETIMED_PLANS = 5
PROBLEMS_IN_A_ROW = 8  # of one mode
TO_DEVICE, WITHIN_DEVICE, RELAXED_CAPTURE, EXTERNAL_EVENT = 1, 3, 2, 1


class Arenas(ctypes.Structure):
    """fit_arenas"""

    _fields_ = (("data", ctypes.c_void_p * 3), ("sets", ctypes.c_int64))


class DeviceInfo(ctypes.Structure):
    """tilemm_device_info"""

    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("size", "is_gpu")),
        *((name, ctypes.c_char * size) for name, size in (("id", 32), ("name", 128), ("details", 128))),
        *((name, ctypes.c_uint64) for name in ("memory_bytes", "units_and_types")),
        ("native", ctypes.c_void_p),
    )


def random_elements(type_name: str) -> np.ndarray:
    """4 MB of normal floats, or of integers of the full range."""
    rng = np.random.default_rng(1)
    if type_name[0] == "i":
        return rng.integers(0, 256, 1 << 22, np.uint8)
    if type_name == "bf16":
        return np.asarray(rng.standard_normal(1 << 21, np.float32).view(np.uint16)[1::2].copy())
    dtype = np.dtype({"f16": "f2", "f32": "f4", "c64": "f4"}.get(type_name, "f8"))
    return np.asarray(rng.standard_normal((1 << 22) // dtype.itemsize).astype(dtype))


class Gpu:
    def __init__(self, planner: Planner) -> None:
        self.c, self.queue, self.properties = planner.c, ctypes.c_void_p(), Properties()
        self.call("fit_open", ctypes.byref(self.queue), ctypes.byref(self.properties))
        info = DeviceInfo(ctypes.sizeof(DeviceInfo))
        self.call("tilemm_get_queue", self.queue, ctypes.byref(info))
        self.name, self.stream = info.name.decode(), ctypes.c_void_p(info.native)
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.cu("cuCtxSetCurrent", self.cu_handle("cuDevicePrimaryCtxRetain", 0))
        self.events = [self.cu_handle("cuEventCreate", 0) for _ in range(MOST_PLANS + 2)]
        self.inputs, self.output = self.allocate(2 * MOST_OPERAND_BYTES), self.allocate(MOST_OPERAND_BYTES)
        self.workspace = self.allocate(WORKSPACE_BYTES)
        self.elements = {name: random_elements(name) for name in TYPES}
        self.next_set = 0
        for number, _ in TYPES.values():
            self.call("tilemm_preload", self.queue, number)
        self.fill("bf16")
        tiny = Problem("bf16", "default", 64, 64, 64, 1, "NT")
        stretches = [(planner.choose(tiny, self.properties)[0], calls) for calls in (8, 32)] * 8
        few, many = np.median(np.reshape(self.time_stretches(tiny, stretches, 2), (-1, 2)), axis=0)
        self.event_seconds = few - (many - few) / 3  # what a stretch takes beyond its calls

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.c, name)(*arguments):
            raise SystemExit(f"{name}: {self.c.tilemm_last_error().decode()}")

    def cu(self, name: str, *arguments: object) -> None:
        if error := getattr(self.driver, name)(*arguments):
            raise SystemExit(f"{name}: CUDA error {error}")

    def cu_handle(self, name: str, *arguments: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self.cu(name, ctypes.byref(handle), *arguments)
        return handle

    def allocate(self, size: int) -> ctypes.c_void_p:
        return self.cu_handle("cuMemAlloc_v2", ctypes.c_size_t(size))

    def fill(self, type_name: str) -> None:
        def copy(direction: int, offset: int, source: object, size: int) -> None:
            offsets = [ctypes.c_size_t(each) for each in (offset, 0, size)]
            self.call("tilemm_copy", self.queue, direction, self.inputs, offsets[0], source, *offsets[1:])

        filled = self.elements[type_name].nbytes
        copy(TO_DEVICE, 0, self.elements[type_name].ctypes, filled)
        while filled < 2 * MOST_OPERAND_BYTES:
            copy(WITHIN_DEVICE, filled, self.inputs, filled)
            filled *= 2

    def time_stretches(self, problem: Problem, stretches: list[tuple[str, int]], replays: int) -> list[float]:
        """The seconds of so many calls of each plan, in the last replay."""
        sets = min(math.ceil(ROTATED_BYTES / sum(problem.operand_bytes())), MOST_SETS)
        inputs = self.inputs.value or 0
        arenas = Arenas((inputs, inputs + MOST_OPERAND_BYTES, self.output), sets)
        given, graph = ctypes.byref(c_problem(problem)), ctypes.c_void_p()
        self.cu("cuStreamBeginCapture_v2", self.stream, RELAXED_CAPTURE)
        for (name, calls), event in zip([(stretches[0][0], 1), *stretches], self.events):
            turn = ctypes.byref(arenas), ctypes.c_int64(self.next_set), calls
            self.call("fit_run", self.queue, given, name.encode(), *turn, self.workspace)
            self.cu("cuEventRecordWithFlags", event, self.stream, EXTERNAL_EVENT)
            self.next_set += calls
        self.cu("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        executable = self.cu_handle("cuGraphInstantiateWithFlags", graph, ctypes.c_ulonglong(0))
        for _ in range(replays):
            self.cu("cuGraphLaunch", executable, self.stream)
        self.cu("cuGraphDestroy", graph)
        self.cu("cuStreamSynchronize", self.stream)
        self.cu("cuGraphExecDestroy", executable)
        seconds, ms = [], ctypes.c_float()
        for start, end in zip(self.events, self.events[1 : len(stretches) + 1]):
            self.cu("cuEventElapsedTime", ctypes.byref(ms), start, end)
            seconds.append(ms.value * 1e-3)
        return seconds

    def time_plans(self, problem: Problem, modelled: dict[str, float]) -> dict[str, float]:
        """Microseconds for a call. A long problem is followed by a pause, since a hot chip lowers its clock."""
        calls = {name: min(math.ceil(STRETCH_SECONDS / seconds), MOST_CALLS) for name, seconds in modelled.items()}
        busy_seconds = sum(calls[name] * seconds for name, seconds in modelled.items())
        is_long = busy_seconds > PROBLEM_SECONDS / 2
        seconds = self.time_stretches(problem, list(calls.items()), 1 if is_long else 2)
        if is_long:
            time.sleep(busy_seconds / 2)
        return {name: 1e6 * (each - self.event_seconds) / calls[name] for name, each in zip(calls, seconds)}


def candidates(rng: random.Random, plans: dict[str, float]) -> Iterator[str]:
    """In turn: the next cheapest plan, the cheapest of another kernel, and one at random, which may be a poor one."""
    cheapest = list(plans)
    by_kernel = list({name.split("/")[0]: name for name in reversed(cheapest)}.values())
    by_kernel.sort(key=lambda name: plans[name] * rng.lognormvariate(0, 0.1))
    kernels = [name.split("/")[0] for name in by_kernel]
    for turn, name in enumerate(cheapest):
        yield name
        yield from by_kernel[turn : turn + 1]
        kernel = rng.choice(kernels[: 4 if turn % 2 else None]) + "/"
        own = [each for each in cheapest if each.startswith(kernel)]
        yield own[int(len(own) * rng.random() ** 2)]


def collect(planner: Planner, seconds: float, seed: int, modes: list[str], retimes: bool = False) -> Timings:
    """The least of many noisy times is too low. `retimes` takes the choice's and the best few afresh, twice."""
    gpu, rng = Gpu(planner), random.Random(seed)
    timings = Timings(gpu.name, gpu.properties.numbers(), [])
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        mode = rng.choices(modes, [MODES[name] for name in modes])[0]
        gpu.fill(mode.split()[0])
        wanted = len(timings.problems) + PROBLEMS_IN_A_ROW
        while len(timings.problems) < wanted:
            problem = draw(rng, mode)
            choice, price = planner.choose(problem, gpu.properties)
            if price > LONGEST_SECONDS or rng.random() > math.sqrt(USUAL_SECONDS / price):
                continue
            count = min(max(int(PROBLEM_SECONDS / price), FEWEST_PLANS), MOST_PLANS)
            plans, picked = planner.plans(problem, gpu.properties, 2.5 * price), {choice: price}
            for name in candidates(rng, plans):
                picked.setdefault(name, plans[name])
                if len(picked) == count:
                    break
            order = rng.sample(list(picked), len(picked))
            measured = gpu.time_plans(problem, {name: picked[name] for name in order})
            if retimes:
                best = {
                    name: picked[name] for name in {choice, *sorted(order, key=measured.__getitem__)[:RETIMED_PLANS]}
                }
                forth, back = gpu.time_plans(problem, best), gpu.time_plans(problem, dict(reversed(best.items())))
                measured |= {name: (forth[name] + back[name]) / 2 for name in best}
            timings.problems.append((problem, {name: measured[name] for name in [choice, *sorted(picked)]}))
    return timings
