"""`tilemm bench`: what it runs, what it catches, and what it refuses. No test here depends on a speed."""

import math
import sys
import xml.etree.ElementTree as xml

import pytest

TYPES = "f64,f32,f16,bf16,i8,u8,i32,i64,c64,c128"


def test_every_type_and_layout_passes(bench):
    results = bench.json("--type", TYPES, "--shape", "19x7x300", "--layout", "NN,NT,TN,TT", "--batch", "3")["results"]
    assert [(r["type"], r["layout"]) for r in results] == [
        (name, layout) for name in TYPES.split(",") for layout in ("NN", "NT", "TN", "TT")
    ]
    for r in results:
        assert r["status"] == "passed" and r["kernel"] and r["plan"]
        assert (
            r["error"] == 0 if r["type"][0] in "iu" else 0 < r["rms_error"] <= r["error"] and 0 < r["bound_used"] <= 1
        )
        operations = (8 if r["type"][0] == "c" else 2) * 19 * 7 * 300 * 3
        assert r["tops"] == pytest.approx(operations / r["seconds"] / 1e12)


def test_epilogues_and_data_pass(bench):
    suite = """
        type      out_type  shape   data                            bias    activation
        f64,f32   -         9x33x40 normal                          no,yes  relu,gelu,gelu_tanh,silu
        bf16      bf16,f32  9x33x40 normal                          yes     gelu
        i8,i64    -         9x33x40 normal,small                    yes     relu
        f32,f16   -         9x33x40 positive,wide,cancelling,small  no      none
    """
    assert [r["status"] for r in bench.json(suite=suite)["results"]] == ["passed"] * (16 + 2 + 4 + 8)


@pytest.mark.parametrize("layout", ["NN", "TT"])
def test_cancelling_data_cancels(bench, layout):
    """With alpha off by 2^-11, the error shows how large the result is beside abs(A) abs(B)."""
    options = ("--shape", "8x8x4096", "--layout", layout, "--data", "positive,cancelling", "--accuracy", "tf32")
    positive, cancelling = bench.json(*options, env=bench.fault("eleven-bits"))["results"]
    assert positive["error"] == pytest.approx(2**-11, rel=0.05)
    assert cancelling["error"] < 0.1 * 2**-11


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ("short-k", ["--type", "f64,f32,f16,bf16,i8,i64,c64"]),
        ("nan", []),
        ("only-once", []),
        ("last-batch", ["--batch", "50", "--type", "f32,i32"]),
        ("no-bias", ["--bias", "--type", "f32,i32"]),
        ("no-activation", ["--activation", "relu,gelu,silu"]),
        ("one-b", ["--groups", "5"]),
        ("last-batch", ["--groups", "5", "--groups-along", "m,k"]),
        ("first-rows", ["--a-rows", "60"]),
        ("other-gate", ["--gate", "halves,interleaved", "--type", "f32,bf16"]),
        ("no-activation", ["--gate", "halves", "--activation", "silu"]),
        ("eleven-bits", ["--accuracy", "default,fast,strict"]),
    ],
)
def test_a_wrong_result_fails(bench, fault, options):
    document = bench.json("--shape", "40x50x30", *options, env=bench.fault(fault), status=1)
    assert {r["status"] for r in document["results"]} == {"wrong"}
    assert "WRONG" in bench.run("--shape", "40x50x30", *options, env=bench.fault(fault)).stdout


def test_groups_rows_and_gates_pass(bench):
    suite = """
        type      scales  weights  shape      layout  groups  groups_along  a_rows  gate                     bias
        f32,bf16  -       -        50x34x300  NT,TN   7       m             none,9  none,halves,interleaved  yes
        f64,i8    -       -        9x34x700   TN      5,900   k             -       -                        no
        e4m3      blocks  -        50x34x300  NT      7       m             9       halves                   no
        i8        zeros   -        50x34x300  NT      7       m,k           -       interleaved              yes
        f16       -       int4     50x34x300  NT      7       m             90      halves                   no
    """
    results = bench.json("--activation", "relu", suite=suite)["results"]
    assert [r["status"] for r in results] == ["passed"] * (24 + 4 + 1 + 2 + 1)
    assert [results[-1][key] for key in ("batch", "groups", "groups_along", "a_rows", "gate")] == [
        1,
        7,
        "m",
        90,
        "halves",
    ]
    assert results[-1]["tops"] == pytest.approx(2 * 50 * 34 * 300 / results[-1]["seconds"] / 1e12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--groups", "2", "--batch", "2"], "groups or a batch"),
        (["--groups-along", "k"], "there are no groups"),
        (["--gate", "halves"], "needs it even"),
        (["--groups", "2", "--data", "softmax"], "softmax data is not for groups"),
    ],
)
def test_groups_and_gates_that_make_no_sense_are_refused(bench, options, message):
    done = bench.run("--shape", "8x7x8", *options)
    assert done.returncode == 2 and message in done.stderr


