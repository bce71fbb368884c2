"""Markdown for figures and tables, and the line that says where they were measured."""

from __future__ import annotations

from collections.abc import Iterable
from statistics import geometric_mean

from store import (
    Row,
    grouped,
    passed,
    ratios,
)


def table(head: list[str], body: Iterable[list[str]], text_columns: int = 1) -> str:
    rule = ["---" if i < text_columns else "--:" for i in range(len(head))]
    return "".join("| " + " | ".join(cells) + " |\n" for cells in [head, rule, *body])


def source(rows: list[Row]) -> str:
    """The hardware, the peers and the method, as the rows record them."""
    lines = []
    for context in (row["context"] for row in rows):
        device, method = context["device"], context.get("method")
        parts = [device["name"] + (f" ({device['details']})" if device.get("details") else "")]
        if device["id"] == "cpu" and "threads" in device:
            parts.append(f"{device['threads']} thread" + "s" * (device["threads"] > 1))
        parts += [f"{peer['name']} {peer['version'] or ''}".strip() for peer in context["peers"]]
        if method and method["burst_seconds"]:
            burst, pause = 1e3 * method["burst_seconds"], 1e3 * method["pause_seconds"]
            parts.append(f"median of {method['rounds']} bursts of {burst:g} ms, {pause:g} ms apart")
        lines.append("; ".join([*parts, f"tilemm {context['version']}"]))
    return "\n" + "".join(f"<sub>{line}.</sub>\n" for line in dict.fromkeys(lines))


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}x" if ratio >= 10 else f"{ratio:.2f}x"


def percent(ratio: float) -> str:
    return f"{100 * (ratio - 1):+.1f}%"


def class_cell(rows: list[Row]) -> str:
    if len(passed(rows)) < len(rows):
        return "failed"
    found = ratios(rows)
    if not found:
        return "-"
    of = f", {len(found)} of {len(rows)}" if len(found) < len(rows) else ""
    return f"{times(geometric_mean(found))} ({times(min(found))}{of})"


def peer_names(rows: list[Row]) -> str:
    """The faster of cuBLAS and cuBLASLt goes by the library's name."""
    return ", ".join(dict.fromkeys(name.removesuffix("Lt") for name in grouped(rows, "peer_name") if name))


def speed_cell(rows: list[Row], scale: float) -> str:
    if not rows:
        return "-"
    if rows[0]["status"] != "passed":
        return str(rows[0]["status"])
    speed, ratio = figure(rows[0]["tops"] * scale), rows[0].get("ratio")
    if not ratio:
        return speed
    return f"{speed} ({times(ratio)})" if round(ratio, 2) >= 1 else f"{speed} (*{times(ratio)}*)"
