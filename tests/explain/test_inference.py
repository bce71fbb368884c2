"""What need not be said on the command line, and what the report says first."""

import pytest
from explaining import KERNELS, LADDER, NO_TOOLKIT, assert_right, command, kinds, line_of, needs_nvcc, report_of

LAUNCHES = KERNELS / "launches.cu"
TRANSPOSED = [LADDER / "05_transposed.cu", "--grid", "2,2", "--block", "16,16", "--shape", "32x32x32"]


def launch_of(kernel, *options):
    report = report_of(command(LAUNCHES, "--json", "--kernel", kernel, *options, env=NO_TOOLKIT))
    assert_right(report)
    return report["kernel"], report["launch"]


def test_the_files_launch_gives_the_geometry_and_the_template_arguments():
    name, launch = launch_of("scaled", "--shape", "20x30x7")
    assert (name, launch["grid"], launch["block"]) == ("scaled<TILE>", [4, 3, 1], [8, 8, 1])
    assert launch["inferred"] == "--args m,n,k,2,A,B,6,C"


def test_a_launch_in_main_gives_the_shape_too():
    _, launch = launch_of("square")
    assert (launch["grid"], launch["block"]) == ([132, 1, 1], [64, 1, 1])
    assert launch["inferred"] == "--args C,A,B,n --shape 48x48x48"


def test_one_argument_is_given_by_name():
    _, launch = launch_of("with_bias", "--grid", "1", "--block", "32", "--shape", "1x32x1", "--args", "bias=[32]")
    assert launch["inferred"] == "--args A,B,C,[32],m,n,k"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["with_bias"], "--grid and --block are needed"),
        (["with_bias", "--grid", "1", "--block", "1"], "const float *bias, int m, int n, int k)"),
        (["square", "--shape", "64x64x64"], "the file's launch has m = 48"),
        (["square", "--args", "C,A,B", "--shape", "48x48x48"], "square(float *out, const float *left"),
        (["unsure"], "depends on 'asked'"),
    ],
)
def test_what_cannot_be_inferred(options, words):
    result = command(LAUNCHES, "--kernel", *options, env=NO_TOOLKIT)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def called_by(caller, *options, env=None):
    return command(KERNELS / "callers.cu", f"-DCALLER={caller}", "--shape", "20x30x7", "--json", *options, env=env)


def test_the_only_product_is_chosen_and_a_missing_header_gets_a_note():
    result = called_by(1, env=NO_TOOLKIT)
    report = report_of(result)
    assert_right(report)
    assert (report["kernel"], report["launch"]["inferred"]) == ("product<64>", "--args A,B,C,m,n,k")
    assert "../not/fetched.h was not found" in result.stderr


def test_the_files_launch_must_raise_the_limit_on_shared_memory():
    assert kinds(report_of(called_by(2, env=NO_TOOLKIT))) == {"bad-launch"}
    assert_right(report_of(called_by(2, "--shared", "50000", env=NO_TOOLKIT)))


@needs_nvcc
@pytest.mark.parametrize("caller", [3, 4])
def test_callers_that_nvcc_compiles(caller):
    report = report_of(called_by(caller, "--engine", "ptx"))
    assert_right(report)
    assert report["launch"]["grid"] == [3, 1, 1]


@needs_nvcc
def test_a_product_in_the_hosts_own_buffers_is_not_called_wrong():
    report = report_of(called_by(3, "--host", "from_the_hosts_memory"))
    assert (report["faults"], report["product"]["status"]) == ([], "unchecked")


def test_the_costliest_lines_come_first():
    costliest = report_of(command(*TRANSPOSED, "--json", env=NO_TOOLKIT))["costliest"]
    assert costliest[0]["line"] == line_of(TRANSPOSED[0], "sum +=")
    assert costliest[0]["excess"] > costliest[1]["excess"] >= costliest[2]["excess"] > 0
    text = command(*TRANSPOSED, env=NO_TOOLKIT).stdout.splitlines()
    assert text[5].startswith(f"1. {TRANSPOSED[0]}:{costliest[0]['line']}:")


@needs_nvcc
def test_resources_need_a_toolkit():
    assert report_of(command(*TRANSPOSED, "--json", env=NO_TOOLKIT))["resources"] is None
    used = report_of(command(*TRANSPOSED, "--json"))["resources"]
    assert (used["shared_bytes"], used["spilled_bytes"]) == (2048, 0)
    assert 8 < used["registers"] <= 64
    assert used["resident_blocks"] == min(8, 256 // (-(-used["registers"] // 8) * 8))
    assert used["occupancy"] == used["resident_blocks"] / 8
