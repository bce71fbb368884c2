"""The benchmarks that are programs of their own, and print a Markdown table.

Its cells are stored as they were printed, with the machine and the packages' versions, in bench/results/NAME.json.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from store import Row, write_rows

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Listing:
    about: str
    command: str  # for the shell, with $BUILD, $BENCH and $PYTHON set
    packages: str = ""
    device: str = "cuda"
    dropped: tuple[str, ...] = ()  # columns
    text_columns: int = 1


def in_frameworks(about: str, sections: str, packages: str, device: str = "cuda") -> Listing:
    return Listing(about, f'"$PYTHON" "$BENCH/frameworks.py" {sections}', packages, device, ("note",))


LISTINGS = {
    "programs": Listing(
        "unchanged programs under tilemm run",
        '"$PYTHON" "$BENCH/run_programs.py" "$BUILD/bin/tilemm"',
        "torch transformers cupy numpy scipy",
        dropped=("results differ by",),
        text_columns=2,
    ),
    "numpy": Listing(
        "NumPy with the BLAS drop-in", '"$PYTHON" "$BENCH/numpy_preload.py" "$BUILD/lib/libtilemm_blas.so"', "numpy"
    ),
    "level3": Listing(
        "syrk, trsm and the rest, beside cuBLAS",
        'TILEMM_DEVICE=cuda "$BUILD/bin/cublas_gain" SY TR',
        dropped=("cuBLAS, ms", "results differ by"),
    ),
    "passing-on": Listing("what the cuBLAS drop-in adds to a call", '"$BUILD/bin/cublas_gain" passing'),
    "full-device": Listing(
        "f32 from C with little free memory",
        'nvcc "$BENCH/full_device.cu" -I"$BENCH/../include" -L"$BUILD/lib" -ltilemm -lcublas -o "$BUILD/full_device" &&'
        ' LD_LIBRARY_PATH="$BUILD/lib:$LD_LIBRARY_PATH" "$BUILD/full_device" 8192 300 100 40 12',
    ),
    "call-cost": Listing("the host's time for a small call from Python", '"$PYTHON" "$BENCH/call_cost.py"', "torch"),
    "models": in_frameworks("training and short inputs in Transformers", "training short", "torch transformers"),
    "products": in_frameworks("changing shapes and a full device in PyTorch", "rows memory", "torch"),
    "jax": in_frameworks("a product and its gradient under jit", "jax", "jax"),
    "cpu-models": in_frameworks("two small models", "cpu-models", "torch transformers", "cpu"),
    "cpu-integers": Listing(
        "integers beside NumPy and FLINT",
        '"$PYTHON" "$BENCH/cpu_integers.py" --threads 1 && "$PYTHON" "$BENCH/cpu_integers.py" --threads 2',
        "numpy",
        "cpu",
        text_columns=2,
    ),
    "reading": Listing(
        "text tables in tilemm mul, beside NumPy",
        '"$PYTHON" "$BENCH/read_speed.py" "$BUILD/bin/tilemm"',
        "numpy",
        "cpu",
    ),
    "cpu-blas": Listing(
        "the BLAS drop-in beside the reference BLAS",
        '"$BUILD/bin/tilemm" run "$BUILD/bin/blas_gain" /usr/lib/*/blas/libblas.so.3 "$BUILD/lib/libtilemm_blas.so"',
        device="cpu",
    ),
}


def read_table(text: str, dropped: tuple[str, ...]) -> tuple[list[str], list[list[str]]]:
    """The head and the rows. Tables that follow under the same head are joined."""
    lines = [[cell.strip() for cell in line[1:-1].split("|")] for line in text.splitlines() if line.startswith("|")]
    head = lines[0] if lines else []
    kept = [at for at, name in enumerate(head) if name not in dropped]
    rows = [[cells[at] for at in kept] for cells in lines if cells != head and cells[0].strip("-:")]
    return [head[at] for at in kept], rows


def context_of(listing: Listing, program: Path) -> Row:
    printed = json.loads(subprocess.run([program, "devices", "--json"], stdout=subprocess.PIPE, check=True).stdout)
    device = next(found for found in printed["devices"] if found["id"].startswith(listing.device))
    distributions = metadata.packages_distributions()
    peers = [name for package in listing.packages.split() for name in distributions.get(package, [])[:1]]
    return {
        "version": printed["version"],
        "date": time.strftime("%Y-%m-%d"),
        "device": {key: device[key] for key in ("id", "name", "details")},
        "peers": [{"name": name, "version": metadata.version(name)} for name in peers],
    }


def measure(name: str, build: Path, folder: Path, environment: dict[str, str]) -> int:
    """Gives the number of rows. A run that fails has none, and stores nothing."""
    listing = LISTINGS[name]
    variables = {**environment, "BUILD": os.fspath(build), "BENCH": os.fspath(HERE), "PYTHON": sys.executable}
    done = subprocess.run(listing.command, shell=True, stdout=subprocess.PIPE, text=True, env=variables)
    if done.returncode != 0:
        print(f"{done.stdout}`{listing.command}` ended with status {done.returncode}", file=sys.stderr)
        return 0
    head, rows = read_table(done.stdout, listing.dropped)
    if rows:
        write_rows(folder / f"{name}.json", {**context_of(listing, build / "bin" / "tilemm"), "columns": head}, rows)
    return len(rows)


def load(folder: Path, name: str) -> Row | None:
    path = folder / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None
