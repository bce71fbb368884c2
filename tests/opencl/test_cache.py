"""The disk cache of built programs saves time when it can, and never changes a result."""

import os
import subprocess

import pytest

SKIPPED = 77


@pytest.fixture
def start(kernels_program, tmp_path):
    def start(type_name="f32", **variables):
        environment = {**os.environ, "TILEMM_CACHE_DIR": str(tmp_path / "cache"), **variables}
        return subprocess.Popen(
            [kernels_program, "--kernel", "vector", type_name],
            env={name: str(value) for name, value in environment.items() if value is not None},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def succeeds(process):
    output, _ = process.communicate(timeout=120)
    if process.returncode == SKIPPED:
        pytest.skip(output)
    assert process.returncode == 0, output
    assert output.endswith(" checks, 0 failed\n") and output.count("\n") == 1, output


@pytest.fixture
def cached(start, tmp_path):
    succeeds(start())
    (file,) = (tmp_path / "cache").iterdir()
    return file


def test_a_second_run_uses_the_file(start, cached):
    before = cached.stat()
    succeeds(start())
    assert (cached.stat().st_ino, cached.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "longer": lambda data: data + b"x",
    "another driver": lambda data: flip(data, 12),
    "one bit of code": lambda data: flip(data, len(data) * 3 // 4),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(start, cached, damage):
    damaged = DAMAGE[damage](cached.read_bytes())
    cached.write_bytes(damaged)
    succeeds(start())
    assert cached.read_bytes() != damaged


def test_another_programs_file_is_not_used(start, cached):
    succeeds(start("i32"))
    (other,) = set(cached.parent.iterdir()) - {cached}
    cached.write_bytes(other.read_bytes())
    succeeds(start())
    assert cached.read_bytes() != other.read_bytes()


def test_a_file_that_others_may_write_is_not_used(start, cached):
    cached.chmod(0o666)
    succeeds(start())
    assert cached.stat().st_mode & 0o777 == 0o600


def test_a_read_only_folder(start, cached):
    cached.write_bytes(b"damaged")
    cached.parent.chmod(0o500)
    succeeds(start())
    cached.parent.chmod(0o700)
    assert list(cached.parent.iterdir()) == [cached]


def test_a_file_that_cannot_be_replaced(start, cached):
    """Permissions do not stop root, but a folder in the file's place does."""
    cached.unlink()
    cached.mkdir()
    succeeds(start())
    assert list(cached.parent.iterdir()) == [cached]


def test_a_folder_that_cannot_be_made(start, tmp_path):
    (tmp_path / "file").write_text("kept")
    succeeds(start(TILEMM_CACHE_DIR=tmp_path / "file" / "cache"))
    assert (tmp_path / "file").read_text() == "kept"


def test_writers_at_once_leave_one_good_file(start, tmp_path):
    for process in [start() for _ in range(4)]:
        succeeds(process)
    (file,) = (tmp_path / "cache").iterdir()
    inode = file.stat().st_ino
    succeeds(start())
    assert file.stat().st_ino == inode


def test_the_default_folder_and_no_folder(start, tmp_path):
    succeeds(start(TILEMM_CACHE_DIR="", XDG_CACHE_HOME=tmp_path))
    assert not list(tmp_path.rglob("opencl-*"))
    succeeds(start(TILEMM_CACHE_DIR=None, XDG_CACHE_HOME=tmp_path))
    assert len(list(tmp_path.glob("tilemm/opencl-*.bin"))) == 1
