"""The JAX primitive: its shapes, derivatives and batching, and its lowering to the custom call of native/xla.c.

Its operands are two factors of at least two dimensions, then C if beta is not 0, then a bias if there is one.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _native
from .._dtypes import TRAITS, Route, addend_type
from .._options import Options
from .._structure import activate

TARGET = "tilemm_matmul"
REAL, COMPLEX, INTEGER = 1, 2, 3  # tilemm_scalar_kind

# In the order of ACTIVATIONS.
ACTIVATION_FUNCTIONS: tuple[Callable[[jax.Array], jax.Array], ...] = (
    lambda x: x,
    jax.nn.relu,
    partial(jax.nn.gelu, approximate=False),
    partial(jax.nn.gelu, approximate=True),
    jax.nn.silu,
)


@dataclasses.dataclass(frozen=True)
class Settings:
    written: str
    alpha: complex
    beta: complex
    activation: int
    accuracy: int
    batch_invariant: bool
    device: str | None
    modulus: int = 0
    gate: int = 0
    # XLA would copy a transposed operand of a custom call, so derivatives have the library read it across.
    transposed: tuple[bool, bool] = (False, False)

    def bare(self, **changes: Any) -> "Settings":
        """For alpha a @ b alone."""
        return dataclasses.replace(self, beta=0, activation=0, gate=0, **changes)

    def finish(self, sums: jax.Array) -> jax.Array:
        return activate(sums, ACTIVATION_FUNCTIONS[self.activation], self.gate)


primitive = Primitive(TARGET)


def bind(operation: Primitive, operands: Sequence[jax.Array], **parameters: Any) -> jax.Array:
    """Inside shard_map, every operand must vary over the same axes of the mesh."""
    axes = frozenset().union(*map(_varying_axes, operands))
    varied = (jax.lax.pcast(x, tuple(axes - _varying_axes(x)), to="varying") if axes else x for x in operands)
    return operation.bind(*varied, **parameters)


@partial(jax.jit, static_argnames="settings")
def _multiply(*operands: jax.Array, settings: Settings) -> jax.Array:
    return bind(primitive, operands, settings=settings)


def _varying_axes(array: jax.Array) -> frozenset[Any]:
    return frozenset(jax.typeof(array).manual_axis_type.varying)


primitive.def_impl(_multiply)


def describe_result(operands: Sequence[Any], batch: tuple[int, ...], rows: int | None, settings: Settings) -> Any:
    """Without `rows`, the result has those of a."""
    a, b = operands[:2]
    rows = a.shape[-1 if settings.transposed[0] else -2] if rows is None else rows
    shape = (*batch, rows, b.shape[-2 if settings.transposed[1] else -1] // (2 if settings.gate else 1))
    if any(axis is not None for operand in operands for axis in operand.sharding.spec):
        raise ValueError("tilemm cannot multiply arrays with an explicit sharding; call it inside jax.shard_map")
    whole = a.sharding.update(spec=jax.sharding.PartitionSpec())
    return a.update(shape=shape, dtype=jnp.dtype(settings.written), weak_type=False, sharding=whole)


@primitive.def_abstract_eval
def _infer(a: Any, b: Any, *addends: Any, settings: Settings) -> Any:
    return describe_result((a, b, *addends), jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2]), None, settings)


# ---- Lowering ----


def _encode_scalar(value: complex) -> tuple[int, int, float, float]:
    if isinstance(value, int):
        return INTEGER, value, 0, 0
    return COMPLEX if isinstance(value, complex) else REAL, 0, value.real, value.imag


def structure_attribute(gate: int, vectors: int) -> dict[str, Any]:
    return {"structure": np.array([gate, vectors], np.int64)} if gate or vectors else {}


def _lower(context: Any, *operands: Any, settings: Settings, on_gpu: bool, vectors: int = 0) -> Any:
    """A grouped product's operands end with so many `vectors`."""
    if on_gpu and settings.device is not None and not settings.device.startswith(("cuda", "auto")):
        raise ValueError(f"device is {settings.device!r}, but the arrays are on a CUDA device")
    a, b, *addends = (TRAITS[operand.dtype.name].code for operand in context.avals_in[: len(operands) - vectors])
    c = addends.pop(0) if settings.beta else 0
    alpha, beta = _encode_scalar(settings.alpha), _encode_scalar(settings.beta)
    types = a, b, c, addends[0] if addends else 0, TRAITS[settings.written].code
    options = *settings.transposed, settings.activation, settings.accuracy, settings.batch_invariant
    modulus = np.array([settings.modulus] if settings.modulus else [], np.uint64).view(np.int64)
    return jax.ffi.ffi_lowering(TARGET)(
        context,
        *operands,
        device=settings.device or "cpu",
        integers=np.array([*types, *options, *alpha[:2], *beta[:2], *modulus], np.int64),
        reals=np.array([*alpha[2:], *beta[2:]], np.float64),
        **structure_attribute(settings.gate, vectors),
    )


def register_lowerings(operation: Primitive) -> None:
    for platform in _native.get_xla_handlers():
        mlir.register_lowering(operation, partial(_lower, on_gpu=platform != "cpu"), platform=platform.lower())


