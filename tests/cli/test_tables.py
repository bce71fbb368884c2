"""Text tables as other programs save them, and broken ones."""

import random
import struct
from decimal import Decimal, getcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

MATRIX = np.array([[1.5, -2, 3], [4, 5000.25, -0.125]])
CSV = "1.5,-2,3\n4,5000.25,-0.125\n"
TSV = CSV.replace(",", "\t")
SPACES = CSV.replace(",", " ")
EUROPEAN = "1,5;-2;3\n4;5000,25;-0,125\n"

PLAIN = {
    "comma": CSV,
    "tab": TSV,
    "space": SPACES,
    "semicolon": CSV.replace(",", ";"),
    "bar": CSV.replace(",", "|"),
    "comma and space": CSV.replace(",", ", "),
    "comma and tab": CSV.replace(",", ",\t"),
    "aligned": "   1.5     -2\t   3  \n     4  5000.25  -0.125\n",
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": '"1,5",-2,3\n4,"5000,25","-0,125"\n',
    "all quoted": '"1.5","-2","3"\n"4","5000.25","-0.125"\n',
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last newline": CSV.strip(),
    "dos end mark": CSV + "\x1a",
    "utf-8 mark": CSV.encode("utf-8-sig"),
    "utf-16": TSV.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "utf-16 unmarked": CSV.encode("utf-16-le"),
    "utf-32": CSV.encode("utf-32"),
    "comments": "# a, b\n\n% c\n1.5,-2,3 # d, e\n\n  # f\n4,5000.25,-0.125\n\n",
    "comments and spaces": "1.5 -2 3 # d e\n4 5000.25 -0.125 #\n",
    "spellings": "+15e-1,-2.,.3E1\n004,5.00025D+03,\u22120.125\n",
    "excel separator line": "sep=;\n" + EUROPEAN,
    "excel blank rows around": ",,\n" + CSV + ",,\n,,\n",
    "comments that are not rows": "#NOTE\n#m/s,km/h,m\n#N,3\n# saved by Excel,,\n####\n" + CSV + "#END\n",
    "octave ascii": " 1.50000000e+00 -2.00000000e+00 3.00000000e+00\n 4.00000000e+00 5.00025000e+03 -1.25000000e-01\n",
}

