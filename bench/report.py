#!/usr/bin/env python3
"""Measures tilemm, stores the results under bench/results/, and regenerates the manual's tables and plots.

A page asks for a table with the two lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import listings
import store
import targets
from listings import LISTINGS
from sections import HERE, SECTIONS, Cells, Section, suite_text
from store import Row
from tables import TABLES

MARKED = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


class Failure(Exception):
    pass


def environment_for(build: Path) -> dict[str, str]:
    if not (build / "bin" / "tilemm").exists():
        raise Failure(f"{build}/bin/tilemm is missing: build the project, or name its build folder with --build")
    packages = filter(None, [str(build / "python"), os.environ.get("PYTHONPATH")])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(packages)}


def measure(section: Section, rows: list[Cells], options: argparse.Namespace) -> tuple[Row, bool]:
    """One process's JSON, and whether it succeeded. What it measured before a failure is kept."""
    program, environment = options.build / "bin" / "tilemm", environment_for(options.build) | section.variables
    command = [str(program), "bench", "--json", "--suite", "-", "--device", options.device or section.device]
    command += [*section.options, *options.extra.split()]
    if section.script:
        command = [sys.executable, str(HERE / section.script)]
    done = subprocess.run(command, input=suite_text(rows), stdout=subprocess.PIPE, text=True, env=environment)
    try:
        document = json.loads(done.stdout)
    except json.JSONDecodeError:
        print(f"`{' '.join(command)}` ended with status {done.returncode} and no results", file=sys.stderr)
        return {"results": []}, False
    document["date"] = time.strftime("%Y-%m-%d")
    document["library_bytes"] = (options.build / "lib" / "libtilemm.so").stat().st_size
    return document, done.returncode == 0


def print_failures(results: list[Row]) -> None:
    for row in results:
        if row.get("status", "passed") != "passed":
            print(
                f"{row['status']}: {store.series_name(row)} {store.shape_name(row)}: {row.get('note') or row['plan']}"
            )


def finished_types(results: list[Row], suite: list[Cells]) -> list[Row]:
    """The results of the types that have all their shapes: a run that broke off must not replace a whole one."""
    missing = {(row["type"], row.get("name")) for row in suite} - {(row["type"], row["name"]) for row in results}
    unfinished = {type_name for type_name, _ in missing}
    return [row for row in results if row["type"] not in unfinished]


def run_section(name: str, options: argparse.Namespace) -> bool:
    section, start = SECTIONS[name], time.monotonic()
    rows = [row for row in section.rows if not options.type or row["type"] in options.type]
    is_left_out = bool(section.rows) and not rows  # a script may choose its own products
    batches = list(store.grouped(rows, "type").values()) if section.process_per_type or is_left_out else [rows]
    all_passed, count = True, 0
    for batch in batches:
        document, succeeded = measure(section, batch, options)
        print_failures(document["results"])
        whole = document["results"] if succeeded else finished_types(document["results"], batch)
        store.save(options.results, name, {**document, "results": whole})
        all_passed &= succeeded
        count += len(whole)
    print(f"{name}: {count} results in {time.monotonic() - start:.1f} s", flush=True)
    return all_passed


def run_listing(name: str, options: argparse.Namespace) -> bool:
    start = time.monotonic()
    count = listings.measure(name, options.build, options.results, environment_for(options.build))
    print(f"{name}: {count} results in {time.monotonic() - start:.1f} s", flush=True)
    return count > 0


def render(results: Path, root: Path) -> None:
    def fill(match: re.Match[str]) -> str:
        if match[2] not in TABLES:
            raise Failure(f"a page asks for the table '{match[2]}'; there are: {', '.join(TABLES)}")
        return match[1] + (TABLES[match[2]](folder=results) or "Not measured.\n") + match[3]

    paths = [*root.glob("README.md"), *root.glob("docs/*.md"), *root.glob("bench/results/*.md")]
    pages = {page: page.read_text(encoding="utf-8") for page in paths}
    filled = {page: MARKED.sub(fill, text) for page, text in pages.items()}
    for page, text in filled.items():
        if text != pages[page]:
            store.write_whole(page, text)
    try:
        import plots
    except ImportError as error:
        raise Failure(f"the tables are written, but the plots need Matplotlib: {error}") from error
    plots.write_all(results, root / "docs" / "plots")


def parse_options() -> argparse.Namespace:
    measured: dict[str, Section | listings.Listing] = {**SECTIONS, **LISTINGS}
    steps = {name: f"{step.device}: {step.about}" for name, step in measured.items()}
    steps.update(targets="print the stored results beside the project's goals", render="write the tables and plots")
    listing = "steps:\n" + "".join(f"  {name:17}{about}\n" for name, about in steps.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP", help="default: each CUDA step, targets and render")
    parser.add_argument(
        "--build",
        type=Path,
        default=os.environ.get("TILEMM_BUILD", HERE.parent / "build"),
        help="the build folder (default: $TILEMM_BUILD or build)",
    )
    parser.add_argument("--results", type=Path, default=HERE / "results", help="where results are stored")
    parser.add_argument("--root", type=Path, default=HERE.parent, help="the folder with README.md and docs/")
    parser.add_argument("--type", type=lambda text: text.split(","), help="measure only these types; keep the others")
    parser.add_argument("--device", help="in place of each section's own, as cuda:1")
    parser.add_argument("--extra", default="", help="more options for tilemm bench, as --extra='--rounds 3'")
    options = parser.parse_args()
    for given, known, what in ((options.steps, steps, "step"), (options.type or [], store.TYPES, "type")):
        for word in given:
            if word not in known:
                parser.error(f"there is no {what} '{word}'; there are: {' '.join(known)}")
    options.build = options.build.resolve()
    on_cuda = [name for name, step in measured.items() if step.device == "cuda"]
    options.steps = options.steps or [*on_cuda, "targets", "render"]
    return options


def main() -> int:
    options, succeeded = parse_options(), True
    for step in options.steps:
        if step == "render":
            render(options.results, options.root)
        elif step == "targets":
            print("\n".join(map(str, dict.fromkeys(targets.goals(options.results)))) or "No results are stored.")
        else:
            succeeded &= (run_listing if step in LISTINGS else run_section)(step, options)
    return 0 if succeeded else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        sys.exit(f"report.py: {failure}")
