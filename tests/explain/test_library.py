"""The library's general CUDA kernel, unchanged, under explain's fibres: no race, no bad access, and NumPy's result."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from explaining import KERNELS, explain, kinds
from ml_dtypes import bfloat16, finfo

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "src"
GENERAL = "cuda/kernels/simt/general.cu"
# In the order of tilemm_type and tilemm_activation.
TYPES = {"f64": "f8", "f32": "f4", "f16": "f2", "bf16": bfloat16, "i8": "i1", "u8": "u1", "i32": "i4", "i64": "i8"}
TYPES |= {"c64": "c8", "c128": "c16"}
ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
}
SUMS = {"f16": "f32", "bf16": "f32", "i8": "i32", "u8": "i32"}
# Strides for a batch, a row and a column.
LAYOUTS = {
    "rows": lambda rows, cols: (rows * cols, cols, 1),
    "columns": lambda rows, cols: ((rows + 1) * cols, 1, rows + 1),
    "backwards": lambda rows, cols: (-3 * rows * cols, -3 * cols, -2),
    "shared": lambda rows, cols: (0, cols, 1),
    "one_row": lambda rows, cols: (0, 0, 1),
    "one_column": lambda rows, cols: (0, 1, 0),
}


@dataclass
class Case:
    """An operand is "type layout", with "conjugate" after it if it is. C may be "d". Tiles are 64 x 64 x 16."""

    shape: tuple[int, int, int]
    a: str
    b: str
    d: str
    c: str = ""
    bias: str = ""
    alpha: complex = 1
    beta: complex = 0
    activation: str = "none"
    batch: int = 1
    blocks: int = 1


CASES = {
    "f32": Case((65, 67, 33), "f32 rows", "f32 columns", "f32 rows", bias="f32 one_row", activation="gelu", blocks=3),
    "f32 in place": Case((66, 65, 5), "f32 columns", "f32 rows", "f32 rows", "d", beta=2, activation="relu"),
    "f16": Case(
        (9, 7, 17), "f16 backwards", "f16 shared", "f16 columns", "f32 rows", "f16 one_column", 0.5, -2, "silu", 2
    ),
    "bf16": Case((5, 70, 16), "bf16 rows", "bf16 rows", "bf16 backwards", activation="gelu_tanh", blocks=2),
    "f64": Case((64, 64, 3), "f64 columns", "f64 backwards", "f64 columns", "d", "f64 rows", -0.3, 0.7, "gelu"),
    "f64 silu": Case((9, 8, 40), "f64 rows", "f64 rows", "f64 rows", activation="silu"),
    "f64 gelu_tanh": Case((9, 8, 4), "f64 rows", "f64 columns", "f64 rows", activation="gelu_tanh"),
    "i8 by u8": Case((7, 9, 35), "i8 columns", "u8 columns", "i32 rows", "i32 backwards", "", -70001, 3, "relu"),
    "i64": Case((3, 5, 15), "i64 shared", "i64 rows", "i64 rows", "", "i64 one_row", 2**40 + 1, batch=3, blocks=2),
    "c64": Case((6, 5, 18), "c64 rows conjugate", "c64 columns", "c64 rows", "c64 rows conjugate", "", 1 - 2j, 0.5j),
    "c128, k = 0": Case((4, 3, 0), "", "", "c128 backwards", "d", "c128 one_row", 0, 2 + 1j),
}


class Operand:
    """Random values in a buffer that ends where they do. Its gaps have every bit set, which is NaN."""

    def __init__(self, words, shape, rng):
        self.type, layout, *self.conjugate = words.split()
        dtype = np.dtype(TYPES[self.type])
        self.strides = LAYOUTS[layout](*shape[1:])
        places = np.tensordot(self.strides, np.indices(shape), 1)
        self.first, self.places = -places.min(), places - places.min()
        self.memory = np.full((self.places.max() + 1) * dtype.itemsize, 255, np.uint8).view(dtype)
        if dtype.kind in "iu":
            self.memory[self.places] = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        else:
            self.memory[self.places] = rng.normal(size=shape) + (
                1j * rng.normal(size=shape) if dtype.kind == "c" else 0
            )

    def values(self):
        values = self.memory[self.places]
        wide = values.astype({"i": np.int64, "u": np.int64, "c": complex}.get(values.dtype.kind, float))
        return wide.conj() if self.conjugate else wide

    def argument(self, transposed=False):
        batch, row, col = self.strides
        fields = [f"[{self.memory.nbytes}]", self.memory.nbytes, self.first * self.memory.itemsize, batch]
        fields += [*((col, row) if transposed else (row, col)), list(TYPES).index(self.type) + 1, len(self.conjugate)]
        return "{" + ",".join(map(str, fields)) + "}"


def run(case, folder, sources=SOURCES):
    """Gives the report, and the operands as they were."""
    rng = np.random.default_rng(1)
    m, n, k = case.shape
    shapes = {"a": (m, k), "b": (k, n), "c": (m, n), "bias": (m, n), "d": (m, n)}
    operands, arguments = {}, [f"{{{m},{n},{k},{case.batch}}}"]
    for name, shape in shapes.items():
        words = getattr(case, name)
        if words in ("", "d"):
            arguments.append(f"{{0,0,0,0,0,0,{int(words == 'd')},0}}")
            continue
        operands[name] = Operand(words, (case.batch, *shape), rng)
        operands[name].memory.tofile(folder / name)
        arguments.append(operands[name].argument(transposed=name == "b"))
    summed = SUMS.get(operands["d"].type, operands["d"].type)
    for name in "alpha", "beta":
        (folder / name).write_bytes(np.array(getattr(case, name), TYPES[summed]).tobytes().ljust(16, b"\0"))
    arguments.append(str(list(ACTIVATIONS).index(case.activation)))

    options = ["-I", sources, "-I", ROOT / "include", f"-DENTRY_POINT=general_{summed}", f'-DFOLDER="{folder}"']
    report = explain(KERNELS / "library.cu", *options, grid=str(case.blocks), block="256", args=",".join(arguments))
    return report, operands


def reference(case, operands):
    """The result, and the contract's bound on each element's error."""
    values = {name: operand.values() for name, operand in operands.items()}
    a, b = values.get("a", np.zeros((1, 1))), values.get("b", np.zeros((1, 1)))
    c, bias, stored = values.get("d" if case.c == "d" else "c", 0), values.get("bias", 0), operands["d"].memory.dtype
    x = case.alpha * (a @ b) + case.beta * c + bias
    if stored.kind == "i":
        return ACTIVATIONS[case.activation](x.astype(stored)), 0
    result, k = ACTIVATIONS[case.activation](x), case.shape[2]
    is_double = operands["d"].type in ("f64", "c128")
    factor = (math.sqrt(2) * (2 * k + 8) if stored.kind == "c" else k + 8) * 2.0 ** (-53 if is_double else -24)
    bound = factor * (abs(case.alpha) * (abs(a) @ abs(b)) + abs(case.beta * c) + abs(bias))
    if case.activation not in ("none", "relu"):
        bound = 1.13 * bound + 2.0 ** (-48 if is_double else -20) * abs(x)
    limits = finfo(stored)
    return result, bound + np.maximum(abs(result), float(limits.tiny)) * float(limits.eps) / 2


@pytest.mark.parametrize("name", CASES)
def test_general_kernel(name, tmp_path):
    report, operands = run(CASES[name], tmp_path)
    assert report["faults"] == []
    assert report["blocks"]["traced"] == CASES[name].blocks and not report["blocks"]["stopped_early"]
    expected, bound = reference(CASES[name], operands)
    d = operands["d"]
    before, d.memory = d.memory, np.fromfile(tmp_path / "result", d.memory.dtype)
    is_right = abs(d.values() - expected) <= bound if np.any(bound) else d.values() == expected
    assert is_right.all()
    d.memory[d.places] = before[d.places]
    assert d.memory.tobytes() == before.tobytes(), "something else was written"


def test_a_kernel_without_its_barriers_is_caught(tmp_path):
    sources = shutil.copytree(SOURCES, tmp_path / "src")
    (sources / GENERAL).write_text((SOURCES / GENERAL).read_text().replace("__syncthreads();", ""))
    report, *_ = run(CASES["c64"], tmp_path, sources)
    assert "race" in kinds(report)
