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
    modulus: int,
    stream: int | None,
    allocate: Callable[[int], object] | None,
    scalings: tuple[object, ...] | None = None,
    structure: tuple[int, tuple[object, int] | None, tuple[object, int] | None] | None = None,
    /,
) -> bool:
    """Runs a product, or returns False and does nothing if `out` may overlap itself or an input.

    An operand is an array or DLPack capsule, and its tilemm_type, plus 256 times its flags. The options are alpha,
    beta, activation, accuracy, batch_invariant and device. A modulus of 0 is none. Without a stream, the type of `a` is
    asked for one, and without `allocate`, which gives a capsule of so many bytes on the GPU or raises MemoryError, for
    scratch too. `scalings` has the operands a.scale, a.zero, b.scale and b.zero, and the sides of both blocks.
    `structure` has the gate and the operands ends and rows. A group of rows takes its row of a bias of two dimensions.
    """

def pack(
    b: tuple[object, int], memory: tuple[object, int] | None, accuracy: int, stream: int | None, /
) -> tuple[int, int, int]:
    """Gives the bytes that it needs and, once it has them, the columns' stride and the bytes of planes before them."""

def quantize(
    x: tuple[object, int],
    values: tuple[object, int],
    scale: tuple[object, int],
    block_rows: int,
    block_columns: int,
    stream: int | None,
    /,
) -> None:
    """Each array is a stack of matrices."""

def sort_choices(
    chosen: tuple[object, int],
    ends: tuple[object, int],
    rows: tuple[object, int],
    places: tuple[object, int],
    stream: int | None,
    /,
) -> None:
    """The arrays are dense: `chosen` and `places` are matrices, and the others vectors."""

def gather_sum(
    x: tuple[object, int],
    places: tuple[object, int],
    weights: tuple[object, int] | None,
    out: tuple[object, int],
    stream: int | None,
    /,
) -> None:
    """The arrays are matrices, of which `places` and `out` are dense."""

def attach_torch(tensor_type: type, /) -> bool:
    """Finds PyTorch's threads, and says whether its tensors can be passed as they are, through DLPack's C table."""

def multiply_tensors(
    a: Any,
    b: Any,
    c: Any,
    bias: Any,
    out: Any,
    options: _Options | None,
    transposes_b: bool,
    b_has_planes: bool,
    create: Callable[..., Any] | None,
    dtype: Any,
    /,
) -> Any:
    """Gives the product of PyTorch tensors, or None if it is not a plain one.

    Without `out`, it calls create(shape, strides, dtype), or else a.new_empty(shape).
    """

def make_kernel(settings: tuple[Any, ...], /) -> Callable[..., Any]:
    """A kernel for one of PyTorch's products; see tilemm.torch._kernels."""

def get_xla_handlers() -> dict[str, object]:
    """A capsule for jax.ffi.register_ffi_target, for each platform."""

def get_xla_quantizers() -> dict[str, object]: ...
def set_num_threads(threads: int, /) -> None: ...
def get_num_threads() -> int: ...
def get_device(index: int, /) -> tuple[str, str, str, bool, int] | None: ...
def trim() -> None: ...
def version() -> str: ...