NOTED = {
    "header": ("a,b,c\n" + CSV, "line 1: skipped the header 'a,b,c'"),
    "latin-1 header": (("é;b;c\n" + EUROPEAN).encode("latin-1"), "skipped the header"),
    "header over two lines": ('"a\nx","b, ""y""",c\n' + CSV, "skipped the header"),
    "header with spaces": ("first one\tsecond one\tthird\n" + TSV, "skipped the header"),
    "title": ("Results for 2024\n\n" + CSV, "line 1: skipped the title 'Results for 2024'"),
    "numbered title": ("Table 1\n" + SPACES, "skipped the title 'Table 1'"),
    "title of two words": ("My matrix\n" + SPACES, "skipped the"),
    "excel title and header": ("Sales,,\n,,\na,b,c\n" + CSV, "line 3: skipped the header"),
    "excel margins": (",,,\n,1.5,-2,3\n,4,5000.25,-0.125\n", "empty cells that start"),
    "excel blank row inside": (CSV.replace("\n4", "\n,,\n4"), "line 2: warning"),
    "trailing delimiters": (CSV.replace("\n", ",\n"), "empty cells that end"),
    "labels": ("x,1.5,-2,3\ny z,4,5000.25,-0.125\n", "row labels, from 'x'"),
    "numbered labels": ("run 1\t1.5\t-2\t3\nrun 2\t4\t5000.25\t-0.125\n", "row labels, from 'run 1'"),
    "date labels": ("day,a,b,c\n2024-01-31,1.5,-2,3\n2024-02-29,4,5000.25,-0.125\n", "row labels"),
    "two label columns": ("p,q,a,b,c\nx,u,1.5,-2,3\nx,v,4,5000.25,-0.125\n", "2 columns of row labels"),
    "remarks": ("a,b,c,kind\n1.5,-2,3,oak\n4,5000.25,-0.125,ash 2\n", "line 2: skipped 1 column of text after"),
    "labels and remarks": ("p;a;b;c;q;day\nx;1,5;-2;3;u;2024-01-31\ny;4;5000,25;-0,125;v;2024-02-29\n", "2 columns of"),
    "pandas": (",0,1,2\n0,1.5,-2.0,3.0\n1,4.0,5000.25,-0.125\n", "skipped the header ',0,1,2'"),
    "pandas tabs": ("\t0\t1\t2\n0\t1.5\t-2.0\t3.0\n1\t4.0\t5000.25\t-0.125\n", "row labels"),
    "pandas spaces": (" 0 1 2\n0 1.5 -2.0 3.0\n1 4.0 5000.25 -0.125\n", "row labels"),
    "pandas names": (",a,b,c\n7,1.5,-2.0,3.0\n9,4.0,5000.25,-0.125\n", "row labels"),
    "pandas years": (",2019,2020,2021\nx,1.5,-2,3\ny,4,5000.25,-0.125\n", "skipped the header"),
    "pandas saved twice": (",Unnamed: 0,a,b,c\n0,0,1.5,-2,3\n1,1,4,5000.25,-0.125\n", "2 columns of row labels"),
    "pandas saved twice, with spaces": (' "Unnamed: 0" a b c\n7 0 1.5 -2 3\n3 1 4 5000.25 -0.125\n', "2 columns of"),
    "accounting": ('1.50 ,(2.00),3.00 \n4.00 ,"5,000.25 ",(0.125)\n', "read '(2.00)' as -2"),
    "accounting with commas": ("1,50;(2,00);3\n4;5.000,25;(0,125)\n", "read '(2,00)' as -2"),
    "r csv": ('"","V1","V2","V3"\n"1",1.5,-2,3\n"2",4,5000.25,-0.125\n', "row labels"),
    "r csv2": ('"";"V1";"V2";"V3"\n"1";1,5;-2;3\n"2";4;5000,25;-0,125\n', "row labels"),
    "r table": ('"a" "b" "c"\n"1" 1.5 -2 3\n"2" 4 5000.25 -0.125\n', "row labels"),
    "r table unquoted": ("V1 V2 V3\n1 1.5 -2 3\n2 4 5000.25 -0.125\n", "row labels"),
    "r table without header": ('"1" 1.5 -2 3\n"2" 4 5000.25 -0.125\n', "row labels"),
    "r years": ('"2019","2020","2021"\n' + CSV, "skipped the header"),
    "thousands commas": ('1.5,-2,3\n4,"5,000.25",-0.125\n', "read '5,000.25' as 5000.25"),
    "thousands points": ("1,5;-2;3\n4;5.000,25;-0,125\n", "as 5000.25"),
    "thousands spaces": ("1,5\t-2\t3\n4\t5 000,25\t-0,125\n", "as 5000.25"),
    "thousands fixed spaces": ("1,5;-2;3\n4;5\u202f000,25;-0,125\n", "as 5000.25"),
}

