"""Keeps results under bench/results/, as a small JSON file for each section and type, and reads them back."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]

TYPES = ("bf16", "f16", "f32", "f64", "c64", "c128", "i8", "u8", "i32", "i64", "e4m3")
MODES = ("default", "fast", "tf32", "strict")
CONTEXT = ("version", "date", "device", "peers", "method", "library_bytes")
DROPPED = ("plan", "note", "seconds", "graph", "peer_graph", "peer_bound_used", "forced_kernel")


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    os.replace(partial, path)


def write_rows(path: Path, head: Row, rows: list[list[Any]]) -> None:
    """As JSON, with a line for each key and each row."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    table = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
    write_whole(path, "{" + ",\n".join(lines) + f',\n"rows": [\n{table}\n]}}\n')


def flatten(result: Row) -> Row:
    """A result of `tilemm bench --json`, with the peer's keys beside ours and four digits in each number."""
    row = {key: value for key, value in result.items() if key != "peer"}
    row.update({f"peer_{key}": value for key, value in (result.get("peer") or {}).items()})
    return {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in row.items()}


def save(folder: Path, section: str, document: Row) -> None:
    """Keys with one value throughout are stored once; the others become columns."""
    for type_name, results in grouped(document["results"], "type").items():
        rows = [flatten(result) for result in results]
        keys = [key for key in dict.fromkeys(key for row in rows for key in row) if key not in DROPPED]
        columns = [key for key in keys if any(row.get(key) != rows[0].get(key) for row in rows)]
        head = {key: document[key] for key in CONTEXT if key in document}
        head["common"] = {key: rows[0].get(key) for key in keys if key not in columns}
        head["columns"] = columns
        write_rows(folder / f"{section}.{type_name}.json", head, [[row.get(key) for key in columns] for row in rows])


def load(folder: Path, *sections: str) -> list[Row]:
    """The sections' rows, in the order of TYPES. Each carries its file's context under "context"."""
    rows = []
    for path in (folder / f"{section}.{name}.json" for name in TYPES for section in sections):
        if path.exists():
            stored = json.loads(path.read_text(encoding="utf-8"))
            context = {key: stored[key] for key in CONTEXT if key in stored}
            rows += [
                {**stored["common"], **dict(zip(stored["columns"], row)), "context": context} for row in stored["rows"]
            ]
    return rows


def grouped(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.get(key), []).append(row)
    return groups


def where(rows: Iterable[Row], **values: Any) -> list[Row]:
    return [row for row in rows if all(row.get(key) == value for key, value in values.items())]


def series_name(row: Row) -> str:
    """As "f32 fast" or "i32 small"."""
    mode = row.get("accuracy", "default")
    name = str(row["type"]) + ("" if mode == "default" else f" {mode}")
    name += f" modulo {row['modulus']}" if row.get("modulus") else ""
    name += f", scales for {row['scales']}" if row.get("scales") else ""
    name += f", {row['weights']} weights" if row.get("weights") else ""
    return name + (" small" if row.get("data") == "small" else "")


def by_series(rows: Iterable[Row]) -> dict[str, list[Row]]:
    def order(row: Row) -> tuple[int, int]:
        return TYPES.index(row["type"]), MODES.index(row.get("accuracy", "default"))

    return grouped(({**row, "series": series_name(row)} for row in sorted(rows, key=order)), "series")


def passed(rows: Iterable[Row]) -> list[Row]:
    return where(rows, status="passed")


def compared(rows: Iterable[Row]) -> list[Row]:
    return [row for row in passed(rows) if row.get("ratio")]


def ratios(rows: Iterable[Row]) -> list[float]:
    return [row["ratio"] for row in compared(rows)]


def headline_name(row: Row) -> str:
    """A result's place among the large products, if it has one. cuBLAS's i8 speed depends so much on the layout that
    one mean would mislead."""
    name = series_name(row)
    if row["class"] != "large":
        return "bf16, odd sizes" if (name, row["class"]) == ("bf16", "odd") else ""
    if name == "i8":
        return "i8, a layer's layout" if row["layout"] == "NT" else "i8, other layouts"
    return "" if name.startswith("c64 ") else name.replace(" small", ", small values")


def by_headline(rows: Iterable[Row]) -> dict[str, list[Row]]:
    ordered = (row for series in by_series(compared(rows)).values() for row in series)
    return grouped(({**row, "headline": name} for row in ordered if (name := headline_name(row))), "headline")


def mean_of(rows: Iterable[Row], key: str) -> float:
    return geometric_mean([row[key] for row in rows])


def shape_name(row: Row) -> str:
    batch = f"{row['batch']} of " if row.get("batch", 1) > 1 else ""
    return f"{batch}{row['m']}x{row['n']}x{row['k']} {row['layout']}"


def microseconds(row: Row) -> float:
    return float(2e-6 * row["m"] * row["n"] * row["k"] / row["tops"])


def extra_times(rows: list[Row], plain: list[Row]) -> list[float]:
    """Each row's time over that of the row in `plain` with the same name."""
    speeds = {row["name"]: row["tops"] for row in passed(plain)}
    return [speeds[row["name"]] / row["tops"] for row in passed(rows) if row["name"] in speeds]


def beside_the_faster_peer(folder: Path) -> list[Row]:
    """Each ratio comes from one run of tilemm beside one peer, and the lower counts."""
    others = {(series_name(row), row["name"]): row["ratio"] for row in compared(load(folder, "quantised-torch"))}
    rows = load(folder, "quantised")
    for row in rows:
        row["ratio"] = min(filter(None, [row.get("ratio"), others.get((series_name(row), row["name"]))]), default=None)
    return rows


def costs_of_quantised(series: list[Row]) -> dict[str, float | None]:
    """By row of the table: the time for each operation, over that of the plain product. None if one failed."""

    def cost(rows: list[Row], plain: list[Row]) -> float | None:
        return mean_of(plain, "tops") / mean_of(rows, "tops") if passed(rows + plain) == rows + plain else None

    found = {}
    for kind, same in grouped(series, "class").items():
        for m, rows in grouped(same, "m").items():
            if kind == "layer":
                found[f"invariant, m = {m}"] = cost(
                    where(rows, batch_invariant=True), where(rows, batch_invariant=False)
                )
            else:
                found[f"{kind}, m = {m}"] = cost(rows[:1], rows[1:])
    return found
