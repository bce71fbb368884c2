"""Scratch comes from PyTorch's cache, and tilemm.trim gives it back."""

import pytest
import tilemm
import torch
from common import same

pytestmark = [pytest.mark.gpu, pytest.mark.alone]
SIDE, MEGABYTE = 4096, 1 << 20


@pytest.fixture
def operands(whole):
    a = torch.tensor(whole(SIDE, SIDE), device="cuda")
    expected = tilemm.matmul(a, a)  # which loads the kernels
    same(expected, a @ a)
    tilemm.trim()
    yield a, torch.zeros_like(a), expected
    tilemm.trim()


def free_bytes():
    return torch.cuda.mem_get_info()[0]


def take_all_but(spare):
    return torch.empty((free_bytes() - spare) // (2 * MEGABYTE) * 2 * MEGABYTE, dtype=torch.uint8, device="cuda")


def test_cache_holds_all_the_memory(operands):
    a, out, expected = operands
    take_all_but(10 * MEGABYTE)
    free = free_bytes()
    torch.cuda.reset_peak_memory_stats()
    tilemm.matmul(a, a, out=out)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() + 2 * a.nbytes
    assert free_bytes() == free < 12 * MEGABYTE
    same(out, expected)


def test_little_memory_anywhere(operands):
    a, out, expected = operands
    held = take_all_but(64 * MEGABYTE)
    tilemm.matmul(a, a, out=out)
    del held
    same(out, expected)


def test_streams_do_not_share_scratch(operands):
    a, _, expected = operands
    streams, results = [torch.cuda.Stream() for _ in range(3)], []
    torch.cuda.synchronize()
    for factor in range(1, 10):
        with torch.cuda.stream(streams[factor % 3]):
            results.append(tilemm.matmul(factor * a, a))
    torch.cuda.synchronize()
    for factor, result in enumerate(results, 1):
        same(result, factor * expected)


def test_graph_keeps_its_scratch_until_it_is_deleted(operands):
    a, out, expected = operands
    with torch.cuda.graph(torch.cuda.CUDAGraph()):  # the driver's own memory for graphs stays
        tilemm.matmul(a, a, out=out)
    tilemm.trim()
    graph, free = torch.cuda.CUDAGraph(), free_bytes()
    with torch.cuda.graph(graph):
        tilemm.matmul(a, a, out=out)
    tilemm.trim()
    held = take_all_but(10 * MEGABYTE).fill_(7)
    graph.replay()
    assert held[-(1 << 30) :].min() == held[: 1 << 30].max() == 7
    del graph, held
    tilemm.trim()
    assert free_bytes() > free - 16 * MEGABYTE
    same(out, expected)


def test_trim_with_pending_work(operands):
    a, out, expected = operands
    stream = torch.cuda.Stream()
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    free = free_bytes()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
        tilemm.matmul(a, a, out=out)
    tilemm.trim()
    assert free_bytes() > free - 16 * MEGABYTE
    torch.cuda.synchronize()
    same(out, expected)
