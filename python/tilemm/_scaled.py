"""Quantised arrays: tilemm.Scaled, and tilemm.quantize, which makes one."""

import math
import numbers
from typing import Any, Literal

from . import _native
from ._dtypes import INTEGER, TRAITS
from ._frameworks import Element, Framework, common_framework
from ._options import choice
from ._shapes import Shape, broadcast_shapes

Quantized = Literal["e4m3", "e5m2", "int8", "int4", "mxfp4"]
Block = tuple[int, int]

FOUR_BITS, PACKED = 16 * 256, 32 * 256  # tilemm.h's flags, as parts of a code
CODES = {"e4m3": 11, "e5m2": 12, "int8": 5, "uint8": 6, "int4": 5 + FOUR_BITS, "mxfp4": 13}
NIBBLES = {"int4": "nibbles", "mxfp4": "mxfp4_nibbles"}  # what tilemm.pack makes of them
CODES |= {packed: CODES[name] | FOUR_BITS | PACKED for name, packed in NIBBLES.items()}
FORMATS = {"float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2", "int8": "int8", "uint8": "uint8"}
ARRAY_TYPES = {name: array_type for array_type, name in FORMATS.items()} | {"int4": "int8", "mxfp4": "uint8"}
RANGES = {"int8": (-128, 127), "uint8": (0, 255), "int4": (-8, 7), "mxfp4": (0, 15)}
FP8 = ("e4m3", "e5m2")
FLOATS = ("float32", "float16", "bfloat16")


def _read_block(block: Any, shape: Shape) -> Block:
    """A side of None is all of the matrix."""
    if not isinstance(block, (tuple, list)) or len(block) != 2:
        raise TypeError(f"block is {block!r}; it must be a pair, such as (1, 128)")
    if len(shape) < 2:
        raise ValueError(f"block needs a matrix, but the array has shape {tuple(shape)}")
    if not all(side is None or (isinstance(side, numbers.Integral) and int(side) > 0) for side in block):
        raise ValueError(f"block is {tuple(block)}; each side must be a positive integer, or None for all")
    rows, columns = (max(size, 1) if side is None else int(side) for side, size in zip(block, shape[-2:]))
    return rows, columns