for _platform, _handler in _native.get_xla_handlers().items():
    jax.ffi.register_ffi_target(TARGET, _handler, platform=_platform)
register_lowerings(primitive)


# ---- Derivatives ----


def _push_forward(primals: Sequence[Any], tangents: Sequence[Any], *, settings: Settings) -> tuple[Any, Any]:
    """An activation's derivative needs its input, and keeping that is quicker than a second product."""
    a, b = primals[:2]
    result = _multiply(*primals, settings=dataclasses.replace(settings, activation=0, gate=0))
    terms = []
    for index, tangent in enumerate(tangents):
        if type(tangent) is ad.Zero:
            continue
        if index < 2:
            terms.append(_multiply(*((a, tangent) if index else (tangent, b)), settings=settings.bare()))
        else:
            scaled = settings.beta * tangent if index == 2 and settings.beta else tangent
            terms.append(jnp.broadcast_to(scaled.astype(result.dtype), result.shape))
    return jax.jvp(settings.finish, (result,), (sum(terms[1:], terms[0]),))


def _pull_back(cotangent: Any, a: Any, b: Any, *, settings: Settings) -> tuple[Any, Any]:
    """The transpose of alpha a @ b in the one factor that it is linear in."""
    wants_b = ad.is_undefined_primal(b)
    wanted, other = (b.aval, a) if wants_b else (a.aval, b)
    if type(cotangent) is ad.Zero:
        return None, None
    other_across = not settings.transposed[not wants_b]
    other = other.astype(cotangent.dtype)  # 16-bit factors may have given float32
    if wants_b and wanted.ndim == 2 and other_across:  # one tall product, and not a sum of many
        other, cotangent = jax.lax.collapse(other, 0, -1), jax.lax.collapse(cotangent, 0, -1)

    factors = [(other, other_across), (cotangent, False)] if wants_b else [(cotangent, False), (other, other_across)]
    if settings.transposed[wants_b]:
        factors = [(array, not across) for array, across in reversed(factors)]
    (left, left_across), (right, right_across) = factors
    result = _multiply(left, right, settings=settings.bare(transposed=(left_across, right_across)))

    added = result.ndim - wanted.ndim
    stretched = [added + axis for axis, size in enumerate(wanted.shape) if size != result.shape[added + axis]]
    result = result.sum((*range(added), *stretched)).reshape(wanted.shape).astype(wanted.dtype)
    return (None, result) if wants_b else (result, None)


ad.primitive_jvps[primitive] = _push_forward
ad.primitive_transposes[primitive] = _pull_back


def _map(operands: Sequence[Any], axes: Sequence[int | None], *, settings: Settings) -> tuple[jax.Array, int]:
    """The mapped axis becomes the first batch axis."""
    rank = max(factor.ndim - (axis is not None) for factor, axis in zip(operands[:2], axes))

    def lead(array: Any, axis: int | None) -> Any:
        return array if axis is None else jnp.expand_dims(jnp.moveaxis(array, axis, 0), range(1, rank + 2 - array.ndim))

    a, b, *addends = map(lead, operands, axes)
    if axes[0] is None and axes[1] is None:
        size = next(array.shape[axis] for array, axis in zip(operands, axes) if axis is not None)
        a = lead(jnp.broadcast_to(a, (size, *a.shape)), 0)
    return _multiply(a, b, *addends, settings=settings), 0


batching.primitive_batchers[primitive] = _map


# ---- The way in ----


def to_device_memory(array: Any) -> Any:
    in_host_memory = array is not None and jax.typeof(array).memory_space == jax.memory.Space.Host
    return jax.device_put(array, jax.memory.Space.Device) if in_host_memory else array


def cast_addends(c: Any, bias: Any, route: Route) -> list[Any]:
    """Those that are given, in the types that the library reads."""
    given = ((role, addend) for role, addend in (("c", c), ("bias", bias)) if addend is not None)
    return [to_device_memory(addend).astype(addend_type(role, addend.dtype.name, route)) for role, addend in given]


@partial(jax.jit, static_argnames=("route", "settings"))
def _prepare_and_multiply(a: Any, b: Any, c: Any, bias: Any, route: Route, settings: Settings) -> jax.Array:
    """A vector is a matrix of one row on the left, or of one column on the right, which the result then loses."""
    a, b = to_device_memory(a), to_device_memory(b)
    new_axes = [axis for axis, factor in ((-1, b), (-2, a)) if factor.ndim == 1]
    addends = []
    for addend in cast_addends(c, bias, route):
        for axis in new_axes if addend.ndim else ():
            addend = jnp.expand_dims(addend, axis)
        addends.append(addend)
    a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    return _multiply(a.astype(route.a), b.astype(route.b), *addends, settings=settings).squeeze(new_axes)


def record(a: Any, b: Any, c: Any, bias: Any, route: Route, options: Options, modulus: int, gate: int) -> jax.Array:
    settings = Settings(route.written, *options, modulus, gate)
    return _prepare_and_multiply(a, b, c if settings.beta else None, bias, route, settings)
