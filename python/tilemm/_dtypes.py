"""NumPy's promotion rules, on the names of types, and how each pair of types reaches the library."""

from collections.abc import Callable
from typing import NamedTuple

BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)


class Traits(NamedTuple):
    kind: int
    bits: int
    code: int  # the tilemm_type that gives the same bits; 0 if the type must be widened first


TRAITS = {
    "bool": Traits(BOOLEAN, 8, 6),
    "int8": Traits(INTEGER, 8, 5),
    "uint8": Traits(INTEGER, 8, 6),
    "int16": Traits(INTEGER, 16, 0),
    "uint16": Traits(INTEGER, 16, 0),
    "int32": Traits(INTEGER, 32, 7),
    "uint32": Traits(INTEGER, 32, 7),
    "int64": Traits(INTEGER, 64, 8),
    "uint64": Traits(INTEGER, 64, 8),
    "float16": Traits(FLOATING, 16, 3),
    "bfloat16": Traits(FLOATING, 16, 4),
    "float32": Traits(FLOATING, 32, 2),
    "float64": Traits(FLOATING, 64, 1),
    "complex64": Traits(COMPLEX, 64, 9),
    "complex128": Traits(COMPLEX, 128, 10),
}
HALVES = ("float16", "bfloat16")


def _floating_bits(name: str) -> int:
    """The width of the floating type that holds a type's values, or their parts."""
    kind, bits, _ = TRAITS[name]
    return min(2 * bits, 64) if kind == INTEGER else bits // 2 if kind == COMPLEX else bits


def _promote_integers(a: str, b: str) -> str:
    if a.startswith("u") == b.startswith("u"):
        return max(a, b, key=lambda name: TRAITS[name].bits)
    signed, unsigned = sorted((a, b))
    bits = max(TRAITS[signed].bits, 2 * TRAITS[unsigned].bits)
    return f"int{bits}" if bits <= 64 else "float64"


def promote(a: str, b: str) -> str:
    low, high = sorted((a, b), key=lambda name: TRAITS[name].kind)
    if a == b or low == "bool":
        return high
    if TRAITS[high].kind == INTEGER:
        return _promote_integers(a, b)
    bits = max(_floating_bits(a), _floating_bits(b))
    if TRAITS[high].kind == COMPLEX:
        return f"complex{2 * bits}"
    if bits == 16:
        return "float32" if low in HALVES else high
    return f"float{bits}"


class Route(NamedTuple):
    """The types that the library reads as A and B and writes, and the type that the caller gets."""

    a: str
    b: str
    written: str
    result: str


def find_route(a: str, b: str, requested: str | None, available: Callable[[str], str]) -> Route:
    """`available` replaces a type that the framework lacks. A requested type that is wider also widens the sum."""
    common = available(promote(a, b))
    if requested and TRAITS[requested].kind < TRAITS[common].kind:
        raise TypeError(f"the product of {a} and {b} cannot be stored as {requested}")
    wide = available(promote(common, requested)) if requested else common
    narrow_integer = TRAITS[wide].kind <= INTEGER and TRAITS[wide].bits <= 32
    if narrow_integer and TRAITS[a].bits == TRAITS[b].bits == 8:
        return Route(a, b, "int32", requested or ("bool" if common == "bool" else "int32"))
    if common in HALVES and wide == "float32":
        return Route(common, common, wide, requested or wide)
    read = wide if TRAITS[wide].code else "int32"
    return Route(read, read, read, requested or wide)


def addend_type(role: str, name: str, route: Route) -> str:
    """The type in which the library reads C or the bias."""
    if TRAITS[name].kind > TRAITS[route.result].kind:
        raise TypeError(f"{role} is {name}, which cannot be added to a product of type {route.result}")
    if route.a in HALVES:
        return name if name == route.a else "float32"
    return route.written


def is_narrowed(name: str, read: str) -> bool:
    """Whether reading an addend in another type drops bits of its integers, or digits of its fractions."""
    if TRAITS[name].kind >= FLOATING:
        return _floating_bits(name) > _floating_bits(read)
    return TRAITS[read].kind == INTEGER and TRAITS[name].bits > TRAITS[read].bits
