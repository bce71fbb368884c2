#!/usr/bin/env python3
"""Prints a suite of 200 seeded random shapes: `bench/random_shapes.py | tilemm bench --suite - --quick`."""

from __future__ import annotations

import random

COUNT = 200
LARGEST = 16384
SEED = 1


def rows() -> list[dict[str, str]]:
    """Sizes are log-uniform from 1 to LARGEST. Every other shape has them rounded up to multiples of 16."""
    draw = random.Random(SEED).random  # the one method whose sequence Python keeps from release to release
    shapes = []
    for index in range(COUNT):
        step = 16 if index % 2 == 0 else 1
        m, n, k = (str(-(-round(LARGEST ** draw()) // step) * step) for _ in range(3))
        layout = ("NN", "NT", "TN", "TT")[int(4 * draw())]
        kind = "aligned" if step == 16 else "any"
        shapes.append({"class": kind, "name": f"random-{index}", "m": m, "n": n, "k": k, "layout": layout})
    return shapes


if __name__ == "__main__":
    print("\t".join(rows()[0]))
    for row in rows():
        print("\t".join(row.values()))