def _count_blocks(shape: Shape, block: Block) -> Shape:
    return (*shape[:-2], -(-shape[-2] // block[0]), -(-shape[-1] // block[1]))


def _check_shape(role: str, shape: Shape, values: Shape, block: Block | None) -> None:
    shape, values = tuple(shape), tuple(values)
    if block is None:
        if broadcast_shapes(shape, values) != values:
            raise ValueError(f"{role} has shape {shape}, which does not broadcast to the values' {values}")
        return
    wanted = _count_blocks(values, block)
    if shape[-2:] != wanted[-2:] or broadcast_shapes(shape, wanted) != wanted:
        raise ValueError(f"{role} has shape {shape}, but values of shape {values} have {wanted} blocks of {block}")


def _read_scale(framework: Framework, scale: Any, values: Any) -> Any:
    if isinstance(scale, numbers.Real):
        return framework.constant(values, scale, framework.dtype("float32"))
    scale = framework.adopt("scale", scale)
    if framework.spell(scale.dtype) == "float32":
        return scale
    if "float" not in framework.spell(scale.dtype):
        raise TypeError(f"scale has type {framework.spell(scale.dtype)}; it must be a floating type")
    return framework.cast(scale, framework.dtype("float32"))


def _read_exponents(framework: Framework, scale: Any) -> Any:
    stored = framework.spell(scale.dtype) if hasattr(scale, "dtype") else type(scale).__name__
    if stored not in ("uint8", "float8_e8m0fnu"):
        raise TypeError(f"scale has type {stored}, but that of mxfp4 is an array of uint8 or float8_e8m0fnu")
    return framework.adopt("scale", scale).view(framework.dtype("uint8"))


def scale_type(dtype: str) -> str:
    return "uint8" if dtype == "mxfp4" else "float32"


def _check_range(role: str, array: Any, dtype: str) -> None:
    lowest, highest = RANGES[dtype]
    if isinstance(array, int):
        extremes = [array]
    else:
        extremes = [int(array.min()), int(array.max())] if math.prod(array.shape) else []
    for extreme in extremes:
        if not lowest <= extreme <= highest:
            raise ValueError(f"{role} holds {extreme}, but {dtype} runs from {lowest} to {highest}")


def _read_zero(framework: Framework, zero: Any, values: Any, dtype: str) -> Any:
    if dtype in (*FP8, "mxfp4"):
        raise TypeError(f"zero is given, but {dtype} values take no zero points")
    if isinstance(zero, numbers.Integral):
        _check_range("zero", int(zero), dtype)
        return framework.constant(values, zero, values.dtype)
    zero = framework.adopt("zero", zero)
    if TRAITS[framework.name("zero", zero.dtype)].kind != INTEGER:
        raise TypeError(f"zero has type {framework.spell(zero.dtype)}; it must be an integer type")
    if framework.is_traced(zero):
        if zero.dtype != values.dtype:
            raise TypeError(f"zero is traced, so its range cannot be checked; give it the values' type, {values.dtype}")
    elif zero.dtype != values.dtype or dtype == "int4":
        _check_range("zero", zero, dtype)
    return zero if zero.dtype == values.dtype else framework.cast(zero, values.dtype)


def _transposed(array: Any) -> Any:
    return (
        None
        if array is None
        else array.reshape((1, 1, *array.shape)[-2:]).T
        if array.ndim < 2
        else array.swapaxes(-1, -2)
    )


class Scaled:
    """A quantised array, for tilemm.matmul. Element (i, j) means (values[i, j] - zero[p, q]) * scale[p, q].

    Args:
        values: FP8 (float8_e4m3fn or float8_e5m2), int8 or uint8.
        scale: A number or an array. It is kept as float32.
        block: p, q = i // block[0], j // block[1], and blocks at the edges may be partial. Without it, `scale` and
            `zero` broadcast to the values, as in NumPy.
        zero: For integer values: a number or an array, within the range of their type.
        dtype: "int4" says that int8 values lie from -8 to 7, so that tilemm.pack stores four bits of each. "e4m3" or
            "e5m2" says that uint8 values hold that format's bits, for libraries that lack the type. "mxfp4" says
            that each uint8 holds one e2m1 code, from 0 to 15, and that a scale s, of uint8, means 2^(s - 127).
    """

    __slots__ = ("block", "dtype", "scale", "values", "zero")

    def __init__(
        self, values: Any, scale: Any, *, block: Any = None, zero: Any = None, dtype: str | None = None
    ) -> None:
        framework = common_framework(values, scale)
        values = framework.adopt("values", values)
        stored = framework.spell(values.dtype)
        if stored not in FORMATS:
            raise TypeError(f"values has type {stored}; Scaled takes {', '.join(FORMATS)}")
        dtype = FORMATS[stored] if dtype is None else dtype
        choice("dtype", dtype, tuple(ARRAY_TYPES))
        if ARRAY_TYPES[dtype] != stored and not (stored == "uint8" and dtype in FP8):
            raise TypeError(f"dtype is {dtype!r}, but values has type {stored}")
        if dtype in NIBBLES and not framework.is_traced(values):
            _check_range("values", values, dtype)
        self.values, self.dtype = values, dtype
        self.block = None if block is None else _read_block(block, values.shape)
        self.scale = _read_exponents(framework, scale) if dtype == "mxfp4" else _read_scale(framework, scale, values)
        self.zero = None if zero is None else _read_zero(framework, zero, values, dtype)
        _check_shape("scale", self.scale.shape, values.shape, self.block)
        if self.zero is not None:
            _check_shape("zero", self.zero.shape, values.shape, self.block if self.zero.ndim else None)
        framework.notice_scaled()

    @classmethod
    def unchecked(cls, values: Any, scale: Any, zero: Any, block: Block | None, dtype: str) -> "Scaled":
        made = cls.__new__(cls)
        made.values, made.scale, made.zero, made.block, made.dtype = values, scale, zero, block, dtype
        return made

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape)

    @property
    def T(self) -> "Scaled":
        """With the last two axes swapped, and nothing copied."""
        if self.values.ndim < 2:
            return self
        values, scale, zero = map(_transposed, (self.values, self.scale, self.zero))
        return self.unchecked(values, scale, zero, self.block and (self.block[1], self.block[0]), self.dtype)

    def __repr__(self) -> str:
        zero = "" if self.zero is None else f", zero={tuple(self.zero.shape)}"
        return f"Scaled({self.dtype}, shape={self.shape}, scale={tuple(self.scale.shape)}, block={self.block}{zero})"


def values_element(framework: Framework, dtype: str) -> Element:
    """Bytes stand in for an FP8 type that the framework lacks."""
    stored = ARRAY_TYPES[dtype] if framework.takes_fp8 or dtype not in FP8 else "uint8"
    try:
        return Element(framework.dtype(stored), CODES[dtype])
    except TypeError:
        return Element(framework.dtype("uint8"), CODES[dtype])


def quantize_eagerly(framework: Framework, x: Any, dtype: str, block: Block) -> tuple[Any, Any]:
    """The values and the scales of a stack of matrices."""
    values, to = framework.create(x, x.shape, values_element(framework, dtype))
    scale, scales_to = framework.create(x, _count_blocks(x.shape, block), framework.element(scale_type(dtype)))
    source = framework.read(x, framework.element(framework.name("x", x.dtype)))
    _native.quantize(source, to, scales_to, *block, framework.stream(x))
    return values, scale


def quantize(x: Any, dtype: Quantized, *, block: Any = None) -> Scaled:
    """Gives each block of `x` the scale that maps its largest magnitude to the type's, and rounds to nearest.

    Args:
        x: float32, float16 or bfloat16. The values are stored by rows or by columns as `x` is.
        block: The rows and columns of a block, where None is all: (1, None) gives each row a scale. Without it, there
            is one scale. "mxfp4" takes (1, 32) or (32, 1), and its scales are powers of two.
    """
    choice("dtype", dtype, ("e4m3", "e5m2", "int8", "int4", "mxfp4"))
    framework = common_framework(x, x)
    x = framework.adopt("x", x)
    if framework.spell(x.dtype) not in FLOATS:
        raise TypeError(f"x has type {framework.spell(x.dtype)}; quantize takes {', '.join(FLOATS)}")
    shape, sides = tuple(x.shape), None if block is None else _read_block(block, x.shape)
    if dtype == "mxfp4" and sides not in ((1, 32), (32, 1)):
        raise ValueError(f"block is {block!r}, but mxfp4 takes (1, 32) or (32, 1)")
    if x.ndim > 1 and framework.is_by_columns(x):
        return quantize(x.swapaxes(-1, -2), dtype, block=sides and sides[::-1]).T
    if sides is None and not math.prod(shape):
        return Scaled(framework.cast(x, values_element(framework, dtype).dtype), 1.0, dtype=dtype)
    stack = x.reshape((math.prod(shape[:-2]), *shape[-2:]) if sides else (1, -1, shape[-1] if shape else 1))
    arguments = stack, dtype, sides or (stack.shape[1], stack.shape[2])
    is_recorded = framework.must_record(x)
    values, scale = framework.record_quantize(*arguments) if is_recorded else quantize_eagerly(framework, *arguments)
    framework.notice_scaled()
    scale = scale.reshape(_count_blocks(shape, sides) if sides else ())
    return Scaled.unchecked(values.reshape(shape), scale, None, sides, dtype)
