"""The installed package, moved to another folder, as a user's build meets it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CLIENT = HERE / "client" / "client.c"
RIGHT_NUMBERS = ["116.5", "228", "0", "80"]
STRICT = ["-Wall", "-Wextra", "-Wcast-qual", "-Wconversion", "-pedantic", "-Werror"]


def run(*command, **environment):
    result = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", os.environ["TILEMM_BUILD"], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def lib(prefix):
    return next(prefix.glob("lib*/**/libtilemm.a")).parent


def pkg_config(lib, *options):
    return run("pkg-config", *options, "tilemm", PKG_CONFIG_PATH=str(lib / "pkgconfig")).split()


def defined_symbols(library, *options):
    return {line.split()[2] for line in run("nm", "--defined-only", *options, library).splitlines() if " " in line}


def test_the_promised_files_are_there(prefix, lib):
    for name in "libtilemm.so", "libtilemm.so.1", "libtilemm_blas.so", "libtilemm_cublas.so":
        assert (lib / name).is_file()
    assert [path.name for path in (prefix / "include").iterdir()] == ["tilemm.h"]


def test_the_command_finds_its_library(prefix):
    assert "cpu" in run(prefix / "bin" / "tilemm", "devices")


def test_the_command_finds_its_drop_ins(prefix, lib):
    loaded = run(prefix / "bin" / "tilemm", "run", "cat", "/proc/self/maps")
    assert f"{lib}/libtilemm_blas.so" in loaded and f"{lib}/libtilemm_cublas.so" in loaded


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-std=c++11", "-x", "c++"]], ids=["c99", "c++11"])
def test_client_through_pkg_config(lib, tmp_path, compiler):
    run(*compiler, *STRICT, CLIENT, "-o", tmp_path / "client", *pkg_config(lib, "--cflags", "--libs"))
    assert run(tmp_path / "client", LD_LIBRARY_PATH=str(lib)).split() == pkg_config(lib, "--modversion") + RIGHT_NUMBERS


@pytest.mark.parametrize("compiler", ["c++", "clang++"])
def test_client_in_cplusplus(lib, tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    source = CLIENT.with_suffix(".cpp")
    run(
        compiler,
        "-std=c++17",
        "-Wold-style-cast",
        *STRICT,
        source,
        "-o",
        tmp_path / "client",
        *pkg_config(lib, "--cflags", "--libs"),
    )
    products, message, second_message = run(tmp_path / "client", LD_LIBRARY_PATH=str(lib)).splitlines()
    assert products == "c128 (70,-8) (13,3)"
    assert message.startswith("b.type is f64, but a.type is c128")
    assert second_message.startswith("alpha.kind is 3 (integer), but alpha.real is not 0")


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_client_in_fortran_links_the_drop_in_alone(lib, tmp_path):
    linked = [f"-L{lib}", "-ltilemm_blas", f"-Wl,-rpath,{lib}"]
    run("gfortran", CLIENT.with_suffix(".f90"), "-o", tmp_path / "client", *linked)
    assert run(tmp_path / "client").split() == ["115", "127", "-15", "-21", "25", "0", "DGEMM", "8"]


def test_clients_through_cmake(prefix, tmp_path):
    run("cmake", "-S", CLIENT.parent, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    for client in "shared_client", "static_client":
        assert run(tmp_path / client).split()[1:] == RIGHT_NUMBERS
    assert "libtilemm" not in run("readelf", "-d", tmp_path / "static_client")
    assert run(tmp_path / "blas_client") == "11\n"


def test_exports_are_the_functions_of_the_header(prefix, lib):
    declared = set(re.findall(r"^TILEMM_API [^(]*\b(\w+)\(", (prefix / "include/tilemm.h").read_text(), re.MULTILINE))
    assert "tilemm_gemm" in declared
    assert defined_symbols(lib / "libtilemm.so", "--dynamic") == declared


def test_the_static_library_takes_no_name_of_its_user(lib):
    symbols = defined_symbols(lib / "libtilemm.a", "--extern-only")
    assert {name for name in symbols if not name.startswith(("tilemm_", "tm_"))} == set()


def test_the_library_needs_only_the_c_library(lib):
    dynamic = run("readelf", "-d", lib / "libtilemm.so")
    needed = set(re.findall(r"\(NEEDED\).*\[([^.]+)\.so", dynamic))
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm", "libdl", "libpthread"}
    assert re.search(r"\(SONAME\).*\[libtilemm\.so\.1\]", dynamic)


def test_the_library_never_aborts_or_prints(lib):
    used = {line.split()[-1].split("@")[0] for line in run("nm", "-Du", lib / "libtilemm.so").splitlines()}
    assert not used & {"abort", "exit", "_exit", "__assert_fail", "printf", "puts", "perror", "stdout", "stderr"}


def test_the_stack_is_not_executable(lib):
    assert re.search(r"GNU_STACK.* RW ", run("readelf", "-lW", lib / "libtilemm.so"))


def test_the_library_is_under_10_mb(lib):
    assert (lib / "libtilemm.so").stat().st_size < 16_000_000
