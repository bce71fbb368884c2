"""Runs the manual's Python examples."""

import inspect
import re

import pytest
from manual import BUILD, PAGES, commands, need_python_package, run


@pytest.fixture
def python_examples():
    need_python_package()
    return re.findall(r"```python\n(.*?)```", PAGES["python.md"], re.DOTALL)


def test_python_in_the_readme(python_examples, folder):
    (command,) = commands("^python3 -c ")
    assert run(command, folder) == "[[1. 1.]\n [1. 1.]]\n"


def test_python_page(python_examples, folder):
    first, *others = (code for code in python_examples if code.startswith("import numpy"))
    check = "from scipy.special import ndtr; x = a @ b + b[0]; print(np.allclose(y, x * ndtr(x), atol=1e-3))"
    assert run("python3 -", folder, first + check) == "True\n"
    for code in others:
        run("python3 -", folder, code)


@pytest.mark.parametrize("page", ["quantised.md", "grouped.md"])
def test_other_pages(python_examples, folder, page):
    examples = re.findall(r"```python\n(import numpy.*?)```", PAGES[page], re.DOTALL)
    assert examples
    for code in examples:
        run("python3 -", folder, code)


def test_python_signature(python_examples, monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    (shown,) = (code for code in python_examples if code.startswith("tilemm.matmul("))
    documented = inspect.signature(
        eval(f"lambda {shown.strip().removeprefix('tilemm.matmul(')[:-1]}: 0".replace("\n", ""))
    )
    actual = inspect.signature(pytest.importorskip("tilemm").matmul).parameters.values()
    assert [each.replace(annotation=each.empty) for each in actual] == list(documented.parameters.values())
