"""Variables as Octave 7's `save` writes them. A '~' stands for the end of a line."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

VARIABLES = {
    "matrix~# rows: 3~# columns: 2~ 0 1~ 1 -2.5~ 2 4": [[0, 1], [1, -2.5], [2, 4]],
    "global matrix~# rows: 1~# columns: 2~ 1 2": [[1, 2]],
    "bool matrix~# rows: 2~# columns: 2~ 0 0~ 1 1": [[0, 0], [1, 1]],
    "complex matrix~# rows: 1~# columns: 2~ (1,2) (5.5,-4)": [[1 + 2j, 5.5 - 4j]],
    "int32 matrix~# ndims: 2~ 2 3~ 1~ 4~ 2~ 5~ 3~ 6": [[1, 2, 3], [4, 5, 6]],
    "diagonal matrix~# rows: 3~# columns: 3~1~1~1": np.eye(3),
    "complex diagonal matrix~# rows: 2~# columns: 3~(0,1)~(0,2)": [[1j, 0, 0], [0, 2j, 0]],
    "permutation matrix~# size: 3~# orient: c~2~3~1": np.eye(3)[:, [1, 2, 0]],
    "sparse matrix~# nnz: 3~# rows: 2~# columns: 3~1 1 1~2 2 3~1 3 2": [[1, 0, 2], [0, 3, 0]],
    "sparse complex matrix~# nnz: 2~# rows: 2~# columns: 2~1 1 (0,1)~2 2 (2,0)": [[1j, 0], [0, 2]],
    "uint8 scalar~7": [[7]],
    "complex scalar~(2,3)": [[2 + 3j]],
}


def saved(variable):
    return f"# Created by Octave 7.3.0~# name: x~# type: {variable}~~~".replace("~", "\n")


@pytest.mark.parametrize("variable", VARIABLES)
def test_every_kind_of_matrix(tilemm, variable):
    expected = VARIABLES[variable]
    assert_array_equal(tilemm.read(tilemm.write("a.txt", saved(variable)), len(expected[0])), expected)
    assert "warning" not in tilemm.notes


def test_options_for_a_table_leave_the_other_file_alone(tilemm):
    name = tilemm.write("a.txt", saved("complex scalar~(2,3)"))
    assert_array_equal(
        tilemm.product(name, tilemm.write("b.csv", "0,5;2\n"), "--decimal", ",", "--delimiter", ";"),
        [[1 + 1.5j, 4 + 6j]],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (saved("scalar~1") * 2, "more than one Octave variable"),
        (saved("matrix~# rows: 3~# columns: 1~ 1~ 2"), "ends after 2 rows"),
        (saved("int8 matrix~# ndims: 2~ 2 1~ 1"), "ends after 1 of its 2 entries"),
        (saved("matrix~# ndims: 3~ 1 1 2~ 1~ 2"), "more than two dimensions"),
        (saved("double_range~# base, limit, increment~1 3 1"), "such as [x] of a range x"),
        (saved("string~# elements: 1~# length: 2~12"), "is an Octave string"),
        (saved("diagonal matrix~1~1"), "do not give its size"),
    ],
)
def test_other_variables_are_refused(tilemm, text, cause):
    assert cause in tilemm.refusal(tilemm.write("a.txt", text))