BROKEN = {
    "short row": ("1,2,3\n4,5\n6,7,8\n", "line 2: this row has 2 cells, and line 1 has 3"),
    "long row": ("1 2\n3 4 5\n", "line 2: this row has 3 cells"),
    "short first row": ("1\n2,3\n4,5\n", "line 2: this row has 2 cells"),
    "short first labelled row": ("a,1\nb,2,3\nc,4,5\n", "line 2: this row has 3 cells"),
    "empty cell": ("1,2,3\n4,,6\n", "line 2: column 2 is empty"),
    "empty cell between tabs": ("1\t\t3\n4\t\t6\n", "line 1: column 2 is empty"),
    "empty first cell": (",2,3\n4,5,6\n", "line 1: column 1 is empty"),
    "empty last cell": ("1,2,\n4,5,6\n", "line 1: column 3 is empty"),
    "empty named column": ("a,b,c\n1,2,\n4,5,\n", "line 2: column 3 is empty"),
    "empty first named column": ("a,b,c\n,2,3\n,5,6\n", "line 2: column 1 is empty"),
    "empty column after labels": ("x,,2\ny,,4\n", "line 1: column 2 is empty"),
    "empty cell in one column": ('1\n""\n2\n', "line 2: column 1 is empty"),
    "text in the first row": ("1,x,3\n4,5,6\n", "line 1: column 2, 'x', is not a number"),
    "text in the corner": ("x,2,3\n4,5,6\n7,8,9\n", "line 1: column 1, 'x', is not a number"),
    "text last, with no header": ("1,2,x\n3,4,y\n", "line 1: column 3, 'x', is not a number"),
    "text last in one row": ("a,b\n1,x\n3,4\n", "line 2: column 2, 'x', is not a number"),
    "number among remarks": ("a,b\n" + "1,x\n" * 70 + "3,4\n", "line 72: column 2 is the number '4'"),
    "text row inside": ("1,2\na,b\n3,4\n", "line 2: column 1, 'a'"),
    "missing": ("NA,NA\n1,2\n", "line 1: column 1 is 'NA', a missing value"),
    "error value like a comment": ("1,2\n#N/A,4\n5,6\n", "line 2: column 1 is '#N/A'"),
    "percentages": ("5%,1\n6%,2\n", "line 1: column 1, '5%', is not a number"),
    "two points": ("1,2\n3,1.2.3\n", "line 2: column 2, '1.2.3'"),
    "hexadecimal": ("1,2\n3,0x10\n", "line 2: column 2, '0x10'"),
    "open quote": ('1,2\n"3,4\n5,6"\n', "line 2"),
    "both marks": ("1,5;2\n3.5;4\n", "line 2: column 1, '3.5', does not have the decimal comma that line 1 has"),
    "comma of either kind": ("1,234\t5\n6\t7\n", "line 1: the comma in '1,234' may mark decimals or thousands"),
    "point of either kind": ("1.234;5\n6;7\n", "line 1: the point in '1.234' may mark decimals or thousands"),
    "numbers or labels": ("a b\n1 5 6\n2 7 8\n", "line 1: 'a b' has one cell fewer"),
    "too large": ("1,2\n3,1e999\n", "line 2: '1e999' is too large for f64"),
    "lines counted past crlf": ("# c\r\n\r\n1,2\r\n3,?\r\n", "line 4"),
    "empty": ("", "is empty"),
    "only comments": ("# nothing\n", "holds no numbers"),
    "only a header": ("a,b\n", "found no numbers"),
    "half a character": ("1,2\n".encode("utf-16")[:-1], "ends inside a character"),
    "workbook": (b"PK\x03\x04\x14\x00", "zip archive"),
    "binary": (b"\x01\x02\x00\x00\x00\x07", "neither text nor"),
    "error value of another language": ("1;2\n#N/D;1\n4;5\n", "line 2: column 1 is '#N/D'"),
    "error value in the first row": ("#¡DIV/0!;2\n4;5\n", "line 1: column 1 is '#¡DIV/0!'"),
    "error value in another script": ("1\t2\n#ЗНАЧ!\t#Н/Д\n", "line 2: column 1 is '#ЗНАЧ!'"),
    "error value of letters alone": ("1;2\n#YOK;1\n4;5\n", "line 2: column 1 is '#YOK'"),
    "error value in one column": ("1\n#WAARDE!\n4\n", "line 2: column 1 is '#WAARDE!'"),
    "error value between spaces": ("1 2\n3 #N/B\n", "line 2: column 2 is '#N/B'"),
    "number too wide for its column": ("1,2\n####,4\n", "line 2: column 1 is '####'"),
    "millions cut at the decimal comma": ("6.193.635,37\n6.116.950,30\n", "for one column with decimal commas"),
    "two signs": ("1,2\n(-3),4\n", "line 2: column 1, '(-3)'"),
    "half a surrogate pair": (b"\xff\xfe1\0\0\xd82\0", "holds an invalid character"),
}


@pytest.mark.parametrize("name", PLAIN)
def test_ordinary_file_reads_as_the_clean_one(tilemm, name):
    assert_array_equal(tilemm.read(tilemm.write("a.txt", PLAIN[name]), 3), MATRIX, strict=True)
    assert tilemm.notes == ""


@pytest.mark.parametrize("name", NOTED)
def test_what_is_skipped_is_noted(tilemm, name):
    text, note = NOTED[name]
    assert_array_equal(tilemm.read(tilemm.write("a.txt", text), 3), MATRIX, strict=True)
    assert note in tilemm.notes


