"""Fast dense matrix multiplication for NumPy, PyTorch, CuPy and JAX arrays."""

from . import _native
from ._devices import Device, devices, trim
from ._matmul import matmul

__all__ = ["Device", "devices", "matmul", "trim"]
__version__: str = _native.version()
