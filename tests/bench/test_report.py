"""bench/report.py, from running its sections on a mock GPU to the pages that it fills."""

import os
import subprocess
import sys
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "bench"))

import listings  # noqa: E402
import random_shapes  # noqa: E402
import store  # noqa: E402
import tables  # noqa: E402

# Stands in for the program: it runs the real one on the mock, with every shape made tiny.
SHRINKER = """#!/bin/sh
awk -v OFS='\\t' 'NR == 1 {{ for (i = 1; i <= NF; i++) small[i] = $i ~ /^(m|n|k|batch|groups|a_rows)$/; print; next }}
    $0 !~ /random-[0-9][0-9]/ && $0 !~ /llm|decode/ {{
        for (i = 1; i <= NF; i++) if (small[i] && $i > 4) $i = 4 * (1 + int($i / 4096) % 3); print }}' |
env {environment} {program} "$@"
"""


def report(folder, *words):
    command = [sys.executable, ROOT / "bench" / "report.py", "--build", folder, "--results", folder / "results"]
    command += ["--root", folder, "--device", "cpu", "--extra=--rounds 1 --burst 0 --pause 0 --threads 1", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


def install_program(folder, text):
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / "tilemm").write_text(text)
    (folder / "bin" / "tilemm").chmod(0o755)


