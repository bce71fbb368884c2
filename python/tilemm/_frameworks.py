"""What differs between array libraries. Each is reached through sys.modules, so none is ever imported here."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from . import _native
from ._dtypes import TRAITS, Route, find_route
from ._options import Options, warn
from ._shapes import Shape

Operand = tuple[object, int]


def type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")


def refuse_sparse(role: str, array: object) -> None:
    if hasattr(array, "todense"):
        raise TypeError(f"{role} is a sparse matrix ({type_name(array)}); tilemm takes dense arrays")


class Element:
    """A type, as the framework and the library name it."""

    __slots__ = ("code", "dtype")

    def __init__(self, dtype: Any, code: int) -> None:
        self.dtype = dtype
        self.code = code


class Framework:
    """The defaults suit a library that follows NumPy."""

    array_class = "ndarray"
    takes_fp8 = True

    def __init__(self, module: Any) -> None:
        self.module = module
        self.array_type = getattr(module, self.array_class)
        self.elements: dict[str, Element] = {}
        self.names: dict[Any, str] = {}
        self.routes: dict[tuple[Any, Any, Any], tuple[Route, Element, Element, Element]] = {}

    def name(self, role: str, dtype: Any) -> str:
        if dtype not in self.names:
            name = self.spell(dtype)
            if name not in TRAITS:
                raise TypeError(f"{role} has type {name}; tilemm takes {', '.join(TRAITS)}")
            self.names[dtype] = name
        return self.names[dtype]

    def element(self, name: str) -> Element:
        if name not in self.elements:
            self.elements[name] = Element(self.dtype(name), TRAITS[name].code)
        return self.elements[name]

    def route(self, a: Any, b: Any, requested: Any) -> tuple[Route, Element, Element, Element]:
        """Takes the framework's dtypes, and gives the route with the elements of A, B and what is written."""
        if (a, b, requested) in self.routes:
            return self.routes[a, b, requested]
        wanted = None if requested is None else self.name("the output", requested)
        route = find_route(self.name("a", a), self.name("b", b), wanted, self.available)
        found = route, self.element(route.a), self.element(route.b), self.element(route.written)
        self.remember((a, b, requested), found)
        return found

    def remember(self, key: tuple[Any, Any, Any], found: tuple[Route, Element, Element, Element]) -> None:
        self.routes[key] = found

    def spell(self, dtype: Any) -> str:
        return str(self.module.dtype(dtype).name)

    def dtype(self, name: str) -> Any:
        return self.module.dtype(name)

    def available(self, name: str) -> str:
        return name

    def adopt(self, role: str, array: Any) -> Any:
        """The argument as one of this framework's arrays."""
        if not isinstance(array, self.array_type):
            refuse_sparse(role, array)
            raise TypeError(f"{role} is a {type_name(array)}, but the other arrays are from {self.module.__name__}")
        return array

    def check_scalar(self, role: str, value: Any) -> None:
        """alpha and beta are read as numbers, which would cut a tracked value off from its derivative."""

    def is_traced(self, array: Any) -> bool:
        """Whether the array stands for values that do not exist yet."""
        return False

    def multiply_quickly(
        self, a: Any, b: Any, bias: Any, out: Any, options: Options | None, b_has_planes: bool = False
    ) -> Any:
        """A short cut for common calls, where host time matters. None sends the call the long way."""
        return None

    def must_record(self, *arrays: Any) -> bool:
        """Whether the framework has to see the product, to differentiate or trace it. An array may be None."""
        return False

    def record(
        self, a: Any, b: Any, c: Any, bias: Any, out: Any, route: Route, options: Options, modulus: int, structure: Any
    ) -> Any:
        """The product, in the route's written type, as the framework's own operation. `out` is only checked."""
        raise NotImplementedError

    def record_quantised(self, arrays: list[Any], product: Any, out: Any) -> Any:
        """The same for a quantised product; see _quantised.py."""
        raise NotImplementedError

    def record_quantize(self, x: Any, dtype: str, block: tuple[int, int]) -> tuple[Any, Any]:
        raise NotImplementedError

    def notice_scaled(self) -> None:
        """Called whenever a Scaled is made of this framework's arrays."""

    def constant(self, like: Any, value: Any, dtype: Any) -> Any:
        """An array without dimensions, on the device of `like`."""
        return self.module.asarray(value, dtype)

    def detached(self, array: Any) -> Any:
        """The array's values, for tilemm.pack."""
        return array

    def copy(self, array: Any) -> Any:
        return array.copy(order="K")

    def dense(self, vector: Any) -> Any:
        """The vector with neighbouring elements, copied only if it must be."""
        return vector if vector.flags.c_contiguous else self.copy(vector)

    def view_columns(self, memory: Any, dtype: Any, shape: Shape, stride: int) -> Any:
        """A matrix or a stack in an array of bytes, whose columns start `stride` elements apart."""
        strides = tuple(step * dtype.itemsize for step in (stride * shape[-1], 1, stride)[-len(shape) :])
        return self.module.ndarray(shape, dtype, memory.data, strides=strides)

    def is_by_columns(self, array: Any) -> bool:
        return bool(min(array.shape[-2:]) > 1 and abs(array.strides[-2]) < abs(array.strides[-1]))

    def read(self, array: Any, element: Element) -> Operand:
        """An input for _native.multiply, copied only if it must be."""
        raise NotImplementedError

    def write(self, array: Any, element: Element) -> Operand | None:
        """The caller's output for _native.multiply, or None if the library cannot write it directly."""
        return self.read(array, element) if array.dtype == element.dtype else None

    def create(self, like: Any, shape: Shape, element: Element) -> tuple[Any, Operand]:
        """A new output, and its operand."""
        raise NotImplementedError

    def stream(self, array: Any) -> int | None:
        return None

    def allocator(self, like: Any) -> Callable[[int], object] | None:
        """A function from a number of bytes to a DLPack capsule of scratch on the array's device."""
        return None

    def trim(self) -> None:
        """Frees the cache to which scratch was returned."""

    def cast(self, array: Any, dtype: Any) -> Any:
        return array.astype(dtype)

    def assign(self, out: Any, result: Any) -> None:
        out[...] = result


