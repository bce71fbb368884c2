"""Fuzzes the validation and planning of problems."""

from fuzzing import LIB, ROOT, clang, fuzz


def right_problem(type_code, scalings=()):
    """A batch of 2 products, 3 x 4 x 5 with C and a bias, in the encoding of problems.c."""
    is_quantised = type_code > 10 or bool(scalings)
    out = 2 if is_quantised else 7 if type_code in (5, 6) else type_code
    a, b, d = [4, 0, 5, 1, 15, type_code, 0], [40, 0, 4, 1, 20, type_code, 0], [80, 0, 4, 1, 12, out, 0]
    c, bias = [120, 0, 1, 3, 12, out, 0], [160, 0, 0, 1, 0, out, 0]
    return bytes([0, 3, 4, 5, 2, 3, 1, *a, *b, *d, *c, *bias, 1, 4, 0, 0, 0, 0, *scalings])


def grouped_problem(along_k, scalings=(0, 0)):
    """The same sizes in 2 groups. Groups of rows also have rows by index and a gate."""
    inputs = 11 if any(scalings) else 2
    a, b = [4, 0, 5, 1, 0, inputs, 0], [40, 0, 8, 1, 0 if along_k else 40, inputs, 0]
    d, c, bias = [80, 0, 4, 1, 12 * along_k, 2, 0], [120, 0, 1, 3, 0, 2, 0], [160, 0, 0, 1, 8, 2, 0]
    ends, rows = [1, *[2] * 7], [6, 0, *[3] * 6]
    more = [3, *ends] if along_k else [29, *ends, *rows, 7, 1]
    return bytes([0, 3, 4, 5, 2, 3, 1, *a, *b, *d, *c, *bias, 1, 4, 0, 0, 0, 0, *scalings, *more])


def test_no_problem_breaks_the_library(tmp_path):
    layers = "base", "job", "staging", "lowering", "quantised", "api", "cpu"
    sources = [ROOT / "tests/fuzz/problems.c", *(file for layer in layers for file in ROOT.glob(f"src/{layer}/*.c"))]
    clang(tmp_path, *sources, LIB / "libtilemm.a", "-o", "fuzzer")  # the kernels come from the library
    blocks, zeros = [1, 180, 0, 3, 1, 9, 2, 0, 1, 2], [1, 190, 0, 1, 0, 0, 5, 0]
    scaled = right_problem(11, [*blocks, 0, *blocks]), right_problem(5, [*blocks[:-1], 0, *zeros])
    shared = [1, 180, 0, 3, 1, 0, 2, 0, 1, 2, 0]
    grouped = [grouped_problem(along_k, scalings) for along_k in (0, 1) for scalings in ((0, 0), shared * 2)]
    fuzz(tmp_path, [*map(right_problem, range(1, 13)), *scaled, *grouped], 200_000, "-max_len=200")
