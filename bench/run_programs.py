"""Times unchanged programs with and without `tilemm run`, and compares their results.

python3 bench/run_programs.py build/bin/tilemm [--only WORD] [--shrink 8]

Two copies of this script stay alive, one of them under `tilemm run`, and take turns. The speed is the median ratio of
their times, after one call each to warm up. A program is left out if its package is missing.
"""

import argparse
import importlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

# These keep OpenBLAS from choosing its best kernels.
HANDICAPS = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"
Step = Callable[[], Any]


def in_numpy(_: Any, name: str, n: int) -> Step:
    a = np.random.default_rng(0).random((n, n), np.float32)
    if "two rows" in name:  # next to no arithmetic, so this shows NumPy's own copying of the triangle
        a = a[:2]
    return lambda: a.T @ a


def in_scipy(_: Any, name: str, n: int) -> Step:
    a = np.random.default_rng(0).random((n, n), np.float32)
    return lambda: importlib.import_module("scipy.linalg.blas").ssyrk(1, a.T)


def in_cupy(cupy: Any, name: str, n: int) -> Step:
    a, b = cupy.random.default_rng(0).random((2, n, n), cupy.float32)
    syrk = importlib.import_module("cupy.cublas").syrk
    out = cupy.zeros((n, n), cupy.float32, order="F")
    return (lambda: syrk("N", a.T, out=out)) if name == "syrk" else lambda: a @ b


def gpt2_step(_: Any, name: str, width: int) -> Step:
    torch, transformers = importlib.import_module("torch"), importlib.import_module("transformers")
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=width, n_layer=8, n_head=20))
        tokens = torch.randint(50257, (8, 512))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> Any:
        optimizer.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def in_torch(torch: Any, name: str, n: int) -> Step:
    torch.manual_seed(0)
    kind = torch.float64 if "f64" in name else torch.bfloat16 if "bf16" in name else torch.float32
    a, b = torch.randn(2, n, n, device="cuda", dtype=kind)
    tame = (a + a.T) / (4 * n**0.5) + torch.eye(n, device="cuda", dtype=kind)  # positive definite
    steps: dict[str, Step] = {
        "linear": lambda: torch.nn.functional.linear(a, b, b[0]),
        "solve_triangular": lambda: torch.linalg.solve_triangular(tame, b, upper=False),
        "LU": lambda: torch.linalg.lu_factor(tame)[0],
        "LU, f64": lambda: torch.linalg.lu_factor(tame)[0],
        "Cholesky": lambda: torch.linalg.cholesky(tame),
        "inverse": lambda: torch.linalg.inv(tame),
        "eigh": lambda: torch.linalg.eigh(tame)[0],
        "2000 times a @ b": lambda: [a @ b for _ in range(2000)][-1],
    }
    return steps.get(name, lambda: a @ b)


PROGRAMS: list[tuple[str, str, int, Callable[[Any, str, int], Step]]] = [
    ("torch", "a @ b", 8192, in_torch),
    ("torch", "linear", 8192, in_torch),
    ("cupy", "a @ b", 8192, in_cupy),
    ("cupy", "syrk", 8192, in_cupy),
    ("torch", "solve_triangular", 8192, in_torch),
    ("torch", "LU", 16384, in_torch),
    ("torch", "Cholesky", 16384, in_torch),
    ("torch", "inverse", 8192, in_torch),
    ("torch", "eigh", 4096, in_torch),
    ("torch", "LU, f64", 8192, in_torch),
    ("torch", "a @ b, bf16", 8192, in_torch),
    ("torch", "2000 times a @ b", 64, in_torch),
    ("transformers", "a training step of GPT-2", 1280, gpt2_step),
    ("numpy", "a.T @ a", 8192, in_numpy),
    ("numpy", "a.T @ a, of two rows", 8192, in_numpy),
    ("scipy", "syrk", 8192, in_scipy),
]


def sample_of(result: Any) -> list[float]:
    places = tuple(np.random.default_rng(0).integers(size, size=2000).tolist() for size in result.shape)
    return [float(value) for value in result[places].reshape(-1).tolist()]


def wait_for(package: str) -> None:
    if package == "cupy":
        sys.modules["cupy"].cuda.Device().synchronize()
    elif package in ("torch", "transformers"):
        sys.modules["torch"].cuda.synchronize()


def serve(shrink: int) -> None:
    """Reads a program's number, runs it once, and prints the seconds and a sample of the result."""
    steps: dict[int, Step] = {}
    for line in sys.stdin:
        package, name, size, prepare = PROGRAMS[number := int(line)]
        if number not in steps:
            steps.clear()
            steps[number] = prepare(importlib.import_module(package), name, max(size // shrink, 1))
        wait_for(package)
        time.sleep(0.02)
        start = time.perf_counter()
        result = steps[number]()
        wait_for(package)
        print(json.dumps([time.perf_counter() - start, sample_of(result)]), flush=True)
        del result


def ask(workers: list[subprocess.Popen[str]], number: int) -> list[Any]:
    for worker in workers:
        print(number, file=worker.stdin, flush=True)
    return [json.loads(worker.stdout.readline()) for worker in workers if worker.stdout]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tilemm", help="the path of the tilemm program")
    parser.add_argument("--only", action="append", help="programs whose package or name has this word")
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if min(options.shrink, options.rounds) < 1:
        parser.error("--shrink and --rounds must be at least 1")
    if options.serve:
        return serve(options.shrink)

    command = [sys.executable, __file__, options.tilemm, "--serve", f"--shrink={options.shrink}"]
    variables = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
    workers = [
        subprocess.Popen([*prefix, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables)
        for prefix in ([], [options.tilemm, "run"])
    ]
    print("| package | program | size | alone, ms | speed | results differ by |\n|---|---|--:|--:|--:|--:|")
    for number, (package, name, size, _) in enumerate(PROGRAMS):
        if not importlib.util.find_spec(package) or not any(
            word in f"{package} {name}" for word in options.only or [""]
        ):
            continue
        ask(workers, number)
        rounds = [[ask([worker], number)[0] for worker in workers] for _ in range(options.rounds)]
        alone = statistics.median(plain[0] for plain, _ in rounds)
        speed = statistics.median(plain[0] / ours[0] for plain, ours in rounds)
        theirs, mine = (np.array(sample) for _, sample in rounds[-1])
        apart = np.linalg.norm(mine - theirs) / np.linalg.norm(theirs)
        print(
            f"| {package} | {name} | {size // options.shrink} | {1e3 * alone:.1f} | {speed:.2f}x | {apart:.0e} |",
            flush=True,
        )
        if not apart <= 1e-4:
            sys.exit("the results differ")
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
