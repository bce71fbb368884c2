"""Runs `tilemm explain`, for the tests of this folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
KERNELS = HERE / "kernels"
LADDER = HERE.parents[1] / "src" / "ladder"
TILEMM = Path(os.environ["TILEMM_BUILD"]) / "bin" / "tilemm"
NO_TOOLKIT = {**os.environ, "TILEMM_NVCC": ""}
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


def command(*words, env=None):
    return subprocess.run(
        [TILEMM, "explain", *words], capture_output=True, text=True, timeout=200, env=env, check=False
    )


def run(path, *options, grid="1", block="32", args="A,B,C,m,n,k", shape=None, env=NO_TOOLKIT):
    """With the launch spelt out, and without a toolkit."""
    launch = ["--grid", grid, "--block", block, "--args", args, *(["--shape", shape] if shape else [])]
    return command(path, *launch, *options, env=env)


def report_of(result):
    """The JSON report, having checked that the exit status agrees with it."""
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert (report["product"]["status"] == "wrong") == ("wrong-result" in kinds(report))
    assert result.returncode == (1 if report["faults"] else 0), result.stderr
    return report


def explain(path, *options, **launch):
    return report_of(run(path, "--json", *options, **launch))


def explain_ptx(path, *options):
    """With the toolkit, and only the options given."""
    report = report_of(command(path, "--json", *options))
    assert report["launch"]["engine"] == "ptx"
    return report


def assert_right(report):
    assert report["faults"] == []
    assert report["product"]["status"] == "passed"


def line_of(path, text):
    (number,) = (i for i, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line + "\n")
    return number


def mark(path, name):
    return line_of(path, f"// MARK {name}\n")


def arrays(report, **wanted):
    """Each array's share of the accesses that match `wanted`, flattened."""
    found = [{**access, **array} for access in report["accesses"] for array in access["arrays"]]
    return [item for item in found if all(item[key] == value for key, value in wanted.items())]


def only(report, **wanted):
    (item,) = arrays(report, **wanted)
    return item


def per_request(item):
    return item["transactions"] / item["requests"]


def kinds(report):
    return {fault["kind"] for fault in report["faults"]}
