"""Times tilemm's integer products on the CPU: beside NumPy's own, beside a cast to float64, and modulo p beside FLINT.

Both sides multiply the same random squares in one process, taking turns, and the median ratio counts. The results must
be equal. Needs NumPy, threadpoolctl and the tilemm package. FLINT's rows are left out, with a note, if it is not found.
"""

import argparse
import ctypes
import ctypes.util
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tilemm
from threadpoolctl import threadpool_limits

BURST_SECONDS = 0.1
PAUSE_SECONDS = 0.2  # OpenBLAS's threads spin for a while after its turn
MODULI = {"251": 251, "10^9 + 7": 10**9 + 7, "2^63 - 25": 2**63 - 25}
Product = Callable[[], Any]


def seconds_a_call(multiply: Product) -> tuple[float, Any]:
    time.sleep(PAUSE_SECONDS)
    calls, start = 0, time.perf_counter()
    while calls == 0 or time.perf_counter() - start < BURST_SECONDS:
        result = multiply()
        calls += 1
    return (time.perf_counter() - start) / calls, result


def compare(work: str, side: int, ours: Product, peer: str, theirs: Product, rounds: int) -> None:
    times = []
    for _ in range(rounds):
        (our_seconds, our_result), (their_seconds, their_result) = seconds_a_call(ours), seconds_a_call(theirs)
        if not np.array_equal(our_result, their_result):
            sys.exit(f"{work}: the results of tilemm and {peer} differ")
        times.append((our_seconds, their_seconds))
    speed = 2 * side**3 / statistics.median(seconds for seconds, _ in times) / 1e9
    ratio = statistics.median(their_seconds / our_seconds for our_seconds, their_seconds in times)
    cells = [work, peer, side, tilemm.get_num_threads(), f"{speed:.1f}", f"{ratio:.{1 if ratio > 10 else 2}f}x"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def squares(side: int, least: int, beyond: int, dtype: str = "int64") -> Any:
    return np.random.default_rng(1).integers(least, beyond, (2, side, side), dtype)


def beside_numpy(dtype: str, side: int, rounds: int) -> None:
    a, b = squares(side, np.iinfo(dtype).min, np.iinfo(dtype).max, dtype)
    compare(f"{dtype}, any values", side, lambda: tilemm.matmul(a, b), "NumPy", lambda: a @ b, rounds)


def beside_cast(beyond: int, side: int, rounds: int) -> None:
    a, b = squares(side, 0, beyond)

    def cast() -> Any:
        return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)

    compare(f"int64 below {beyond:,}", side, lambda: tilemm.matmul(a, b), "NumPy in float64", cast, rounds)


@contextmanager
def flint_matrix(flint: ctypes.CDLL, values: Any, modulus: int) -> Iterator[tuple[Any, Any]]:
    """An nmod_mat_t with these values, and a view of them. It opens with the address of its dense rows."""
    matrix = (ctypes.POINTER(ctypes.c_int64) * 16)()
    flint.nmod_mat_init(matrix, *map(ctypes.c_long, values.shape), ctypes.c_ulong(modulus))
    view = np.ctypeslib.as_array(matrix[0], values.shape)
    view[...] = values
    yield matrix, view
    flint.nmod_mat_clear(matrix)


def beside_flint(flint: ctypes.CDLL, name: str, side: int, rounds: int) -> None:
    modulus = MODULI[name]
    a, b = squares(side, 0, modulus)
    version = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(flint, "flint_version"))).decode()
    with (
        flint_matrix(flint, a, modulus) as (left, _),
        flint_matrix(flint, b, modulus) as (right, _),
        flint_matrix(flint, a, modulus) as (product, result),
    ):

        def theirs() -> Any:
            flint.nmod_mat_mul(product, left, right)
            return result

        compare(
            f"modulo {name}", side, lambda: tilemm.matmul(a, b, modulus=modulus), f"FLINT {version}", theirs, rounds
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--side", type=int, default=2048, help="NumPy's own products, being slow, get a quarter of it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1, help="for every library")
    parser.add_argument("--flint", default=ctypes.util.find_library("flint"), help="the path of libflint.so")
    options = parser.parse_args()
    if options.side < 8 or min(options.rounds, options.threads) < 1:
        parser.error("--side must be at least 8, and --rounds and --threads at least 1")
    try:
        flint = ctypes.CDLL(options.flint) if options.flint else None
    except OSError as error:
        parser.error(str(error))
    threadpool_limits(options.threads)

    print(f"{tilemm.devices()[0].name}, NumPy {np.__version__}, tilemm {tilemm.__version__}")
    print("\n| product | peer | n | threads | GOP/s | speed |\n|---|---|--:|--:|--:|--:|")
    for dtype in "int32", "int64":
        beside_numpy(dtype, options.side // 4, options.rounds)
    for beyond in 2, 1000, 10**6:
        for side in options.side // 8, options.side:
            beside_cast(beyond, side, options.rounds)
    if flint is None:
        print("FLINT was not found; name it with --flint", file=sys.stderr)
        return
    flint.flint_set_num_threads(options.threads)
    for name in MODULI:
        beside_flint(flint, name, options.side, options.rounds)


if __name__ == "__main__":
    main()
