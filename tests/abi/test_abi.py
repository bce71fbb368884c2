"""Version 1.0's promises. tilemm-1.0/tilemm.h is that release's header without its comments, and never changes."""

import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
FROZEN, CURRENT = HERE / "tilemm-1.0", HERE.parents[1] / "include"
LIB = Path(os.environ["TILEMM_BUILD"]).resolve() / "lib"
HEADER = (FROZEN / "tilemm.h").read_text()
FUNCTIONS = re.findall(r"^TILEMM_API ([^;]*\b(\w+)\([^;]*);", HEADER, re.MULTILINE)


def build_and_run(source, include, program, *options):
    subprocess.run(["cc", "-Werror", f"-I{include}", source, "-o", program, *options], check=True)
    return subprocess.run([program], check=True, capture_output=True, text=True).stdout


def promised_numbers():
    """C expressions for each constant, each field's place and size, and the size of each struct that cannot grow."""
    for body in re.findall(r"enum \{(.*?)\}", HEADER, re.DOTALL):
        yield from re.findall(r"TILEMM_\w+", body)
    for body, name in re.findall(r"struct \{(.*?)\} (\w+);", HEADER, re.DOTALL):
        fields = re.findall(r"(\w+)(?:\[\d+\])?[,;]", body)
        for field in fields:
            yield f"offsetof({name}, {field})"
            yield f"sizeof((({name} *)0)->{field})"
        if fields[0] != "size":
            yield f"sizeof({name})"


def test_constants_layouts_and_signatures_are_unchanged(tmp_path):
    lines = [f'printf("{number} %lld\\n", (long long){number});' for number in promised_numbers()]
    declarations = [f"{declaration};" for declaration, _ in FUNCTIONS]
    source = tmp_path / "numbers.c"
    source.write_text(
        "\n".join(["#include <stdio.h>", "#include <tilemm.h>", *declarations, "int main(void) {", *lines, "}"])
    )
    promised = build_and_run(source, FROZEN, tmp_path / "frozen").splitlines()
    assert "offsetof(tilemm_matrix, flags) 44" in promised
    assert build_and_run(source, CURRENT, tmp_path / "current").splitlines() == promised


def test_every_function_is_still_exported():
    exported = subprocess.run(
        ["nm", "-D", "--defined-only", LIB / "libtilemm.so.1"], check=True, capture_output=True, text=True
    )
    names = {name for _, name in FUNCTIONS}
    assert "tilemm_gemm" in names
    assert names <= set(exported.stdout.split())


def test_a_client_of_the_frozen_header_runs(tmp_path):
    client = HERE.parent / "install" / "client" / "client.c"
    output = build_and_run(client, FROZEN, tmp_path / "client", LIB / "libtilemm.so.1", f"-Wl,-rpath,{LIB}")
    assert output.split()[1:] == ["116.5", "228", "0", "80"]


def test_a_binary_of_the_frozen_header_runs_after_every_struct_has_grown(tmp_path):
    """The layers that see those structs are compiled anew, and the back ends come from the static library."""
    grown, count = re.subn(
        r"(struct \{\s+uint32_t size\b[^}]*)\}", r"\1    int64_t later[3];\n}", (CURRENT / "tilemm.h").read_text()
    )
    assert count >= 5
    (tmp_path / "tilemm.h").write_text(grown)
    source = CURRENT.parent / "src"
    layers = [path for layer in ("base", "job", "api") for path in (source / layer).glob("*.c")]
    library = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{tmp_path}", f"-I{CURRENT}", f"-I{source}", *layers]
    subprocess.run(["cc", *library, LIB / "libtilemm.a", "-lm", "-o", tmp_path / "libtilemm.so.1"], check=True)

    client = tmp_path / "client"
    before = build_and_run(HERE / "old_client.c", FROZEN, client, LIB / "libtilemm.so.1", f"-Wl,-rpath,{LIB}")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    assert str(tmp_path / "libtilemm.so.1") in subprocess.check_output(["ldd", client], env=environment, text=True)
    after = subprocess.check_output([client], env=environment, text=True)
    assert after.split()[:3] == ["32", "cpu", "cpu"]
    assert after == before
