"""What a gate, groups and rows by index make of a product's shapes and arguments."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ._dtypes import FLOATING, TRAITS
from ._frameworks import Framework, Operand
from ._options import GATES
from ._shapes import Shape, product_shape

LARGEST_INDEX = 2**31 - 1


class Structure(NamedTuple):
    gate: int  # the place in GATES
    ends: Any = None  # vectors of int32
    rows: Any = None


def adopt_indices(framework: Framework, role: str, array: Any) -> Any:
    """As int32. A number that does not fit stays out of range."""
    array = framework.adopt(role, array)
    name = framework.spell(array.dtype)
    if name not in ("int32", "int64"):
        raise TypeError(f"{role} has type {name}; it must be int32 or int64")
    if array.ndim != 1:
        raise ValueError(f"{role} has shape {tuple(array.shape)}; it must be a vector")
    if name == "int32":
        return array
    return framework.cast(array.clip(-LARGEST_INDEX, LARGEST_INDEX), framework.dtype("int32"))


def check_gate_type(structure: Structure | None, written: str) -> None:
    if structure is not None and structure.gate and TRAITS[written].kind != FLOATING:
        raise TypeError(f"gate is {GATES[structure.gate]!r}, which a product of type {written} cannot take")


def _grouped_shapes(a: Shape, b: Shape, ends: Any, rows: Any) -> tuple[Shape, Shape]:
    """That of the sums, and that to which the bias broadcasts."""
    if len(a) != 2 or len(b) not in (2, 3):
        raise ValueError(
            f"cannot multiply shapes {tuple(a)} and {tuple(b)} in groups: a must be a matrix, and b a stack of "
            "matrices, or one for groups along k"
        )
    if a[1] != b[-2]:
        raise ValueError(f"cannot multiply shapes {tuple(a)} and {tuple(b)}: the inner sizes {a[1]} and {b[-2]} differ")
    groups = ends.shape[0]
    if len(b) == 2:
        if rows is not None:
            raise ValueError("rows is given, but b is one matrix, and groups along k take no rows")
        return (groups, a[0], b[1]), (groups, a[0], b[1])
    if b[0] != groups:
        raise ValueError(f"b has {b[0]} matrices, but ends has {groups} groups")
    return (a[0] if rows is None else rows.shape[0], b[2]), (groups, b[2])


def shapes_of(a: Shape, b: Shape, structure: Structure | None) -> tuple[Shape, Shape, Shape]:
    """That of the result, and those to which c and the bias broadcast."""
    if structure is None or structure.ends is None:
        sums = bias = product_shape(a, b)
    else:
        sums, bias = _grouped_shapes(a, b, structure.ends, structure.rows)
    if structure is None or not structure.gate:
        return sums, sums, bias
    if len(b) < 2 or b[-1] % 2:
        raise ValueError(f"b has shape {tuple(b)}, but a gate needs an even number of columns")
    return (*sums[:-1], sums[-1] // 2), sums, bias


def read_structure(
    framework: Framework, structure: Structure | None
) -> tuple[int, Operand | None, Operand | None] | None:
    """For _native.multiply."""
    if structure is None:
        return None
    element = framework.element("int32")
    ends, rows = (None if each is None else framework.read(framework.dense(each), element) for each in structure[1:])
    return structure.gate, ends, rows


def activate(sums: Any, activation: Callable[[Any], Any], gate: int) -> Any:
    """The activation and the gate by the framework's own operations, which have derivatives."""
    if not gate:
        return activation(sums)
    if GATES[gate] == "interleaved":
        return activation(sums[..., 0::2]) * sums[..., 1::2]
    half = sums.shape[-1] // 2
    return activation(sums[..., :half]) * sums[..., half:]
