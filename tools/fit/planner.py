"""The CUDA planner, through planner.c, and the generated file that holds its constants."""

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from problems import ACCURACIES, TYPES, Problem

FITTED = Path(__file__).resolve().parents[2] / "src/cuda/plan/fitted.c"
HEAD = """\
/* The constants of the cost model, whose terms model.h explains. Written by tools/fit/fit.py; do not edit.
 * {source} */
#include "cuda/plan/model.h"

static_assert(TM_PRICED_KERNEL_COUNT == {count}, "a kernel has no constants: run tools/fit/fit.py collect");

/* clang-format off */
const tm_model tm_fitted_model = {{
"""


class Properties(ctypes.Structure):
    """tm_device_properties"""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("capability", "multiprocessors", "most_cluster_blocks", "shared_bytes")),
        ("has_wgmma", ctypes.c_bool),
        ("clock_hz", ctypes.c_double),
        ("memory_bytes_per_second", ctypes.c_double),
        ("l2_bytes", ctypes.c_int64),
        ("model", ctypes.c_void_p),
    )

    def numbers(self) -> list[int]:
        return [int(getattr(self, field[0])) for field in self._fields_[:-1]]


class CProblem(ctypes.Structure):
    """fit_problem"""

    _fields_ = (("sizes", ctypes.c_int64 * 4), ("choices", ctypes.c_int32 * 4))


def c_problem(p: Problem) -> CProblem:
    by_columns = (letter == "T" for letter in p.layout)
    return CProblem((p.m, p.n, p.k, p.batch), (TYPES[p.type][0], ACCURACIES.index(p.accuracy), *by_columns))


class Planner:
    """`values` is the library's own tm_model, as an array. `groups` names its parts: a designator, and its terms."""

    def __init__(self, build: Path) -> None:
        self.c = ctypes.CDLL(str(build.resolve() / "lib/libtilemm_fit.so"))
        for name in "fit_terms", "fit_families", "fit_kernel", "tilemm_last_error":
            getattr(self.c, name).restype = ctypes.c_char_p
        self.c.fit_model.restype = ctypes.POINTER(ctypes.c_double)
        self.c.fit_choose.restype = ctypes.c_double
        self.c.fit_plan_count.restype = ctypes.c_int64
        self.families: list[str] = self.c.fit_families().decode().split()
        self.kernels: list[str] = []
        while name := self.c.fit_kernel(len(self.kernels)):
            self.kernels.append(name.decode())
        self.groups = [(part, self.terms(part)) for part in ("shared", "hopper", "mma", "direct")]
        self.groups += [(f"families[TM_FAMILY_{name}]", self.terms("families")) for name in self.families]
        self.groups += [(f"kernels[TM_KERNEL_{name}]", self.terms("kernels")) for name in self.kernels]
        self.names = [f"{group}.{term}" for group, terms in self.groups for term in terms]
        self.values = np.ctypeslib.as_array(self.c.fit_model(), (len(self.names),))
        self.text = ctypes.create_string_buffer(1 << 20)
        self.read_fitted()

    def terms(self, part: str) -> list[str]:
        return str(self.c.fit_terms(part.encode()).decode()).split()

    def read_fitted(self) -> None:
        """What the file lacks starts at 1."""
        known: dict[str, float] = {}
        for group, body in re.findall(r"^    \.(\S+) = \{(.*?)\}", FITTED.read_text(), re.MULTILINE | re.DOTALL):
            named = re.findall(r"\.(\w+) = ([^,\s]+)", body) or zip(self.terms("kernels"), body.split(","))
            known |= {f"{group}.{term}": float(value) for term, value in named}
        self.values[:] = [known.get(name, 1) for name in self.names]

    def write_fitted(self, source: str) -> None:
        lines = [HEAD.format(source=source, count=len(self.kernels))]
        values = (f"{value:.4g}" for value in self.values)
        for group, terms in self.groups:
            if group.startswith("kernels"):
                lines.append(f"    .{group} = {{{', '.join(next(values) for _ in terms)}}},\n")
                continue
            fields = [f".{term} = {next(values)}," for term in terms]
            rows = (" " * 8 + " ".join(fields[i : i + 3]) + "\n" for i in range(0, len(fields), 3))
            lines.append(f"    .{group} = {{\n{''.join(rows)}    }},\n")
        FITTED.write_text("".join(lines) + "};\n/* clang-format on */\n")
        self.read_fitted()

    def properties(self, numbers: Sequence[int]) -> Properties:
        return Properties(*numbers, self.values.ctypes.data)

    def choose(self, problem: Problem, device: Properties) -> tuple[str, float]:
        """The name of the planner's choice, and its modelled seconds."""
        seconds = self.c.fit_choose(ctypes.byref(c_problem(problem)), ctypes.byref(device), self.text)
        return self.text.value.decode(), seconds

    def plans(self, problem: Problem, device: Properties, most_seconds: float) -> dict[str, float]:
        """Every plausible plan under that price, the cheapest first."""
        limits = ctypes.c_double(most_seconds), self.text, ctypes.c_size_t(len(self.text))
        self.c.fit_list_plans(ctypes.byref(c_problem(problem)), ctypes.byref(device), *limits)
        words = self.text.value.decode().split()
        return dict(sorted(zip(words[::2], map(float, words[1::2])), key=lambda plan: plan[1]))

    def price(self, numbers: np.ndarray) -> np.ndarray:
        """The modelled seconds of plans that fit_add_plan has numbered."""
        seconds = np.empty(len(numbers))
        self.c.fit_price(numbers.ctypes, ctypes.c_int64(len(numbers)), seconds.ctypes)
        return seconds

    def time_planning(self, problems: Sequence[Problem], device: Properties) -> list[float]:
        """The mean seconds to plan a new problem, and a known one; and the same through a fresh queue on the GPU."""
        seconds, wrapped = ((ctypes.c_double * 2)() for _ in range(2))
        array = (CProblem * len(problems))(*map(c_problem, problems))
        self.c.fit_time_planning(array, len(problems), ctypes.byref(device), seconds)
        if self.c.fit_time_wrapping(array, len(problems), wrapped):
            raise SystemExit(self.c.tilemm_last_error().decode())
        return [*seconds, *wrapped]
