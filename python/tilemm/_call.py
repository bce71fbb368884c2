"""One call of the library: checks the arguments, and settles types and shapes."""

import numbers
from typing import Any, NamedTuple

from . import _native
from ._dtypes import INTEGER, TRAITS, Route, addend_type, is_narrowed
from ._frameworks import Framework, NumPy, Operand
from ._options import ACCURACIES, ACTIVATIONS, Accuracy, Activation, Options, check_fusion, choice, warn
from ._scaled import PACKED
from ._shapes import Shape, check_addend
from ._structure import Structure, check_gate_type, read_structure, shapes_of


class _Unset(int):
    """A default that the same number from the caller can be told from."""


NO_BETA = _Unset(0)
ZERO, ONE = 0, 1  # `is` spots them without comparing whatever else was passed


def read_number(role: str, value: Any) -> complex:
    """The value as Python's own int, float or complex."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not isinstance(value, numbers.Complex):
        raise TypeError(f"{role} must be a number, not {type(value).__name__}")
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else complex(value)


def _scalar(role: str, value: Any, route: Route) -> complex:
    if type(value) is float or value is ZERO or value is ONE:
        return value  # type: ignore[no-any-return]
    if value is NO_BETA:
        return 0
    number = read_number(role, value)
    if not isinstance(number, int):
        return number
    if TRAITS[route.written].kind != INTEGER:
        return float(number)
    half = 1 << (TRAITS[route.written].bits - 1)
    return (number + half) % (2 * half) - half


def _check_addend(framework: Framework, role: str, array: Any, shape: Shape, route: Route) -> None:
    check_addend(role, array.shape, shape)
    name = framework.name(role, array.dtype)
    if is_narrowed(name, read := addend_type(role, name, route)):
        warn(f"{role} is {name}, but the sum is {read}, so it is narrowed; a wider out_dtype would keep it whole")


def _read_addend(framework: Framework, role: str, array: Any, route: Route) -> Operand | None:
    if array is None:
        return None
    return framework.read(array, framework.element(addend_type(role, framework.name(role, array.dtype), route)))


def _wraps_later(route: Route) -> bool:
    """Whether the result's sign is not that of the integer that the library writes, so that ReLU must wait."""
    integers = TRAITS[route.written].kind == INTEGER and TRAITS[route.result].kind <= INTEGER
    return integers and (route.result != route.written or route.result.startswith("u"))


class Call(NamedTuple):
    """The arguments of `matmul` beyond the two factors."""

    out: Any = None
    out_dtype: Any = None
    alpha: Any = 1
    beta: Any = NO_BETA
    c: Any = None
    bias: Any = None
    activation: Activation | None = None
    accuracy: Accuracy = "default"
    batch_invariant: bool = False
    device: str | None = None
    modulus: int | None = None
    structure: Structure | None = None
    split_b: Any = None  # the array that tilemm.pack has kept planes of


def requested_dtype(framework: Framework, call: Call, shape: Shape) -> Any:
    if call.out is None:
        return call.out_dtype
    if tuple(call.out.shape) != shape:
        raise ValueError(f"out has shape {tuple(call.out.shape)}, but the product has shape {shape}")
    if call.out_dtype is not None and framework.spell(call.out_dtype) != framework.spell(call.out.dtype):
        raise TypeError(f"out has type {call.out.dtype}, but out_dtype is {framework.spell(call.out_dtype)}")
    return call.out.dtype


def read_options(call: Call, route: Route, activation: Activation | None) -> Options:
    alpha, beta = _scalar("alpha", call.alpha, route), _scalar("beta", call.beta, route)
    if beta and call.c is None:
        raise ValueError(f"beta is {call.beta}, but there is no c")
    if call.beta is NO_BETA and call.c is not None:
        warn("c is given without beta, which is 0 by default, so c is not added")
    codes = choice("activation", activation, ACTIVATIONS), choice("accuracy", call.accuracy, ACCURACIES)
    return alpha, beta, *codes, bool(call.batch_invariant), None if call.device is None else str(call.device)


def run(framework: Framework, a: Any, b: Any, call: Call, *, recorded: bool) -> Any:
    """The product of adopted arrays: as an operation of the framework if `recorded`, else straight from memory."""
    shape, c_shape, bias_shape = shapes_of(a.shape, b.shape, call.structure)
    route, a_element, b_element, written = framework.route(a.dtype, b.dtype, requested_dtype(framework, call, shape))
    check_gate_type(call.structure, route.written)
    late_relu = call.activation == "relu" and _wraps_later(route)
    options = read_options(call, route, None if late_relu else call.activation)
    if call.c is not None:
        _check_addend(framework, "c", call.c, c_shape, route)
    if call.bias is not None:
        _check_addend(framework, "bias", call.bias, bias_shape, route)

    if recorded:
        options = check_fusion(options, route.written)
        result = framework.record(a, b, call.c, call.bias, call.out, route, options, call.modulus or 0, call.structure)
    else:
        c, bias = _read_addend(framework, "c", call.c, route), _read_addend(framework, "bias", call.bias, route)
        left, right = framework.read(a, a_element), framework.read(b, b_element)
        if b is call.split_b and b.dtype == b_element.dtype:
            right = right[0], right[1] | PACKED
        structure = read_structure(framework, call.structure)
        settings = options, call.modulus or 0, framework.stream(a), framework.allocator(a), None, structure
        target = None if call.out is None else framework.write(call.out, written)
        if target and _native.multiply(left, right, c, bias, target, *settings):
            return call.out
        result, target = framework.create(a, shape, written)
        _native.multiply(left, right, c, bias, target, *settings)
    if route.result != route.written:
        result = framework.cast(result, framework.element(route.result).dtype)
    if late_relu and route.result.startswith("int"):
        result = result.clip(0, None)
    if call.out is None:
        return result[()] if not shape and isinstance(framework, NumPy) else result
    framework.assign(call.out, result)
    return call.out
