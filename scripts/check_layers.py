"""Checks the #include lines against the layers of docs/architecture.md. The status is 1 if a line breaks them.

usage: check_layers.py [ROOT]
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".c", ".h", ".cu", ".cuh", ".cpp", ".hpp"}
KERNELS = "src/cuda/kernels"

# What each folder may include, beside itself, include/, and all that those may include. A subfolder that is not named
# here belongs to its parent.
LAYERS = {
    "src/base": [],
    "src/job": ["src/base"],
    "src/staging": ["src/job"],
    "src/lowering": ["src/staging"],
    "src/quantised": ["src/lowering"],
    "src/level3": ["src/api"],
    "src/ladder": ["src/job"],
    "src/cpu": ["src/job"],
    "src/opencl": ["src/ladder"],
    "src/cuda/abi": ["src/base"],
    "src/cuda/plan": ["src/cuda/abi", "src/ladder"],
    "src/cuda/runtime": ["src/cuda/plan"],
    "src/api": ["src/quantised"],
    f"{KERNELS}/ptx": ["src/cuda/abi"],
    f"{KERNELS}/common": [f"{KERNELS}/ptx"],
    f"{KERNELS}/epilogue": [f"{KERNELS}/common"],
    f"{KERNELS}/direct": [f"{KERNELS}/epilogue"],
    f"{KERNELS}/pack": [f"{KERNELS}/common"],
    f"{KERNELS}/groups": [f"{KERNELS}/epilogue"],
    f"{KERNELS}/reduce": [f"{KERNELS}/epilogue"],
    f"{KERNELS}/sm90": [f"{KERNELS}/epilogue"],
    f"{KERNELS}/sm80": [f"{KERNELS}/direct"],
    f"{KERNELS}/simt": [f"{KERNELS}/direct"],
    "shims/tally": [],
    "cli": ["shims/tally"],
    "python": [],
    "shims/common": ["shims/tally"],
    "shims/blas": ["shims/common"],
    "shims/cublas": ["shims/common"],
}


def layer_of(file: Path) -> str:
    return next((str(folder) for folder in file.parents if str(folder) in LAYERS), str(file.parent))


def allowed(layer: str) -> set[str]:
    return {layer, "include"}.union(*(allowed(lower) for lower in LAYERS[layer]))


def includes(root: Path) -> Iterator[tuple[Path, Path]]:
    """Each file with each file of the project that it includes, relative to the root. Generated files are not found."""
    for top in "src", "cli", "python", "shims":
        for file in sorted(path for path in (root / top).rglob("*") if path.suffix in SUFFIXES):
            for name in re.findall(r'^\s*#\s*include "([^"]+)"', file.read_text(), re.MULTILINE):
                folders = file.parent, root / top, root / "include", root / "src", root / "shims", root
                places = (folder / name for folder in folders)
                if found := next((place for place in places if place.exists()), None):
                    yield file.relative_to(root), found.resolve().relative_to(root)


def faults(root: Path) -> Iterator[str]:
    folders: dict[Path, set[Path]] = defaultdict(set)
    for file, included in includes(root):
        if layer_of(file) not in LAYERS:
            yield f"{file} is in no layer"
        elif layer_of(included) not in allowed(layer_of(file)):
            yield f"{file} may not include {included}"
        if file.parts[0] == "cli" and file.parent != included.parent:
            folders[file.parent].add(included.parent)
    try:
        graphlib.TopologicalSorter(folders).prepare()
    except graphlib.CycleError as circle:
        yield "these folders include each other: " + ", ".join(map(str, circle.args[1][1:]))


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()))
    sys.exit("\n".join(found) or 0)
