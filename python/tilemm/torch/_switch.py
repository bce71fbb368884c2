"""enable() and disable(): putting the kernels in place, and taking them away."""

import functools
import warnings
from collections.abc import Callable

import torch

from .._options import ACCURACIES, Accuracy, choice
from ._grouped_kernel import register_grouped_kernel
from ._kernels import register_kernels
from ._operator import TENSORS
from ._report import Ledger, Report
from ._routing import Policy


class Switch:
    """What `enable` returns. As a context manager, it restores the earlier state at the end of its block."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._ledger, self._earlier = policy, Ledger(), _active

    def __enter__(self) -> "Switch":
        return self

    def __exit__(self, *_: object) -> None:
        _activate(self._earlier)

    def report(self) -> Report:
        """What became of the products that PyTorch was asked for while this switch was on."""
        return self._ledger.report()


_active: Switch | None = None
_latest: Switch | None = None
_undo: list[Callable[[], object]] = []


def _avoid_split_attention() -> None:
    """These kernels split a sum by the size of the batch. The others do not, or call the products above."""
    backends = torch.backends.cuda
    for is_on, turn in (
        (backends.flash_sdp_enabled, backends.enable_flash_sdp),
        (backends.cudnn_sdp_enabled, backends.enable_cudnn_sdp),
    ):
        _undo.append(functools.partial(turn, is_on()))
        turn(False)


def _activate(switch: Switch | None) -> None:
    global _active, _latest
    _active = None
    while _undo:
        _undo.pop()()
    if switch is None:
        return
    library = torch.library.Library("aten", "IMPL")
    _undo.append(library._destroy)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            register_kernels(library, switch._policy, switch._ledger)
            register_grouped_kernel(library, switch._policy, switch._ledger)
    except RuntimeError:  # as when another library holds one of the kernels
        _activate(None)
        raise
    if switch._policy.batch_invariant:
        _avoid_split_attention()
    _active = _latest = switch


def enable(*, accuracy: Accuracy = "default", batch_invariant: bool = False, always: bool = False) -> Switch:
    """Sends the matrix products that tilemm does better to tilemm, in every module and thread, and leaves the rest.

    Args:
        accuracy: For the float32 and complex64 products that are taken; see tilemm.matmul.
        batch_invariant: Takes every product, and makes each row's bits independent of the other rows.
        always: Takes every product, whichever library is faster.
    """
    if not (TENSORS.direct and hasattr(torch.library, "get_kernel")):
        raise RuntimeError(f"tilemm.torch.enable needs PyTorch 2.11 or later, and this is {torch.__version__}")
    choice("accuracy", accuracy, ACCURACIES)
    switch = Switch(Policy(accuracy, bool(batch_invariant), bool(always)))
    _activate(switch)
    return switch


def disable() -> None:
    """Gives PyTorch its own kernels back."""
    _activate(None)


def is_batch_invariant() -> bool:
    return _active is not None and _active._policy.batch_invariant


def report() -> Report:
    """The report of the switch that is on, or else of the last one."""
    return Report() if _latest is None else _latest.report()
