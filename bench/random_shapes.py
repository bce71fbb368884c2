#!/usr/bin/env python3
"""Prints a suite of 400 seeded random shapes: `bench/random_shapes.py [SEED] | tilemm bench --suite - --quick`."""

from __future__ import annotations

import argparse
import random

COUNT = 400
LARGEST = 16384
SEED = 2031  # no kernel or plan was tuned on its shapes


def rows(seed: int = SEED, largest: int = LARGEST) -> list[dict[str, str]]:
    """Sizes are log-uniform from 1 to `largest`. Every other shape has them rounded up to multiples of 16."""
    draw = random.Random(seed).random  # the one method whose sequence Python keeps from release to release
    shapes = []
    for index in range(COUNT):
        step = 16 if index % 2 == 0 else 1
        m, n, k = (str(-(-round(largest ** draw()) // step) * step) for _ in range(3))
        layout = ("NN", "NT", "TN", "TT")[int(4 * draw())]
        kind = "aligned" if step == 16 else "any"
        shapes.append({"class": kind, "name": f"random-{index}", "m": m, "n": n, "k": k, "layout": layout})
    return shapes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=SEED)
    suite = rows(parser.parse_args().seed)
    print("\t".join(suite[0]))
    for row in suite:
        print("\t".join(row.values()))
