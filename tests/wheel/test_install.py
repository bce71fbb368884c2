"""Installs the Python package in each of three ways, without CUDA, and uses it after its sources have gone."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

USE = """
import importlib.metadata, pathlib, sys
import numpy, tilemm
assert tilemm.__file__.startswith(sys.prefix)
assert tilemm.__version__ == importlib.metadata.version("tilemm")
assert pathlib.Path(tilemm.__file__).with_name("py.typed").exists()
assert f"{sys.prefix}/" in next(line for line in open("/proc/self/maps") if "libtilemm" in line)
print(tilemm.matmul(numpy.array([[1, 2], [3, 4]]), numpy.array([5, 6])))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def environment():
    """Optimising takes most of a build's time, and is not what these tests are about."""
    if sys.version_info < (3, 11) or not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        pytest.skip("needs Python 3.11 or later, with its headers")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    variables.update(CMAKE_ARGS="-DTILEMM_CUDA=OFF", SKBUILD_CMAKE_BUILD_TYPE="None", CMAKE_BUILD_PARALLEL_LEVEL="2")
    return variables


@pytest.fixture
def source(tmp_path):
    """A repository that holds the working tree's files."""
    copy = tmp_path / "source"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", "-A", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Copy", cwd=copy)
    return copy


def build_wheel(source, folder, environment):
    """By way of the source archive, which so has to be complete."""
    run(sys.executable, "-m", "build", "--outdir", folder, source, env=environment)
    (wheel,) = folder.glob("*.whl")
    assert "-cp311-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        libraries = sorted(name for name in archive.namelist() if "libtilemm" in name)
    assert libraries == [f"tilemm/lib/libtilemm{part}.so.1" for part in ("", "_blas", "_cublas")]
    return wheel


@pytest.mark.parametrize("way", ["folder", "wheel", "git"])
def test_install(way, environment, source, tmp_path):
    prefix = tmp_path.resolve() / "prefix"
    python = prefix / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", prefix)
    target = (
        build_wheel(source, tmp_path, environment)
        if way == "wheel"
        else "."
        if way == "folder"
        else f"git+file://{source}"
    )
    run(sys.executable, "-m", "pip", "--python", python, "install", target, cwd=source, env=environment)
    shutil.rmtree(source)

    (tmp_path / "a.csv").write_text("1,2\n3,4\n")
    assert run(prefix / "bin" / "tilemm", "mul", "a.csv", "a.csv", cwd=tmp_path, env=environment) == "7,10\n15,22\n"
    (packages,) = prefix.glob("lib/python*/site-packages")
    (packages / "numpy.pth").write_text(str(Path(pytest.importorskip("numpy").__file__).parents[1]))
    assert run(python, "-c", USE, cwd=tmp_path, env=environment) == "[17 39]\n"
    gram = "import numpy; a = numpy.ones((3, 2)); a.T @ a"
    report = run(python, "-m", "tilemm", "run", "--report", "-", python, "-c", gram, cwd=tmp_path, env=environment)
    assert '"routine": "syrk"' in report
