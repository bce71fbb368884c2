"""Fast dense matrix multiplication for NumPy, PyTorch, CuPy and JAX arrays."""

import importlib
from types import ModuleType

from . import _native
from ._devices import Device, devices, trim
from ._matmul import matmul

__all__ = ["Device", "devices", "matmul", "trim"]
__version__: str = _native.version()


def __getattr__(name: str) -> ModuleType:
    if name == "torch":  # on first use, since it imports PyTorch
        return importlib.import_module("tilemm.torch")
    raise AttributeError(f"module 'tilemm' has no attribute {name!r}")
