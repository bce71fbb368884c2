"""Timings of plans on one GPU, as xz-compressed text.

The first line is the GPU's name, and the second its tm_device_properties. Then each problem is a line of its fields,
and a line for each plan: a tab, its name and its microseconds. The first plan was the planner's choice.
"""

import ctypes
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from planner import Planner, c_problem
from problems import Problem


@dataclass
class Timings:
    gpu: str
    properties: list[int]
    problems: list[tuple[Problem, dict[str, float]]]

    def write(self, path: Path) -> None:
        lines = [self.gpu, " ".join(map(str, self.properties))]
        for problem, plans in self.problems:
            lines.append(" ".join(map(str, problem)))
            lines += [
                f"\t{name} {float(f'{us:.4g}' if f'{us:e}' < '2' else f'{us:.3g}'):g}" for name, us in plans.items()
            ]
        path.write_bytes(lzma.compress("\n".join([*lines, ""]).encode()))

    @staticmethod
    def read(path: Path) -> "Timings":
        gpu, properties, *lines = lzma.decompress(path.read_bytes()).decode().splitlines()
        timings = Timings(gpu, [int(word) for word in properties.split()], [])
        for line in lines:
            words = line.split()
            if line[0] == "\t":
                timings.problems[-1][1][words[0]] = float(words[1])
            else:
                m, n, k, batch = map(int, words[2:6])
                timings.problems.append((Problem(words[0], words[1], m, n, k, batch, words[6]), {}))
        return timings


class Samples:
    """Timed plans that the planner can price, as arrays with an element for each. A problem's plans are neighbours.
    Plans of kernels that no longer exist are left out."""

    def __init__(self, planner: Planner, all_timings: list[Timings]) -> None:
        first = planner.c.fit_plan_count()
        rows: list[tuple[int, int, float]] = []
        for timings in all_timings:
            device = ctypes.byref(planner.properties(timings.properties))
            for problem, plans in timings.problems:
                number, given = rows[-1][0] + 1 if rows else 0, ctypes.byref(c_problem(problem))
                added = ((planner.c.fit_add_plan(given, device, name.encode()), us) for name, us in plans.items())
                rows += [(number, kernel, us) for kernel, us in added if kernel >= 0]
        self.problem, self.kernel, microseconds = map(np.array, zip(*rows))
        self.numbers = first + np.arange(len(rows))
        self.starts = np.flatnonzero(np.diff(self.problem, prepend=-1))
        self.log_time = np.log(microseconds * 1e-6)

    def above_least(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values - np.minimum.reduceat(values, self.starts)[self.problem])

    def regrets(self, modelled: np.ndarray) -> np.ndarray:
        """For each problem, the time of the plan that is modelled cheapest over the best time, less 1."""
        losses = np.where(self.above_least(modelled) == 0, self.above_least(self.log_time), 0)
        return np.asarray(np.expm1(np.maximum.reduceat(losses, self.starts)))
