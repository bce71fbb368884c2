import numpy as np
import pytest
from numpy.testing import assert_array_equal

COORDINATE = "%%MatrixMarket matrix coordinate real general\n"


def example(field, symmetry):
    rng = np.random.default_rng(3)
    full = rng.integers(-9, 9, (2, 4, 4))
    full = {"real": full[0] / 4, "integer": full[0], "complex": full[0] + 1j * full[1], "pattern": full[0] % 2}[field]
    lower = np.tril(full, -1)
    if symmetry == "general":
        return full[:3]
    if symmetry == "skew-symmetric":
        return lower - lower.T
    if symmetry == "hermitian":
        return lower + lower.T.conj() + np.diag(full.diagonal().real)
    return np.tril(full) + lower.T


def market_text(matrix, layout, field, symmetry):
    rows, cols = matrix.shape
    below = {"general": -cols, "skew-symmetric": 1}.get(symmetry, 0)
    lines = []
    for row, col in [(row, col) for col in range(cols) for row in range(rows) if row - col >= below]:
        value = matrix[row, col]
        text = {"complex": f"{value.real} {value.imag}", "pattern": ""}.get(field, f"{value}")
        if layout == "array":
            lines.append(text)
        elif value:
            lines.append(f"{row + 1} {col + 1} {text}")
    sizes = f"{rows} {cols}" if layout == "array" else f"{rows} {cols} {len(lines)}"
    return "\n".join([f"%%MatrixMarket matrix {layout} {field} {symmetry}", sizes, *lines, ""])


KINDS = [
    (layout, field, symmetry)
    for layout in ["array", "coordinate"]
    for field in ["real", "integer", "complex"]
    for symmetry in ["general", "symmetric", "skew-symmetric", "hermitian"]
] + [("coordinate", "pattern", "general"), ("coordinate", "pattern", "symmetric")]


@pytest.mark.parametrize(("layout", "field", "symmetry"), KINDS)
def test_every_field_and_symmetry(tilemm, layout, field, symmetry):
    matrix = example(field, symmetry)
    name = tilemm.write("a.mtx", market_text(matrix, layout, field, symmetry))
    assert_array_equal(tilemm.read(name, 4), matrix, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "%%matrixMARKET Matrix Coordinate REAL General\r\n% c\r\n\r\n  2\t2   3\r\n"
        "\r\n 1 1 5.\r\n% d\r\n2 1 -1.5E1\r\n2 2 .5",
        "\ufeff%MatrixMarket matrix array double general\n2 2\n5 -15\n0 0.5\n",
        "%%MatrixMarket matrix array real general\n2 2\n0.5D+01\n-0.15E 02\n0.0q0\n50.0-002\n",
        (COORDINATE + "2 2 3\n1 1 5\n2 1 -15\n2 2 0.5\n").encode("utf-16"),
    ],
)
def test_free_format(tilemm, text):
    assert_array_equal(tilemm.read(tilemm.write("a.dat", text), 2), [[5, 0], [-15, 0.5]])
    assert tilemm.notes == ""


def test_banner_with_no_break_spaces_is_not_taken_for_a_comment(tilemm):
    name = tilemm.write("a.txt", COORDINATE.replace(" ", "\xa0") + "2 2 1\n1 1 1\n")
    assert "line 1: the banner holds a character that is not ASCII" in tilemm.refusal(name)


def test_repeated_entries_are_summed_with_a_note(tilemm):
    assert_array_equal(tilemm.read(tilemm.write("a.mtx", COORDINATE + "1 1 2\n1 1 2\n1 1 3\n"), 1), [[5]])
    assert "line 4" in tilemm.notes


def test_symmetric_file_may_repeat_entries_of_both_sides(tilemm):
    name = tilemm.write("a.mtx", COORDINATE.replace("general", "symmetric") + "3 3 3\n2 1 1\n1 3 5\n2 1 2\n")
    assert_array_equal(tilemm.read(name, 3), [[0, 3, 5], [3, 0, 0], [5, 0, 0]])
    assert "line 5" in tilemm.notes


def test_symmetric_file_may_hold_the_upper_side(tilemm):
    name = tilemm.write("a.mtx", COORDINATE.replace("general", "symmetric") + "2 2 1\n1 2 7\n")
    assert_array_equal(tilemm.read(name, 2), [[0, 7], [7, 0]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 2 1\n1 1 1\n", "line 1: there is no banner"),
        (COORDINATE.replace("real", "rational"), "line 1: the banner's field is 'rational'"),
        (COORDINATE.replace(" general", ""), "line 1: the banner lacks its symmetry"),
        (COORDINATE, "ends before its line of sizes"),
        (COORDINATE + "2 2\n", "line 2: the number of entries is missing"),
        (COORDINATE + "-2 2 0\n", "line 2: the number of rows is '-2'"),
        (COORDINATE + "2000000000 2000000000 1\n1 1 1\n", "line 2: 2000000000 x 2000000000 elements of f64 need"),
        (COORDINATE + "2 2 2\n1 1 1\n", "line 3: the file ends after 1 of its 2 entries"),
        (COORDINATE + "2 2 1\n1 1 1\n2 2 1\n", "line 4: there are more than the 1 entries"),
        (COORDINATE + "2 2 1\n0 1 1\n", "line 3: the row is '0'"),
        (COORDINATE + "2 2 1\n1 3 1\n", "line 3: the column is '3'"),
        (COORDINATE + "2 2 2\n1 1\n2 2 1\n", "line 3: the value is missing"),
        (COORDINATE + "2 2 1\n1 1 1 2\n", "line 3: '2' follows a complete real entry"),
        (COORDINATE + "2 2 1\n1 1 1,5\n", "line 3: '1,5' is not a number"),
        (COORDINATE.replace("real", "integer") + "2 2 1\n1 1 1.5\n", "line 3: '1.5' is not a whole number"),
        (COORDINATE.replace("general", "symmetric") + "2 3 0\n", "line 2: a symmetric matrix must be square"),
        (COORDINATE.replace("general", "symmetric") + "2 2 2\n2 1 1\n1 2 1\n", "line 4: element (1, 2) is given twice"),
        (COORDINATE.replace("general", "skew-symmetric") + "2 2 1\n1 1 1\n", "line 3: the diagonal"),
        (COORDINATE.replace("real general", "complex hermitian") + "2 2 1\n1 1 1 1\n", "line 3: the diagonal"),
        (COORDINATE.replace("coordinate", "array") + "2 2\n1\n2\n3\n", "line 5: the file ends after 3 of its 4"),
        (COORDINATE.replace("coordinate real", "array pattern") + "1 1\n", "a pattern must be in coordinate format"),
    ],
)
def test_broken_file_is_refused_with_its_line(tilemm, text, cause):
    assert cause in tilemm.refusal(tilemm.write("a.mtx", text))
