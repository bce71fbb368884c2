import json
import os
import subprocess
from pathlib import Path

import pytest


class Bench:
    """Runs `tilemm bench` on the CPU, as briefly as it can."""

    def __init__(self, build):
        self.build = build
        self.program = build / "bin" / "tilemm"

    def run(self, *options, suite=None, env=None, peers=False):
        command = [
            self.program,
            "bench",
            "--device",
            "cpu",
            "--threads",
            "1",
            "--quick",
            "--rounds",
            "1",
            "--burst",
            "0",
            "--pause",
            "0",
        ]
        command += [] if peers else ["--no-peer"]
        command += [] if suite is None else ["--suite", "-"]
        return subprocess.run(
            [*command, *options],
            input=suite,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            timeout=120,
        )

    def json(self, *options, status=0, **more):
        done = self.run("--json", *options, **more)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    def preload(self, name):
        library = self.build / "tests" / "bench" / name
        if not library.exists():
            pytest.skip(f"{name} was not built: it needs the CUDA toolkit's headers")
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}

    def fault(self, name):
        return {**self.preload("libbench_faults.so"), "BENCH_FAULT": name}

    def mock_gpu(self):
        environment = self.preload("libcuda.so.1")
        return {**environment, "TILEMM_BENCH_CUBLAS": environment["LD_PRELOAD"]}


@pytest.fixture(scope="session")
def bench():
    return Bench(Path(os.environ.get("TILEMM_BUILD", Path(__file__).parents[2] / "build")).resolve())