@pytest.fixture(scope="module")
def measured(bench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    environment = " ".join(f"{name}='{value}'" for name, value in bench.mock_gpu().items())
    install_program(folder, SHRINKER.format(environment=environment, program=bench.program))
    os.symlink(bench.build / "lib", folder / "lib")
    sections = ("burst", "sustained", "random", "thin", "epilogue", "invariance", "host", "overhead", "accuracy")
    done = report(folder, *sections, "data", "invariant-rows", "--type", "bf16,f32")
    assert done.returncode == 0, done.stdout + done.stderr
    quantised = "quantised", "quantised-costs", "quantize"
    done = report(folder, "residues", "residues-data", *quantised, "packed", "grouped", "gate")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def test_pages_are_filled_and_their_prose_is_kept(measured):
    pytest.importorskip("matplotlib")
    page = measured / "README.md"
    page.write_text("".join(f"About {name}.\n<!-- table: {name} -->\nstale\n<!-- end -->\n" for name in tables.TABLES))
    assert report(measured, "render").returncode == 0
    text = page.read_text()
    assert "stale" not in text and all(f"About {name}.\n" in text for name in tables.TABLES)
    assert text.count("Not measured.") == 14 + len(listings.LISTINGS)  # the CPU's, OpenCL's and those beside PyTorch
    assert "| bf16 | cuBLAS | 2.50x (2.50x) |" in text and "| f32 tf32 | cuBLAS | 1.50x (1.50x) |" in text
    assert "| f32 | +0.0% (+0.0%) |" in text and "Mock <GPU>; cuBLAS 13.1.2; cuBLASLt 13.1.2" in text
    for name in ("headline", "burst", "sustained", "random", "thin", "errors"):
        assert "Mock <GPU>" in "".join(xml.parse(measured / "docs" / "plots" / f"{name}.svg").getroot().itertext())


def test_each_modulus_has_its_row(measured):
    text = tables.residues(measured / "results")
    assert all(f"| {name} | " in text for name in ("f64 fast", "i64", "i64 modulo 251", "i64 modulo 1000000007"))
    assert "| `hilbert` | " in tables.residues_on_data(measured / "results")


def test_each_quantised_product_has_its_row(measured):
    text = tables.quantised(measured / "results")
    assert "| bf16, int4 weights | " in text and "| e4m3, scales for blocks | " in text and "failed" not in text


def test_each_operand_that_is_quantised_has_its_row(measured):
    text = tables.quantize(measured / "results")
    assert "| f32 | e4m3 | 4x8 | 128x128 | " in text and "| bf16 | mxfp4 | 8x4 | 32x1 | " in text


def test_groups_and_gates_have_their_rows(measured):
    groups, gates = tables.groups(measured / "results"), tables.gate(measured / "results")
    assert "| Mixtral prefill | " in groups and "| bf16, int4 weights | interleaved | +0.0% |" in gates
    assert "failed" not in groups + gates


def test_packing_and_the_costs_of_quantised_products_have_their_rows(measured):
    costs, packed = tables.quantised_costs(measured / "results"), tables.packed_weights(measured / "results")
    assert "| invariant, m = 1 | " in costs and "| 8192x7392, m = " in costs and "| i8, scales for rows | " in costs
    assert "| f32 | 1.00x (2.50x) |" in packed and "| i64 | " in packed and "failed" not in costs + packed


def test_the_faster_peer_counts(tmp_path):
    shape = {"type": "e4m3", "scales": "rows", "status": "passed", "m": 1, "tops": 5.0}
    context = {"version": "1", "device": {"id": "cuda:0", "name": "Mock"}, "peers": []}
    for section, ratios in ("quantised", [2.0, 0.5, None]), ("quantised-torch", [1.0, 3.0, 16.0]):
        results = [{**shape, "name": name, "ratio": ratio} for name, ratio in zip("abc", ratios)]
        store.save(tmp_path, section, {**context, "results": results})
    assert "| e4m3, scales for rows | 5.00 (2.00x) |" in tables.quantised(tmp_path)


def test_goals_are_met_and_missed(measured):
    lines = [" ".join(line.split()) for line in report(measured, "targets").stdout.splitlines()]
    assert "met 2.500 at least 2.2 f32 large" in lines and "MISSED 2.500 at least 3 bf16 odd" in lines


@pytest.mark.parametrize("output", ["{", '{"results": [{"type": "f32", "name": "square-4k"}]}'])
def test_a_run_that_breaks_off_keeps_the_stored_results(bench, tmp_path, output):
    store.write_whole(tmp_path / "results" / "burst.f32.json", "earlier")
    os.symlink(bench.build / "lib", tmp_path / "lib")
    install_program(tmp_path, f"#!/bin/sh\necho '{output}'\nexit 1\n")
    assert report(tmp_path, "burst").returncode == 1
    assert (tmp_path / "results" / "burst.f32.json").read_text() == "earlier"


def test_an_unknown_table_changes_no_page(tmp_path):
    text = "<!-- table: host -->\nold\n<!-- end -->\n<!-- table: hots -->\n<!-- end -->\n"
    (tmp_path / "README.md").write_text(text)
    done = report(tmp_path, "render")
    assert done.returncode == 1 and "'hots'" in done.stderr and (tmp_path / "README.md").read_text() == text


def test_a_wrong_result_is_never_shown_as_a_speed():
    rows = [{"status": "passed", "ratio": 2.0, "tops": 1.0}, {"status": "wrong", "ratio": 8.0, "tops": 4.0}]
    assert tables.class_cell(rows) == "failed" and tables.speed_cell(rows[1:], 1) == "wrong"


def test_losses_are_counted_and_listed(tmp_path):
    shape = {"type": "f64", "status": "passed", "n": 2, "k": 3, "layout": "NN", "kernel": "mine", "data": "normal"}
    results = [{**shape, "m": m, "ratio": ratio} for m, ratio in enumerate([1.2, 0.9, 0.96, 0.5, None], 1)]
    context = {"version": "1", "device": {"id": "cuda:0", "name": "Mock"}, "peers": []}
    store.save(tmp_path, "sustained", {**context, "results": results})
    assert "| type | sustained |\n| --- | --: |\n| f64 | 2 of 4 (0.50x) |\n" in tables.loss_counts(tmp_path)
    assert [line for line in tables.losses(tmp_path).splitlines() if "f64" in line] == [
        "| sustained | f64 | 4x2x3 NN | normal | `mine` | 0.50x |",
        "| sustained | f64 | 2x2x3 NN | normal | `mine` | 0.90x |",
    ]


def test_random_shapes_cover_the_range():
    rows = random_shapes.rows()
    sizes = {
        kind: [int(row[key]) for row in half for key in "mnk"] for kind, half in store.grouped(rows, "class").items()
    }
    assert len(sizes["aligned"]) == len(sizes["any"]) == 600 and all(size % 16 == 0 for size in sizes["aligned"])
    assert min(sizes["any"]) == 1 and 12000 < max(sizes["any"]) <= 16384
    assert 0.4 < sum(size < 128 for size in sizes["any"]) / 600 < 0.6
    assert {row["layout"] for row in rows} == {"NN", "NT", "TN", "TT"}


def test_a_section_whose_script_chooses_the_products_runs_it(measured):
    """There is no GPU here, so it can only fail; with one, it stores its results."""
    done = report(measured, "experts")
    assert "experts.py` ended with status" in done.stderr or store.load(measured / "results", "experts")
