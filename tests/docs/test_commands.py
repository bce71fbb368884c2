"""Runs the manual's commands, with their benchmarks shrunk. Each command must match one of the patterns here."""

import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from manual import BUILD, COMMANDS, PAGES, ROOT, A, B, commands, need_device, need_python_package, run, shrink_suite

SHAPE = r"\b\d+x\d+x\d+\b"
TILEMM = r"^(zcat \S+ \| )?tilemm (?!run )"
RUN = r"^tilemm run python"
LAPACK = r"recursive_lapack"
CONFORMANCE = r"tilemm_conformance "
SANITIZERS = r"sanitize-gpu\.sh"
PRELOAD = r"^LD_PRELOAD=\S+ python3 "
FORTRAN = r"^gfortran "
REPORT = r"bench/report\.py (cpu-one|avx2-one|opencl|targets)"
PICTURES = r"pictures\.py"
EXPERIMENTS = r"ladder_(experiments|panel|overlap)"
COUNTERS = r"counters\.py"
CALL_COST = r"report\.py call-cost"
# For each script, the options or constants that make it brief, and what it then prints.
SCRIPTS = {
    "cpu_integers": (
        "--side 16 --rounds 1",
        "BURST_SECONDS=0, PAUSE_SECONDS=0",
        r"\| int64 below 2 \| .* \| 16 \| 1 \| \d",
    ),
    "numpy_preload": ("--size 16 --repeats 1 --plain-repeats 1", "", r"\| float64 \| \d"),
    "read_speed": ("", "ROWS=4, ROUNDS=1", r'"%.3f"`, between commas \| \d+ \|'),
    "read_growth": ("", "COUNT=2000, ROUNDS=1", r"comments .* -> .* MB"),
}
SCRIPT = r"bench/read_growth\.py"
ARGUMENTS = {"numpy_preload": "build/lib/libtilemm_blas.so", "cpu_integers": ""}
TESTED_ELSEWHERE = {
    r"^make (demo|test)$": ".ci/run",
    r"^pip (install|wheel) ": "tests/wheel/test_install.py",
    r"scalapack": "tests/blas/test_scalapack.py",
    r"^tilemm run torchrun ": "tests/frameworks/test_run.py",
    r"^python3 -c ": "tests/docs/test_python.py",
    r"count_triangles\.py": "tests/python/test_examples.py",
    r"train_transformer\.py|bench/frameworks\.py": "tests/frameworks/test_manual.py",
    r"report\.py (programs|numpy|passing-on|jax|models|cpu-integers|reading)": "tests/bench/test_listings.py",
    r"report\.py($| burst| accuracy| residues| quanti[sz]e| packed| grouped| experts)": "tests/bench/test_report.py",
    r"tools/fit/fit\.py": "tests/cuda_host/test_regret.py",
    r"scoreboard\.py": "tests/ladder/test_machine_code.py",
}


def is_for_cuda(command):
    return "--device cuda" in command or "hopper_" in command


def test_every_command_is_run():
    patterns = [
        TILEMM,
        RUN,
        LAPACK,
        CONFORMANCE,
        PRELOAD,
        FORTRAN,
        REPORT,
        PICTURES,
        EXPERIMENTS,
        COUNTERS,
        CALL_COST,
        SCRIPT,
    ]
    covered = {command for pattern in [*patterns, SANITIZERS, *TESTED_ELSEWHERE] for command in commands(pattern)}
    assert set(COMMANDS) - covered == set()
    assert all((ROOT / path).is_file() for path in TESTED_ELSEWHERE.values())


# ---- tilemm ----


def made_brief(command, side, folder):
    if not command.startswith(("tilemm bench", "tilemm ladder")):
        return command
    for suite in folder.glob("bench/shapes*.tsv"):
        suite.write_text(shrink_suite(suite.read_text(), side))
    if "--shape" not in command and "--suite" not in command:
        command += " --shape 1x1x1"
    command = re.sub(SHAPE, f"{side}x{side}x{side}", command)
    if command.startswith("tilemm ladder"):
        return f"{command} --no-peer"
    return f"{command.replace(' --quick', '')} --no-peer --rounds 1 --burst 0"


