"""`tilemm ladder`, and on a GPU the experiments. The conformance suite checks the rungs themselves in more ways."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

BUILD = Path(os.environ["TILEMM_BUILD"])


os.environ["TILEMM_CACHE_DIR"] = ""  # saving a program makes PoCL compile all its kernels a second time


def tilemm(*words):
    return subprocess.run([BUILD / "bin" / "tilemm", *words], capture_output=True, text=True, timeout=280, check=False)


def need(backend):
    if f'"{backend}:0"' not in tilemm("devices", "--json").stdout:
        pytest.skip(f"there is no {backend} device")


def climb(backend, *options):
    need(backend)
    result = tilemm("ladder", "--device", backend, *options, *["--no-peer"] * (backend == "opencl"))
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


# Rows that suit vectors and rows that do not; an odd and an even number of tiles; one column.
@pytest.mark.parametrize(("type_name", "shape"), [("f32", "130x132x48"), ("f64", "129x131x29"), ("i32", "140x1x37")])
@pytest.mark.parametrize(("backend", "count"), [("opencl", 10), ("cuda", 11)])
def test_every_rung_is_checked_and_timed(backend, count, type_name, shape):
    rows = json.loads(climb(backend, "--type", type_name, "--shape", shape, "--json"))["results"]
    rungs, library = rows[:count], rows[count]
    assert [row["rung"] for row in rungs] == list(range(1, count + 1))
    assert all(row["kernel"] == row["name"] and row["name"].endswith(type_name) for row in rungs)
    assert library["kind"] == "library"
    assert not library["kernel"].startswith("ladder")
    assert all(row["status"] == "passed" and row["seconds"] > 0 for row in [*rungs, library])
    assert [row["step"] is None for row in rungs] == [True] + [False] * (count - 1)


def test_cuda_rungs_in_bf16():
    rows = json.loads(climb("cuda", "--type", "bf16", "--shape", "1003x1032x200", "--json"))["results"][:8]
    assert [row["rung"] for row in rows] == list(range(12, 20))
    assert all(row["status"] == "passed" for row in rows[:4])
    assert all(row["status"] == "passed" or "capability 9.0" in row["note"] for row in rows[4:])


def test_table_and_plot(tmp_path):
    table = climb("opencl", "--shape", "20x24x28", "--plot", tmp_path / "ladder.svg")
    picture = "".join(ElementTree.parse(tmp_path / "ladder.svg").getroot().itertext())
    for label in ("1 naive strided", "7 swizzled", "10 double buffered", "tilemm"):
        assert label in table
        assert label in picture


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--device", "cpu"], 1, "has no ladder"),
        (["--type", "f16"], 2, "f32, f64, i32 and bf16"),
        (["--type", "bf16", "--shape", "8x8x12"], 2, "multiples of 8"),
        (["--type", "bf16", "--device", "opencl"], 1, "CUDA"),
        (["--shape", "4x4"], 2, "4x4"),
    ],
)
def test_refusals(options, status, words):
    result = tilemm("ladder", *options)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr


@pytest.mark.parametrize("name", ["ladder_panel", "ladder_overlap"])
def test_cuda_experiment_checks_its_results(name):
    need("cuda")
    subprocess.run(["cmake", "--build", BUILD, "--target", f"{name}_program"], check=True)
    result = subprocess.run([BUILD / "bin" / name], capture_output=True, text=True, timeout=100, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
