"""The sections of frameworks.py that time bare products."""

import contextlib
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tilemm.torch
import torch
from turns import Row, Way, check_elements, seconds_of, summarise, take_turns

LARGE = 8192
SPARE_BYTES = 10 << 20


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


# ---- Shapes that keep changing ----


def multiply_each(multiply: Callable[..., Any], inputs: list[torch.Tensor], weight: torch.Tensor) -> Any:
    for rows in inputs:
        result = multiply(rows, weight)
    return result


def changing_rows() -> Iterator[Row]:
    """600 row counts, first as neither library has seen them, then again. Other counts have loaded the kernels."""
    counts = random.Random(0).sample(range(1, 2001), 2000)
    for dtype in (torch.bfloat16, torch.float32):
        data, weight = (torch.randn(rows, 768, dtype=dtype, device="cuda") for rows in (2000, 768))
        times: dict[str, list[float]] = {"PyTorch": [], "tilemm.matmul": []}
        for first in (-200, 0, 600, 1200):
            inputs = [data[:rows] for rows in (counts[first:] if first < 0 else counts[first : first + 600])]
            ways = {
                "PyTorch": Way(partial(multiply_each, torch.matmul, inputs, weight)),
                "tilemm.matmul": Way(partial(multiply_each, tilemm.matmul, inputs, weight)),
            }
            for name, way in ways.items():
                times[name].append(seconds_of(way.run))
            for rows in inputs:
                check_elements(f"{len(rows)} rows", tilemm.matmul(rows, weight), rows @ weight)
        yield summarise(f"600 new row counts, {name_of(dtype)}", {name: own[1:] for name, own in times.items()})
        yield take_turns(f"600 known row counts, {name_of(dtype)}", ways, rounds=5)


# ---- A cache that holds all the memory ----


def fill_cache() -> None:
    """Leaves PyTorch's cache with all but SPARE_BYTES of the device's memory, in free blocks of this stream."""
    held, size = [], 1 << 32
    while size >= 10 << 20:  # PyTorch would round a smaller block up to 20 MB
        free = torch.cuda.mem_get_info()[0] - SPARE_BYTES
        if free < 2 * size:
            size = free // (2 << 20) * (2 << 20)
        if size >= 10 << 20:
            held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))


def on_two_streams(multiply: Callable[[], Any], streams: list[Any]) -> Any:
    for stream in streams:
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = multiply()
    for stream in streams:
        torch.cuda.current_stream().wait_stream(stream)
    return result


def captured(multiply: Callable[[], Any]) -> Callable[[], Any]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = multiply()
    return lambda: graph.replay() or result


def full_memory() -> Iterator[Row]:
    a, b = torch.randn(2, LARGE, LARGE, device="cuda")
    plain = {"PyTorch": partial(torch.matmul, a, b), "tilemm.matmul": partial(tilemm.matmul, a, b)}
    streams = [torch.cuda.Stream() for _ in range(2)]
    kinds: dict[str, dict[str, Any]] = {
        "": plain,
        ", from a graph": {name: captured(run) for name, run in plain.items() if run() is not None},
        ", on each of two streams": {name: partial(on_two_streams, run, streams) for name, run in plain.items()},
    }
    for runs in kinds.values():  # the driver needs memory of its own to load each kernel
        check_elements("the product", runs["tilemm.matmul"](), runs["PyTorch"]())
    for kind, runs in kinds.items():
        tilemm.trim()
        fill_cache()
        work = f"float32, {LARGE} cubed, with {torch.cuda.mem_get_info()[0] / 2**20:.0f} MB free outside the cache"
        ways = {name: Way(run) for name, run in runs.items()}
        yield take_turns(work + kind, ways, rounds=3)
    tilemm.trim()


# ---- The rules of enable() ----


@contextlib.contextmanager
def precision(name: str, takes_all: bool) -> Iterator[None]:
    torch.set_float32_matmul_precision(name)
    with tilemm.torch.enable(always=True) if takes_all else contextlib.nullcontext():
        yield
    torch.set_float32_matmul_precision("highest")


def route(device: str, dtype: torch.dtype, shape: tuple[int, int, int, int], rounding: str = "highest") -> Row:
    """A layer's product, or a batch of attention's, which tilemm is made to take. The note has the rule's choice."""
    batch, m, n, k = shape
    a, b = ((8 * torch.randn(batch, rows, k, device=device)).to(dtype) for rows in (m, n))
    run = partial(torch.bmm, a, b.mT) if batch > 1 else partial(torch.addmm, b[0, :, 0].clone(), a[0], b[0].T)
    with precision(rounding, False), tilemm.torch.enable() as switch:
        run()
    run()
    calls = max(2, int(2e-3 / seconds_of(run, 3)))
    ways = {"PyTorch": Way(run, partial(precision, rounding, False))}
    ways["tilemm"] = Way(run, partial(precision, rounding, True))
    work = f"{name_of(dtype)}{'' if rounding == 'highest' else ' as TF32'}, {batch} of {m}x{n}x{k}"
    row = take_turns(
        work, ways, 7, calls, 0, partial(check_elements, tolerance=None if rounding == "highest" else 2e-3)
    )
    (tally,) = switch.report()
    return {**row, "note": f"{'taken' if tally.taken else 'passed on'}: {tally.reason}"}


def routing_on_gpu() -> Iterator[Row]:
    layers = [(1, m, n, k) for n, k in ((768, 768), (4096, 4096)) for m in (1, 8, 64, 256, 1024, 4096, 16384)]
    others = [(1, 1001, 999, 1003), (1, 4096, 50257, 768), (96, 512, 512, 64), (96, 512, 64, 512), (12, 8, 8, 64)]
    for dtype in (torch.bfloat16, torch.float32):
        yield from (route("cuda", dtype, shape) for shape in layers + others)
    few = [(1, 8, 768, 768), (1, 8, 4096, 4096), (1, 512, 512, 512), (1, 1001, 999, 1003), (1, 4096, 4096, 4096)]
    yield from (route("cuda", torch.float32, shape, "high") for shape in few)
    for dtype in (torch.float64, torch.complex64):
        yield from (route("cuda", dtype, shape) for shape in few)


def routing_on_cpu() -> Iterator[Row]:
    layers = [(1, m, n, k) for n, k in ((64, 64), (384, 384), (3072, 768)) for m in (1, 8, 64, 512)]
    shapes = [*layers, (12, 128, 128, 32), (1000, 4, 4, 4)]
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.float16, torch.complex64, torch.int32):
        yield from (route("cpu", dtype, shape) for shape in shapes)


# ---- JAX ----


def under_jit() -> Iterator[Row]:
    import jax

    def finish(function: Callable[..., Any], *arguments: Any) -> torch.Tensor:
        return torch.from_dlpack(function(*arguments).block_until_ready())

    def gradient_of(multiply: Callable[..., Any]) -> Callable[..., Any]:
        return jax.grad(lambda a, b: (multiply(a, b) ** 2).sum(), argnums=1)

    a, b = jax.random.normal(jax.random.key(0), (2, LARGE, LARGE))
    products: dict[str, Any] = {"JAX": partial(jax.numpy.matmul, precision="highest")}
    products["tilemm.jax.matmul"] = tilemm.jax.matmul
    for kind, wrap in ("", lambda multiply: multiply), (", with a gradient", gradient_of):
        ways = {name: Way(partial(finish, jax.jit(wrap(multiply)), a, b)) for name, multiply in products.items()}
        yield {**take_turns(f"float32, {LARGE} cubed{kind}", ways, rounds=5), "note": f"JAX {jax.__version__}"}
