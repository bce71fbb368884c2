"""`tilemm bench --quantize`."""

import pytest

QUANTIZE = ("--quantize", "--shape", "70x300x260")


def blocks_of(document):
    return [(r["operand"], r["stored"], r["block"]) for r in document["results"]]


@pytest.mark.parametrize("type_name", ["e4m3", "e5m2", "i8"])
def test_both_operands_are_quantised_in_the_blocks_of_their_scales(bench, type_name):
    document = bench.json(*QUANTIZE, "--type", type_name, "--scales", "tensor,rows,blocks", "--layout", "NT")
    blocks = "70x260", "300x260", "1x260", "1x260", "1x128", "128x128"
    assert blocks_of(document) == list(zip("AB" * 3, ("70x260", "300x260") * 3, blocks))
    assert all(r["gigabytes_per_second"] > 0 and r["ratio"] > 0 for r in document["results"])


def test_of_weights_only_b_is_quantised(bench):
    document = bench.json(*QUANTIZE, "--type", "f16", "--weights", "int4,mxfp4", "--layout", "NN,NT")
    stored = [("260x300", "128x1"), ("300x260", "1x128"), ("260x300", "32x1"), ("300x260", "1x32")]
    assert blocks_of(document) == [("B", *each) for each in stored]


def test_the_copy_moves_as_many_bytes(bench):
    options = "--type", "e4m3", "--scales", "rows", "--out-type", "f32"
    first = bench.json(*QUANTIZE, *options, env=bench.mock_gpu())["results"][0]
    moved = 70 * 260 * (4 + 1) + 70 * 4
    assert first["gigabytes_per_second"] == pytest.approx(moved / 10e3, rel=1e-3)
    assert first["ratio"] == pytest.approx(moved / 2 / 10e3, rel=1e-3)


@pytest.mark.parametrize("fault", ["only-once", "short-k", "four-bits"])
def test_wrong_values_are_noticed(bench, fault):
    done = bench.run(*QUANTIZE, "--type", "i8", "--scales", "rows", env=bench.fault(fault))
    assert done.returncode == 1 and "outside the error bound" in done.stderr


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--type f32", "needs --scales or --weights"),
        ("--type i8 --scales zeros", "zero points"),
        ("--type i8 --scales rows --batch 2", "no batch"),
        ("--type i8 --scales rows --overhead", "not both"),
    ],
)
def test_what_cannot_be_quantised_is_refused(bench, options, cause):
    done = bench.run(*QUANTIZE, *options.split())
    assert done.returncode == 2 and cause in done.stderr and not done.stdout
