"""Netlib's own testers. They exit with 0 on failure and pass without the drop-in, so the tests read their reports
and count the calls that arrived."""

import re

import pytest
from preload import SYSTEM, device_or_skip, environment, installed, run

SIZES = [0, 1, 2, 7, 16, 31, 33, 64, 65]  # the testers take nine at most, up to 65
FAILURE = re.compile(r"fail|fatal|suspect|illegal|abandon|\*\*\*", re.IGNORECASE)


def gemm_settings(name, sizes):
    """The tester's own input, with our sizes, and with the routines that the drop-in lacks switched off."""
    text = installed(SYSTEM / "blas" / name, "libblas-test").read_text()
    listed = f"{len(sizes)} NUMBER OF VALUES OF N\n{' '.join(map(str, sizes))} VALUES OF N"
    text, count = re.subn(r"^.*NUMBER OF VALUES OF N\n.*", listed, text, flags=re.MULTILINE)
    assert count == 1
    return re.sub(r"(?im)^((?!\w*gemm )\w+ +)T PUT", r"\1F PUT", text)


def check_fortran_tester(letter, device, sizes, folder):
    logged = device_or_skip(device)
    settings = gemm_settings(f"{letter}blat3.in", sizes)
    result = run([SYSTEM / "blas" / f"xblat3{letter}"], folder, environment(device), settings)
    report = (folder / f"{letter}blat3.out").read_text()
    calls = len(sizes) ** 3 * 81
    assert f"{letter.upper()}GEMM  PASSED THE TESTS OF ERROR-EXITS" in report
    assert re.search(rf"{letter.upper()}GEMM  PASSED THE COMPUTATIONAL TESTS \( *{calls} CALLS\)", report)
    assert not FAILURE.search(report + result.output + result.other_errors)
    assert result.calls == {(f"{letter}gemm_", logged): calls}


@pytest.mark.parametrize("letter", "sdcz")
def test_fortran_level_3(letter, tmp_path):
    check_fortran_tester(letter, "cpu", SIZES, tmp_path)


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("device", ["cuda", "opencl"])
def test_fortran_level_3_on_a_device(device, letter, tmp_path):
    check_fortran_tester(letter, device, [1, 65], tmp_path)


@pytest.mark.parametrize("letter", "sdcz")
def test_cblas_level_3(letter, tmp_path):
    settings = gemm_settings(f"{letter}in3", SIZES)
    result = run([SYSTEM / "blas" / f"x{letter}cblat3"], tmp_path, environment("cpu"), settings)
    calls = len(SIZES) ** 3 * 81
    assert re.search(rf"cblas_{letter}gemm +PASSED THE TESTS OF ERROR-EXITS", result.output)
    for layout in "COLUMN-MAJOR", "ROW-MAJOR":
        assert re.search(rf"gemm +PASSED THE {layout} +COMPUTATIONAL TESTS \( *{calls} CALLS\)", result.output)
    assert not FAILURE.search(result.output + result.other_errors)
    assert result.calls == {(f"cblas_{letter}gemm", "cpu"): 2 * calls}


def test_lapack_linear_equations(tmp_path):
    settings = installed(SYSTEM / "lapack" / "dtest.in", "liblapack-test").read_text()
    result = run([SYSTEM / "lapack" / "xlintstd"], tmp_path, environment("cpu"), settings)
    assert "End of tests" in result.output
    assert result.output.count("passed the threshold") >= 40
    assert not FAILURE.search(result.output + result.other_errors)
    assert result.calls["dgemm_", "cpu"] > 100_000
