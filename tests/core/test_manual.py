"""The C programs in the manual and examples/multiply.c build, and print what they should."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["TILEMM_BUILD"])
PROGRAMS = {
    f"{page} {number}": source
    for page in ("c-api.md", "grouped.md", "level3.md", "porting.md", "quantised.md")
    for number, source in enumerate(re.findall(r"```c\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
}


@pytest.mark.parametrize("source", PROGRAMS.values(), ids=list(PROGRAMS))
def test_program_in_the_manual(source, tmp_path):
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", *shlex.split(os.environ.get("CFLAGS", ""))]
    paths = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    command = ["cc", *flags, *paths, "-xc", "-", "-ltilemm", "-o", tmp_path / "program"]
    subprocess.run(command, input=source, text=True, check=True)
    printed = subprocess.check_output([tmp_path / "program"], text=True)
    assert printed.splitlines() == re.findall(r"prints: (.*) \*/", source)


def test_example():
    assert subprocess.check_output([BUILD / "bin" / "example_multiply"], text=True) == "58.5 0\n139.5 54\n"


def test_example_explains_a_missing_device():
    done = subprocess.run([BUILD / "bin" / "example_multiply", "cpu:1"], capture_output=True, text=True)
    assert done.returncode == 1 and "cpu:1" in done.stderr and not done.stdout
