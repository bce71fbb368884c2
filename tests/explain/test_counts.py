"""Counts against the hardware's counters, and against a plain statement of the rule on random patterns."""

import csv
import random

import patterns as modern
import pytest
from explaining import HERE, KERNELS, arrays, explain, explain_ptx, mark, needs_nvcc, only

TYPES = {1: "char", 2: "short", 4: "float", 8: "double", 16: "float4"}


def count(folder, block, patterns, *options):
    """(load, store) transactions for each (space, bytes, index, guard), made by the first warp of `block`."""
    lines = ["__global__ void probe(float4 *global_data) {", "__shared__ float4 shared_data[2048];"]
    lines.append("const int tx = threadIdx.x, ty = threadIdx.y; const bool first = ty * blockDim.x + tx < 32;")
    for space, size, index, guard in patterns:
        place = f"(({TYPES[size]} *){space}_data)[{index}]"
        lines.append(f"if (first && ({guard})) {{ {TYPES[size]} v = {place}; {place} = v; }} __syncthreads();")
    source = folder / "probe.cu"
    source.write_text("\n".join([*lines, "}"]))
    report = explain(source, *options, block=block.replace("x", ","), args="[16384]")
    counts = []
    for line, (space, size, _, _) in enumerate(patterns, 4):
        both = [only(report, line=line, op=op, space=space, bytes=size, requests=1) for op in ("load", "store")]
        counts.append(tuple(item["transactions"] for item in both))
    return counts


@pytest.mark.parametrize("block", ["16x16", "32x8"])
def test_every_measured_row(tmp_path, block):
    text = [line for line in (HERE / "h100.tsv").read_text().splitlines() if not line.startswith("#")]
    rows = [row for row in csv.DictReader(text, delimiter="\t") if row["block"] == block]
    patterns = [(row["space"], int(row["bytes"]), row["index"], row.get("lanes") or "true") for row in rows]
    measured = [(int(row["load"]), int(row["store"])) for row in rows]
    assert len(rows) > 10
    assert dict(zip(patterns, count(tmp_path, block, patterns))) == dict(zip(patterns, measured))


def assert_counted_as_measured(report, rows, first_line):
    measured, counted = {}, {}
    for line, row in enumerate(rows, first_line):
        name = row["instruction"], row["index"], row["source"]
        measured[name] = [int(row["wavefronts"]), int(row["sectors"])]
        counted[name] = [
            sum(item["transactions"] for item in arrays(report, line=line, space=space))
            for space in ("shared", "global")
        ]
    assert len(measured) == len(rows) > 30
    assert counted == measured


@needs_nvcc
def test_every_measured_row_of_the_newer_instructions(tmp_path):
    rows = modern.read_rows()
    (tmp_path / "rows.cu").write_text(modern.HEAD + modern.kernel("rows", rows))
    options = ["--grid", "1", "--block", "32", "--shared", "32768", "--args", "[65536],0"]
    assert_counted_as_measured(explain_ptx(tmp_path / "rows.cu", *options), rows, 3 + modern.HEAD.count("\n"))


def test_the_source_engine_merges_as_measured(tmp_path):
    rows = [row for row in modern.read_rows() if row["instruction"].startswith(("load", "store"))]
    (tmp_path / "rows.cu").write_text(modern.kernel("rows", rows))
    assert_counted_as_measured(explain(tmp_path / "rows.cu", "--shared", "32768", args="[65536],0"), rows, 3)


def wavefronts(indices, size, is_load):
    lanes = 128 // max(size, 4)
    paired = any(all(indices[lane] == indices[lane ^ flip] for lane in range(32)) for flip in (1, 2))
    lanes *= 2 if is_load and size > 4 and paired else 1
    total = 0
    for first in range(0, 32, lanes):
        words = {(index * size + byte) // 4 for index in indices[first : first + lanes] for byte in range(size)}
        total += max(sum(word % 32 == bank for word in words) for bank in range(32))
    return total


def test_random_patterns(tmp_path):
    chance = random.Random(1)
    patterns, expected = [], []
    for _ in range(150):
        space, size = chance.choice(["shared", "shared", "global"]), chance.choice(list(TYPES))
        keep, scale, modulus = (
            chance.choice([31, 31, 30, 29, 28, 15, 27]),
            chance.randint(1, 99),
            chance.randint(2, 999),
        )
        indices = [((lane & keep) * scale + (lane & keep) // 8) % modulus for lane in range(32)]
        patterns.append((space, size, f"((tx & {keep}) * {scale} + (tx & {keep}) / 8) % {modulus}", "true"))
        sectors = len({index * size // 32 for index in indices})
        shared = (wavefronts(indices, size, True), wavefronts(indices, size, False))
        expected.append(shared if space == "shared" else (sectors, sectors))
    assert count(tmp_path, "32x1", patterns) == expected


def test_lanes_that_diverge_meet_again():
    path = KERNELS / "faults.cu"
    report = explain(path, "--kernel", "takes_turns", args="[32]")
    guarded, after = only(report, line=mark(path, "takes_turns")), only(report, line=mark(path, "together"))
    assert (guarded["requests"], guarded["transactions"]) == (4, 8)
    assert (after["requests"], after["transactions"]) == (1, 4)


def test_a_line_sums_its_arrays_and_a_short_warp_counts(tmp_path):
    source = tmp_path / "add.cu"
    source.write_text("__global__ void add(float *x, float *y) { float v = x[threadIdx.x] + y[threadIdx.x * 2]; }")
    report = explain(source, grid="3", block="40", args="[40],[80]")
    (access,) = report["accesses"]
    assert (access["requests"], access["transactions"], access["ideal"]) == (12, 3 * (5 + 10), 3 * (5 + 5))
    assert [(item["name"], bool(item["remedy"])) for item in arrays(report)] == [("x", False), ("y", True)]
