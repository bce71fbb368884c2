def multiply(
    a: tuple[object, int],
    b: tuple[object, int],
    c: tuple[object, int] | None,
    bias: tuple[object, int] | None,
    out: tuple[object, int],
    options: tuple[complex, complex, int, int, bool, str | None] | None,
    stream: int | None,
    wait: bool,
    /,
) -> bool:
    """Runs a product, or returns False and does nothing if `out` may overlap itself or an input.

    An operand is an array or DLPack capsule, and its tilemm_type, plus 256 to conjugate it. The options are alpha,
    beta, activation, accuracy, batch_invariant and device. Without a stream, the type of `a` is asked for one.
    """

def can_exchange(array_type: type, /) -> bool:
    """Whether arrays of this type can be passed as they are, through DLPack's C exchange table."""

def get_device(index: int, /) -> tuple[str, str, str, bool, int] | None: ...
def trim() -> None: ...
def version() -> str: ...
