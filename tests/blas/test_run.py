"""`tilemm run`: the program must not be able to tell, and the report must add up."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from preload import BUILD, installed
from test_scalapack import MPI_OPTIONS

TILEMM = BUILD / "bin" / "tilemm"
PRODUCT = "import numpy as np; a = np.ones((30, 20)); assert (a.T @ a == 30).all()"

FAMILY = f"""
import os, subprocess, sys, threading
{PRODUCT}
threads = [threading.Thread(target=lambda: [a.T @ a for _ in range(500)]) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
subprocess.run([sys.executable, "-c", {PRODUCT!r}], close_fds=True, check=True)
child = os.fork()
for _ in range(20000):
    a.T @ a
if child == 0:
    os._exit(0)
os.wait()
a.astype("f") @ np.ones((20, 10), "f")
os.kill(os.getpid(), 9)
"""

COUNTS_SIGNALS = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
print("ready", os.getpid(), flush=True)
signal.sigwait([{number}])
sys.exit(12 if signal.sigtimedwait([{number}], 0.3) else 11)
"""


def run(*arguments, program=TILEMM, **options):
    variables = os.environ | {"TILEMM_DEVICE": ""} | options.pop("env", {})
    return subprocess.run(
        [program, "run", *arguments], capture_output=True, text=True, env=variables, timeout=100, **options
    )


def start(script, **options):
    command = [TILEMM, "run", sys.executable, "-c", script]
    started = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, **options)
    word, pid = started.stdout.readline().split()
    assert word == "ready"
    return started, int(pid)


def test_arguments_streams_and_status_pass_through():
    done = run("sh", "-c", 'cat; printf "[%s]" "$@"; exit 3', "sh", "--help", "--report", "", "a b", input="in")
    assert (done.returncode, done.stdout) == (3, "in[--help][--report][][a b]")
    assert "no level-3 call arrived" in done.stderr
    assert run("--", "true").returncode == 0


def test_the_program_inherits_nothing_of_ours(tmp_path):
    probe = ["sh", "-c", "ls /proc/$$/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"]
    assert run("--report", tmp_path / "r.json", *probe).stdout == subprocess.check_output(probe, text=True)
    preloaded = run(
        "--accuracy", "fast", "sh", "-c", "echo $TILEMM_ACCURACY $LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}
    ).stdout
    assert preloaded.startswith("fast ") and preloaded.endswith("libtilemm_cublas.so.1:libm.so.6\n")


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "needs a program"),
        (["--accuracy", "best", "true"], 2, "no accuracy 'best'"),
        (["--reprot", "x", "true"], 2, "no option '--reprot'"),
        (["--report", "r.json", "no-such-program"], 127, "cannot run no-such-program: No such file"),
        (["/"], 126, "cannot run /: Permission denied"),
        (["--report", "missing/r.json", "touch", "ran"], 1, "missing/r.json"),
    ],
)
def test_mistakes(arguments, status, words, tmp_path):
    done = run(*arguments, cwd=tmp_path)
    assert done.returncode == status and words in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_program_once(number):
    started, _ = start(COUNTS_SIGNALS.format(number=int(number)))
    started.send_signal(number)
    assert started.wait(20) == 11


def test_control_c_reaches_the_program_once():
    keyboard, terminal = pty.openpty()
    started, _ = start(
        COUNTS_SIGNALS.format(number=int(signal.SIGINT)),
        start_new_session=True,
        preexec_fn=lambda: os.close(os.open(os.ttyname(terminal), os.O_RDWR)),
    )
    os.write(keyboard, b"\x03")
    assert started.wait(20) == 11


def test_the_program_does_not_outlive_a_kill():
    started, _ = start(COUNTS_SIGNALS.format(number=int(signal.SIGUSR1)))
    started.kill()
    assert started.communicate(timeout=20)[0] == ""


def test_threads_children_and_a_killed_program_are_counted(tmp_path):
    done = run("--report", tmp_path / "r.json", sys.executable, "-W", "ignore", "-c", FAMILY)
    report = json.loads((tmp_path / "r.json").read_text())
    assert done.returncode == -9 and (report["exit_status"], report["signal"]) == (None, 9)
    assert report["command"][-1] == FAMILY
    syrk = {"calls": 42002, "multiply_adds": 42002 * 6000}
    gemm = {"calls": 1, "multiply_adds": 6000}
    assert report["routines"] == [
        {"library": "blas", "routine": "syrk", "type": "f64", **syrk, "taken": {}, "passed_on": {"small": syrk}},
        {"library": "blas", "routine": "gemm", "type": "f32", **gemm, "taken": {}, "passed_on": {"small": gemm}},
    ]
    assert "tilemm took 0 of 42003 calls, with 0% of" in done.stderr and "42002 passed on: too small" in done.stderr


def test_taken_calls_are_reported():
    done = run(sys.executable, "-c", PRODUCT, env={"TILEMM_DEVICE": "cpu"})
    assert done.stderr.splitlines() == [
        "tilemm run: tilemm took 1 of 1 call, with 100% of the 6e+03 multiply-adds",
        "  BLAS   syrk  f64   100%  1 taken on the CPU",
    ]


def test_another_runs_counts_are_left_alone():
    """As on another machine, where the same path belongs to someone else."""
    done = run("sh", "-c", 'TILEMM_TALLY=${TILEMM_TALLY%:*}:other exec "$@"', "sh", sys.executable, "-c", PRODUCT)
    assert done.returncode == 0 and "no level-3 call arrived" in done.stderr


@pytest.mark.parametrize("is_outside", [True, False])
def test_under_mpirun(is_outside, tmp_path):
    mpirun = [installed(Path("/usr/bin/mpirun.openmpi"), "openmpi-bin"), *MPI_OPTIONS]
    ours, program = [TILEMM, "run"], [sys.executable, "-c", PRODUCT]
    command = [*ours, *mpirun, *program] if is_outside else [*mpirun, *ours, *program]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=100, check=True)
    assert done.stderr.count(" of 4 calls" if is_outside else " of 1 call") == (1 if is_outside else 4)


@pytest.mark.parametrize("name, works", [("my tools", True), ("a:b", False)])
def test_an_awkward_folder(name, works, tmp_path):
    for part in "bin/tilemm", "lib/libtilemm.so.1", "lib/libtilemm_blas.so.1", "lib/libtilemm_cublas.so.1":
        (tmp_path / name / part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / part, tmp_path / name / part)
    (tmp_path / "link").symlink_to(tmp_path / name / "lib")
    variables = {} if works else {"LD_LIBRARY_PATH": str(tmp_path / "link")}
    done = run(sys.executable, "-c", PRODUCT, program=tmp_path / name / "bin" / "tilemm", env=variables)
    assert (done.returncode == 0) == works
    assert (" of 1 call" if works else "cannot preload from a path with ':'") in done.stderr
