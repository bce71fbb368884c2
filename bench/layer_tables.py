"""The tables of quantised, packed, grouped and gated products."""

from __future__ import annotations

from pathlib import Path

from cells import figure, percent, source, speed_cell, table, times
from store import (
    Row,
    beside_the_faster_peer,
    by_series,
    compared,
    costs_of_quantised,
    extra_times,
    grouped,
    load,
    mean_of,
    microseconds,
    passed,
    where,
)

EXPERT_TITLES = {
    "forward": "bf16",
    "gradient": "the weights' gradient",
    "fp8": "FP8",
    "gate": "gated",
    "block": "forward",
    "training": "forward and backward",
}


def mean_cell(rows: list[Row]) -> str:
    if len(passed(rows)) < len(rows):
        return "failed"
    ratio = mean_of(rows, "ratio") if len(compared(rows)) == len(rows) else None
    return speed_cell([{"status": "passed", "tops": mean_of(rows, "tops"), "ratio": ratio}], 1)


def quantised(folder: Path) -> str:
    rows = beside_the_faster_peer(folder)
    if not rows:
        return ""
    body = [[name, *map(mean_cell, grouped(series, "m").values())] for name, series in by_series(rows).items()]
    legend = "TOP/s, and in brackets the speed over the peer's: geometric means over the layers.\n\n"
    head = ["product", *(f"m = {m}" for m in grouped(rows, "m"))]
    return legend + table(head, body) + source(rows + load(folder, "quantised-torch"))


def quantised_costs(folder: Path) -> str:
    rows = load(folder, "quantised-costs")
    found = {name: costs_of_quantised(series) for name, series in by_series(rows).items()}
    if not found:
        return ""
    body = [
        [case, *(percent(cost) if (cost := costs.get(case)) else "failed" for costs in found.values())]
        for case in next(iter(found.values()))
    ]
    legend = "More time for each operation than without `batch_invariant`; or than with n and k rounded up to 128.\n\n"
    return legend + table(["flag, or n x k", *found], body) + source(rows)


def quantize(folder: Path) -> str:
    rows = load(folder, "quantize")
    body = [
        [row["out_type"], row.get("weights") or row["type"], row["stored"], row["block"]]
        + [figure(row["gigabytes_per_second"]), times(row["ratio"])]
        for row in rows
    ]
    head = ["from", "to", "size as stored", "block", "GB/s", "speed over a copy's"]
    return table(head, body, 4) + source(rows) if rows else ""


def packed_cell(rows: list[Row]) -> str:
    plain, packed = where(rows, packed=None), where(rows, packed=True)
    if len(passed(rows)) < len(rows) or not rows:
        return "failed" if rows else "-"
    gain = times(mean_of(packed, "tops") / mean_of(plain, "tops"))
    return gain + (f" ({times(mean_of(packed, 'ratio'))})" if compared(packed) == packed else "")


def packed_weights(folder: Path) -> str:
    rows = load(folder, "packed")
    sizes = sorted(grouped(rows, "m"))
    body = [[name, *(packed_cell(where(series, m=m)) for m in sizes)] for name, series in by_series(rows).items()]
    legend = "Speed over that without packing, and in brackets over cuBLAS's: geometric means over the layers.\n\n"
    return legend + table(["type", *(f"m = {m}" for m in sizes)], body) + source(rows) if rows else ""


def groups(folder: Path) -> str:
    rows = load(folder, "grouped")
    columns = {
        "bf16": where(rows, type="bf16", **{"class": "groups"}),
        "with rows and gate": where(rows, **{"class": "fused"}),
        "along k": where(rows, **{"class": "gradient"}),
        "f32": where(rows, type="f32"),
        "e4m3": where(rows, type="e4m3"),
    }
    body = [
        [row["name"].replace("_", " "), f"{row['groups']}: {row['m']}x{row['n']}x{row['k']}"]
        + [mean_cell(same) if (same := where(column, name=row["name"])) else "-" for column in columns.values()]
        for row in columns["bf16"]
    ]
    legend = "TOP/s, and in brackets the speed over a loop of the peer's plain products.\n\n"
    return legend + table(["layer", "groups: m x n x k", *columns], body, 2) + source(rows) if body else ""


def gate(folder: Path) -> str:
    rows = load(folder, "gate")
    body = []
    for name, series in by_series(rows).items():
        for kind in ("halves", "interleaved"):
            sizes = grouped(where(series, gate=kind), "m").values()
            costs = [extra_times(same, where(series, gate=None)) for same in sizes]
            body.append([name, kind, *(percent(cost[0]) if cost else "failed" for cost in costs)])
    legend = "The time with a SiLU gate, over that of the plain product with the same B.\n\n"
    head = ["product", "gate", *(f"m = {m}" for m in grouped(rows, "m"))]
    return legend + table(head, body, 2) + source(rows) if rows else ""


def experts(*kinds: str, folder: Path) -> str:
    rows = [row for kind in kinds for row in where(load(folder, "experts"), **{"class": kind})]
    by_kind = grouped(rows, "class")

    def cell(found: list[Row]) -> str:
        if not passed(found):
            return speed_cell(found, 1)
        return speed_cell([{**found[0], "tops": microseconds(found[0])}], 1)

    head = [f"{EXPERT_TITLES[kind]}, beside {same[0]['peer_name']}" for kind, same in by_kind.items()]
    body = [[name, *(cell(where(same, name=name)) for same in by_kind.values())] for name in grouped(rows, "name")]
    legend = "Microseconds, and in brackets the speed over the peer's.\n\n"
    return legend + table(["work", *head], body) + source(rows) if rows else ""
