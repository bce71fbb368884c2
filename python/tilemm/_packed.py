"""tilemm.pack: a right factor, made ready for many products."""

from typing import Any

from . import _native
from ._frameworks import Element, Framework, common_framework
from ._options import ACCURACIES, Accuracy, choice
from ._scaled import CODES, FORMATS, NIBBLES, Scaled
from ._shapes import Shape


class Packed:
    """What tilemm.pack gives. It serves as `b` in tilemm.matmul, lives in memory only, and is no file format.

    `memory` holds the values, and `factor` is a view of it, or a Scaled of one, that only tilemm can read. With
    `has_planes`, the values are also there as the GPU's tensor cores take them.
    """

    __slots__ = ("factor", "has_planes", "memory")

    def __init__(self, memory: Any, factor: Any, has_planes: bool = False) -> None:
        self.memory, self.factor, self.has_planes = memory, factor, has_planes

    @property
    def shape(self) -> Shape:
        return tuple(self.factor.shape)

    def __reduce__(self) -> Any:
        raise TypeError("a packed operand cannot be saved or copied; keep what it was packed from")

    def __repr__(self) -> str:
        return f"Packed(shape={self.shape}, bytes={self.memory.shape[0]})"


def _pack_values(framework: Framework, values: Any, code: int, accuracy: int) -> Packed:
    stack = values if values.ndim == 3 else values[None]
    source, stream = framework.read(stack, Element(values.dtype, code)), framework.stream(values)
    size, _, _ = _native.pack(source, None, accuracy, stream)
    memory, target = framework.create(values, (size,), framework.element("uint8"))
    _, stride, planes_bytes = _native.pack(framework.read(stack, Element(values.dtype, code)), target, accuracy, stream)
    view = framework.view_columns(memory[planes_bytes:], values.dtype, tuple(values.shape), stride)
    return Packed(memory, view, planes_bytes > 0)


def pack(b: Any, *, accuracy: Accuracy = "default") -> Packed:
    """Copies a matrix or a stack of them, plain or Scaled, into the form that its device multiplies fastest.

    int4 and mxfp4 then take four bits for each value.

    Args:
        accuracy: That of the products to come. On CUDA, a float32, complex64, int32 or int64 matrix is also kept as
            it is split for the tensor cores, unless this accuracy has no use for that.
    """
    is_scaled = isinstance(b, Scaled)
    values = b.values if is_scaled else b
    framework = common_framework(values, values)
    values = framework.detached(framework.adopt("b", values))
    if values.ndim not in (2, 3):
        raise ValueError(f"b has shape {tuple(values.shape)}, but pack takes a matrix, or one stack of them")
    stored = framework.spell(values.dtype)
    dtype = b.dtype if is_scaled else FORMATS.get(stored)
    code = CODES[dtype] if dtype else framework.element(framework.name("b", values.dtype)).code
    if not code:
        raise TypeError(f"b has type {stored}, which products first widen; pack it as int32")
    packed = _pack_values(framework, values, code, choice("accuracy", accuracy, ACCURACIES))
    if not is_scaled:
        return packed
    scale, zero = (None if part is None else framework.copy(framework.detached(part)) for part in (b.scale, b.zero))
    return Packed(packed.memory, Scaled.unchecked(packed.factor, scale, zero, b.block, NIBBLES.get(b.dtype, b.dtype)))
