"""Fast dense matrix multiplication for NumPy, PyTorch, CuPy and JAX arrays."""

import importlib
from types import ModuleType

from . import _native
from ._devices import Device, devices, trim
from ._matmul import grouped_matmul, matmul
from ._packed import Packed, pack
from ._scaled import Scaled, quantize
from ._threads import get_num_threads, set_num_threads

__all__ = [
    "Device",
    "Packed",
    "Scaled",
    "devices",
    "get_num_threads",
    "grouped_matmul",
    "matmul",
    "pack",
    "quantize",
    "set_num_threads",
    "trim",
]
__version__: str = _native.version()


def __getattr__(name: str) -> ModuleType:
    if name in ("torch", "jax"):  # on first use, since each imports its framework
        return importlib.import_module(f"tilemm.{name}")
    raise AttributeError(f"module 'tilemm' has no attribute {name!r}")