def check_tilemm(command, shown, folder):
    printed = run(command, folder)
    outputs = re.findall(r"(?:-o|--plot) (\S+)", command)
    assert printed or outputs
    assert all((folder / name).stat().st_size for name in outputs)
    if "c.npy" in outputs:
        np.testing.assert_array_equal(np.load(folder / "c.npy"), A @ (A if "stiffness" in command else B))
    for line in shown.splitlines():
        assert " ".join(line.removesuffix("...").split()) in " ".join(printed.split())


@pytest.mark.parametrize("command", commands(TILEMM))
def test_tilemm(command, folder):
    """What names CUDA or one of its kernels runs on the CPU here, which checks its other options."""
    if "opencl" in command or "tilemm ladder" in command:
        need_device("opencl")
    here = re.sub(r"opencl:\d+", "opencl:0", command.replace("--device cuda", "--device cpu"))
    here = re.sub(r"--kernel \S+", "--kernel auto", here) if is_for_cuda(command) else here
    check_tilemm(made_brief(here, 24, folder), COMMANDS[command], folder)


@pytest.mark.parametrize("command", list(filter(is_for_cuda, commands(TILEMM))))
def test_tilemm_on_a_gpu(command, folder):
    need_device("cuda")
    if "hopper_" in command and "hopper_" not in run("tilemm devices --kernels", folder):
        pytest.skip("needs a Hopper GPU")
    check_tilemm(made_brief(command, 1024, folder), COMMANDS[command], folder)


def test_suite(folder):
    (suite,) = re.findall(r"^    class +name .*\n(?:    .*\n)+", PAGES["bench.md"], re.MULTILINE)
    command = "tilemm bench --device cpu --suite - --json --no-peer --rounds 1 --burst 0"
    results = json.loads(run(command, folder, re.sub(SHAPE, "8x8x8", suite)))["results"]
    assert [(row["name"], row["status"]) for row in results] == [("up", "passed")] * 4 + [("down", "passed")]


# ---- The conformance suite ----


def check_conformance(command, folder):
    brief = re.sub(r"--random \d+", "--random 100", command)
    if "--random" not in command:
        brief += " --quick --case edges" if "--kernel" in command else " --case odd_strides"
    assert re.search(r" [1-9]\d* products right, 0 wrong", run(brief, folder))


@pytest.mark.parametrize("command", [command for command in commands(CONFORMANCE) if not is_for_cuda(command)])
def test_conformance(command, folder):
    if "avx2" in command and "avx2" not in run("tilemm devices --kernels", folder):
        pytest.skip("needs AVX2")
    check_conformance(command, folder)


@pytest.mark.parametrize("command", list(filter(is_for_cuda, commands(CONFORMANCE))))
def test_conformance_on_a_gpu(command, folder):
    need_device("cuda")
    check_conformance(command, folder)


def test_gpu_sanitizers(folder):
    need_device("cuda")
    (command,) = commands(SANITIZERS)
    assert run(f"{ROOT}/{command} general_f64", folder).endswith("3 passed, 0 failed, 0 skipped\n")


# ---- The drop-in ----


def run_with_drop_in(command, folder):
    lib = str(BUILD / "lib")
    return run(f"{command.replace('/usr/local/lib', lib)} 2>&1", folder, LD_LIBRARY_PATH=lib, LIBRARY_PATH=lib)


@pytest.mark.parametrize("command", commands(PRELOAD))
def test_preload(command, folder):
    (folder / command.split()[-1]).write_text("import numpy as np; print(np.load('a.npy') @ np.load('b.npy'))")
    printed = run_with_drop_in(f"TILEMM_VERBOSE=1 {command}", folder)
    assert "m=2 n=2 k=2 passed on" in printed and str(A @ B) in printed


@pytest.mark.parametrize("command", commands(RUN))
def test_run(command, folder):
    (folder / command.split()[-1]).write_text("import numpy as np; print(np.load('a.npy') @ np.load('b.npy'))")
    printed = run(f"{command} 2>&1", folder)
    assert " of 1 call" in printed and str(A @ B) in printed


