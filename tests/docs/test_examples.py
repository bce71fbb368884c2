"""Runs the manual's `tilemm` commands and Python examples. Benchmarks are shrunk, and what names CUDA runs on the CPU.

core/test_manual.py builds the manual's C programs.
"""

import gzip
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TILEMM_BUILD"]).resolve()
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMAND = r"(?:zcat \S+ \| )?tilemm (?:mul|devices|bench|ladder|explain)\b.*"
SHAPE, SMALL_SHAPE = r"\b\d+x\d+x\d+\b", "24x20x16"
A, B = np.array([[1.0, 2], [3, 4]]), np.array([[5.0, 6], [7, 8]])


def commands():
    """Each command of an indented or `sh` block, with the lines that the page shows it printing."""
    for page, text in PAGES.items():
        for block in re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            yield from ((page, line, "") for line in re.findall(f"^{COMMAND}", block, re.MULTILINE))
        yield from ((page, line, "") for line in re.findall(f"^    ({COMMAND})", text, re.MULTILINE))
        yield from (
            (page, *found) for found in re.findall(rf"^    \$ ({COMMAND})\n((?:    .*\n)+)", text, re.MULTILINE)
        )


@pytest.fixture
def folder(tmp_path):
    """Holds the files that the examples name."""
    for name, matrix in ("a", A), ("b", B):
        np.save(tmp_path / f"{name}.npy", matrix)
        np.savetxt(tmp_path / f"{name}.csv", matrix, "%g", ",")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress((tmp_path / "a.csv").read_bytes()))
    (tmp_path / "stiffness.mtx").write_text("%%MatrixMarket matrix array real general\n2 2\n1\n3\n2\n4\n")
    (tmp_path / "ladder").symlink_to(ROOT / "ladder")
    (tmp_path / "bench").mkdir()
    for suite in ROOT.glob("bench/shapes*.tsv"):
        header, *rows = (line.split("\t") for line in suite.read_text().splitlines() if not line.startswith("#"))
        sizes = [name in ("m", "n", "k", "batch") for name in header]
        small = [["9" if is_size else cell for is_size, cell in zip(sizes, row, strict=False)] for row in rows]
        table = "".join("\t".join(row) + "\n" for row in [header, *small])
        (tmp_path / "bench" / suite.name).write_text(re.sub(SHAPE, SMALL_SHAPE, table))
    return tmp_path


def run(command, folder):
    environment = {**os.environ, "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def on_this_machine(command):
    command = command.split("  #")[0].strip().replace("--device cuda", "--device cpu")
    command = re.sub(r"opencl:\d+", "opencl:0", command)
    if not command.startswith(("tilemm bench", "tilemm ladder")):
        return command
    command = re.sub(r"--kernel \S+", "--kernel auto", command)
    command = re.sub(SHAPE, SMALL_SHAPE, command)
    if "--shape" not in command and "--suite" not in command:
        command += f" --shape {SMALL_SHAPE}"
    if command.startswith("tilemm ladder"):
        return f"{command} --no-peer"
    return f"{command.replace(' --quick', '')} --no-peer --rounds 1 --burst 0"


def test_the_pages_still_have_their_examples():
    assert {page for page, *_ in commands()} >= {"README.md", "bench.md", "cli.md", "explain.md", "ladder.md"}


@pytest.mark.parametrize(("page", "command", "shown"), list(commands()), ids=lambda text: text[:40].split("\n")[0])
def test_command(page, command, shown, folder):
    if ("opencl" in command or "tilemm ladder" in command) and "opencl:0" not in run(["tilemm", "devices"], folder):
        pytest.skip("needs an OpenCL device")
    printed = run(["bash", "-o", "pipefail", "-c", on_this_machine(command)], folder)
    outputs = re.findall(r"(?:-o|--plot) (\S+)", command)
    assert printed or outputs
    assert all((folder / name).stat().st_size for name in outputs)
    if "c.npy" in outputs:
        np.testing.assert_array_equal(np.load(folder / "c.npy"), A @ (A if "stiffness" in command else B))
    for line in shown.splitlines():
        assert " ".join(line.removesuffix("...").split()) in " ".join(printed.split())


@pytest.fixture
def python_examples():
    if not (BUILD / "python" / "tilemm").is_dir():
        pytest.skip("the Python package was not built")
    return re.findall(r"```python\n(.*?)```", PAGES["python.md"], re.DOTALL)


def test_python_in_the_readme(python_examples, folder):
    (code,) = re.findall(r"python3 -c '(.*?)'", PAGES["README.md"])
    assert run([sys.executable, "-c", code], folder) == "[[1. 1.]\n [1. 1.]]\n"


def test_python_signature(python_examples, monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    (shown,) = (code for code in python_examples if code.startswith("tilemm.matmul("))
    documented = inspect.signature(
        eval(f"lambda {shown.strip().removeprefix('tilemm.matmul(')[:-1]}: 0".replace("\n", ""))
    )
    actual = inspect.signature(pytest.importorskip("tilemm").matmul).parameters.values()
    assert [each.replace(annotation=each.empty) for each in actual] == list(documented.parameters.values())


def test_python_with_pytorch(python_examples, folder):
    pytest.importorskip("torch")
    first, second = (code for code in python_examples if "import" in code)
    program = f"""{first.replace("4096", "64").replace('"cuda"', '"cpu"')}
torch.testing.assert_close(y, torch.nn.functional.gelu(a @ b + b[0]), atol=1e-4, rtol=0)
model = layer = torch.nn.Linear(2, 3)
{second}
print(type(layer).__module__)
"""
    assert run([sys.executable, "-c", program], folder) == "tilemm.torch\n"
