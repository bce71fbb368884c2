"""Netlib's own testers. They exit with 0 on failure and pass without the drop-in, so the tests read their reports
and count the calls that arrived."""

import json
import re

import pytest
from preload import BUILD, SYSTEM, device_or_skip, environment, installed, run

SIZES = [0, 1, 2, 7, 16, 31, 33, 64, 65]  # the testers take nine at most, up to 65
FAILURE = re.compile(r"fail|fatal|suspect|illegal|abandon|\*\*\*", re.IGNORECASE)
REAL, HERMITIAN = ["gemm", "symm", "trmm", "trsm", "syrk", "syr2k"], ["hemm", "herk", "her2k"]


def routines_of(letter):
    return [letter + name for name in REAL + (HERMITIAN if letter in "cz" else [])]


def settings_with(name, sizes):
    text = installed(SYSTEM / "blas" / name, "libblas-test").read_text()
    listed = f"{len(sizes)} NUMBER OF VALUES OF N\n{' '.join(map(str, sizes))} VALUES OF N"
    text, count = re.subn(r"^.*NUMBER OF VALUES OF N\n.*", listed, text, flags=re.MULTILINE)
    assert count == 1
    return re.sub(r"(?im)^\w+gemmtr .*\n", "", text)  # only LAPACK 3.12.1 and later have it


def taken(result):
    return {key: count for key, count in result.calls.items() if key[1]}


def check_fortran_tester(letter, device, sizes, folder):
    logged = device_or_skip(device)
    settings = settings_with(f"{letter}blat3.in", sizes)
    result = run([SYSTEM / "blas" / f"xblat3{letter}"], folder, environment(device), settings)
    report = (folder / f"{letter}blat3.out").read_text().lower()
    passed = dict(re.findall(r"(\w+) +passed the computational tests \( *(\d+) calls\)", report))
    assert set(re.findall(r"(\w+) +passed the tests of error-exits", report)) == set(routines_of(letter))
    assert not FAILURE.search(report + result.output + result.other_errors)
    assert taken(result) == {(f"{name}_", logged): int(passed[name]) for name in routines_of(letter)}


@pytest.mark.parametrize("letter", "sdcz")
def test_fortran_level_3(letter, tmp_path):
    check_fortran_tester(letter, "cpu", SIZES, tmp_path)


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("device", ["cuda", "opencl"])
def test_fortran_level_3_on_a_device(device, letter, tmp_path):
    check_fortran_tester(letter, device, [1, 65] if device == "cuda" else [33], tmp_path)


@pytest.mark.parametrize("letter", "sdcz")
def test_cblas_level_3(letter, tmp_path):
    settings = settings_with(f"{letter}in3", SIZES)
    result = run([SYSTEM / "blas" / f"x{letter}cblat3"], tmp_path, environment("cpu"), settings)
    names = [f"cblas_{name}" for name in routines_of(letter)]
    assert set(re.findall(r"(\w+) +PASSED THE TESTS OF ERROR-EXITS", result.output)) == set(names)
    by_columns, by_rows = (
        dict(re.findall(rf"(\w+) +PASSED THE {layout} +COMPUTATIONAL TESTS \( *(\d+) CALLS\)", result.output))
        for layout in ("COLUMN-MAJOR", "ROW-MAJOR")
    )
    assert not FAILURE.search(result.output + result.other_errors)
    assert taken(result) == {(name, "cpu"): int(by_columns[name]) + int(by_rows[name]) for name in names}


@pytest.mark.parametrize("letter", "dc")
def test_lapack_linear_equations(letter, tmp_path):
    """It makes millions of calls, so they are counted and not logged."""
    settings = installed(SYSTEM / "lapack" / f"{letter}test.in", "liblapack-test").read_text()
    command = [BUILD / "bin" / "tilemm", "run", "--report", "report.json", SYSTEM / "lapack" / f"xlintst{letter}"]
    result = run(command, tmp_path, environment("cpu") | {"LD_PRELOAD": "", "TILEMM_VERBOSE": ""}, settings)
    assert "End of tests" in result.output
    assert result.output.count("passed the threshold") >= 40
    assert not FAILURE.search(result.output + result.other_errors)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["taken"]["calls"] == report["calls"] > 100_000
    assert {"gemm", "trmm", "trsm", "syrk" if letter == "d" else "herk"} <= {
        row["routine"] for row in report["routines"]
    }
