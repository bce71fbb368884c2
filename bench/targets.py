"""The project's goals on an H100, and where the stored results stand beside them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from store import (
    Row,
    beside_the_faster_peer,
    by_series,
    costs_of_quantised,
    extra_times,
    grouped,
    load,
    passed,
    ratios,
    shape_name,
    where,
)

CLASSES = ("large", "medium", "odd", "skinny", "batched")
HALF = (1.0, 1.05, 3.0, 1.05, 1.1)
# Each class's geometric mean over the peer, in the order of CLASSES. Any other should be level with it.
MEANS = {
    "bf16": HALF,
    "f16": HALF,
    "f32": (2.2, 1.5, 1.9, 1.1, 1.3),
    "f64": (1, 1, 1.1, 1, 1.1),
    "i32": (6.5, 5, 5, 15, 5),
    "i8": (1, 2, 1, 2, 2),
    "f32 fast": (3.8,),
    "c64": (2.1,),
    "i32 small": (13,),
    "i64": (7,),
}
# The geometric mean over the layers, at m = 1, 16, 64 and 4096.
QUANTISED = {
    "e4m3, scales for tensor": (1.0, 1.0, 1.0, 1.0),
    "e4m3, scales for rows": (1.25, 1.25, 1.25, 1.0),
    "e4m3, scales for blocks": (1.1, 1.1, 1.1, 1.0),
    "i8, scales for rows": (1.1, 1.1, 1.1, 1.5),
    "bf16, int4 weights": (2.5, 2.5, 1.9, 0.85),
}


class Goal(NamedTuple):
    what: str
    found: float
    limit: float
    is_ceiling: bool = False

    def __str__(self) -> str:
        met = self.found <= self.limit if self.is_ceiling else self.found >= self.limit
        bound = "at most" if self.is_ceiling else "at least"
        return f"{'met' if met else 'MISSED':6}  {self.found:8.3f}  {bound:8} {self.limit:<5g} {self.what}"


def floor(what: str, rows: list[Row], limit: float) -> Iterator[Goal]:
    """The worst shape, and every other one under the limit."""
    ranked = sorted((row for row in passed(rows) if row.get("ratio")), key=lambda row: row["ratio"])
    for row in ranked[: max(1, sum(row["ratio"] < limit for row in ranked))]:
        yield Goal(f"{what}: {shape_name(row)} by {row['kernel']}", row["ratio"], limit)


def mean(what: str, rows: list[Row], limit: float) -> Iterator[Goal]:
    if ratios(rows):
        yield Goal(what, geometric_mean(ratios(rows)), limit)


def suite_goals(rows: list[Row]) -> Iterator[Goal]:
    for name, series in by_series(rows).items():
        kinds = grouped(series, "class")
        for kind, limit in zip_longest(CLASSES, MEANS.get(name, ()), fillvalue=1):
            yield from mean(f"{name} {kind}", kinds.get(kind, []), limit)
        large = kinds.get("large", [])
        if name == "i8":
            yield from mean("i8 large NT", where(large, layout="NT"), 1)
            yield from mean("i8 large, other layouts", [row for row in large if row["layout"] != "NT"], 8)
        yield from floor(name, series, 0.97)


def level_goals(folder: Path) -> Iterator[Goal]:
    for name, series in by_series(load(folder, "sustained")).items():
        yield from mean(f"{name} sustained", series, 1)
    for name, series in by_series(load(folder, "random")).items():
        found = ratios(series)
        yield Goal(f"{name} random, share under 0.95x", sum(r < 0.95 for r in found) / max(len(found), 1), 0.03, True)
    for section in ("random", "thin", "invariant-rows"):
        for name, series in by_series(load(folder, section)).items():
            yield from floor(f"{name} {section}", series, 0.9)


def cost_goals(folder: Path) -> Iterator[Goal]:
    for name, series in by_series(load(folder, "epilogue")).items():
        for activation, rows in grouped(where(series, bias=True), "activation").items():
            if costs := extra_times(rows, where(series, bias=False)):
                yield Goal(f"{name} time with bias and {activation}", geometric_mean(costs), 1.05, True)
    yield from mean("f32 8192 cubed from the host", where(load(folder, "host"), type="f32", m=8192), 3)
    for name, series in by_series(where(load(folder, "overhead"), library="tilemm")).items():
        yield Goal(f"{name} first product, ms", 1e3 * series[0]["first_seconds"], 20, True)
        yield Goal(f"{name} warm call, us", 1e6 * series[-1]["call_seconds"], 8, True)
        yield Goal("libtilemm.so, MB", series[0]["context"]["library_bytes"] / 1e6, 16, True)


def residue_goals(folder: Path) -> Iterator[Goal]:
    series = by_series(passed(load(folder, "residues")))
    for name, side, key, limit in (
        ("f64 fast", 8192, "ratio", 1.35),
        ("f64 fast", 16384, "ratio", 1.5),
        ("c128 fast", 8192, "ratio", 1.6),
        ("i64", 8192, "tops", 60),
        ("i64 modulo 1000000007", 8192, "tops", 90),
        ("i64 modulo 251", 8192, "tops", 400),
    ):
        yield from (Goal(f"{name} {side} cubed, {key}", row[key], limit) for row in where(series.get(name, []), m=side))
    for row in passed(load(folder, "residues-data")):
        yield from floor(f"f64 fast on {row['data']} data", [row], 0.85)
        if row["data"] in ("normal", "positive", "cancelling") and row.get("peer_rms_error"):
            what = f"f64 fast RMS error over the peer's, {row['data']} data"
            yield Goal(what, row["rms_error"] / row["peer_rms_error"], 2, True)


def grouped_goals(folder: Path) -> Iterator[Goal]:
    yield from floor("f32 in groups of rows", where(load(folder, "grouped"), type="f32"), 2)
    for name, series in by_series(load(folder, "gate")).items():
        for kind in ("halves", "interleaved"):
            if costs := extra_times(where(series, gate=kind), where(series, gate=None)):
                yield Goal(f"{name} time with the gate, {kind}", max(costs), 1.03, True)


def quantised_goals(folder: Path) -> Iterator[Goal]:
    for name, series in by_series(beside_the_faster_peer(folder)).items():
        for m, limit in zip((1, 16, 64, 4096), QUANTISED.get(name, ())):
            yield from mean(f"{name}, m = {m}", where(series, m=m), limit)
    for name, series in by_series(load(folder, "quantised-costs")).items():
        for what, cost in costs_of_quantised(series).items():
            yield Goal(f"{name}, time when {what}", cost or math.inf, 1.15 if "invariant" in what else 1.25, True)
    yield from mean("f32 packed, m = 256", where(load(folder, "packed"), type="f32", m=256, packed=True), 2.2)


def expert_goals(folder: Path) -> Iterator[Goal]:
    kinds = grouped(passed(load(folder, "experts")), "class")
    for kind, limit in ("forward", 1.1), ("gradient", 1.1), ("fp8", 1.3):
        yield from mean(f"grouped products, {kind}", kinds.get(kind, []), limit)
    for kind, least_m, limit in ("forward", 1, 0.97), ("gate", 4096, 1.25), ("block", 32768, 2):
        large = [row for row in kinds.get(kind, []) if row["m"] >= least_m]
        yield from (Goal(f"{kind}: {row['name']}", row["ratio"], limit) for row in large)


def goals(folder: Path) -> Iterator[Goal]:
    yield from suite_goals(load(folder, "burst", "cupy"))
    yield from level_goals(folder)
    yield from cost_goals(folder)
    yield from residue_goals(folder)
    yield from grouped_goals(folder)
    yield from quantised_goals(folder)
    yield from expert_goals(folder)
    for row in passed(where(load(folder, "accuracy"), type="f32", accuracy="default")):
        if row["data"] != "cancelling" and row.get("peer_rms_error"):
            what = f"f32 RMS error over the peer's, {row['data']} data, k = {row['k']}, by {row['kernel']}"
            yield Goal(what, row["rms_error"] / row["peer_rms_error"], 1, True)
