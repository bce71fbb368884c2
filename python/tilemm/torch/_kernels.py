"""Kernels for PyTorch's own products, which offer each call to tilemm and pass the rest on.

They stand under the CPU and CUDA keys, the last in the dispatcher, so autograd, transforms, autocast, tracers and
tensor subclasses have all done their work by then. native/kernel.c receives each call, and comes here only to decide a
new kind of call, or to make a product that its short cut does not cover.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._call import Call, run
from .._options import ACCURACIES, ACTIVATIONS, Options, plain_options
from ._operator import TENSORS, hide_from_dynamo
from ._report import Fate, Ledger
from ._routing import HALVES, INTEGERS, SINGLES, Policy, Product, judge


class Family(NamedTuple):
    """An ATen operator and its overloads."""

    name: str
    ranks: tuple[int, int]  # of the factors
    has_addend: bool
    overloads: tuple[str, ...]  # "_" is the one that works in place


FAMILIES = (
    Family("mm", (2, 2), False, ("", ".out", ".dtype", ".dtype_out")),
    Family("bmm", (3, 3), False, ("", ".out", ".dtype", ".dtype_out")),
    Family("addmm", (2, 2), True, ("", ".out", ".dtype", ".dtype_out", "_")),
    Family("baddbmm", (3, 3), True, ("", ".out", ".dtype", ".dtype_out", "_")),
    Family("_addmm_activation", (2, 2), True, ("", ".out")),
    Family("addmv", (2, 1), True, ("", ".out", "_")),  # mv comes here too
    Family("dot", (1, 1), False, ("",)),
)
ROUNDED = ("tf32", "bf16")  # the values of fp32_precision that let PyTorch drop bits


class Decision(NamedTuple):
    """native/kernel.c reads the first six fields by position."""

    counts: bytearray
    operations: float
    taken: bool
    options: Options | None  # with an alpha of 1, no beta and no activation
    create: Callable[..., Tensor] | None
    dtype: torch.dtype
    fate: Fate


class Settings(NamedTuple):
    """native/kernel.c reads these by position."""

    decisions: dict[bytes, Any]
    decide: Callable[[Tensor, Tensor], Any]
    original: Callable[..., Tensor]
    multiply: Callable[..., Tensor]
    first_factor: int
    has_short_cut: bool


def _multiply(a: Tensor, b: Tensor, c: Any, out: Any, out_dtype: Any, options: Options) -> Tensor | None:
    """None if the arguments do not fit together."""
    if out_dtype is None:
        is_bias = c is not None and options[1] == 1 and c.ndim == 1
        addends = (None, c, out, (options[0], 0, *options[2:])) if is_bias else (c, None, out, options)
        result: Tensor | None = TENSORS.multiply_plain(a, b, *addends)
        if result is not None:
            return result
    elif out_dtype != a.dtype and (out_dtype != torch.float32 or a.dtype not in HALVES):
        return None

    dtype = out_dtype or a.dtype
    if b.dtype != a.dtype or (c is not None and c.dtype not in (a.dtype, dtype)):
        return None
    if any(other is not None and other.device != a.device for other in (b, c, out)):
        return None
    alpha, beta, activation, accuracy, batch_invariant, _ = options
    named: dict[str, Any] = {"activation": ACTIVATIONS[activation], "accuracy": ACCURACIES[accuracy]}
    call = Call(out_dtype=dtype, alpha=alpha, beta=beta, c=c, batch_invariant=batch_invariant, **named)
    result = run(TENSORS, a, b, call, recorded=False)
    if out is None or result is None:
        return result
    if out.dtype != dtype or (out.shape != result.shape and out is c):
        return None
    return out.resize_(result.shape).copy_(result) if out.shape != result.shape else out.copy_(result)


class Kernel:
    """One overload of a family, for the CPU or for CUDA."""

    def __init__(self, policy: Policy, ledger: Ledger, family: Family, overload: str, key: str) -> None:
        self.policy, self.ledger, self.family, self.on_gpu = policy, ledger, family, key == "CUDA"
        self.in_place, self.widens, self.activates = overload == "_", "dtype" in overload, "activation" in family.name
        keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
        self.original = partial(torch.library.get_kernel(f"aten::{family.name}{overload}", key).call_boxed, keys)

    def native(self) -> Callable[..., Tensor]:
        is_plain = not (self.in_place or self.widens or self.activates)
        settings = Settings({}, self.decide, self.original, self.multiply, int(self.family.has_addend), is_plain)
        return _native.make_kernel(settings)

    @hide_from_dynamo
    def decide(self, a: Tensor, b: Tensor) -> Decision | Callable[[], Decision] | None:
        """None for shapes that do not fit, which PyTorch will name. A function, if the program's precision matters."""
        if (a.ndim, b.ndim) != self.family.ranks or a.shape[:-2] != b.shape[:-2]:
            return None
        batch, m, k = (1, 1, *a.shape)[-3:]
        b_rows, n = b.shape[-2:] if b.ndim > 1 else (b.shape[0], 1)
        if b_rows != k:
            return None
        size, addresses = a.dtype.itemsize, a.data_ptr() | b.data_ptr()
        strides_fit = all(stride == 1 or stride * size % 16 == 0 for stride in (*a.stride(), *b.stride(), n))
        is_special = self.widens or 1 in self.family.ranks
        alignment = strides_fit and addresses % 16 == 0, addresses % size == 0
        product = Product(a.dtype, a.get_device(), batch, m, n, k, *alignment, is_special)
        exact = self._decide_for(product)
        rounded = self._decide_for(product._replace(may_round=True)) if a.dtype in SINGLES else exact
        if rounded == exact:
            return exact
        precision = partial(torch._C._get_fp32_precision_getter, "cuda" if self.on_gpu else "mkldnn", "matmul")
        return hide_from_dynamo(lambda: rounded if precision() in ROUNDED else exact)

    def _decide_for(self, product: Product) -> Decision:
        verdict = judge(product, self.policy)
        device = f"cuda:{product.gpu}" if self.on_gpu else "cpu"
        fate = Fate(self.family.name, device, product.dtype, verdict.taken, verdict.reason)
        options = plain_options(None, "tf32" if verdict.rounds else self.policy.accuracy, self.policy.batch_invariant)
        create = TENSORS.create_on_gpu if self.on_gpu else TENSORS.create_on_cpu
        counts = self.ledger.counts(fate)
        return Decision(counts, float(product.operations), fate.taken, options, create, product.dtype, fate)

    def _options(self, decision: Decision, keywords: dict[str, Any]) -> Options:
        gelu = "gelu_tanh" if self.on_gpu else "gelu"  # as PyTorch's own kernels differ
        activation = None if not self.activates else gelu if keywords.get("use_gelu") else "relu"
        scalars = (keywords.get("alpha", 1), keywords.get("beta", 1)) if self.family.has_addend else (1, 0)
        accuracy = decision.options[3] if decision.options else 0
        return *scalars, ACTIVATIONS.index(activation), accuracy, self.policy.batch_invariant, None

    @hide_from_dynamo
    def multiply(self, decision: Decision, arguments: tuple[Any, ...], keywords: dict[str, Any] | None) -> Tensor:
        keywords, fate, result = keywords or {}, decision.fate, None
        c, a, b = arguments[:3] if self.family.has_addend else (None, *arguments[:2])
        out, out_dtype = c if self.in_place else keywords.get("out"), arguments[-1] if self.widens else None
        try:
            result = _multiply(a, b, c, out, out_dtype, self._options(decision, keywords))
        except (TypeError, ValueError, MemoryError) as error:  # nothing was written
            if self.policy.batch_invariant or (self.on_gpu and a.dtype in INTEGERS):  # PyTorch's would not do
                raise RuntimeError(f"tilemm: {error}") from error
        if result is None:
            fate = fate._replace(taken=False, reason="tilemm refused the call")
            result = self.original(*arguments, **keywords)
        self.ledger.count(fate, decision.operations)
        return result


def register_kernels(library: torch.library.Library, policy: Policy, ledger: Ledger) -> None:
    for family in FAMILIES:
        takes_vectors = policy.batch_invariant or policy.always
        for key in ("CUDA",) if 1 in family.ranks and not takes_vectors else ("CPU", "CUDA"):
            for overload in family.overloads:
                if torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{family.name}{overload}", key):
                    library.impl(family.name + overload, Kernel(policy, ledger, family, overload, key).native(), key)
