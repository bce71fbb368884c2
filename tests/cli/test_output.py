"""The output appears whole or not at all, whatever happens to the process or its inputs."""

import os
import resource
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal

SQUARE = "7,10\n15,22\n"


def square_into(tilemm, name, **options):
    return tilemm.run("mul", tilemm.write("a.csv", "x,y\n1,2\n3,4\n"), "a.csv", "-o", name, **options)


def assert_only_old_output(tilemm, *inputs):
    assert sorted(os.listdir(tilemm.folder)) == sorted([*inputs, "c.csv"])
    assert (tilemm.folder / "c.csv").read_text() == "old"


@contextmanager
def waiting_for_input(tilemm, first, **options):
    """The program, once it has opened its output and `first`, and waits for the end of a column of 100,000 ones."""
    tilemm.write("c.csv", "old")
    command = [tilemm.path, "mul", first, "-", "--device=cpu", "-o", "c.csv"]
    with subprocess.Popen(
        command, cwd=tilemm.folder, stdin=subprocess.PIPE, stderr=subprocess.PIPE, **options
    ) as process:
        process.stdin.write(b"1\n" * 100000)  # more than a pipe holds, so the program is reading when this returns
        process.stdin.flush()
        yield process


def test_output_may_replace_an_input_through_a_link_and_keeps_its_mode(tilemm):
    target = tilemm.folder / tilemm.write("a.npy", np.full((2, 2), 3.0))
    target.chmod(0o640)
    (tilemm.folder / "link.npy").symlink_to("a.npy")
    tilemm.run("mul", "a.npy", "a.npy", "-o", "link.npy")
    assert_array_equal(np.load(target), np.full((2, 2), 18))
    assert target.stat().st_mode & 0o777 == 0o640


def test_dangling_links_are_followed(tilemm):
    (tilemm.folder / "inner").mkdir()
    (tilemm.folder / "first").symlink_to("inner/second")
    (tilemm.folder / "inner/second").symlink_to("c.csv")
    square_into(tilemm, "first")
    assert (tilemm.folder / "inner/c.csv").read_text() == SQUARE
    assert (tilemm.folder / "first").is_symlink() and (tilemm.folder / "inner/second").is_symlink()


def test_owner_and_group_are_kept(tilemm):
    target = tilemm.folder / tilemm.write("c.csv", "old")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    os.chown(target, *owner)
    square_into(tilemm, "c.csv")
    assert (target.stat().st_uid, target.stat().st_gid, target.read_text()) == (*owner, SQUARE)


def test_hard_links_are_kept(tilemm):
    os.link(tilemm.folder / tilemm.write("c.csv", "old, and longer than the product"), tilemm.folder / "other")
    square_into(tilemm, "c.csv")
    assert (tilemm.folder / "other").read_text() == SQUARE
    assert sorted(os.listdir(tilemm.folder)) == ["a.csv", "c.csv", "other"]


@pytest.mark.parametrize("closed", [[2], [1, 2], [0, 1, 2]])
def test_notes_stay_out_of_the_output_when_streams_are_closed(tilemm, closed):
    square_into(tilemm, "c.csv", preexec_fn=lambda: [os.close(stream) for stream in closed])
    assert (tilemm.folder / "c.csv").read_text() == SQUARE


def test_closed_streams_cannot_be_used(tilemm):
    assert "cannot write standard output" in square_into(tilemm, "-", status=1, preexec_fn=lambda: os.close(1)).stderr
    done = tilemm.run("mul", "-", "-", "-o", "c.csv", status=1, preexec_fn=lambda: os.close(0))
    assert "cannot read standard input" in done.stderr


def test_failed_write_leaves_the_old_file(tilemm):
    tilemm.write("c.csv", "old")
    tilemm.write("a.npy", np.ones((200, 200)))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    done = tilemm.run("mul", "a.npy", "a.npy", "-oc.csv", status=1, preexec_fn=limit_files)
    assert "cannot write c.csv" in done.stderr
    assert_only_old_output(tilemm, "a.npy")


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "XCPU", "USR1", "USR2", "ALRM", "RTMAX"])
def test_signal_leaves_the_old_file(tilemm, name):
    number = signal.Signals["SIG" + name]

    def prepare():
        signal.signal(number, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with waiting_for_input(tilemm, "-", preexec_fn=prepare) as process:
        assert len(os.listdir(tilemm.folder)) == 2
        process.send_signal(number)
        assert process.wait(30) == -number
    assert_only_old_output(tilemm)


@pytest.mark.parametrize(("columns", "cause"), [(1, b"an input file shrank"), (100000, b"a.npy changed while")])
def test_input_that_is_saved_over_is_refused(tilemm, columns, cause):
    os.utime(tilemm.folder / tilemm.write("a.npy", np.ones((2, 100000))), (0, 0))
    with waiting_for_input(tilemm, "a.npy") as process:
        tilemm.write("a.npy", np.zeros((2, columns)))
        assert cause in process.communicate(timeout=30)[1]
        assert process.returncode == 1
    assert_only_old_output(tilemm, "a.npy")
