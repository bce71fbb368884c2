"""The products whose plans are timed: random ones, of the kinds that programs multiply."""

import math
import random
from typing import NamedTuple

# The number of each in tilemm_type, and its bytes.
TYPES = {"f64": (1, 8), "f32": (2, 4), "f16": (3, 2), "bf16": (4, 2), "i8": (5, 1), "i32": (7, 4), "i64": (8, 8)}
TYPES |= {"c64": (9, 8), "c128": (10, 16)}
ACCURACIES = ["default", "strict", "fast", "tf32"]
# Modes with more kernels get more problems.
MODES = {"bf16": 18, "f16": 14, "f32": 15, "f32 fast": 8, "f32 strict": 7, "f32 tf32": 13, "f64": 20, "i8": 7}
MODES |= {"i32": 4, "i64": 3, "c64": 3, "c64 fast": 2, "c64 strict": 2, "c128": 4}
KINDS = {"any": 26, "layer": 18, "square": 18, "shallow": 18, "batch": 9, "tall": 6, "deep": 6, "vector": 4}
MOST_OPERAND_BYTES = 1 << 30


class Problem(NamedTuple):
    type: str
    accuracy: str
    m: int
    n: int
    k: int
    batch: int
    layout: str  # of A and of B: N by rows, T by columns

    def mode(self) -> str:
        return f"{self.type} {self.accuracy}".removesuffix(" default")

    def operand_bytes(self) -> list[int]:
        size = TYPES[self.type][1]
        d_size = 4 if self.type == "i8" else size
        return [
            self.batch * each for each in (self.m * self.k * size, self.k * self.n * size, self.m * self.n * d_size)
        ]


def between(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sizes(rng: random.Random) -> tuple[float, float, float, float]:
    """m, n, k and the batch."""
    kind = rng.choices(list(KINDS), list(KINDS.values()))[0]
    if kind == "any":
        return between(rng, 1, 16384), between(rng, 1, 16384), between(rng, 1, 16384), 1
    if kind == "layer":
        return between(rng, 1, 16384), between(rng, 256, 65536), between(rng, 256, 16384), 1
    if kind == "shallow":
        return between(rng, 16, 16384), between(rng, 16, 16384), between(rng, 4, 256), 1
    if kind == "vector":
        return 1, between(rng, 1024, 65536), between(rng, 1024, 16384), 1
    if kind == "tall":
        return between(rng, 16384, 2e6), between(rng, 2, 256), between(rng, 2, 256), 1
    if kind == "deep":
        return between(rng, 2, 1024), between(rng, 2, 1024), between(rng, 4096, 262144), 1
    side = between(rng, 128, 8192) if kind == "square" else between(rng, 3, 1024)
    m, n = (side * between(rng, 0.5, 2) for _ in range(2))
    k = side * between(rng, 0.5, 2) if rng.random() < 0.7 else between(rng, 8, 512)
    return m, n, k, 1 if kind == "square" else between(rng, 2, max(3e7 / (m * n), 128))


def rounded(size: float, grain: int) -> int:
    """To a multiple of the grain; or if that is 0, to one of four sizes in each octave."""
    step = grain or 2 ** max(int(math.log2(size)) - 2, 0)
    return max(round(size / step), 1) * step if size >= step / 2 else round(size)


def draw(rng: random.Random, mode: str) -> Problem:
    type_name, accuracy, *_ = *mode.split(), "default"
    while True:
        *sides, batch = sizes(rng)
        grain = rng.choices([1, 2, 8, 64, 0], [22, 5, 18, 15, 40])[0]
        m, n, k = (2 ** round(math.log2(s)) if not grain and rng.random() < 0.5 else rounded(s, grain) for s in sides)
        layout = rng.choices(["NN", "NT", "TN", "TT"], [38, 38, 17, 7])[0]
        problem = Problem(type_name, accuracy, m, n, k, min(round(batch), 100000), layout)
        if max(problem.operand_bytes()) <= MOST_OPERAND_BYTES:
            return problem