def test_a_modulus_is_checked_and_named(bench):
    options = "--shape", "9x10x300", "--type", "i64", "--bias", "--modulus", f"none,251,{2**63}"
    results = bench.json(*options)["results"]
    assert [(r.get("modulus"), r["status"]) for r in results] == [(None, "passed"), (251, "passed"), (2**63, "passed")]
    assert "for integer types" in bench.run("--shape", "8x8x8", "--modulus", "7").stderr


def test_a_refusal_is_listed_and_the_rest_runs(bench):
    results = bench.json("--shape", "8x8x8", "--accuracy", "strict,default", env=bench.fault("refuse"))["results"]
    assert [r["status"] for r in results] == ["refused", "passed"]
    done = bench.run("--shape", "8x8x8", "--accuracy", "strict", env=bench.fault("refuse"))
    assert done.returncode == 1 and "nothing was timed" in done.stderr


def test_a_device_fault_ends_the_run_with_whole_json_and_no_plot(bench, tmp_path):
    plot = tmp_path / "plot.svg"
    plot.write_text("the old plot")
    assert bench.json("--shape", "8x8x8,9x9x9", "--plot", plot, env=bench.fault("device"), status=1)["results"] == []
    assert plot.read_text() == "the old plot" and list(tmp_path.iterdir()) == [plot]


def test_kernels_are_forced_by_name_and_pattern(bench):
    auto, *forced = bench.json("--shape", "40x40x40", "--kernel", "auto,*")["results"]
    assert auto["forced_kernel"] is None and auto["kernel"] in [r["kernel"] for r in forced]
    assert all(r["kernel"] == r["forced_kernel"] for r in forced)
    unknown, after = bench.json("--shape", "8x8x8", "--kernel", "missing,auto", status=1)["results"]
    assert unknown["status"] == "failed" and "missing" in unknown["note"] and after["status"] == "passed"


def test_options_replace_columns_and_filters_choose_rows(bench):
    suite = "\ufeff# note\r\nclass name m n k layout\r\na one 2 3 4 NN\r\n\r\nb two 5 6 7 NT\r\nb three 1 1 1 TN\r\n"
    results = bench.json("--class", "b", "--name", "t?o,one", "--layout", "TT", suite=suite)["results"]
    assert [(r["name"], r["m"], r["n"], r["k"], r["layout"]) for r in results] == [("two", 5, 6, 7, "TT")]


def test_operands_too_large_fail_alone(bench):
    huge, small = bench.json("--shape", "4000000000x4000000000x9,4x4x4", status=1)["results"]
    assert huge["status"] == "failed" and "GB" in huge["note"] and small["status"] == "passed"


@pytest.mark.parametrize(
    ("options", "suite", "status", "words"),
    [
        (["--shape", "4x4"], None, 2, "'4x4' is not a shape"),
        (["--type", "f32,f8"], None, 2, "'f8'"),
        (["--layout", "NX"], None, 2, "layout is 'NX'"),
        (["--type", "f64", "--out-type", "f32"], None, 2, "f64 cannot be f32"),
        (["--type", "i32", "--data", "wide"], None, 2, "wide data"),
        (["--rounds", "0"], None, 2, "--rounds"),
        (["--pause", "-1"], None, 2, "--pause"),
        (["--class", "large"], None, 2, "--suite"),
        (["--shape", "4x4x4"], "", 2, "not both"),
        (["--suite", "/nonexistent/suite.tsv"], None, 1, "cannot open /nonexistent/suite.tsv"),
        (["--plot", "/nonexistent/plot.svg"], None, 1, "/nonexistent/plot.svg"),
        ([], "m n k colour\n", 1, "'colour'"),
        ([], "m n\n", 1, "m, n and k"),
        ([], "m n k\n1 2 3\n1 2\n", 1, "line 3"),
        ([], "m n k\n1 -2 3\n", 1, "n is '-2'"),
        (["--class", "b"], "class shape\na 1x1x1\n", 1, "no rows that match"),
    ],
)
def test_bad_input_is_named_before_anything_runs(bench, options, suite, status, words):
    done = bench.run(*options, suite=suite)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr


def test_a_named_peer_that_is_missing_is_an_error(bench):
    done = bench.run("--shape", "4x4x4", peers=True, env={"TILEMM_BENCH_OPENBLAS": "/nonexistent/libopenblas.so"})
    assert done.returncode == 1 and "TILEMM_BENCH_OPENBLAS" in done.stderr


