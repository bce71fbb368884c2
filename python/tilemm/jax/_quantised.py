"""Quantised arrays in JAX: Scaled as a pytree, and the custom calls of native/xla.c. They have no derivatives."""

from typing import Any

import jax
import numpy as np

from .. import _native
from .._dtypes import TRAITS
from .._quantised import Product, code_of
from .._scaled import ARRAY_TYPES, CODES, Block, Scaled, scale_type
from .._structure import shapes_of
from ._primitive import REAL, TARGET, structure_attribute

QUANTIZE = "tilemm_quantize"

for _platform, _handler in _native.get_xla_quantizers().items():
    jax.ffi.register_ffi_target(QUANTIZE, _handler, platform=_platform)

jax.tree_util.register_pytree_node(
    Scaled,
    lambda x: ((x.values, x.scale, x.zero), (x.block, x.dtype)),
    lambda settings, arrays: Scaled.unchecked(arrays[0], arrays[1], arrays[2], settings[0], settings[1]),
)


def quantize(x: jax.Array, dtype: str, block: Block) -> tuple[jax.Array, jax.Array]:
    blocks = x.shape[0], -(-x.shape[1] // block[0]), -(-x.shape[2] // block[1])
    results = jax.ShapeDtypeStruct(x.shape, ARRAY_TYPES[dtype]), jax.ShapeDtypeStruct(blocks, scale_type(dtype))
    integers = np.array([TRAITS[x.dtype.name].code, CODES[dtype], *block], np.int64)
    values, scale = jax.ffi.ffi_call(QUANTIZE, results, vmap_method="sequential")(x, integers=integers)
    return values, scale


def record(arrays: list[Any], product: Product) -> jax.Array:
    """The kernels want B by columns. For weights that are stored as outputs by inputs, XLA makes no copy for that."""
    alpha, beta, activation, accuracy, batch_invariant, device = product.options
    others = [0 if array is None else TRAITS[array.dtype.name].code for array in arrays[2:]]
    types = *(code_of(name) for name in product.formats), *others[:2], TRAITS[product.written].code
    turns_b = arrays[1].ndim > 1
    options = False, turns_b, activation, accuracy, batch_invariant, REAL, 0, REAL, 0
    result = jax.ShapeDtypeStruct(shapes_of(arrays[0].shape, arrays[1].shape, product.structure)[0], product.written)
    gate, *vectors = product.structure or (0,)
    factors = arrays[0], arrays[1].mT if turns_b else arrays[1]
    return jax.ffi.ffi_call(TARGET, result, vmap_method="sequential")(
        *(array for array in (*factors, *arrays[2:], *vectors) if array is not None),
        device=device or "cpu",
        integers=np.array([*types, *options, 0, *others[2:], *product.blocks], np.int64),
        reals=np.array([alpha, 0, beta, 0], np.float64),
        **structure_attribute(gate, sum(vector is not None for vector in vectors)),
    )