@pytest.mark.parametrize("name", BROKEN)
def test_broken_file_is_refused_with_its_line(tilemm, name):
    text, cause = BROKEN[name]
    assert cause in tilemm.refusal(tilemm.write("a.txt", text))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,5\n2,25\n", [], [[1, 5], [2, 25]]),
        ("1,5\n2,25\n", ["--delimiter", ";"], [[1.5], [2.25]]),
        ("1,5\n2\n", ["--decimal", ","], [[1.5], [2]]),
        ("1,250\t2\n", ["--decimal", ","], [[1.25, 2]]),
        ("1,250\t2\n", ["--decimal", "."], [[1250, 2]]),
        ("1,250\t2\n0,5\t3\n", [], [[1.25, 2], [0.5, 3]]),
        ("1.250;2\n0,5;3\n", [], [[1250, 2], [0.5, 3]]),
        ("1,250;2\n", [], [[1.25, 2]]),
        ("1.250 2\n", [], [[1.25, 2]]),
        ("1\t\t2\n", ["--delimiter", "space"], [[1, 2]]),
        ("1:2\n", ["--delimiter", ":"], [[1, 2]]),
        ("Title\n2019,2020\n1,2\n", ["--header"], [[1, 2]]),
        ("a,b\n1,2\n", ["--header"], [[1, 2]]),
        ("id,2019\n7,2\n", ["--header", "--row-labels"], [[2]]),
        ("a b\n1 5 6\n2 7 8\n", ["--header"], [[5, 6], [7, 8]]),
        ("a b\n1 5 6\n2 7 8\n", ["--no-header"], [[1, 5, 6], [2, 7, 8]]),
        ("value\n1\n2\n", [], [[1], [2]]),
        ('"x"\n"1" 1,5\n"2" 2,25\n', [], [[1.5], [2.25]]),
        ("TRUE,FALSE\nFalse,True\n", [], [[1, 0], [0, 1]]),
        (" (1.0e+00+2.0e+00j)  (3.0e+00-4.0e+00j)\n", [], [[1 + 2j, 3 - 4j]]),
        ("5,1+2i,-3j\n", [], [[5, 1 + 2j, -3j]]),
        (" (1,2) (3,-4)\n", [], [[1 + 2j, 3 - 4j]]),
        ("(1,2);(3,4)\n", [], [[1 + 2j, 3 + 4j]]),
        ("(2,50);1\n", [], [[-2.5, 1]]),
        ('"(1,234)",5.5\n', [], [[-1234, 5.5]]),
        ("3+i,1\n2-i,2\n", [], [[3 + 1j, 1], [2 - 1j, 2]]),
        ("1+2I,1\n2 - 3*I,2\n", [], [[1 + 2j, 1], [2 - 3j, 2]]),
        ("i,1\n-i,2+j\n", [], [[1j, 1], [-1j, 2 + 1j]]),
        ("1.5 + 1.0im\t0.0 - 2.0im\n", [], [[1.5 + 1j, -2j]]),
        ("1.5f0 + 1.0f1im,2 - 3im\n", [], [[1.5 + 10j, 2 - 3j]]),
        ("1.5 + 1.0im\n2.0 - 1.0im\n", [], [[1.5 + 1j], [2 - 1j]]),
        ("   1.0000 + 2.0000i   3.0000 - 4.0000i\n", [], [[1 + 2j, 3 - 4j]]),
        ("1,5+2,5i;1+-2j\n", [], [[1.5 + 2.5j, 1 - 2j]]),
        ("i,j\n5,2\n", [], [[5, 2]]),
        ("inf\n-Infinity\nNaN\n", [], [[np.inf], [-np.inf], [np.nan]]),
    ],
)
def test_options_and_context_settle_doubts(tilemm, text, options, expected):
    assert_array_equal(tilemm.read(tilemm.write("a.txt", text), len(expected[0]), *options), np.array(expected))


def test_no_header_refuses_a_header(tilemm):
    assert "line 1: column 1, 'a'" in tilemm.refusal(tilemm.write("a.csv", "a,b\n1,2\n"), "--no-header")


def test_counting_first_row_draws_a_warning(tilemm):
    name = tilemm.write("a.csv", "0,1,2\n" + CSV)
    assert tilemm.read(name, 3).shape == (3, 3)
    assert "line 1: warning" in tilemm.notes and "--header" in tilemm.notes
    assert tilemm.read(name, 3, "--no-header").shape == (3, 3)
    assert tilemm.notes == ""
    assert_array_equal(tilemm.read(name, 3, "--header"), MATRIX)


@pytest.mark.parametrize(
    "text", ["id,a\n1,5\n2,6\n", "date,a\n45306,5\n45325,6\n", "x,1,2\nTotal,1,2\n", "1,05\n2,5\n"]
)
def test_doubtful_table_draws_a_warning(tilemm, text):
    assert tilemm.read(tilemm.write("a.csv", text), 2).shape == (2, 2)
    assert "warning" in tilemm.notes