class NumPy(Framework):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        # The types that are read and written as they are, at any strides that keep them aligned.
        self.plain_codes = {self.dtype(name): TRAITS[name].code for name in ("float32", "float64", "int32", "int64")}

    def multiply_quickly(
        self, a: Any, b: Any, bias: Any, out: Any, options: Options | None, b_has_planes: bool = False
    ) -> Any:
        dtype, kind = a.dtype, self.array_type
        code = self.plain_codes.get(dtype)
        if (
            not code
            or bias is not None
            or not (type(a) is type(b) is kind and b.dtype == dtype and a.ndim == b.ndim == 2)
        ):
            return None
        (rows, depth), (b_depth, columns) = a.shape, b.shape
        if depth != b_depth or not (a.flags.aligned and b.flags.aligned):
            return None
        if out is None:
            out = self.module.empty((rows, columns), dtype)
        elif not (type(out) is kind and out.dtype == dtype and out.shape == (rows, columns) and out.flags.behaved):
            return None
        return out if _native.multiply((a, code), (b, code), None, None, (out, code), options, 0, None, None) else None

    def adopt(self, role: str, array: Any) -> Any:
        if role == "out" and not isinstance(array, self.module.ndarray):
            raise TypeError(f"out is a {type_name(array)}, but it must be a numpy array")
        if type(array) is self.array_type:
            return array
        masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())
        if type(array) is masked:
            raise TypeError(f"{role} is a masked array; fill it first")
        if isinstance(array, masked):
            warn(f"{role} is a masked array ({type_name(array)}), and its mask is ignored; fill it first")
        if kind_of(array) is not None:
            return super().adopt(role, array)
        refuse_sparse(role, array)
        if hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
            return self.module.from_dlpack(array)
        adopted = self.module.asarray(array)
        if adopted.dtype == object and not adopted.shape:
            raise TypeError(f"{role} is a {type_name(array)}, which is not an array")
        return adopted

    @staticmethod
    def is_usable(array: Any, element: Element) -> bool:
        if array.dtype != element.dtype or not array.flags.aligned:
            return False
        return array.dtype.kind != "c" or not any(stride % array.itemsize for stride in array.strides)

    def read(self, array: Any, element: Element) -> Operand:
        return array if self.is_usable(array, element) else array.astype(element.dtype), element.code

    def write(self, array: Any, element: Element) -> Operand | None:
        if not array.flags.writeable:
            raise ValueError("out is read-only")
        return (array, element.code) if self.is_usable(array, element) else None

    def create(self, like: Any, shape: Shape, element: Element) -> tuple[Any, Operand]:
        array = self.module.empty(shape, element.dtype)
        return array, (array, element.code)


class CuPy(Framework):
    takes_fp8 = False  # it knows the types once ml_dtypes is loaded, but refuses arrays of them

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.lending_devices: set[int] = set()

    def read(self, array: Any, element: Element) -> Operand:
        if array.dtype != element.dtype or any(stride % array.itemsize for stride in array.strides):
            array = self.cast(array, element.dtype)
        return array.__dlpack__(stream=-1), element.code

    def write(self, array: Any, element: Element) -> Operand | None:
        return None if any(stride % array.itemsize for stride in array.strides) else super().write(array, element)

    def create(self, like: Any, shape: Shape, element: Element) -> tuple[Any, Operand]:
        with like.device:
            array = self.module.empty(shape, element.dtype)
        return array, (array.__dlpack__(stream=-1), element.code)

    def stream(self, array: Any) -> int | None:
        return int(self.module.cuda.get_current_stream(array.device.id).ptr)

    def allocator(self, like: Any) -> Callable[[int], object]:
        def allocate(size: int) -> object:
            self.lending_devices.add(like.device.id)
            return self.create(like, (size,), self.element("uint8"))[1][0]

        return allocate

    def constant(self, like: Any, value: Any, dtype: Any) -> Any:
        with like.device:
            return self.module.full((), value, dtype)

    def trim(self) -> None:
        for device in list(self.lending_devices):
            with self.module.cuda.Device(device):
                self.module.get_default_memory_pool().free_all_blocks()

    def cast(self, array: Any, dtype: Any) -> Any:
        with array.device:
            return array.astype(dtype)


