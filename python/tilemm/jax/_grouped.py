"""The JAX primitive of grouped products. Its operands are those of _primitive.py, then the ends, then any rows."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from .._dtypes import Route
from .._options import Options
from .._structure import Structure
from ._primitive import Settings, bind, cast_addends, describe_result, register_lowerings, to_device_memory

primitive = Primitive("tilemm_grouped_matmul")


@partial(jax.jit, static_argnames=("settings", "vectors"))
def _multiply(*operands: jax.Array, settings: Settings, vectors: int = 1) -> jax.Array:
    return bind(primitive, operands, settings=settings, vectors=vectors)


primitive.def_impl(_multiply)
register_lowerings(primitive)


@primitive.def_abstract_eval
def _infer(*operands: Any, settings: Settings, vectors: int) -> Any:
    batch = operands[-vectors].shape if operands[1].ndim == 2 else ()
    return describe_result(operands, batch, operands[-1].shape[0] if vectors == 2 else None, settings)


# ---- Derivatives ----


def _pick(a: jax.Array, rows: Sequence[jax.Array]) -> jax.Array:
    """As a GPU's product does: an index that is out of range means the last row."""
    return jnp.take(a, jnp.where(rows[0] < 0, a.shape[0], rows[0]), axis=0, mode="clip") if rows else a


def _bias_of_rows(bias: jax.Array, ends: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    groups = jnp.searchsorted(ends, jnp.arange(shape[0]), side="right")
    return jnp.take(jnp.broadcast_to(bias, (*ends.shape, shape[1])), groups, axis=0, mode="fill", fill_value=0)


def _push_forward(primals: Sequence[Any], tangents: Sequence[Any], *, settings: Settings, vectors: int) -> Any:
    (a, b), (ends, *rows) = primals[:2], primals[-vectors:]
    result = _multiply(*primals, settings=dataclasses.replace(settings, activation=0, gate=0), vectors=vectors)
    terms = []
    for index, tangent in enumerate(tangents[:-vectors]):
        if type(tangent) is ad.Zero:
            continue
        if index < 2:
            left, right = (a, tangent) if index else (tangent, b)
            terms.append(_multiply(_pick(left, rows), right, ends, settings=settings.bare()))
        elif index == 2 and settings.beta:
            terms.append(jnp.broadcast_to((settings.beta * tangent).astype(result.dtype), result.shape))
        else:
            spread = _bias_of_rows(tangent, ends, result.shape) if b.ndim == 3 else tangent
            terms.append(jnp.broadcast_to(spread.astype(result.dtype), result.shape))
    return jax.jvp(settings.finish, (result,), (sum(terms[1:], terms[0]),))


def _pull_back(cotangent: Any, a: Any, b: Any, ends: jax.Array, *, settings: Settings, vectors: int) -> Any:
    """The transpose in the one factor that the product is linear in. Groups of rows and groups along k trade places."""
    if type(cotangent) is ad.Zero:
        return None, None, None
    wants_b = ad.is_undefined_primal(b)
    wanted, other = (b.aval, a) if wants_b else (a.aval, b)
    pair = (other.astype(cotangent.dtype), not settings.transposed[not wants_b]), (cotangent, False)
    factors = pair if wants_b else pair[::-1]
    # A stack can only be the right factor, and otherwise the result is made in the layout that is wanted.
    is_flipped = factors[0][0].ndim == 3 or (factors[1][0].ndim == 2 and settings.transposed[wants_b])
    (left, left_across), (right, right_across) = (
        [(x, not across) for x, across in factors[::-1]] if is_flipped else factors
    )
    result = _multiply(left, right, ends, settings=settings.bare(transposed=(left_across, right_across)))
    result = (result if is_flipped == settings.transposed[wants_b] else result.mT).astype(wanted.dtype)
    return (None, result, None) if wants_b else (result, None, None)


def _map(operands: Sequence[Any], axes: Sequence[int | None], **parameters: Any) -> tuple[jax.Array, int]:
    """One product for each index, since the library's batch is taken by the groups."""

    def multiply(mapped: list[Any]) -> jax.Array:
        return _multiply(*(whole if part is None else part for whole, part in zip(operands, mapped)), **parameters)

    return jax.lax.map(
        multiply, [None if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes)]
    ), 0


ad.primitive_jvps[primitive] = _push_forward
ad.primitive_transposes[primitive] = _pull_back
batching.primitive_batchers[primitive] = _map


def record(a: Any, b: Any, c: Any, bias: Any, route: Route, options: Options, structure: Structure) -> jax.Array:
    settings = Settings(route.written, *options, gate=structure.gate)
    factors = to_device_memory(a).astype(route.a), to_device_memory(b).astype(route.b)
    vectors = [to_device_memory(vector) for vector in structure[1:] if vector is not None]
    addends = cast_addends(c if settings.beta else None, bias, route)
    return _multiply(*factors, *addends, *vectors, settings=settings, vectors=len(vectors))
