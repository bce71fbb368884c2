"""tilemm in JAX: a product that works under jit, grad, jvp and vmap, on XLA's own stream."""

from typing import Any

import jax
from jax.typing import ArrayLike

from .. import _matmul
from .._call import NO_BETA
from .._frameworks import refuse_sparse
from .._options import Accuracy, Activation, Gate
from .._scaled import Scaled

__all__ = ["matmul"]


def _adopt(role: str, array: Any) -> Any:
    refuse_sparse(role, array)
    return array if array is None or isinstance(array, (jax.Array, Scaled)) else jax.numpy.asarray(array)


def matmul(
    a: ArrayLike | Scaled,
    b: ArrayLike | Scaled,
    *,
    out_dtype: Any = None,
    alpha: complex = 1,
    beta: complex = NO_BETA,
    c: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    activation: Activation | None = None,
    gate: Gate | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
    modulus: int | None = None,
) -> jax.Array:
    """Returns activation(alpha * a @ b + beta * c + bias), as tilemm.matmul does, for JAX's array-likes."""
    return _matmul.matmul(
        _adopt("a", a),
        _adopt("b", b),
        out_dtype=out_dtype,
        alpha=alpha,
        beta=beta,
        c=_adopt("c", c),
        bias=_adopt("bias", bias),
        activation=activation,
        gate=gate,
        accuracy=accuracy,
        batch_invariant=batch_invariant,
        modulus=modulus,
    )
