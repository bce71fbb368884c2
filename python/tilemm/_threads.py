"""The number of host threads, for the program and for threadpoolctl."""

import contextlib

from . import _native


def set_num_threads(threads: int) -> None:
    """Sets the most host threads that a product may use, in the whole process. 0 restores the default.

    Products of PyTorch tensors also keep within torch.get_num_threads().
    """
    _native.set_num_threads(threads)


def get_num_threads() -> int:
    return _native.get_num_threads()


with contextlib.suppress(ImportError):  # threadpoolctl is optional, and takes other libraries from version 3.2 on
    from threadpoolctl import LibController, register

    class _Controller(LibController):  # type: ignore[misc]
        user_api = "blas"
        internal_api = "tilemm"
        filename_prefixes = ("libtilemm.so",)
        check_symbols = ("tilemm_set_num_threads",)

        def get_num_threads(self) -> int:
            return get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            set_num_threads(num_threads)

        def get_version(self) -> str:
            return _native.version()

    register(_Controller)
