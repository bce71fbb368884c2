"""SVG plots from stored results. They need Matplotlib."""

from __future__ import annotations

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from cells import figure, peer_names, times
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from store import (
    Row,
    by_headline,
    by_series,
    compared,
    grouped,
    load,
    mean_of,
    microseconds,
    where,
    write_whole,
)

OURS, LOSS = "#1f6fb5", "#c0392b"
MODE_COLOURS = {"default": OURS, "fast": "#e08a1e", "tf32": "#8e44ad", "strict": "#2e8b57"}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tilemm",  # the same results give the same file
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def device_name(rows: list[Row]) -> str:
    return ", ".join(dict.fromkeys(row["context"]["device"]["name"] for row in rows))


def headline(rows: list[Row]) -> Figure:
    bars = dict(sorted(by_headline(rows).items(), key=lambda bar: -mean_of(bar[1], "ratio")))
    plot = Figure(figsize=(8, 1.2 + 0.3 * len(bars)), layout="constrained")
    axes = plot.subplots()
    values = [mean_of(same, "ratio") for same in bars.values()]
    drawn = axes.barh(list(bars), values, color=[OURS if round(value, 2) >= 1 else LOSS for value in values])
    labels = [
        f"{times(value)} {peer_names(same)} ({figure(mean_of(same, 'tops'))} against "
        f"{figure(mean_of(same, 'peer_tops'))} TOP/s)"
        for value, same in zip(values, bars.values())
    ]
    axes.bar_label(drawn, labels, padding=4, bbox={"facecolor": "white", "linewidth": 0, "pad": 1})
    axes.axvline(1, color="#222", linewidth=0.8, linestyle="--")
    axes.set_xlim(0, 1.6 * max(values, default=1))
    axes.invert_yaxis()
    axes.set_xlabel("speed over the peer's in the same run (geometric mean of the shapes)")
    axes.set_title(f"tilemm on large products, {device_name(rows)}", loc="left", fontweight="bold")
    return plot


def ratio_grid(rows: list[Row], title: str) -> Figure:
    series, names = by_series(compared(rows)), list(grouped(rows, "name"))
    plot = Figure(figsize=(2 + 0.52 * max(len(series), 10), 1.5 + 0.24 * len(names)), layout="constrained")
    axes = plot.subplots()
    grid = [[math.nan] * len(series) for _ in names]
    for x, column in enumerate(series.values()):
        for row in column:
            y, doublings = names.index(row["name"]), math.log2(row["ratio"])
            grid[y][x] = doublings / 4 if doublings > 0 else doublings  # a loss shows more strongly than a win
            colour = "white" if abs(grid[y][x]) > 0.6 else "#222"
            axes.text(x, y, times(row["ratio"])[:-1], ha="center", va="center", fontsize=8, color=colour)
    axes.pcolormesh(range(len(series)), range(len(names)), grid, cmap="RdBu", vmin=-1, vmax=1, shading="nearest")
    axes.invert_yaxis()
    axes.set_xticks(range(len(series)), [name.replace(" ", "\n") for name in series])
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    plot.suptitle(f"Speed over the peer's, {title}, {device_name(rows)}", fontweight="bold")
    return plot


def random_shapes(rows: list[Row]) -> Figure:
    series = by_series(compared(rows))
    plot = Figure(figsize=(8, 0.6 + 2.6 * len(series)), layout="constrained")
    grid = plot.subplots(len(series), 2, sharex=True, sharey=True, squeeze=False)
    for line, (name, same) in zip(grid, series.items()):
        for axes, kind, words in zip(line, ("aligned", "any"), ("multiples of 16", "any size")):
            half = grouped(same, "class").get(kind, [])
            for colour, wins in ((OURS, True), (LOSS, False)):
                dots = [row for row in half if (row["ratio"] >= 1) == wins]
                x, y = [2 * row["m"] * row["n"] * row["k"] for row in dots], [row["ratio"] for row in dots]
                axes.loglog(x, y, "o", markersize=3.5, markeredgewidth=0, color=colour)
            axes.axhline(1, color="#222", linewidth=0.8, linestyle="--")
            axes.set_title(f"{name}, {words}", loc="left")
            axes.yaxis.set_major_locator(LogLocator(base=2))
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
            axes.minorticks_off()
    plot.supxlabel("operations (2 m n k)", fontsize=9)
    plot.supylabel(f"speed over that of {peer_names(rows)}", fontsize=9)
    plot.suptitle(f"Random shapes and layouts, {device_name(rows)}", fontweight="bold")
    return plot


def thin_shapes(rows: list[Row]) -> Figure:
    series = by_series(compared(rows))
    plot = Figure(figsize=(8, 0.8 + 2.2 * len(series)), layout="constrained")
    grid = plot.subplots(len(series), 2, sharex=True, sharey="row", squeeze=False)
    for line, (name, same) in zip(grid, series.items()):
        for axes, side in zip(line, "mn"):
            dots = grouped(same, "class").get(side, [])
            sizes = [row[side] for row in dots]
            axes.plot(sizes, [microseconds(row) for row in dots], ".-", color=OURS, label="tilemm")
            axes.plot(sizes, [1e6 * row["peer_seconds"] for row in dots], "--", color="#222", label=peer_names(rows))
            axes.set(title=f"{name}, small {side}", xticks=[1, 16, 32, 64, 96, 128])
        line[0].set_ylim(bottom=0)
    plot.legend(*grid[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    plot.supylabel("microseconds", fontsize=9)
    plot.suptitle(f"One small size, {device_name(rows)}", fontweight="bold")
    return plot


def errors(rows: list[Row]) -> Figure:
    kinds = grouped(compared(rows), "data")
    plot = Figure(figsize=(8, 3.6), layout="constrained")
    panels = plot.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for axes, (kind, same) in zip(panels, kinds.items()):
        for mode, line in grouped(same, "accuracy").items():
            depths = [row["k"] for row in line]
            axes.loglog(depths, [row["rms_error"] for row in line], "o-", ms=3, color=MODE_COLOURS[mode], label=mode)
            if mode in ("default", "tf32"):
                label, dashes = (peer_names(line), "--") if mode == "default" else (f"{peer_names(line)} TF32", ":")
                axes.loglog(
                    depths, [row["peer_rms_error"] for row in line], dashes, color="#222", label=label, zorder=3
                )
            axes.set_xticks(depths, [str(k) for k in depths])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(title=kind, xlabel="k")
    panels[0].set_ylabel("RMS error over abs(A) abs(B)")
    plot.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    plot.suptitle(f"Error of each f32 mode, {device_name(rows)}", fontweight="bold")
    return plot


def write_all(folder: Path, pictures: Path) -> None:
    burst = load(folder, "burst", "cupy")
    plots: dict[str, tuple[Callable[[list[Row]], Figure], list[Row]]] = {
        "headline": (headline, burst),
        "burst": (lambda rows: ratio_grid(rows, "in bursts"), burst),
        "sustained": (lambda rows: ratio_grid(rows, "sustained"), load(folder, "sustained")),
        "random": (random_shapes, load(folder, "random")),
        "thin": (thin_shapes, load(folder, "thin")),
        "errors": (errors, where(load(folder, "accuracy"), type="f32")),
    }
    with matplotlib.rc_context(STYLE):
        for name, (draw, rows) in plots.items():
            if compared(rows):
                text = io.StringIO()
                draw(rows).savefig(text, format="svg", metadata={"Date": None, "Creator": None})
                write_whole(
                    pictures / f"{name}.svg", "".join(line.rstrip() + "\n" for line in text.getvalue().splitlines())
                )
