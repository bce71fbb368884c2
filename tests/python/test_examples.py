import itertools
import os
import subprocess
import sys
from pathlib import Path

import tilemm


def run_example(name, *arguments):
    script = Path(__file__).resolve().parents[2] / "examples" / name
    environment = {**os.environ, "PYTHONPATH": str(Path(tilemm.__file__).parents[1])}
    done = subprocess.run([sys.executable, script, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_complete_graph_has_every_triangle(tmp_path):
    edges = [f"{high} {low}" for low, high in itertools.combinations(range(1, 31), 2)] + ["1 1"]
    path = tmp_path / "complete.mtx"
    path.write_text("\n".join(["%%MatrixMarket matrix coordinate pattern symmetric", f"30 30 {len(edges)}", *edges]))
    assert f"435 edges, {30 * 29 * 28 // 6} triangles" in run_example("count_triangles.py", path)
