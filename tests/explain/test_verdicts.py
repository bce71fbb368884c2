"""A wrong product is never called right, and the report says where it began. A right one gets no alarm."""

import pytest
from explaining import KERNELS, assert_right, explain, line_of

SOURCE = KERNELS / "verdicts.cu"


def product(*options, k=48, factors="2,3", **macros):
    defined = [f"-D{name}={value}" for name, value in macros.items()]
    return explain(
        SOURCE, *defined, *options, grid="2", block="16,16", args=f"A,B,C,m,n,k,{factors}", shape=f"16x32x{k}"
    )


@pytest.mark.parametrize(
    ("macros", "words"),
    [
        ({"START": ""}, "uses sum before it is set"),
        ({"RESULT": "alpha * sum"}, "beta is ignored"),
        ({"RESULT": "alpha * sum + c[row * n + column]"}, "where beta should scale it"),
        ({"RESULT": "sum + beta * c[row * n + column]"}, "alpha is ignored"),
        ({"RESULT": "sum", "B_AT": "column * k + i"}, "alpha and beta are ignored"),
        ({"SKIPS": "i / 16 == 1"}, "they lack k = 16 to 31"),
        ({"SKIPS": "i % 16 == 15"}, "they lack k = 15 of every tile of 16"),
        ({"B_AT": "(i < 32 ? i : i - 16) * n + column"}, "for k = 32 to 47 they use B's tile of k = 16 to 31"),
    ],
)
def test_cause(macros, words):
    (fault,) = product(**macros)["faults"]
    assert (fault["kind"], fault["line"]) == ("wrong-result", line_of(SOURCE, "T(RESULT)"))
    assert words in fault["message"]


@pytest.mark.parametrize("factors", ["1,0", "1.1,0.3"])
@pytest.mark.parametrize(("type_name", "k"), [("half", 4096), ("__nv_bfloat16", 1024)])
def test_one_lost_term_shows_in_16_bits(type_name, k, factors):
    assert_right(product(k=k, factors=factors, T=type_name))
    assert product(k=k, factors=factors, T=type_name, SKIPS="i == k - 1")["product"]["status"] == "wrong"


def test_a_transposed_operand_is_right_unless_the_layout_is_given():
    report = product(B_AT="column * k + i")
    assert_right(report)
    assert "B stored by columns" in report["product"]["note"]
    (fault,) = product("--layout", "NN", B_AT="column * k + i")["faults"]
    assert "right for --layout NTN" in fault["message"]


def test_a_kernel_that_adds_a_bias_is_neither_right_nor_wrong(tmp_path):
    source = tmp_path / "bias.cu"
    source.write_text("__global__ void f(float *a, float *b, float *c, float *bias) { *c = *a * *b + *bias; }")
    report = explain(source, block="1", args="A,B,C,[1]", shape="1x1x1")
    assert (report["faults"], report["product"]["status"]) == ([], "unchecked")
    assert "reads bias" in report["product"]["note"]


def test_a_stale_buffer_is_named():
    options = ["-D", "LAST_HALF=1"]
    (fault,) = explain(KERNELS / "double_buffer.cu", *options, grid="2", block="16,16", shape="16x32x48")["faults"]
    assert "for k = 32 to 47 they use the tiles of k = 16 to 31" in fault["message"]
    assert "again before it is refilled" in fault["message"]
