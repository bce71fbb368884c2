"""Runs programs with the drop-in preloaded, and counts the calls that reached it."""

import os
import re
import subprocess
import sysconfig
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

BUILD = Path(os.environ["TILEMM_BUILD"])
DROP_IN = BUILD / "lib" / "libtilemm_blas.so"
SYSTEM = Path("/usr/lib") / (sysconfig.get_config_var("MULTIARCH") or "")
CALL = re.compile(r"tilemm: (\w+) m=\d+ n=\d+ k=\d+ (?:on (\S+) in |passed on: )")


@dataclass
class Run:
    output: str
    calls: Counter  # by (symbol, device); the device is None for a call that was passed on
    other_errors: str


def installed(path, package):
    if not path.exists():
        pytest.skip(f"needs the package {package}")
    return path


def device_or_skip(device):
    """The name that the log gives to a device of this family."""
    if device == "cpu":
        return device
    listing = subprocess.run([BUILD / "bin" / "tilemm", "devices"], capture_output=True, text=True, check=True).stdout
    if f"{device}:0" not in listing:
        pytest.skip(f"no {device} device")
    return f"{device}:0"


def environment(device):
    """The reference BLAS and LAPACK stand behind the drop-in, since they call level 3 through the dynamic linker."""
    folders = [SYSTEM / "blas", SYSTEM / "lapack", os.environ.get("LD_LIBRARY_PATH")]
    return {
        "LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder),
        "LD_PRELOAD": str(DROP_IN),
        "TILEMM_DEVICE": device,
        "TILEMM_VERBOSE": "1",
    }


def run(command, folder, variables, stdin=""):
    calls, others = Counter(), []
    with tempfile.TemporaryFile("w+") as log:
        done = subprocess.run(
            command,
            input=stdin,
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            timeout=280,
        )
        log.seek(0)
        for line in log:
            if found := CALL.search(line):
                calls[found.groups()] += 1
            else:
                others.append(line)
    assert done.returncode == 0, done.stdout + "".join(others)
    return Run(done.stdout, calls, "".join(others))