@pytest.mark.parametrize(("peer", "types"), [("OpenBLAS", "f32,f64,c64,c128"), ("BLIS", "f32,c128"), ("oneDNN", "i8")])
def test_cpu_peers_compute_the_same_product(bench, peer, types):
    others = {f"TILEMM_BENCH_{name.upper()}": "none" for name in ("OpenBLAS", "BLIS", "oneDNN") if name != peer}
    options = ("--type", types, "--shape", "33x17x20,1x9x5,6x4x1", "--layout", "NT,TN", "--batch", "2")
    document = bench.json(*options, peers=True, env={**others, "VIRTUAL_ENV": sys.prefix})
    if not document["peers"]:
        pytest.skip(f"{peer} is not installed")
    assert {r["peer"] and r["peer"]["name"] for r in document["results"]} == {peer}


def test_cublas_is_called_rightly_and_timed_by_events(bench):
    options = ("--type", "f64,f32,f16,bf16,i8,c64,c128", "--shape", "8x12x4", "--layout", "NT,TN", "--batch", "1,2")
    document = bench.json(*options, "--accuracy", "default,tf32", "--burst", "1", peers=True, env=bench.mock_gpu())
    assert document["peers"] == [{"name": name, "version": "13.1.2"} for name in ("cuBLAS", "cuBLASLt")]
    assert len(document["results"]) == 9 * 4
    for r in document["results"]:
        assert r["graph"] and r["peer"]["graph"] and r["seconds"] == pytest.approx(10e-6)
        assert r["ratio"] == pytest.approx(1.5 if r["accuracy"] == "tf32" else 2.5)


def test_cublaslt_is_the_peer_where_it_is_faster(bench):
    options = ("--type", "f64,f32,f16,bf16,i8,c64,c128", "--shape", "8x12x4", "--layout", "NT,TN", "--batch", "1,3")
    for r in bench.json(*options, "--burst", "1", peers=True, env=bench.mock_gpu())["results"]:
        name, ratio = ("cuBLASLt", 2) if r["batch"] == 3 else ("cuBLAS", 2.5)
        assert r["peer"]["name"] == name and r["ratio"] == pytest.approx(ratio)


@pytest.mark.parametrize(
    "options, peer",
    [("--type e4m3 --scales none,tensor,rows,blocks,groups", "cuBLASLt"), ("--type f16 --weights int4,int8", "cuBLAS")],
)
def test_quantised_products_have_peers_that_are_right(bench, options, peer):
    words = [*options.split(), "--shape", "20x300x700", "--layout", "NT"]
    results = bench.json(*words, peers=True, env=bench.mock_gpu())["results"]
    assert len(results) > 1 and all(r["status"] == "passed" and r["peer"]["name"] == peer for r in results)


def test_a_peers_refusal_leaves_the_result_without_a_ratio(bench):
    document = bench.json("--type", "i8", "--shape", "8x7x4,8x8x4", peers=True, env=bench.mock_gpu())
    refused, taken = document["results"]
    assert refused["status"] == "passed" and refused["ratio"] is None and "MOCK_REFUSAL" in refused["note"]
    assert taken["ratio"] and document["classes"][0]["shapes"] == 1


def test_classes_are_geometric_means_and_the_plot_has_each_row(bench, tmp_path):
    suite = "class name shape host\na <&> 8x8x8 yes\na two 30x9x50 yes\nb three 4x4x4 yes\n"
    document = bench.json("--plot", tmp_path / "plot.svg", suite=suite, peers=True, env=bench.mock_gpu())
    one, two, _ = (r["ratio"] for r in document["results"])
    first, second = document["classes"]
    assert (first["class"], first["shapes"], second["class"]) == ("a", 2, "b")
    assert (first["geometric_mean"], first["least"]) == pytest.approx((math.sqrt(one * two), min(one, two)))
    texts = "".join(xml.parse(tmp_path / "plot.svg").getroot().itertext())
    assert all(words in texts for words in ("Mock <GPU>", "<&>, f32 host", "three", f"{two:.2f}x cuBLAS"))


def test_overhead_is_checked_too(bench):
    results = bench.json("--overhead", "--shape", "8x8x8", peers=True, env=bench.mock_gpu())["results"]
    assert [r["library"] for r in results] == ["tilemm", "cuBLAS", "cuBLASLt"]
    assert all(r["first_seconds"] > 0 and r["call_seconds"] > 0 for r in results)
    done = bench.run("--overhead", env=bench.fault("short-k"))
    assert done.returncode == 1 and "outside the error bound" in done.stderr


def test_the_method_follows_the_options(bench):
    method = bench.json("--shape", "8x8x8", "--rounds", "2", "--burst", "1", "--pause", "3")["method"]
    assert (method["rounds"], method["burst_seconds"], method["pause_seconds"]) == (2, 0.001, 0.003)
