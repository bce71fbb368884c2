"""Products of FP8 arrays, and of tilemm.Scaled ones."""

from typing import Any, NamedTuple

from . import _native
from ._call import Call, read_options, requested_dtype
from ._dtypes import FLOATING, TRAITS, Route
from ._frameworks import Element, Framework, common_framework
from ._options import Options, check_fusion
from ._scaled import CODES, FLOATS, FORMATS, FP8, Scaled
from ._shapes import check_addend
from ._structure import Structure, read_structure, shapes_of

IN_FLOATS = Route("float32", "float32", "float32", "float32")


class Product(NamedTuple):
    """What a quantised product needs beside its arrays: a, b, c, bias, and each factor's scale and zero."""

    formats: tuple[str, str]
    blocks: tuple[int, ...]  # A's rows and columns, then B's
    written: str
    options: Options
    structure: Structure | None = None


def code_of(format_name: str) -> int:
    return CODES.get(format_name) or TRAITS[format_name].code


def is_quantised(framework: Framework, array: Any) -> bool:
    return bool(array.dtype.itemsize == 1 and framework.spell(array.dtype).startswith("float8"))


def check_formats(a_role: str, a: str, b_role: str, b: str) -> None:
    if a in FLOATS:
        return
    pair = f"{a_role} is {a} and {b_role} is {b}"
    if "mxfp4" in a + b:
        raise TypeError(f"{pair}, but mxfp4 multiplies only as b, with {', '.join(FLOATS)}")
    if (a in FP8) != (b in FP8):
        raise TypeError(f"{pair}, but FP8 multiplies only with FP8")


def _factor(framework: Framework, role: str, array: Any) -> Scaled:
    """A vector's scales get the axis that the vector will."""
    if not isinstance(array, Scaled):
        array = framework.adopt(role, array)
        name = framework.spell(array.dtype)
        if role == "a" and name in FLOATS:
            return Scaled.unchecked(array, None, None, None, name)
        if name not in FORMATS:
            raise TypeError(
                f"{role} has type {name}, but a quantised product takes {', '.join(FORMATS)}, "
                f"and as a also {', '.join(FLOATS)}"
            )
        return Scaled.unchecked(array, None, None, None, FORMATS[name])
    framework.adopt(role, array.values)
    if role == "a" or array.values.ndim != 1:
        return array
    scale, zero = (None if part is None else part.reshape(-1, 1) for part in (array.scale, array.zero))
    return Scaled.unchecked(array.values, scale, zero, None, array.dtype)


def _addend(framework: Framework, role: str, array: Any, shape: tuple[int, ...]) -> Any:
    if array is None:
        return None
    array = framework.adopt(role, array)
    check_addend(role, array.shape, shape)
    name = framework.name(role, array.dtype)
    if TRAITS[name].kind > FLOATING:
        raise TypeError(f"{role} is {name}, which cannot be added to a quantised product")
    return array if name in FLOATS else framework.cast(array, framework.dtype("float32"))


def multiply_eagerly(framework: Framework, arrays: list[Any], product: Product, out: Any = None) -> Any:
    """Gives `out` if it could be written directly, and else a new array."""
    a, b = arrays[:2]
    factors = [
        framework.read(x, framework.element(name) if name in FLOATS else Element(x.dtype, CODES[name]))
        for x, name in zip(arrays, product.formats)
    ]
    others = [x if x is None else framework.read(x, framework.element(framework.name("", x.dtype))) for x in arrays[2:]]
    written = framework.element(product.written)
    scalings, structure = (*others[2:], *product.blocks), read_structure(framework, product.structure)
    settings = product.options, 0, framework.stream(a), framework.allocator(a), scalings, structure
    target = None if out is None else framework.write(out, written)
    if target and _native.multiply(factors[0], factors[1], others[0], others[1], target, *settings):
        return out
    result, target = framework.create(a, shapes_of(a.shape, b.shape, product.structure)[0], written)
    _native.multiply(factors[0], factors[1], others[0], others[1], target, *settings)
    return result


def multiply_quantised(a: Any, b: Any, call: Call) -> Any:
    framework = common_framework(*(x.values if isinstance(x, Scaled) else x for x in (a, b)))
    a, b = _factor(framework, "a", a), _factor(framework, "b", b)
    check_formats("a", a.dtype, "b", b.dtype)
    shape, c_shape, bias_shape = shapes_of(a.shape, b.shape, call.structure)
    if call.out is not None:
        framework.adopt("out", call.out)
    requested = requested_dtype(framework, call, shape)
    usual = a.dtype if a.dtype in FLOATS else "float32"
    written = usual if requested is None else framework.name("the output", requested)
    if written not in FLOATS:
        raise TypeError(f"the output has type {written}, but a quantised product gives {', '.join(FLOATS)}")
    framework.check_scalar("alpha", call.alpha)
    framework.check_scalar("beta", call.beta)
    on_its_device = call._replace(device=None) if call.device == "auto" else call
    options = read_options(on_its_device, IN_FLOATS, call.activation)
    addends = _addend(framework, "c", call.c, c_shape), _addend(framework, "bias", call.bias, bias_shape)
    arrays = [a.values, b.values, addends[0] if options[1] else None, addends[1], a.scale, a.zero, b.scale, b.zero]
    blocks = *(a.block or (1, 1)), *(b.block or (1, 1))
    product = Product((a.dtype, b.dtype), blocks, written, options, call.structure)
    if framework.must_record(*arrays, call.out, *(call.structure or ())[1:]):
        result = framework.record_quantised(arrays, product._replace(options=check_fusion(options, written)), call.out)
    else:
        result = multiply_eagerly(framework, arrays, product, call.out)
    if call.out is None or result is call.out:
        return result
    framework.assign(call.out, result)
    return call.out
