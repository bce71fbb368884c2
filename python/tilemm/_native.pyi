from collections.abc import Callable
from typing import Any

_Options = tuple[complex, complex, int, int, bool, str | None]

def multiply(
    a: tuple[object, int],
    b: tuple[object, int],
    c: tuple[object, int] | None,
    bias: tuple[object, int] | None,
    out: tuple[object, int],
    options: _Options | None,
    stream: int | None,
    wait: bool,
    /,
) -> bool:
    """Runs a product, or returns False and does nothing if `out` may overlap itself or an input.

    An operand is an array or DLPack capsule, and its tilemm_type, plus 256 to conjugate it. The options are alpha,
    beta, activation, accuracy, batch_invariant and device. Without a stream, the type of `a` is asked for one.
    """

def multiply_tensors(
    a: Any, b: Any, bias: Any, out: Any, options: _Options | None, create: Callable[..., Any], dtype: Any, /
) -> Any:
    """Gives the product of tensors that share an exchange table, or None if it is not a plain one.

    Without `out`, it calls create(shape, strides, dtype).
    """

def can_exchange(array_type: type, /) -> bool:
    """Whether arrays of this type can be passed as they are, through DLPack's C exchange table."""

def get_device(index: int, /) -> tuple[str, str, str, bool, int] | None: ...
def trim() -> None: ...
def version() -> str: ...