@pytest.mark.parametrize(
    ("text", "expected", "warning"),
    [
        ("5,2\n#3,4\n1,7\n", [[5, 2], [1, 7]], "line 2: warning: skipped '#3,4' as a comment"),
        ("5,2\n#Error,4\n", [[5, 2]], "line 2: warning: skipped '#Error,4'"),
        ("5,2\n#N/D\n", [[5, 2]], "line 2: warning: skipped '#N/D'"),
        ("% oak,5,2\nash,9,7\n", [[9, 7]], "line 1: warning: skipped '% oak,5,2'"),
        ("5\n#YOK\n7\n", [[5], [7]], "line 2: warning: skipped '#YOK'"),
        ("5 kg,2\n6 kg,7\n", [[2], [7]], "line 1: warning: column 1 is skipped as text, though '5 kg'"),
        ("1/2,2\n3/4,7\n", [[2], [7]], "'1/2' may be meant as a number"),
        ("a,b\n5,CHF 2.50\n", [[5]], "'CHF 2.50' may be meant as a number"),
        ("5kg,6kg\n2,7\n", [[2, 7]], "line 1: warning: skipped the header"),
        (
            "country,2019,2020\nx,1.5,2\n",
            [[2019, 2020], [1.5, 2]],
            "line 1: warning: the first row looks like a header",
        ),
        ("country,2019\nx,1.5\n", [[2019], [1.5]], "looks like a header"),
        ("nm,400,450,600\nx,1,0,3\n", [[400, 450, 600], [1, 0, 3]], "looks like a header"),
        ("dose,0.5,1,2\nx,1,0,3\n", [[0.5, 1, 2], [1, 0, 3]], "looks like a header"),
        ("np.float64(1.5),2\n", [[2]], "'np.float64(1.5)' may be meant as a number"),
        ("2010,2020\n7,3\n", [[2010, 2020], [7, 3]], "looks like a header"),
        ("0\n0.5\n", [[0], [0.5]], "looks like a header"),
        ('"","X","a"\n"1",1,5\n"2",2,9\n', [[1, 5], [2, 9]], "warning: column 2 looks like an index"),
        ("Nr,a\n101,5\n102,9\n", [[101, 5], [102, 9]], "column 1 looks like an index"),
        ("a,user_id\n7,5\n3,9\n", [[7, 5], [3, 9]], "column 2 looks like an index"),
        ("a b\n7 1.5 2\n3 4 5\n", [[7, 1.5, 2], [3, 4, 5]], "column 1 looks like an index"),
        ("Tag;a\n45322;5\n45351;2\n", [[45322, 5], [45351, 2]], "column 1 looks like an index"),
        ("2,0\n3.0,1.5\n", [[2, 0], [3, 1.5]], "looks like a header"),
        ("user,4,1\nx,1.5,-2.0\n", [[4, 1], [1.5, -2]], "looks like a header"),
        ("Wert\n7,5\n2,25\n", [[7, 5], [2, 25]], "for one column with decimal commas"),
        ("7.234,50\n12,05\n", [[7.234, 50], [12, 5]], "for one column with decimal commas"),
        ("WAHR;7\nFALSCH;2\nFALSCH;5\n", [[7], [2], [5]], "line 3: warning: column 1 is skipped as text"),
        ("a,b\n7,Err:502\n3,Err:502\n", [[7], [3]], "line 3: warning: column 2 is skipped as text"),
        ("p,a,b\n1/2,7,5 kg\n", [[7]], "column 3 is skipped as text, though '5 kg'"),
        ("missing,missing,missing\n7,2,5\n", [[7, 2, 5]], "line 1: warning: skipped the header"),
        ("-\u221e,7\n", [[7]], "may be meant as a number"),
        ("\uff11,7\n", [[7]], "may be meant as a number"),
        ("0,7\n1,4\n2,9\n", [[0, 7], [1, 4], [2, 9]], "column 1 looks like an index"),
    ],
)
def test_what_may_be_meant_otherwise_draws_a_warning(tilemm, text, expected, warning):
    assert_array_equal(tilemm.read(tilemm.write("a.csv", text), len(expected[0])), expected)
    assert warning in tilemm.notes


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3,4\n",
        "a,b\n1,2\n3,4\n",
        "day,a,b\n2024-01-31,1,2\n2024-01-31,3,4\n",
        "day,a,b\n2024-01-31,1,2\n2024-02-29,3,4\n",
        "run 1,7,2\nrun 2,3,4\n",
        "0,0\n0.5,1.5\n",
        "7,2\n0.5,3\n",
    ],
)
def test_ordinary_table_draws_no_warning(tilemm, text):
    assert tilemm.read(tilemm.write("a.csv", text), 2).shape == (2, 2)
    assert "warning" not in tilemm.notes


