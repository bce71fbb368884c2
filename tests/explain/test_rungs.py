"""`explain` on the ladder's own kernels, as they are and with bugs planted in them."""

import re

import pytest
from explaining import KERNELS, LADDER, arrays, assert_right, explain, kinds, line_of, only


def rung(number):
    (path,) = LADDER.glob(f"{number:02}_*.cu")
    return path


def tiled(path, m, n, k, *options, span=16):
    grid = f"{-(-n // span)},{-(-m // span)}"
    return explain(path, "-I", LADDER, *options, grid=grid, block="16,16", shape=f"{m}x{n}x{k}")


def edited(folder, number, old, new):
    text = rung(number).read_text()
    assert old in text
    path = folder / "edited.cu"
    path.write_text(text.replace(old, new))
    return path


@pytest.mark.parametrize("number", range(1, 11))
def test_rung_is_right_on_ragged_shapes(number):
    span = 16 if number < 8 else 128
    type_macro = ["LADDER_F32", "LADDER_F64", "LADDER_I32"][number % 3]
    assert_right(tiled(rung(number), span + 3, span + 5, 37, "-D", type_macro, span=span))


@pytest.mark.parametrize("number", [9, 10])
def test_vector_rungs_move_16_bytes(number):
    report = tiled(rung(number), 130, 132, 48, span=128)
    assert_right(report)
    assert {access["bytes"] for access in report["accesses"]} == {16}


def total(report, space, op):
    return sum(item["transactions"] for item in arrays(report, space=space, op=op))


# Nsight Compute's totals, from docs/ladder.md: sectors loaded and stored, and wavefronts stored and loaded.
COSTS = {
    1: (139264, 2048, 0, 0),
    2: (32768, 512, 0, 0),
    3: (16384, 2048, 8192, 40960),
    4: (4096, 512, 1024, 12288),
    5: (4096, 512, 8192, 40960),
    6: (4096, 512, 2048, 16384),
    7: (4096, 512, 1024, 16384),
}


@pytest.mark.parametrize("number", COSTS)
def test_rung_costs(number):
    report = tiled(rung(number), 64, 64, 64)
    columns = [("global", "load"), ("global", "store"), ("shared", "store"), ("shared", "load")]
    assert tuple(total(report, *column) for column in columns) == COSTS[number]
    swaps = [item for item in arrays(report) if "swap threadIdx.x and threadIdx.y" in (item["remedy"] or "")]
    assert bool(swaps) == (number in (1, 3))


def test_padding_by_one_is_enough_only_for_16_banks():
    shared = arrays(tiled(rung(6), 16, 16, 16, "--banks", "16"), space="shared")
    assert len(shared) == 4
    assert all(item["transactions"] == item["ideal"] for item in shared)
    remedy = only(tiled(rung(5), 16, 16, 16, "--banks", "16"), name="b_tile", op="load")["remedy"]
    assert "from 16 to 17" in remedy


def test_the_padding_that_it_prescribes_works(tmp_path):
    remedy = only(tiled(rung(5), 16, 16, 16), name="b_tile", op="store")["remedy"]
    width = re.search(r"pad the rows of b_tile from 16 to (\d+)", remedy)[1]
    report = tiled(edited(tmp_path, 5, "[TILE][TILE]", f"[TILE][{width}]"), 16, 16, 16)
    assert_right(report)
    assert [item["transactions"] / item["ideal"] for item in arrays(report, space="shared")] == [1, 1, 1, 1]


def test_a_large_launch_is_sampled_with_its_corners():
    report = tiled(rung(4), 1000, 1024, 1024)
    assert_right(report)
    blocks = report["blocks"]
    assert blocks["total"] == 64 * 63
    assert blocks["traced"] == len(blocks["sample"]) < 33
    assert all(corner in blocks["sample"] for corner in ([0, 0, 0], [63, 0, 0], [0, 62, 0], [63, 62, 0]))


@pytest.mark.parametrize("barrier", ["__syncthreads(); // both", "__syncthreads(); // nobody"])
def test_missing_barrier(tmp_path, barrier):
    path = edited(tmp_path, 3, barrier, "//")
    races = [fault for fault in tiled(path, 16, 16, 32)["faults"] if fault["kind"] == "race"]
    use = line_of(path, "sum += a_tile")
    assert races
    assert all(fault["line"] == use or f"line {use}" in fault["message"] for fault in races)


def test_missing_barrier_in_the_double_buffer(tmp_path):
    assert "race" in kinds(tiled(edited(tmp_path, 10, "__syncthreads();", ""), 128, 128, 32, span=128))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((40, 40, 40), set()),
        ((24, 40, 40), {"out-of-bounds"}),
        ((40, 24, 40), {"wrong-result"}),
        ((2048, 1024, 1024), {"wrong-result"}),  # here only a sample of the blocks is traced
    ],
)
def test_guard_that_is_right_only_for_squares(tmp_path, shape, expected):
    path = edited(tmp_path, 4, "if (row < m && column < n)", "if (row < n && column < n)")
    report = tiled(path, *shape)
    assert kinds(report) == expected
    assert all(fault["line"] == line_of(path, "= sum;") for fault in report["faults"])


def test_grid_that_is_too_small():
    assert kinds(explain(rung(4), grid="62,62", block="16,16", shape="1000x1000x1000")) == {"wrong-result"}


@pytest.mark.parametrize(
    ("last_half", "tiles", "expected"),
    [("(tiles-1)%2", 3, set()), ("1", 4, set()), ("1", 3, {"wrong-result"}), ("1", 1, {"wrong-result"})],
)
def test_double_buffer_that_ends_on_the_wrong_half(last_half, tiles, expected):
    assert kinds(tiled(KERNELS / "double_buffer.cu", 16, 32, 16 * tiles, "-D", f"LAST_HALF={last_half}")) == expected
