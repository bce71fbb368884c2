"""Kernels in the styles that people write."""

import pytest
from explaining import KERNELS, arrays, assert_right, explain, mark, only, per_request

PROGRAM = [KERNELS / "program.cu", "-I", KERNELS / "include", "-DHALF_TILE=8", "--kernel"]
CUDA, OPENCL = KERNELS / "styles.cu", KERNELS / "styles.cl"


@pytest.mark.parametrize("kernel", ["tiled<TILE_SIZE>", "demo::tiled<16, double>"])
def test_template_among_host_code(kernel):
    report = explain(*PROGRAM, kernel, grid="3,2", block="16,16", args="m,n,k,1.5,A,B,0.5f,C", shape="20x40x33")
    assert_right(report)
    assert only(report, name="A")["line"] == mark(PROGRAM[0], "fetch")
    assert only(report, name="A")["bytes"] == (8 if "double" in kernel else 4)


def test_struct_arguments():
    assert_right(explain(*PROGRAM, "with_structs", grid="2", args="{k,m,A}, {n,k,B}, {n,m,C}", shape="9x20x7"))


def test_vectors_count_whole_however_they_move():
    report = explain(CUDA, "--kernel", "vectors", grid="1,3", shape="3x128x5")
    assert_right(report)
    load, store = only(report, name="B"), only(report, name="C")
    assert (load["line"], load["bytes"], load["requests"], per_request(load)) == (mark(CUDA, "by value"), 16, 15, 16)
    assert (store["line"], store["bytes"], store["requests"]) == (mark(CUDA, "from a call"), 16, 3)


def test_dynamic_shared_memory():
    options = ["--kernel", "dynamic<int>", "--shared", "2048"]
    report = explain(CUDA, *options, grid="2,2", block="16,16", shape="17x30x20")
    assert_right(report)
    store = only(report, line=mark(CUDA, "flat"), op="store")
    assert per_request(store) == 8
    assert "pad memory (as 4-byte elements) by 2 elements after every 16" in store["remedy"]


@pytest.mark.parametrize(
    ("kernel", "grid", "block"),
    [
        ("shuffles", "3,3", "32,4"),
        ("warp_barriers", "10,3", "32"),
        ("split", "1,3,4", "10"),
        ("small_floats", "1,3", "10"),
    ],
)
def test_cuda_style(kernel, grid, block):
    assert_right(explain(CUDA, "--kernel", kernel, grid=grid, block=block, shape="3x10x70"))


def test_a_sample_of_a_flat_grid_shows_whether_it_covers_c():
    assert_right(explain(CUDA, "--kernel", "flat", grid="3907", block="256", shape="1000x1000x100"))
    (fault,) = explain(CUDA, "--kernel", "flat", grid="3906", block="256", shape="1000x1000x100")["faults"]
    assert "C[999][999] is never written" in fault["message"]


def test_a_long_block_is_cut_short_and_not_called_endless():
    report = explain(CUDA, "--kernel", "whole_rows", grid="4", block="256", shape="1024x1024x1024")
    assert report["faults"] == []
    assert report["blocks"]["stopped_early"]
    assert report["product"]["status"] == "unchecked" and "smaller --shape" in report["product"]["note"]
    assert per_request(only(report, name="A")) == 32


def test_a_persistent_block_is_cut_short_once_some_tiles_are_right():
    report = explain(CUDA, "--kernel", "persistent", grid="2", block="256", shape="4096x256x1024")
    assert_right(report)
    assert report["blocks"]["stopped_early"]
    assert "not whether the other blocks cover the rest" in report["product"]["note"]


def test_column_major_kernel():
    report = explain(CUDA, "--kernel", "by_columns", grid="5", block="7", shape="7x5x9")
    assert_right(report)
    assert "A, B and C stored by columns" in report["product"]["note"]
    assert_right(explain(CUDA, "--kernel", "by_columns", grid="5", block="7", args="B,A,C,n,m,k", shape="5x7x9"))


def test_opencl_tiles():
    report = explain(OPENCL, "--kernel", "tiled", grid="2,3", block="16,16", shape="32x48x20")
    assert_right(report)
    store = only(report, line=mark(OPENCL, "strided"), space="shared")
    assert per_request(store) == 8
    assert "get_local_id" in store["remedy"]


def test_opencl_vectors_and_a_local_argument():
    report = explain(OPENCL, "--kernel", "vectors", grid="1,2", args="A,B,C,m,n,k,[12]", shape="2x128x12")
    assert_right(report)
    assert only(report, line=mark(OPENCL, "vload"), space="shared", name="row")["bytes"] == 16
    assert {item["bytes"] for item in arrays(report, name="B") + arrays(report, name="C")} == {16}
