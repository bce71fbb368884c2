"""Markdown tables from stored results. Each function returns "" if its section has not been run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import listings
from cells import class_cell, figure, peer_names, percent, source, speed_cell, table, times
from layer_tables import (
    experts,
    gate,
    groups,
    packed_weights,
    quantised,
    quantised_costs,
    quantize,
)
from store import (
    Row,
    by_headline,
    by_series,
    compared,
    extra_times,
    grouped,
    load,
    mean_of,
    microseconds,
    passed,
    ratios,
    shape_name,
    where,
)

COLUMNS_A_TABLE = 6
LOSS = 0.95  # anything nearer to the peer's speed is a tie
COMPARISONS = {
    "bursts": ("burst", "cupy"),
    "sustained": ("sustained",),
    "random shapes": ("random",),
    "one small size": ("thin",),
    "other data": ("data",),
    "batch-invariant": ("invariant-rows",),
}
CPU_SUITES = "cpu-one", "cpu-all", "avx2-one", "avx2-all"
CPU_RANDOM = tuple(name.replace("-", "-random-") for name in CPU_SUITES)
HEADLINE_PROGRAMS = ("torch", "a @ b"), ("transformers", "a training step of GPT-2"), ("torch", "LU")


def classes(*sections: str, folder: Path) -> str:
    rows = load(folder, *sections)
    if not rows:
        return ""
    kinds = list(grouped(rows, "class"))
    body = [
        [name, peer_names(series), *(class_cell(grouped(series, "class").get(kind, [])) for kind in kinds)]
        for name, series in by_series(rows).items()
        if peer_names(series)
    ]
    legend = "Speed over the peer's: each class's geometric mean, and its worst shape in brackets.\n\n"
    return legend + table(["type", "peer", *kinds], body, 2) + source(rows)


def shapes(*sections: str, folder: Path) -> str:
    rows = load(folder, *sections)
    if not rows:
        return ""
    scale, unit = (1e3, "GOP/s") if rows[0]["context"]["device"]["id"] == "cpu" else (1, "TOP/s")
    series = list(by_series(rows).items())
    text = f"{unit}, and in brackets the speed over the peer's, if it takes the shape. Losses are in italics.\n"
    for first in range(0, len(series), COLUMNS_A_TABLE):
        part = dict(series[first : first + COLUMNS_A_TABLE])
        body = [
            [name, shape_name(same[0]), *(speed_cell(where(column, name=name), scale) for column in part.values())]
            for name, same in grouped(rows, "name").items()
        ]
        text += "\n" + table(["name", "shape", *part], body, 2)
    return text + source(rows)


def random_shapes(section: str, folder: Path) -> str:
    rows = load(folder, section)
    body = []
    for name, series in by_series(rows).items():
        for kind, half in grouped(series, "class").items():
            found = ratios(half)
            if not found:
                continue
            worst = min((row for row in passed(half) if row.get("ratio")), key=lambda row: row["ratio"])
            figures = [times(value) for value in (geometric_mean(found), median(found), max(found))]
            losses = f"{sum(ratio < 0.85 for ratio in found)} of {len(found)}"
            sizes = {"aligned": "multiples of 16", "tiny": "under 32 cubed", "larger": "the others"}.get(kind, kind)
            body.append([name, sizes, *figures, losses, f"{times(worst['ratio'])} at {shape_name(worst)}"])
    head = ["type", "sizes", "geometric mean", "median", "best", "under 0.85x", "worst"]
    return table(head, body, 2) + source(rows) if rows else ""


def terabytes_a_second(row: Row) -> float:
    elements = row["m"] * row["k"] + row["k"] * row["n"] + row["m"] * row["n"]
    return float(1e-6 * elements * {"bf16": 2, "f32": 4}[row["type"]] / microseconds(row))


def thin_shapes(folder: Path) -> str:
    rows = [row for row in passed(load(folder, "thin")) if row.get("ratio")]
    body = []
    for name, series in by_series(rows).items():
        for side, line in grouped(series, "class").items():
            steps = [
                (microseconds(b) / microseconds(a), b[side]) for a, b in zip(line, line[1:]) if b[side] == a[side] + 1
            ]
            step, size = max(steps, default=(1, 1))
            speeds = [f"{terabytes_a_second(row):.2f}" for row in line if row[side] in (1, 16, 64, 128)]
            body.append([name, side, ", ".join(speeds), f"{percent(step)} at {size}", class_cell(line)])
    head = ["type", "small size", "TB/s at 1, 16, 64, 128", "largest step in time", "speed (worst)"]
    return table(head, body, 2) + source(rows) if rows else ""


def data_kinds(folder: Path) -> str:
    rows = load(folder, "data")
    series = by_series(rows)

    def cell(same: list[Row], kind: str) -> str:
        found = where(same, data=kind) + where(same, data=f"b-{kind}")
        return " / ".join(times(row["ratio"]) if ratios([row]) else row["status"] for row in found)

    kinds = [kind for kind in grouped(rows, "data") if not kind.startswith("b-")]
    body = [[f"`{kind}`", *(cell(same, kind) for same in series.values())] for kind in kinds]
    legend = "Speed over the peer's at {}, with the structure in A / in B.\n\n"
    return legend.format(rows[0]["name"]) + table(["data", *series], body) + source(rows) if rows else ""


def cost_cell(rows: list[Row], plain: list[Row]) -> str:
    costs = extra_times(rows, plain)
    return f"{percent(geometric_mean(costs))} ({percent(max(costs))})" if costs else "-"


def epilogue(folder: Path) -> str:
    rows = load(folder, "epilogue")
    activations = list(grouped(where(rows, bias=True), "activation"))
    body = [
        [name, *(cost_cell(where(series, bias=True, activation=a), where(series, bias=False)) for a in activations)]
        for name, series in by_series(rows).items()
    ]
    head = ["type", *("bias" if activation == "none" else f"bias, {activation}" for activation in activations)]
    legend = "Time over the plain product's on the large class: the geometric mean, and the worst in brackets.\n\n"
    return legend + table(head, body) + source(rows) if rows else ""


def invariance(folder: Path) -> str:
    rows = load(folder, "invariance")
    body = [
        [name]
        + [
            cost_cell(where(same, batch_invariant=True), where(same, batch_invariant=False))
            for same in grouped(series, "class").values()
        ]
        for name, series in by_series(rows).items()
    ]
    legend = "Time over that without the flag: each class's geometric mean, and its worst shape in brackets.\n\n"
    return legend + table(["type", *grouped(rows, "class")], body) + source(rows) if rows else ""


def invariant_rows(folder: Path) -> str:
    rows = load(folder, "invariant-rows")
    body = [
        [name, layer, *(speed_cell([row], 1) for row in same)]
        for name, series in by_series(rows).items()
        for layer, same in grouped(series, "class").items()
    ]
    legend = "TOP/s with the flag, and in brackets the speed over the peer's, which is not batch-invariant.\n\n"
    head = ["type", "n x k", *(f"m = {m}" for m in grouped(rows, "m"))]
    return legend + table(head, body, 2) + source(rows) if rows else ""


def host(folder: Path) -> str:
    rows = [row for row in passed(load(folder, "host")) if row.get("ratio")]
    body = [
        [row["type"], row["name"]]
        + [figure(1e3 * row["peer_seconds"] * row["peer_tops"] / row["tops"]), figure(1e3 * row["peer_seconds"])]
        + [times(row["ratio"])]
        for row in rows
    ]
    head = ["type", "shape", "tilemm, ms", f"copy, {peer_names(rows)}, copy, ms", "speed"]
    return table(head, body, 2) + source(rows) if rows else ""


def overhead(folder: Path) -> str:
    rows = load(folder, "overhead")
    if not rows:
        return ""
    # cuBLAS has loaded and started cuBLASLt by the time that it is timed.
    libraries = [name for name in grouped(rows, "library") if name != "cuBLASLt"]

    def line(what: str, same: list[Row], key: str, scale: float, unit: str) -> list[str]:
        found = {row["library"]: f"{figure(row[key] * scale)} {unit}" for row in same}
        return [f"{what}, {same[0]['type']} {same[0]['name']}", *(found.get(name, "-") for name in libraries)]

    cases = [list(grouped(series, "name").values()) for series in by_series(rows).values()]
    body = [line("open a queue or handle and finish a first product", c[0], "first_seconds", 1e3, "ms") for c in cases]
    body += [line("host time of a warm call from C", c[-1], "call_seconds", 1e6, "us") for c in cases]
    size = f"{rows[0]['context']['library_bytes'] / 1e6:.1f} MB"
    body.append(["size of libtilemm.so", *(size if name == "tilemm" else "-" for name in libraries)])
    return table(["", *libraries], body) + source(rows)


def error_cell(rows: list[Row], key: str) -> str:
    if not rows or rows[0]["status"] != "passed":
        return str(rows[0]["status"]) if rows else "-"
    theirs = rows[0].get(f"peer_{key}")
    return f"{rows[0][key]:.1e}" + ("" if theirs is None else f" / {theirs:.1e}")


def errors(key: str, what: str, folder: Path) -> str:
    rows = load(folder, "accuracy")
    if not rows:
        return ""
    kinds = list(grouped(rows, "data"))
    body = [
        [name, str(k), ", ".join(f"`{kernel}`" for kernel in grouped(same, "kernel"))]
        + [error_cell(where(same, data=kind), key) for kind in kinds]
        for name, series in by_series(rows).items()
        for k, same in grouped(series, "k").items()
    ]
    samples, size = rows[0]["context"]["method"]["samples"], f"{rows[0]['m']}x{rows[0]['n']}"
    legend = (
        f"The {what} error of {samples} elements of a {size} result, relative to that element of abs(A) abs(B): "
        f"tilemm / {peer_names(rows)}. The results of f16 and bf16 are stored as f32.\n\n"
    )
    return legend + table(["type", "k", "kernel", *kinds], body, 3) + source(rows)


def residues(folder: Path) -> str:
    rows = load(folder, "residues")
    if not rows:
        return ""
    sides = list(grouped(rows, "m"))
    body = [
        [name, *(speed_cell(where(series, m=side), 1) for side in sides)] for name, series in by_series(rows).items()
    ]
    legend = "TOP/s, and in brackets the speed over cuBLAS's, which has no such integer products.\n\n"
    return legend + table(["product", *(f"{side} cubed" for side in sides)], body) + source(rows)


def residues_on_data(folder: Path) -> str:
    rows = load(folder, "residues-data")
    if not rows:
        return ""
    body = [[f"`{row['data']}`", speed_cell([row], 1), error_cell([row], "rms_error")] for row in rows]
    legend = f"f64 `fast` at {shape_name(rows[0])}. The error is relative to the element of abs(A) abs(B).\n\n"
    return legend + table(["data", "TOP/s (over cuBLAS)", "RMS error: tilemm / cuBLAS"], body) + source(rows)


def headline(folder: Path) -> str:
    rows = load(folder, "burst", "cupy")
    body = [
        [name, figure(mean_of(same, "tops")), peer_names(same), figure(mean_of(same, "peer_tops"))]
        + [times(mean_of(same, "ratio"))]
        for name, same in by_headline(rows).items()
    ]
    return table(["type", "TOP/s", "beside", "its TOP/s", "speed"], body) + source(rows) if rows else ""


def cpu_summary(folder: Path) -> str:
    found = {
        (isa, threads): load(folder, f"{isa}-{threads}") + load(folder, f"{isa}-random-{threads}")
        for isa in ("cpu", "avx2")
        for threads in ("one", "all")
    }
    columns = [rows for rows in found.values() if rows]

    def title(context: Row) -> str:
        widest = [name for name in context["device"]["details"].split(", ") if name not in ("VNNI", "BF16")][-1]
        return f"{widest}, {context['device']['threads']} thread" + "s" * (context["device"]["threads"] > 1)

    def line(row: Row) -> str:
        return str(row["type"]) + {"tiny": ", random, under 32 cubed", "larger": ", random, larger"}.get(
            row["class"], ""
        )

    lines = sorted(dict.fromkeys(line(row) for rows in columns for row in compared(rows)), key=lambda name: "," in name)
    body = [[name, *(class_cell([row for row in rows if line(row) == name]) for rows in columns)] for name in lines]
    legend = "Speed over the fastest peer's: the geometric mean, and the worst shape in brackets.\n\n"
    head = ["type", *(title(rows[0]["context"]) for rows in columns)]
    return legend + table(head, body) + source([rows[0] for rows in columns]) if columns else ""


def listing(name: str, folder: Path) -> str:
    stored = listings.load(folder, name)
    if not stored:
        return ""
    return table(stored["columns"], stored["rows"], listings.LISTINGS[name].text_columns) + source(
        [{"context": stored}]
    )


def program_headlines(folder: Path) -> str:
    stored = listings.load(folder, "programs")
    if not stored:
        return ""
    speeds = {(package, program): speed for package, program, *_, speed in stored["rows"]}
    product, step, solve = (speeds.get(key, "(not measured)") for key in HEADLINE_PROGRAMS)
    return (
        f"On an {stored['device']['name']}, in f32, PyTorch's large `a @ b` then runs {product} as fast, a training "
        f"step of GPT-2 {step}, and an LU factorisation {solve}.\n"
    )


def load_comparisons(folder: Path) -> dict[str, list[Row]]:
    return {title: rows for title, sections in COMPARISONS.items() if (rows := load(folder, *sections))}


def losses_of(rows: list[Row]) -> list[Row]:
    """The worst first."""
    return sorted((row for row in compared(rows) if row["ratio"] < LOSS), key=lambda row: row["ratio"])


def loss_cell(rows: list[Row]) -> str:
    if len(passed(rows)) < len(rows):
        return "failed"
    lost, count = losses_of(rows), len(compared(rows))
    return f"{len(lost)} of {count}" + (f" ({times(lost[0]['ratio'])})" if lost else "") if count else "-"


def loss_counts(folder: Path) -> str:
    found = load_comparisons(folder)
    everything = [{**row, "data": None, "title": title} for title, rows in found.items() for row in rows]
    body = [
        [name, *(loss_cell(where(series, title=title)) for title in found)]
        for name, series in by_series(everything).items()
        if compared(series)
    ]
    legend = f"How many products ran below {LOSS}x of the peer's speed, and in brackets the worst.\n\n"
    return legend + table(["type", *found], body) + source(everything) if found else ""


def losses(folder: Path) -> str:
    found = load_comparisons(folder)
    body = [
        [title, name, shape_name(row), str(row.get("data")), f"`{row['kernel']}`", times(row["ratio"])]
        for title, rows in found.items()
        for name, series in by_series(rows).items()
        for row in losses_of(series)
    ]
    everything = [row for rows in found.values() for row in rows]
    return table(["run", "type", "shape", "data", "kernel", "speed"], body, 5) + source(everything) if found else ""


# By the name that a page's marker gives. Each is called with `folder=`.
TABLES: dict[str, Callable[..., str]] = {
    "large": headline,
    "program-headlines": program_headlines,
    **{name: partial(listing, name) for name in listings.LISTINGS},
    "loss-counts": loss_counts,
    "losses": losses,
    "burst-classes": partial(classes, "burst", "cupy"),
    "burst-shapes": partial(shapes, "burst", "cupy"),
    **{name: partial(random_shapes, name) for name in ("random", *CPU_RANDOM)},
    "cpu-summary": cpu_summary,
    "thin": thin_shapes,
    "data": data_kinds,
    "epilogue": epilogue,
    "invariance": invariance,
    "invariant-rows": invariant_rows,
    "residues": residues,
    "residues-data": residues_on_data,
    "quantised": quantised,
    "grouped": groups,
    "gate": gate,
    "quantised-costs": quantised_costs,
    "quantize": quantize,
    "packed": packed_weights,
    "experts-products": partial(experts, "forward", "gradient", "fp8"),
    "experts-gate": partial(experts, "gate"),
    "experts-block": partial(experts, "block", "training"),
    "host": host,
    "overhead": overhead,
    "rms-errors": partial(errors, "rms_error", "root-mean-square"),
    "largest-errors": partial(errors, "error", "largest"),
    **{f"{name}-shapes": partial(shapes, name) for name in ("sustained", "opencl", *CPU_SUITES)},
}
