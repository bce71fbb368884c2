"""What the library can run on, and the memory that it keeps there."""

from typing import NamedTuple

from . import _native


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
    """Gives the scratch and staging memory that finished products used back to the system."""
    _native.trim()
