"""The PTX engine: the rungs that need it, as they are and with bugs planted in them; other styles; and files of PTX."""

import re
import shutil
import subprocess

import pytest
from explaining import (
    KERNELS,
    LADDER,
    arrays,
    assert_right,
    explain,
    explain_ptx,
    kinds,
    line_of,
    needs_nvcc,
    per_request,
    run,
)


def rung(number, folder=LADDER / "bf16"):
    (path,) = folder.glob(f"{number}_*.cu")
    return path


def edited(folder, number, old, new):
    """The rung, in a copy of its folder in which whichever files have `old` have `new`."""
    copy = shutil.copytree(LADDER / "bf16", folder / "bf16")
    holders = [path for path in copy.iterdir() if old in path.read_text()]
    assert holders
    for path in holders:
        path.write_text(path.read_text().replace(old, new))
    return rung(number, copy)


def worst_conflict(report):
    return max(item["transactions"] / item["ideal"] for item in arrays(report, space="shared", op="load"))


@needs_nvcc
def test_rung_11():
    report = explain_ptx(rung(11, LADDER), "--grid", "2,2", "--block", "16,16", "--shape", "130x132x40")
    assert_right(report)
    assert arrays(report, instruction="cp.async", space="shared")


# Ragged in every size, with a ring that wraps; from rung 18 on, with more tiles than blocks.
@needs_nvcc
@pytest.mark.parametrize("number", range(12, 20))
def test_bf16_rung(number):
    few_blocks = ["--grid", "3"] if number >= 18 else []
    report = explain_ptx(rung(number), "--shape", "259x264x328", *few_blocks)
    assert_right(report)
    assert report["blocks"]["sample"] is None
    assert worst_conflict(report) == (8 if number < 14 else 1)
    assert report["resources"]["spilled_bytes"] == 0
    if number == 12:
        assert "from 64 to 72 elements" in arrays(report, instruction="wmma", op="load")[0]["remedy"]
    if number == 13:  # rung 14 is this remedy
        assert "keep column c of row r at c ^ (r % 8 * 8)" in arrays(report, instruction="ldmatrix")[0]["remedy"]


@needs_nvcc
@pytest.mark.parametrize(
    ("number", "old", "new", "kind", "words"),
    [
        (12, "wmma::fill_fragment(sum, 0)", "", "wrong-result", "is nan"),
        (15, "wait_prior(STAGES - 2)", "wait_prior(STAGES - 1)", "race", "before the wait for that copy"),
        (15, "__syncthreads();", "", "race", "barrier"),
        (15, "cudaFuncSetAttribute", "(void)", "bad-launch", "cudaFuncAttributeMaxDynamicSharedMemorySize"),
        (16, "full[step % STAGES].wait(step / STAGES);", "", "race", "mbarrier"),
        (16, "sizeof(Stage));\n        start_tile", "sizeof(Stage) + 16);\n start_tile", "deadlock", "16 bytes more"),
        (17, "wait_for_products<1>", "wait_for_products<2>", "race", "wgmma.wait_group"),
        (17, "wait_for_products<0>(sums);", "", "race", "ends with this wgmma in flight"),
        (19, '"fence.proxy.async.shared::cta;"', '""', "race", "no fence.proxy.async"),
        (17, "SWIZZLE_128B", "SWIZZLE_NONE", "wrong-result", "should be"),
    ],
)
def test_planted_bug(tmp_path, number, old, new, kind, words):
    report = explain_ptx(edited(tmp_path, number, old, new), "--shape", "128x256x512")
    assert report["product"]["status"] != "passed"
    assert any(fault["kind"] == kind and words in fault["message"] for fault in report["faults"]), report["faults"]


@needs_nvcc
@pytest.mark.parametrize(
    ("kernel", "grid", "block"),
    [
        ("fragments<half, half, half, 16, 16>", "3,2", "32"),
        ("fragments<signed char, signed char, int, 16, 16>", "3,2", "32"),
        ("fragments<float, wmma::precision::tf32, float, 16, 8>", "3,2", "32"),
        ("fragments<double, double, double, 8, 4>", "6,4", "32"),
        ("classes", "3,2", "16,16"),
    ],
)
def test_the_toolkits_classes(kernel, grid, block):
    options = ["--kernel", kernel, "--grid", grid, "--block", block, "--shape", "32x48x80"]
    assert_right(explain_ptx(KERNELS / f"{kernel.split('<')[0]}.cu", *options))


