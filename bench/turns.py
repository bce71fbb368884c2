"""Times several ways of doing one piece of work in turns, and checks that they agree. The first way is the peer."""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import tilemm
import torch

Row = dict[str, Any]
Check = Callable[[str, Any, Any], None]

TOLERANCES = {torch.bfloat16: 3e-2, torch.float16: 4e-3, torch.float32: 1e-4, torch.complex64: 1e-4}


class Way(NamedTuple):
    run: Callable[[], Any]
    setting: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext


def wait() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def seconds_of(run: Callable[[], Any], calls: int = 1) -> float:
    wait()
    started = time.perf_counter()
    for _ in range(calls):
        run()
    wait()
    return (time.perf_counter() - started) / calls


def check_norm(work: str, result: Any, expected: Any) -> None:
    """For a whole model, whose layers magnify the rounding of single elements."""
    error = float((result.double() - expected.double()).norm() / expected.double().norm())
    if not error <= TOLERANCES[expected.dtype]:
        raise SystemExit(f"{work}: the results differ by {error:.2g}")


def check_elements(work: str, result: Any, expected: Any, tolerance: float | None = None) -> None:
    """Each element's difference counts against its own size plus that of a typical element."""
    wide = torch.complex128 if expected.is_complex() else torch.float64
    sizes = expected.to(wide).abs()
    error = float(((result.to(wide) - expected.to(wide)).abs() / (sizes + sizes.square().mean().sqrt())).max())
    if not error <= (tolerance or TOLERANCES.get(expected.dtype, 1e-12)):
        raise SystemExit(f"{work}: an element differs by {error:.2g}")


def summarise(work: str, times: dict[str, list[float]]) -> Row:
    """The peer's median time, and for each other way the median of the rounds' ratios."""
    (peer_name, peer), *others = times.items()
    ratios = {name: statistics.median(map(float.__truediv__, peer, own)) for name, own in others}
    rounded = {name: round(ratio, 3) for name, ratio in ratios.items()}
    peer_ms = float(f"{statistics.median(peer) * 1e3:.4g}")
    return {"work": work, "peer": peer_name, "peer_ms": peer_ms, "ratios": rounded}


def take_turns(
    work: str, ways: dict[str, Way], rounds: int, calls: int = 1, pause: float = 0.02, check: Check = check_elements
) -> Row:
    """A turn is one call to warm up, a pause in seconds that lets the chip cool, and the timed calls."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    expected = None
    for turn in range(rounds):
        for name, way in ways.items():
            with way.setting():
                result = way.run()
                expected = result if expected is None else expected
                if turn == 0:
                    check(f"{work}, {name}", result, expected)
                del result
                wait()
                time.sleep(pause)
                times[name].append(seconds_of(way.run, calls))
    return summarise(work, times)


def print_report(results: list[Row], rounds: int, burst_seconds: float, pause_seconds: float) -> None:
    """For the current CUDA device, as `tilemm bench --json` does."""
    device = next(device for device in tilemm.devices() if device.id == f"cuda:{torch.cuda.current_device()}")
    libraries = {"PyTorch": torch, "Transformers": sys.modules.get("transformers")}
    report = {
        "version": tilemm.__version__,
        "device": {"id": device.id, "name": device.name, "details": device.details, "threads": 1},
        "peers": [{"name": name, "version": module.__version__} for name, module in libraries.items() if module],
        "method": {"rounds": rounds, "burst_seconds": burst_seconds, "pause_seconds": pause_seconds},
        "results": results,
    }
    print(json.dumps(report))
