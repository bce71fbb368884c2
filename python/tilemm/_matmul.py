"""tilemm.matmul: checks the arguments, settles types and shapes, and calls the library."""

import numbers
from typing import Any, NamedTuple, TypeVar

from . import _native
from ._dtypes import INTEGER, TRAITS, Route, addend_type, is_narrowed
from ._frameworks import BY_TYPE, Framework, NumPy, Operand, common_framework
from ._options import ACCURACIES, ACTIVATIONS, Accuracy, Activation, Options, check_fusion, choice, plain_options, warn
from ._shapes import Shape, check_addend, product_shape

Array = TypeVar("Array")


class _Unset(int):
    """A default that the same number from the caller can be told from."""


NO_BETA = _Unset(0)
_ZERO, _ONE = 0, 1  # `is` spots them without comparing whatever else was passed


def _scalar(role: str, value: Any, route: Route) -> complex:
    if type(value) is float or value is _ZERO or value is _ONE:
        return value  # type: ignore[no-any-return]
    if value is NO_BETA:
        return 0
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not isinstance(value, numbers.Complex):
        raise TypeError(f"{role} must be a number, not {type(value).__name__}")
    if not isinstance(value, numbers.Integral):
        return float(value) if isinstance(value, numbers.Real) else complex(value)
    if TRAITS[route.written].kind != INTEGER:
        return float(value)
    half = 1 << (TRAITS[route.written].bits - 1)
    return (int(value) + half) % (2 * half) - half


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


def _requested_dtype(framework: Framework, call: Call, shape: Shape) -> Any:
    if call.out is None:
        return call.out_dtype
    if tuple(call.out.shape) != shape:
        raise ValueError(f"out has shape {tuple(call.out.shape)}, but the product has shape {shape}")
    if call.out_dtype is not None and framework.spell(call.out_dtype) != framework.spell(call.out.dtype):
        raise TypeError(f"out has type {call.out.dtype}, but out_dtype is {framework.spell(call.out_dtype)}")
    return call.out.dtype


def _options(call: Call, route: Route, activation: Activation | None) -> Options:
    alpha, beta = _scalar("alpha", call.alpha, route), _scalar("beta", call.beta, route)
    if beta and call.c is None:
        raise ValueError(f"beta is {call.beta}, but there is no c")
    if call.beta is NO_BETA and call.c is not None:
        warn("c is given without beta, which is 0 by default, so c is not added")
    codes = choice("activation", activation, ACTIVATIONS), choice("accuracy", call.accuracy, ACCURACIES)
    return alpha, beta, *codes, bool(call.batch_invariant), None if call.device is None else str(call.device)


def run(framework: Framework, a: Any, b: Any, call: Call, *, recorded: bool) -> Any:
    """The product of adopted arrays: as an operation of the framework if `recorded`, else straight from memory."""
    shape = product_shape(a.shape, b.shape)
    route, a_element, b_element, written = framework.route(a.dtype, b.dtype, _requested_dtype(framework, call, shape))
    late_relu = call.activation == "relu" and _wraps_later(route)
    options = _options(call, route, None if late_relu else call.activation)
    if call.c is not None:
        _check_addend(framework, "c", call.c, shape, route)
    if call.bias is not None:
        _check_addend(framework, "bias", call.bias, shape, route)

    if recorded:
        result = framework.record(a, b, call.c, call.bias, call.out, route, check_fusion(options, route.written))
    else:
        addends = _read_addend(framework, "c", call.c, route), _read_addend(framework, "bias", call.bias, route)
        inputs = framework.read(a, a_element), framework.read(b, b_element), *addends
        settings = options, framework.stream(a), framework.allocator(a)
        target = None if call.out is None else framework.write(call.out, written)
        if target and _native.multiply(*inputs, target, *settings):
            return call.out
        result, target = framework.create(a, shape, written)
        _native.multiply(*inputs, target, *settings)
    if route.result != route.written:
        result = framework.cast(result, framework.element(route.result).dtype)
    if late_relu and route.result.startswith("int"):
        result = result.clip(0, None)
    if call.out is None:
        return result[()] if not shape and isinstance(framework, NumPy) else result
    framework.assign(call.out, result)
    return call.out


def _multiply(a: Any, b: Any, call: Call) -> Any:
    framework = common_framework(a, b)
    adopt = framework.adopt
    if call.out is not None:
        adopt("out", call.out)
    if call.c is not None or call.bias is not None:
        c = None if call.c is None else adopt("c", call.c)
        call = call._replace(c=c, bias=None if call.bias is None else adopt("bias", call.bias))
    a, b = adopt("a", a), adopt("b", b)
    framework.check_scalar("alpha", call.alpha)
    framework.check_scalar("beta", call.beta)
    return run(framework, a, b, call, recorded=framework.must_record(a, b, call.c, call.bias, call.out))


def matmul(
    a: Array,
    b: Array,
    *,
    out: Array | None = None,
    out_dtype: Any = None,
    alpha: complex = 1,
    beta: complex = NO_BETA,
    c: Array | None = None,
    bias: Array | None = None,
    activation: Activation | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
    device: str | None = None,
) -> Array:
    """Returns activation(alpha * a @ b + beta * c + bias), as the same kind of array as `a` and `b`.

    Shapes and types follow numpy.matmul, except that 8-bit integers give int32. Arrays on a GPU are multiplied there,
    on their framework's current stream, with scratch from its allocator.

    Args:
        out: Receives the result, and may overlap the inputs.
        out_dtype: The result's type. A wider type than the inputs' also widens the sum.
        c, bias: Broadcast to the result. `c` is not read when beta is 0.
        accuracy: For float32 and complex64: "default" drops no input bit, "strict" uses plain multiply-adds, "fast"
            keeps 22 bits of each input and "tf32" keeps 11.
        batch_invariant: Makes each row's bits independent of the other rows and of their number.
        device: Where host arrays are multiplied: "cpu" (the default), "cuda[:N]", "opencl[:N]" or "auto".

    Raises:
        TypeError, ValueError: The arguments do not fit together.
        RuntimeError: The device is missing, or failed.
    """
    result: Array
    if out_dtype is c is device is None and alpha is _ONE and (beta is NO_BETA or beta is _ZERO) and type(a) in BY_TYPE:
        options = plain_options(activation, accuracy, batch_invariant)
        result = BY_TYPE[type(a)].multiply_quickly(a, b, bias, out, options)
        if result is not None:
            return result
    result = _multiply(a, b, Call(out, out_dtype, alpha, beta, c, bias, activation, accuracy, batch_invariant, device))
    return result