@needs_nvcc
def test_a_file_of_ptx_counts_as_its_source_does(tmp_path):
    source, ptx = LADDER / "05_transposed.cu", tmp_path / "kernel.ptx"
    subprocess.run(["nvcc", "-arch=sm_90", "-lineinfo", "-ptx", source, "-o", ptx], check=True)
    launch = {"grid": "2,2", "block": "16,16", "shape": "32x32x48"}
    reports = [explain(ptx, "--type", "f32", **launch), explain(source, **launch)]
    assert_right(reports[0])
    from_ptx, from_source = (
        [(item["line"], item["name"], item["op"], item["bytes"], item["transactions"]) for item in arrays(report)]
        for report in reports
    )
    assert sorted(from_ptx) == sorted(from_source)


@needs_nvcc
def test_padding_that_costs_the_copies_gives_way_to_a_swizzle(tmp_path):
    path = edited(tmp_path, 13, "][DEPTH]", "][DEPTH + 8]")
    header = path.with_name("warp_tiles.h")
    header.write_text(header.read_text().replace("(*tile)[DEPTH]", "(*tile)[DEPTH + 8]"))
    (copy,) = arrays(explain_ptx(path, "--shape", "128x128x128"), instruction="cp.async", space="shared")
    assert per_request(copy) > 8
    assert copy["remedy"].endswith(  # which is rung 14
        "from rows of 72 elements to 64, and swizzle it: keep column c of row r at c ^ (r % 8 * 8) (gives 4)"
    )


@needs_nvcc
def test_what_host_code_does_to_c_stays(tmp_path):
    clears = "cudaMemset(c, 0, 2 * m * n);\n    launch_tiles(ladder_14"
    path = edited(tmp_path, 14, "launch_tiles(ladder_14", clears)
    header = path.with_name("fragments.h")
    header.write_text(header.read_text().replace("column) = __floats2", "column) += __floats2"))
    report = explain_ptx(path, "--shape", "128x128x64")
    assert_right(report)
    assert "C += A B" not in report["product"]["note"]


@needs_nvcc
def test_the_users_paths_and_macros_stay_text(tmp_path):
    folder = tmp_path / "a, $(false) `b`"
    folder.mkdir()
    (folder / "store.h").write_text("#define STORE(to, value) to = value")
    (folder / "kernel.cu").write_text(
        "#include <store.h>\n__global__ void f(T *out) { STORE(out[threadIdx.x], PAIR); }"
    )
    options = ["-I", folder, "-DT=float", "-DPAIR=max(1, 2)", "--grid", "1", "--block", "32", "--args", "[32]"]
    (store,) = arrays(explain_ptx(folder / "kernel.cu", "--engine", "ptx", *options))
    assert (store["file"], store["line"], store["transactions"]) == (str(folder / "kernel.cu"), 2, 4)


@needs_nvcc
def test_inline_ptx_that_ptxas_refuses_is_an_error(tmp_path):
    (tmp_path / "bad.cu").write_text('__global__ void f(float *x) { asm("add.s64 %0, %0, 1;" : "+f"(x[0])); }')
    result = run(tmp_path / "bad.cu", args="[1]", env=None)
    assert (result.returncode, result.stdout) == (1, "")
    assert "mismatch for instruction 'add'" in result.stderr


PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry spread(.param .u64 out) {
    .reg .b32 %lane;
    .reg .b64 %place;
    ld.param.u64 %place, [out];
    mov.u32 %lane, %tid.x;
    mad.wide.u32 %place, %lane, 8, %place;
    st.global.u32 [%place], %lane;
    ret;
}
"""


def test_ptx_without_a_toolkit_or_line_information(tmp_path):
    (tmp_path / "spread.ptx").write_text(PTX)
    (store,) = arrays(explain(tmp_path / "spread.ptx", args="[64]"))
    assert (store["line"], per_request(store)) == (line_of(tmp_path / "spread.ptx", "st.global"), 8)
    assert kinds(explain(tmp_path / "spread.ptx", args="[62]")) == {"out-of-bounds"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ret;", "tcgen05.fence::before_thread_sync;", r"bad.ptx:11: cannot run tcgen05"),
        ("%tid.x", "%nobody", r"line 8 of the PTX at '%nobody'"),
        ("    ret;\n}\n", "", r"no whole kernel"),
        (".entry", ".func", r"has no kernel"),
    ],
)
def test_bad_ptx(tmp_path, old, new, message):
    (tmp_path / "bad.ptx").write_text(PTX.replace(old, new))
    result = run(tmp_path / "bad.ptx", args="[64]")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(message, result.stderr)
