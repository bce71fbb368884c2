"""What the library can run on, and the memory that it keeps there."""

from typing import NamedTuple

from . import _native
from ._frameworks import LOADED


class Device(NamedTuple):
    """A device. `id` is what the `device` argument of `matmul` takes."""

    id: str
    name: str
    details: str
    is_gpu: bool
    memory_bytes: int


def devices() -> list[Device]:
    """Lists the devices, the CPU first."""
    found: list[Device] = []
    while facts := _native.get_device(len(found)):
        found.append(Device(*facts))
    return found


def trim() -> None:
    """Gives scratch and staging memory back to the system, on every device that was used.

    Scratch for the arrays of PyTorch and CuPy returns to their caches after each product, so those are emptied too.
    """
    _native.trim()
    for framework in list(LOADED.values()):
        framework.trim()
