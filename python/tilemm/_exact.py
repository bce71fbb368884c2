"""Integer products that do not wrap: modulo a number, or checked for overflow. Both are built on plainer products."""

import itertools
import math
import numbers
from collections.abc import Iterator
from typing import Any

from ._call import Call, read_number, requested_dtype, run
from ._dtypes import BOOLEAN, INTEGER, TRAITS
from ._frameworks import Framework
from ._shapes import product_shape

ROLES = ("a", "b", "c", "bias")


def _largest_of(name: str) -> int:
    return 1 if name == "bool" else (1 << (TRAITS[name].bits - (not name.startswith("u")))) - 1


def _whole(role: str, value: Any) -> int:
    number = read_number(role, value)
    if isinstance(number, int):
        return number
    if number.imag or number.real % 1 != 0:
        raise ValueError(f"{role} is {value}, but an integer product takes a whole number")
    return int(number.real)


def _integer_names(framework: Framework, arrays: list[Any], needed_by: str) -> list[str]:
    names = []
    for role, array in zip(ROLES, arrays):
        name = "bool" if array is None else framework.name(role, array.dtype)
        if TRAITS[name].kind > INTEGER:
            raise TypeError(f"{role} has type {name}, but {needed_by} is for integers")
        names.append(name)
    return names


def _store(framework: Framework, result: Any, out: Any) -> Any:
    if out is None or result is out:
        return result
    framework.assign(out, result)
    return out


# ---- A modulus ----


def _read_modulus(value: Any) -> int:
    modulus = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(modulus, numbers.Integral):
        raise TypeError(f"modulus must be an integer, not {type(modulus).__name__}")
    if not 2 <= int(modulus) <= 2**63:
        raise ValueError(f"modulus is {modulus}; it must be from 2 to 2**63")
    return int(modulus)


def _as_signed(framework: Framework, array: Any, summed: str, modulus: int) -> Any:
    """The library reads a top bit as a sign, so an unsigned one is replaced by a number congruent to its worth."""
    if array is None or framework.spell(array.dtype) != f"u{summed}":
        return array
    signed, top = framework.cast(array, framework.dtype(summed)), _largest_of(summed) + 1
    return (signed & (top - 1)) + framework.cast(signed < 0, signed.dtype) * (top % modulus - modulus)


def multiply_modulo(framework: Framework, a: Any, b: Any, call: Call, *, recorded: bool) -> Any:
    modulus, arrays = _read_modulus(call.modulus), [a, b, call.c, call.bias]
    names = _integer_names(framework, arrays, "modulus")
    if call.activation is not None:
        raise ValueError(f"activation is {call.activation!r}, but a product with a modulus takes none")
    summed = "int64" if modulus > 2**31 or any(TRAITS[name].bits == 64 for name in names) else "int32"
    if framework.available(summed) != summed:
        raise TypeError(f"modulus is {modulus}, which needs int64; JAX lacks that until jax_enable_x64 is set")

    requested = requested_dtype(framework, call, product_shape(a.shape, b.shape))
    result_name = (
        framework.route(a.dtype, b.dtype, None)[0].result
        if requested is None
        else framework.name("the output", requested)
    )
    if requested is None and (TRAITS[result_name].kind != INTEGER or _largest_of(result_name) < modulus - 1):
        result_name = summed
    if TRAITS[result_name].kind > INTEGER or _largest_of(result_name) < modulus - 1:
        raise TypeError(f"the output has type {result_name}, but it must hold the integers from 0 to {modulus - 1}")

    a, b, c, bias = (_as_signed(framework, array, summed, modulus) for array in arrays)
    alpha, beta = _whole("alpha", call.alpha), _whole("beta", call.beta)
    reduced = call._replace(
        out=call.out if result_name == summed or recorded else None,
        out_dtype=None if recorded and call.out is not None else framework.dtype(summed),
        alpha=alpha % modulus,
        beta=beta % modulus if beta and c is not None else call.beta,
        c=c,
        bias=bias,
        modulus=modulus,
    )
    result = run(framework, a, b, reduced, recorded=recorded)
    if call.out is None and result_name != summed:
        result = framework.cast(result, framework.dtype(result_name))
    return _store(framework, result, call.out)


# ---- Overflow ----


def _largest_in(framework: Framework, array: Any, name: str) -> int:
    """At least the largest magnitude. PyTorch cannot compare wide unsigned numbers, so those are read as signed."""
    if array is None or 0 in array.shape:
        return 0
    if TRAITS[name].bits <= 8:
        return _largest_of(name) + 1
    signed = framework.cast(array, framework.dtype(name[1:])) if name.startswith("u") else array
    least = int(signed.min())
    return _largest_of(name) if least < 0 and signed is not array else max(-least, int(signed.max()))


def _check_moduli(product: int) -> Iterator[int]:
    """Odd numbers without a common factor, until their product is above this one. Small ones multiply quicker."""
    covered = 1
    for modulus in itertools.count(min(product + 2, 2**30 - 1) | 1, -2):
        if math.gcd(modulus, covered) == 1:
            yield modulus
            covered *= modulus
            if covered > product:
                return


def multiply_or_raise(framework: Framework, a: Any, b: Any, call: Call, *, recorded: bool) -> Any:
    """A wrapped result is right modulo 2^bits. It is the true one if it is also right modulo enough odd numbers."""
    arrays = [a, b, call.c, call.bias]
    names = _integer_names(framework, arrays, 'overflow="raise"')
    requested = requested_dtype(framework, call, product_shape(a.shape, b.shape))
    name = framework.route(a.dtype, b.dtype, requested)[0].result
    if TRAITS[name].kind > INTEGER:
        raise TypeError(f'the product has type {name}, but overflow="raise" is for integers')
    largest_a, largest_b, largest_c, largest_bias = (_largest_in(framework, *pair) for pair in zip(arrays, names))
    alpha, beta = _whole("alpha", call.alpha), _whole("beta", call.beta)
    bound = abs(alpha) * a.shape[-1] * largest_a * largest_b + abs(beta) * largest_c + largest_bias
    is_signed = name.startswith("int")
    if TRAITS[name].kind == BOOLEAN or (is_signed and bound <= _largest_of(name)):
        return run(framework, a, b, call, recorded=recorded)

    is_relu = call.activation == "relu"
    plain = call._replace(out=None, out_dtype=requested, activation=None if is_relu else call.activation)
    result = run(framework, a, b, plain, recorded=recorded)
    array = framework.adopt("the result", result)
    summed = "int64" if TRAITS[name].bits == 64 else "int32"
    for modulus in _check_moduli((bound >> TRAITS[name].bits) + 1):
        modular = plain._replace(out_dtype=framework.dtype(summed), modulus=modulus, beta=beta)
        residues = framework.cast(_as_signed(framework, array, summed, modulus), modular.out_dtype) % modulus
        if wrong := int((multiply_modulo(framework, a, b, modular, recorded=recorded) != residues).sum()):
            raise OverflowError(
                f"the product overflows {name}, in at least {wrong} of its {math.prod(array.shape)} elements"
            )
    return _store(framework, result.clip(0, None) if is_relu and is_signed else result, call.out)