class Jax(Framework):
    """Every product is the primitive of tilemm.jax, so XLA orders it, places it and lends it memory."""

    array_class = "Array"

    def route(self, a: Any, b: Any, requested: Any) -> tuple[Route, Element, Element, Element]:
        if requested is not None and self.available(name := self.name("the output", requested)) != name:
            raise TypeError(f"out_dtype is {name}, which JAX lacks until jax_enable_x64 is set")
        return super().route(a, b, requested)

    def remember(self, key: tuple[Any, Any, Any], found: tuple[Route, Element, Element, Element]) -> None:
        """Nothing is kept, since 64-bit types may be switched on or off at any time."""

    def spell(self, dtype: Any) -> str:
        return str(self.module.numpy.dtype(dtype).name)

    def dtype(self, name: str) -> Any:
        return self.module.numpy.dtype(name)

    def available(self, name: str) -> str:
        return str(self.module.dtypes.canonicalize_dtype(name).name)

    def is_traced(self, array: Any) -> bool:
        return isinstance(array, self.module.core.Tracer)

    def check_scalar(self, role: str, value: Any) -> None:
        if self.is_traced(value):
            raise TypeError(f"{role} is traced, but it must be a number; multiply an operand by it instead")

    def must_record(self, *arrays: Any) -> bool:
        return True

    def record(
        self, a: Any, b: Any, c: Any, bias: Any, out: Any, route: Route, options: Options, modulus: int, structure: Any
    ) -> Any:
        from .jax import _grouped, _primitive

        if out is not None:
            raise TypeError("JAX arrays cannot be changed, so out cannot be one")
        if structure is not None and structure.ends is not None:
            return _grouped.record(a, b, c, bias, route, options, structure)
        return _primitive.record(a, b, c, bias, route, options, modulus, 0 if structure is None else structure.gate)

    def record_quantised(self, arrays: list[Any], product: Any, out: Any) -> Any:
        from .jax._quantised import record

        if out is not None:
            raise TypeError("JAX arrays cannot be changed, so out cannot be one")
        return record(arrays, product)

    def record_quantize(self, x: Any, dtype: str, block: tuple[int, int]) -> tuple[Any, Any]:
        from .jax._quantised import quantize

        return quantize(x, dtype, block)

    def notice_scaled(self) -> None:
        importlib.import_module("tilemm.jax._quantised")  # which makes it a pytree

    def constant(self, like: Any, value: Any, dtype: Any) -> Any:
        return self.module.numpy.asarray(value, dtype)

    def detached(self, array: Any) -> Any:
        raise TypeError("pack takes no JAX arrays, whose layout is XLA's to choose")

    def is_by_columns(self, array: Any) -> bool:
        return False


# ---- Finding an array's framework ----

_ARRAY_CLASSES = {"torch": "Tensor", "numpy": "ndarray", "cupy": "ndarray", "jax": "Array"}
LOADED: dict[str, Framework] = {}
BY_TYPE: dict[type, Framework] = {}


def kind_of(array: object) -> str | None:
    for name, class_name in _ARRAY_CLASSES.items():
        if isinstance(array, getattr(sys.modules.get(name), class_name, ())):
            return name
    return None


def load(name: str) -> Framework:
    """The one object for a framework that the program has imported."""
    if name not in LOADED:
        from ._tensors import Torch

        kind = {"torch": Torch, "numpy": NumPy, "cupy": CuPy, "jax": Jax}[name]
        LOADED.setdefault(name, kind(sys.modules[name]))
    return LOADED[name]


def framework_of(array: object) -> Framework | None:
    if type(array) not in BY_TYPE and (name := kind_of(array)):
        BY_TYPE[type(array)] = load(name)
    return BY_TYPE.get(type(array))


def common_framework(a: object, b: object) -> Framework:
    """Lists and other array-likes count as NumPy arrays, if the program uses NumPy."""
    framework = framework_of(a) or framework_of(b)
    if framework is None and "numpy" not in sys.modules:
        raise TypeError(
            f"tilemm.matmul takes NumPy, PyTorch, CuPy or JAX arrays, not {type_name(a)} and {type_name(b)}"
        )
    return framework or load("numpy")
