"""Counts a graph's triangles exactly, in int32, and compares the time with the array library's own product.

Element (i, j) of A A counts the paths of two steps from i to j. Those that an edge closes are triangles, each seen
six times. Runs on the GPU if CuPy is installed, else on the CPU with NumPy.

    python count_triangles.py karate.mtx
    python count_triangles.py --nodes 20000
"""

import argparse
import importlib.util
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tilemm


def read_edges(path: str) -> tuple[int, Any]:
    """The nodes and edges of a Matrix Market file of coordinates."""
    rows = np.loadtxt(path, np.int64, comments="%", usecols=(0, 1), ndmin=2)
    return int(rows[0].max()), rows[1:] - 1


def adjacency(arrays: Any, nodes: int, edges: Any) -> Any:
    """Edges lose their direction, and loops are dropped."""
    start, end = arrays.asarray(edges[edges[:, 0] != edges[:, 1]].T.copy())
    graph = arrays.zeros((nodes, nodes), arrays.int32)
    graph[start, end] = graph[end, start] = 1
    return graph


def count(graph: Any, multiply: Callable[[Any, Any], Any]) -> tuple[int, float]:
    """The triangles, and the seconds that the second of two counts takes."""
    for _ in range(2):
        started = time.perf_counter()
        paths = multiply(graph, graph)
        paths *= graph
        triangles = int(paths.sum(axis=1, dtype=np.int64).sum()) // 6
        del paths
    return triangles, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", help="a Matrix Market file of coordinates (default: a random graph)")
    parser.add_argument("--nodes", type=int, default=1000, help="of the random graph")
    parser.add_argument("--degree", type=int, default=200, help="its edges at each node, about")
    arguments = parser.parse_args()

    on_gpu = importlib.util.find_spec("cupy") and any(device.id == "cuda:0" for device in tilemm.devices())
    arrays = importlib.import_module("cupy" if on_gpu else "numpy")
    if arguments.file:
        nodes, edges = read_edges(arguments.file)
    else:
        nodes = arguments.nodes
        edges = np.random.default_rng(0).integers(nodes, size=(nodes * arguments.degree // 2, 2))
    graph = adjacency(arrays, nodes, edges)

    triangles, seconds = count(graph, tilemm.matmul)
    peer_triangles, peer_seconds = count(graph, arrays.matmul)
    print(f"{nodes} nodes, {int(graph.sum(axis=1).sum()) // 2} edges, {triangles} triangles")
    print(
        f"tilemm {seconds * 1e3:.2f} ms, {arrays.__name__} {peer_seconds * 1e3:.2f} ms: {peer_seconds / seconds:.1f}x"
    )
    if triangles != peer_triangles:
        sys.exit(f"{arrays.__name__} found {peer_triangles} triangles")


if __name__ == "__main__":
    main()
