"""The switch's kernel for aten::_grouped_mm, in which Transformers' usual experts end."""

from typing import Any

import torch
from torch import Tensor

from ._grouped import compute_grouped
from ._operator import hide_from_dynamo
from ._report import Fate, Ledger
from ._routing import HALVES, Policy, Product, Verdict, judge

NAME = "_grouped_mm"


def _is_usual(a: Tensor, b: Tensor, ends: Any, bias: Any, out_dtype: Any) -> bool:
    """Groups of rows or along k, into rows that PyTorch would not pad."""
    if a.ndim != 2 or b.ndim not in (2, 3) or ends is None or bias is not None or out_dtype not in (None, a.dtype):
        return False
    types_fit = a.dtype == b.dtype and a.dtype in (*HALVES, torch.float32) and ends.dtype == torch.int32
    return types_fit and ends.ndim == 1 and b.shape[-1] * b.element_size() % 16 == 0


def register_grouped_kernel(library: torch.library.Library, policy: Policy, ledger: Ledger) -> None:
    """For CUDA alone: on the CPU, PyTorch calls `mm` for each group."""
    original = torch.library.get_kernel(f"aten::{NAME}", "CUDA").call_boxed
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)

    @hide_from_dynamo
    def kernel(a: Tensor, b: Tensor, ends: Any = None, bias: Any = None, out_dtype: Any = None) -> Tensor:
        result, verdict, operations = None, Verdict(False, "tilemm lacks this form"), 0
        if _is_usual(a, b, ends, bias, out_dtype):
            product = Product(a.dtype, a.get_device(), 1, a.shape[0], b.shape[-1], a.shape[1])
            verdict, operations = judge(product, policy), product.operations
        if verdict.taken:
            try:
                result = compute_grouped(a, b, None, ends, None, None, policy.accuracy, policy.batch_invariant, None, 0)
            except (ValueError, MemoryError) as error:  # nothing was written
                if policy.batch_invariant:
                    raise RuntimeError(f"tilemm: {error}") from error
                verdict = Verdict(False, "tilemm refused the call")
        ledger.count(Fate(NAME, str(a.device), a.dtype, verdict.taken, verdict.reason), operations)
        return original(keys, a, b, ends, bias, out_dtype) if result is None else result

    library.impl(NAME, kernel, "CUDA")
