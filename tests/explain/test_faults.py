"""Faults in the kernel, mistakes on the command line, and the page."""

from html.parser import HTMLParser

import pytest
from explaining import KERNELS, LADDER, NO_TOOLKIT, explain, mark, run

FAULTS = KERNELS / "faults.cu"


@pytest.mark.parametrize(
    ("kernel", "kind", "words"),
    [
        ("past_shared", "out-of-bounds", "tile[32]"),
        ("before_global", "out-of-bounds", "out[-1]"),
        ("wrapped_index", "out-of-bounds", "out[4294967295]"),
        ("past_private", "out-of-bounds", "index 4"),
        ("past_private_by_pointer", "out-of-bounds", "sums[4]"),
        ("past_private_struct", "out-of-bounds", "sums"),
        ("past_private_vector", "out-of-bounds", "pair"),
        ("past_its_bounds", "bad-launch", "__launch_bounds__ allows 16"),
        ("too_much_shared", "bad-launch", "49156 bytes"),
        ("no_dynamic_memory", "out-of-bounds", "--shared"),
        ("null_pointer", "out-of-bounds", "no buffer"),
        ("misaligned", "misaligned", "8 bytes past"),
        ("guarded_barrier", "divergent-barrier", "thread 16 has returned"),
        ("two_barriers", "divergent-barrier", "at another"),
        ("two_writers", "race", "out[0]"),
        ("two_vector_writers", "race", "out[0]"),
        ("two_blocks", "race", "another block"),
        ("lanes_without_syncwarp", "race", "__syncwarp"),
        ("divides_by_zero", "trap", "by zero"),
        ("fails_assertion", "trap", "threadIdx.x < 8"),
        ("endless", "endless-loop", "does not finish"),
    ],
)
def test_fault(kernel, kind, words):
    (fault,) = explain(FAULTS, "--kernel", kernel, grid="2" if kernel == "two_blocks" else "1", args="[32]")["faults"]
    assert (fault["kind"], fault["line"]) == (kind, mark(FAULTS, kernel))
    assert words in fault["message"]


def test_empty_loop():
    (fault,) = explain(FAULTS, "--kernel", "empty_loop", args="[32]")["faults"]
    assert fault["kind"] == "endless-loop"
    assert mark(FAULTS, "empty_loop") - fault["line"] in (0, 1)  # g++ gives an empty loop no line of its own


@pytest.mark.parametrize(
    "kernel", ["same_value", "neighbouring_bytes", "helper_of_the_same_name", "pointers_to_privates"]
)
def test_no_fault(kernel):
    report = explain(FAULTS, "--kernel", kernel, args="[32]")
    assert report["accesses"]
    assert report["faults"] == []


@pytest.mark.parametrize(
    ("kernel", "name", "words"), [("with_ptx", "ptx", "PTX"), ("with_tensor_cores", "wmma", "tensor")]
)
def test_what_it_cannot_run_without_a_toolkit(kernel, name, words):
    path = KERNELS / "program.cu"
    result = run(path, "-I", KERNELS / "include", "--kernel", kernel, args="[32]")
    assert (result.returncode, result.stdout) == (1, "")
    assert f"program.cu:{mark(path, name)}: cannot run" in result.stderr
    assert words in result.stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("__global__ void f(float *x) {\n x[0] = missing;\n}", "bad.cu:2:"),
        ("__global__ void f(float *x) {\n x[0 = 1;\n}", "bad.cu:2:"),
        ("__global__ void f(float *x) {\n __shared__ float s[SIZE];\n x[0] = s[0];\n}", "'SIZE'"),
        ('#include "absent.h"\n__global__ void f(float *x) { x[0] = FROM_IT; }', "absent.h was not found"),
        ('#include "/absent.h"\n__global__ void f(float *x) {}', "absent.h"),
        ("int main() {}", "no __global__ function"),
        ("template <int N> __global__ void f(float *x) {}", "--kernel 'name<16>'"),
    ],
)
def test_bad_source_leaves_nothing_behind(tmp_path, source, words):
    (tmp_path / "bad.cu").write_text(source)
    environment = {**NO_TOOLKIT, "TMPDIR": str(tmp_path)}
    result = run(tmp_path / "bad.cu", "--plot", tmp_path / "page.html", args="[1]", env=environment)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr
    assert "_explain" not in result.stderr.replace(str(tmp_path), "")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.cu"]


@pytest.mark.parametrize(
    ("options", "launch", "words"),
    [
        ([], {"shape": None}, "needs --shape"),
        ([], {"args": "A,B,C"}, "takes 6 arguments"),
        ([], {"args": "A,B,m,C,n,k"}, "'c' is a pointer"),
        ([], {"args": "A,B,C,m,n,1.5"}, "cannot hold 1.5"),
        ([], {"args": "A,B,C,m,n,Q"}, "'Q'"),
        ([], {"args": "[0]"}, "[N]"),
        ([], {"grid": "0"}, "--grid"),
        ([], {"grid": "1,2,3,4"}, "X[,Y[,Z]]"),
        ([], {"block": "64,64"}, "1024 threads"),
        (["--banks", "24"], {}, "power of two"),
        (["--plot", LADDER / "02_naive_coalesced.cu"], {}, "overwrite"),
    ],
)
def test_wrong_usage(options, launch, words):
    result = run(LADDER / "02_naive_coalesced.cu", *options, **{"shape": "4x4x4", **launch})
    assert result.returncode == 2
    assert words in result.stderr


def test_kernel_must_be_named_and_exist():
    several, absent = run(FAULTS, args="[1]"), run(FAULTS, "--kernel", "absent", args="[1]")
    assert (several.returncode, absent.returncode) == (2, 1)
    assert "past_shared, before_global" in several.stderr
    assert "past_shared, before_global" in absent.stderr


def test_missing_compiler():
    result = run(FAULTS, args="[1]", env={**NO_TOOLKIT, "TILEMM_CXX": "no-such-compiler"})
    assert result.returncode == 1
    assert "needs g++" in result.stderr


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_page_is_escaped_and_self_contained(tmp_path):
    comment = '// </table><script>alert("&amp;")</script>'
    source = tmp_path / "<i>.cu"
    source.write_text(comment + "\n" + (LADDER / "05_transposed.cu").read_text())
    result = run(source, "-I", LADDER, "--plot", tmp_path / "p.html", grid="4,4", block="16,16", shape="64x64x48")
    assert result.returncode == 0
    assert "a compiler may merge" in result.stdout
    assert "Traced all 16 blocks" in result.stdout
    page = Page((tmp_path / "p.html").read_text())
    assert comment in page.text
    assert not {"script", "i", "link", "img"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert "wavefront 8" in page.text
    assert "sector 4" in page.text
    assert "offset 784 = 16 \N{MULTIPLICATION SIGN} 48 + 16" in page.text  # block (2,1)'s second tile of A
