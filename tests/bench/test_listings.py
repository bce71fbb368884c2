"""The steps of bench/report.py that run a program, and store the table that it prints."""

import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "bench"))

import listings  # noqa: E402
import report  # noqa: E402
import tables  # noqa: E402

TWO_TABLES = "a title\n\n| work | speed | note |\n|---|--:|---|\n| a | 2x |  |\n" * 2


def measure(monkeypatch, bench, folder, name, **changes):
    monkeypatch.setitem(listings.LISTINGS, name, dataclasses.replace(listings.LISTINGS[name], device="cpu", **changes))
    return listings.measure(name, bench.build, folder, dict(os.environ))


def test_tables_are_joined_and_columns_dropped():
    assert listings.read_table(TWO_TABLES, ("note",)) == (["work", "speed"], [["a", "2x"], ["a", "2x"]])


def test_a_real_program_reaches_the_page(monkeypatch, bench, tmp_path):
    command = listings.LISTINGS["programs"].command + " --only numpy --shrink 64 --rounds 1"
    assert measure(monkeypatch, bench, tmp_path, "programs", command=command) == 2
    text = tables.listing("programs", tmp_path)
    assert re.search(r"\| numpy \| a.T @ a \| 128 \| [\d.]+ \| [\d.]+x \|\n", text)
    assert re.search(r"; numpy [\d.]+;.* tilemm \d", text)


@pytest.mark.parametrize("command", [f"echo '{TWO_TABLES}'; exit 1", "echo no table"])
def test_a_run_that_breaks_off_keeps_the_stored_table(monkeypatch, bench, tmp_path, command):
    (tmp_path / "jax.json").write_text("earlier")
    assert measure(monkeypatch, bench, tmp_path, "jax", command=command) == 0
    assert (tmp_path / "jax.json").read_text() == "earlier"


@pytest.mark.parametrize("name", listings.LISTINGS)
def test_each_command_is_sound(name):
    command = listings.LISTINGS[name].command
    subprocess.run(["sh", "-n", "-c", command], check=True)
    assert all((ROOT / "bench" / path).exists() for path in re.findall(r'\$BENCH/([^"]+)', command))


def test_the_pages_show_the_stored_results():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("bench/results/*.md")]
    blocks = [block for page in pages for block in report.MARKED.finditer(page.read_text())]
    assert {block[2] for block in blocks} == set(tables.TABLES)
    for block in blocks:
        stored = tables.TABLES[block[2]](folder=ROOT / "bench" / "results")
        assert stored and "not measured" not in stored and block[0] == block[1] + stored + block[3], block[2]