def test_options_settle_a_column_that_looks_like_an_index(tilemm):
    name = tilemm.write("a.csv", "0,7\n1,4\n2,9\n")
    assert_array_equal(tilemm.read(name, 1, "--row-labels"), [[7], [4], [9]])
    assert tilemm.read(name, 2, "--no-row-labels").shape == (3, 2)
    assert tilemm.notes == ""


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("9007199254740993.00", 2**53 + 1),
        ("9.223372036854775807e18", 2**63 - 1),
        ("1200e-2", 12),
        ("0.0e-5", 0),
        ("1.00000000000000000001", None),
        ("1e-400", None),
        ("9223372036854775808", None),
    ],
)
def test_whole_numbers_are_told_by_their_digits(tilemm, text, whole):
    expected = np.float64(text) if whole is None else np.int64(whole)
    assert_array_equal(tilemm.read(tilemm.write("a.csv", text), 1), np.array([[expected]]), strict=True)


def test_points_that_may_mark_thousands_draw_a_warning(tilemm):
    name = tilemm.write("a.tsv", "2.000\t1\n-5\t61.234\n")
    assert_array_equal(tilemm.read(name, 2), [[2, 1], [-5, 61.234]])
    assert "line 1: warning: the point in '2.000'" in tilemm.notes
    assert_array_equal(tilemm.read(name, 2, "--decimal", ","), [[2000, 1], [-5, 61234]])
    for text, options in (
        ("2.000\t1\n", ["--decimal", "."]),
        ("2.000\t1\n0.5\t3\n", []),
        ("2.000\t1.125\n", []),
        ("2.125,1\n", []),
    ):
        assert tilemm.read(tilemm.write("b.txt", text), 2, *options)[0, 0] == float(text[:5])
        assert tilemm.notes == ""


def test_remarks_after_many_columns(tilemm):
    matrix = np.arange(600).reshape(3, 200)
    rows = [[*(f"x{i}" for i in range(200)), "kind"], *([*map(str, row), "oak"] for row in matrix)]
    assert_array_equal(tilemm.read(tilemm.write("a.csv", "\n".join(map(",".join, rows))), 200), matrix)


@pytest.mark.parametrize("shape", [(3000, 7), (2, 9000), (700, 700)])
@pytest.mark.parametrize("delimiter", [" ", ","])
def test_numpy_savetxt_of_any_shape(tilemm, shape, delimiter):
    matrix = np.random.default_rng(1).integers(-9, 9, shape).astype(float)
    matrix[-1, -1] = 0.5  # so that all the whole numbers before it are converted
    np.savetxt(tilemm.folder / "a.txt", matrix, "%.4e", delimiter, header="made by NumPy")
    vector = np.arange(shape[1], dtype=float)
    assert_array_equal(tilemm.product("a.txt", tilemm.write("v.npy", vector)), matrix @ vector)


def test_numbers_are_rounded_correctly(tilemm):
    rng = random.Random(2)
    getcontext().prec = 1100
    texts = ["4.9e-324", "2.4e-324", "2.5e-324", "1.7976931348623157e308", "2.2250738585072011e-308", "1e-99999999999"]
    for _ in range(5000):
        value = struct.unpack("d", struct.pack("Q", rng.randrange(0x7FE << 52)))[0]
        midpoint = (Decimal(value) + Decimal(float(np.nextafter(value, np.inf)))) / 2
        texts += [repr(value), f"{value:.18e}", f"{midpoint:.{rng.randrange(15, 25)}e}", f"{midpoint:e}"]
        texts += [f"{midpoint:.900e}".replace("e", "1e"), f"{rng.uniform(-1, 1) * 10 ** rng.randrange(25):.9f}"]
    read = tilemm.read(tilemm.write("a.txt", "\n".join(texts)), 1)
    assert_array_equal(read[:, 0], [float(text) for text in texts])
