import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


class Program:
    """The built `tilemm`, run in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder
        self.path = Path(os.environ["TILEMM_BUILD"]).resolve() / "bin" / "tilemm"

    def run(self, *arguments, status=0, stdin=b"", **options):
        done = subprocess.run(
            [self.path, *map(str, arguments)], cwd=self.folder, input=stdin, capture_output=True, timeout=60, **options
        )
        done.stderr = done.stderr.decode(errors="replace")
        assert done.returncode == status, done.stderr
        return done

    def write(self, name, content):
        if isinstance(content, np.ndarray):
            np.save(self.folder / name, content)
        else:
            (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def product(self, *arguments):
        """The result of `mul` on the CPU; `notes` keeps what it said."""
        self.notes = self.run("mul", *arguments, "--device", "cpu", "-o", "product.npy").stderr
        return np.load(self.folder / "product.npy")

    def read(self, name, columns, *options):
        """A file's matrix: its product with an identity of the narrowest type."""
        return self.product(name, self.write("identity.npy", np.eye(columns, dtype=np.int8)), *options)

    def refusal(self, name, *options):
        """The message with which a file is refused."""
        done = self.run("mul", name, name, "--transpose-b", *options, status=1)
        assert done.stdout == b""
        assert name in done.stderr
        return done.stderr


@pytest.fixture
def tilemm(tmp_path):
    return Program(tmp_path)
