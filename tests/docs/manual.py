"""Finds the commands that the README and docs/ show, and runs them. core/test_manual.py builds the C programs."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TILEMM_BUILD"]).resolve()
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PROGRAMS = r"(?:\w+=\S+ )*(?:tilemm|tilemm_conformance|build/\S+|python3?|c?make|pip|cc|scripts/\S+)(?: .*)?$"
A, B = np.array([[1.0, 2], [3, 4]]), np.array([[5.0, 6], [7, 8]])


def find_commands(text: str) -> Iterator[tuple[str, str]]:
    """Each command, with the lines that the page shows it printing."""
    for block in re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield from ((line, "") for line in block.splitlines() if line)
    prose = re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)
    yield from ((line, "") for line in re.findall(f"^    ({PROGRAMS})", prose, re.MULTILINE))
    yield from ((line, "") for line in re.findall(r"`(python3? \S+\.py\b[^`]*)`", prose))
    yield from re.findall(r"^    \$ (.*)\n((?:    .*\n)+)", prose, re.MULTILINE)


COMMANDS = {line.split("  #")[0].strip(): shown for text in PAGES.values() for line, shown in find_commands(text)}


def commands(pattern: str) -> list[str]:
    found = [command for command in COMMANDS if re.search(pattern, command)]
    assert found, f"the manual no longer has a command like {pattern}"
    return found


def run(command: str, folder: Path, stdin: str = "", **variables: str) -> str:
    """Gives standard output. `tilemm` is the built one, and Python is that of the tests."""
    environment = {
        "PATH": f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
    }
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", re.sub("^python ", "python3 ", command)],
        cwd=folder,
        env=os.environ | environment | variables,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need_device(family: str) -> None:
    if f"{family}:0" not in run("tilemm devices", ROOT):
        pytest.skip(f"no {family} device")


def need_python_package() -> None:
    if not (BUILD / "python" / "tilemm").is_dir():
        pytest.skip("the Python package was not built")


def shrink_suite(text: str, side: int) -> str:
    """A table for `tilemm bench --suite`, with every product a cube of this side, and every batch 2."""
    header, *rows = (line.split("\t") for line in text.splitlines() if not line.startswith("#"))
    small = {"m": str(side), "n": str(side), "k": str(side), "batch": "2", "shape": f"{side}x{side}x{side}"}
    rows = [[small.get(name, cell) for name, cell in zip(header, row, strict=False)] for row in rows]
    return "".join("\t".join(row) + "\n" for row in [header, *rows])