def test_recursive_lapack(folder):
    """ctypes stands for the system's NumPy. By strips, no call would have a k of 200."""
    (folder / "script.py").write_text(
        "from ctypes import *; import numpy as np; a, n, info = 4 * np.eye(400), byref(c_int(400)), c_int(9);"
        "CDLL('liblapack.so.3').dpotrf_(b'L', n, a.ctypes, n, byref(info), c_size_t(1)); print(info.value, a[-1, -1])"
    )
    build, command = commands(LAPACK)
    command = command.replace("/usr/bin/", "").replace("x86_64-linux-gnu", sysconfig.get_config_var("MULTIARCH"))
    run(build.replace("examples/", f"{ROOT}/examples/"), folder)
    printed = run(f"TILEMM_VERBOSE=1 {command} 2>&1", folder)
    assert "dsyrk_ m=200 n=200 k=200" in printed and "0 2.0" in printed.splitlines()


def test_fortran(folder):
    """The reference BLAS, which the tests install, stands for OpenBLAS."""
    if not shutil.which("gfortran"):
        pytest.skip("needs gfortran")
    (command,) = commands(FORTRAN)
    shutil.copy(ROOT / "tests/install/client/client.f90", folder / "program.f90")
    command = command.replace("-lopenblas", "-l:libblas.so.3")
    printed = run_with_drop_in(f"{command} && TILEMM_VERBOSE=1 ./a.out", folder)
    assert "tilemm: dgemm_ " in printed and "115" in printed.split()


# ---- Scripts that make the manual's figures ----


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name, folder):
    need_python_package()
    options, constants, expected = SCRIPTS[name]
    launcher = f"import {name} as script; vars(script).update({constants}); raise SystemExit(script.main())"
    (folder / "bench" / "launcher.py").write_text(launcher)
    assert re.search(
        expected, run(f"python3 bench/launcher.py {ARGUMENTS.get(name, 'build/bin/tilemm')} {options}", folder)
    )


@pytest.mark.parametrize("command", commands(REPORT))
def test_report(command, folder):
    pytest.importorskip("matplotlib")
    if "opencl" in command:
        need_device("opencl")
    shrinker = "import sys, manual; print(manual.shrink_suite(sys.stdin.read(), 8), end=str())"
    program = folder / "shrunk" / "bin" / "tilemm"
    program.parent.mkdir(parents=True)
    program.write_text(
        f"#!/bin/sh\nPYTHONPATH='{Path(__file__).parent}' '{sys.executable}' -c '{shrinker}' |\n"
        f"""'{BUILD}/bin/tilemm' "$@" --no-peer --rounds 1 --burst 0\n"""
    )
    program.chmod(0o755)
    (folder / "shrunk" / "lib").symlink_to(BUILD / "lib")
    (folder / "docs" / "plots" / "headline.svg").unlink()
    printed = run(f"{command} --build shrunk", folder)
    assert re.search(r"^met |: [1-9]\d* results", printed, re.MULTILINE)
    assert (folder / "docs" / "plots" / "headline.svg").exists() == ("render" in command)


def test_pictures(folder):
    (command,) = commands(PICTURES)
    for picture in folder.glob("docs/pictures/*.svg"):
        picture.unlink()
    run(command, folder)
    drawn = {picture.name for picture in folder.glob("docs/pictures/*.svg")}
    assert drawn == {picture.name for picture in ROOT.glob("docs/pictures/*.svg") if "ladder-" not in picture.name}


def test_call_cost_on_a_gpu(folder):
    need_device("cuda")
    need_python_package()
    pytest.importorskip("torch")
    (command,) = commands(CALL_COST)
    run(command, folder)
    assert "with bias (torch.addmm)" in (folder / "docs" / "python.md").read_text()


def test_experiments_on_a_gpu(folder):
    need_device("cuda")
    build, *programs = commands(EXPERIMENTS)
    run(build.replace("--build build", f"--build '{BUILD}'"), folder)
    assert all(re.search(r"\d\.\d", run(program, folder)) for program in programs)
    if run("ncu --clock-control none build/bin/ladder_counters 64 >&2 || echo failed", folder):
        pytest.skip("needs Nsight Compute, and the right to read the counters")
    (counters,) = commands(COUNTERS)
    assert "\n0 counts differ" in run(counters, folder)
