"""What differs between array libraries. Each is reached through sys.modules, so none is ever imported here."""

import sys
from typing import Any

from . import _native
from ._dtypes import TRAITS, Route, find_route
from ._shapes import Shape

Operand = tuple[object, int]
Options = tuple[complex, complex, int, int, bool, str | None]
CONJUGATED = 256


class Element:
    """A type, as the framework and the library name it."""

    __slots__ = ("code", "dtype")

    def __init__(self, dtype: Any, code: int) -> None:
        self.dtype = dtype
        self.code = code


class Framework:
    """The defaults suit a library that follows NumPy."""

    blocks = False  # whether a call must finish before it returns

    def __init__(self, module: Any) -> None:
        self.module = module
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
        wanted = None if requested is None else self.available(self.name("the output", requested))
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
        if type(framework_of(array)) is not type(self):
            raise TypeError(f"{role} is a {type_name(array)}, but the other arrays are from {self.module.__name__}")
        return array

    def multiply_quickly(self, a: Any, b: Any, bias: Any, out: Any, options: Options | None) -> Any:
        """A short cut for common calls, where host time matters. None sends the call the long way."""
        return None

    def needs_gradient(self, a: Any, b: Any, c: Any, bias: Any) -> bool:
        return False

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

    def cast(self, array: Any, dtype: Any) -> Any:
        return array.astype(dtype)

    def assign(self, out: Any, result: Any) -> None:
        out[...] = result


class NumPy(Framework):
    def adopt(self, role: str, array: Any) -> Any:
        if role == "out" and not isinstance(array, self.module.ndarray):
            raise TypeError(f"out is a {type_name(array)}, but it must be a numpy array")
        if type(array).__name__ == "MaskedArray":
            raise TypeError(f"{role} is a masked array; fill it first")
        if framework_of(array) is not None:
            return super().adopt(role, array)
        if hasattr(array, "__dlpack__") and not hasattr(array, "__array__"):
            return self.module.from_dlpack(array)
        return self.module.asarray(array)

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

    def cast(self, array: Any, dtype: Any) -> Any:
        with array.device:
            return array.astype(dtype)


class Jax(Framework):
    """JAX shows no stream, so a call waits for its inputs, and for the product before anything else sees it."""

    blocks = True

    def remember(self, key: tuple[Any, Any, Any], found: tuple[Route, Element, Element, Element]) -> None:
        """Nothing is kept, since 64-bit types may be switched on or off at any time."""

    def spell(self, dtype: Any) -> str:
        return str(self.module.numpy.dtype(dtype).name)

    def dtype(self, name: str) -> Any:
        return self.module.numpy.dtype(name)

    def available(self, name: str) -> str:
        return str(self.module.dtypes.canonicalize_dtype(name).name)

    def check(self, array: Any) -> None:
        if isinstance(array, self.module.core.Tracer):
            raise TypeError("tilemm.matmul takes concrete JAX arrays, so it cannot run inside jit, grad or vmap")
        if len(array.devices()) != 1:
            raise ValueError(f"tilemm.matmul takes arrays on one device, and this is on {len(array.devices())}")

    def read(self, array: Any, element: Element) -> Operand:
        self.check(array)
        return array.astype(element.dtype).block_until_ready().__dlpack__(), element.code

    def write(self, array: Any, element: Element) -> Operand | None:
        raise TypeError("JAX arrays cannot be changed, so out cannot be one")

    def create(self, like: Any, shape: Shape, element: Element) -> tuple[Any, Operand]:
        # A scalar made directly may share its memory with a constant.
        array = self.module.numpy.empty(shape or (1,), element.dtype, device=like.device).reshape(shape)
        return array, self.read(array, element)


class Torch(Framework):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.direct = _native.can_exchange(module.Tensor)
        self.plain_types = (module.Tensor, module.nn.Parameter) if self.direct else ()
        # The allocators of compiled code skip the dispatcher, but are private, and know only the current device.
        guards = getattr(getattr(module._C, "_dynamo", None), "guards", None)
        self.create_on_cpu = getattr(guards, "_empty_strided_cpu", None)
        self.create_on_gpu = getattr(guards, "_empty_strided_cuda", None) if module.cuda.device_count() == 1 else None

    def multiply_quickly(self, a: Any, b: Any, bias: Any, out: Any, options: Options | None) -> Any:
        plain = self.plain_types
        if type(a) not in plain or type(b) not in plain or a.is_neg() or b.is_neg():
            return None
        tracked = a.requires_grad or b.requires_grad
        for other in (bias, out):
            if other is not None:
                if type(other) not in plain or other.is_neg():
                    return None
                tracked = tracked or other.requires_grad
        if tracked and self.module.is_grad_enabled():
            return None
        create = (self.create_on_gpu if a.is_cuda else self.create_on_cpu) or (lambda shape, *_: a.new_empty(shape))
        result = _native.multiply_tensors(a, b, bias, out, options, create, a.dtype)
        if out is not None and result is out:
            self.mark_changed(out)
        return result

    def mark_changed(self, array: Any) -> None:
        """So that autograd notices, if it had saved the old values."""
        if not array.is_inference():
            self.module.autograd.graph.increment_version(array)

    def adopt(self, role: str, array: Any) -> Any:
        super().adopt(role, array)
        if array.layout is not self.module.strided or not (array.is_cuda or array.is_cpu):
            kind = f"{self.spell(array.layout)} tensor on {array.device}"
            raise TypeError(f"{role} is a {kind}; tilemm takes dense tensors on the CPU or a CUDA device")
        return array

    def spell(self, dtype: Any) -> str:
        return str(dtype).removeprefix("torch.")

    def dtype(self, name: str) -> Any:
        return getattr(self.module, name)

    def needs_gradient(self, a: Any, b: Any, c: Any, bias: Any) -> bool:
        tracked = a.requires_grad or b.requires_grad
        if tracked or (c is not None and c.requires_grad) or (bias is not None and bias.requires_grad):
            return bool(self.module.is_grad_enabled())
        return False

    def read(self, array: Any, element: Element) -> Operand:
        if array.dtype is not element.dtype:
            array = array.to(element.dtype)
        if array.is_neg():
            array = array.resolve_neg()
        code = element.code
        if element.dtype.is_complex and array.is_conj():
            array, code = array.conj(), code + CONJUGATED
        return array if self.direct else self.module.to_dlpack(array.detach()), code

    def write(self, array: Any, element: Element) -> Operand | None:
        if array.requires_grad and self.module.is_grad_enabled():
            raise ValueError("out cannot be a tensor that requires a gradient")
        if array.dtype is not element.dtype or array.is_neg() or array.is_conj():
            return None
        self.mark_changed(array)
        return self.read(array, element)

    def create(self, like: Any, shape: Shape, element: Element) -> tuple[Any, Operand]:
        array = like.new_empty(shape) if like.dtype is element.dtype else like.new_empty(shape, dtype=element.dtype)
        return array, (array if self.direct else self.module.to_dlpack(array), element.code)

    def stream(self, array: Any) -> int | None:
        if self.direct or not array.is_cuda:
            return None
        return int(self.module.cuda.current_stream(array.device).cuda_stream)

    def cast(self, array: Any, dtype: Any) -> Any:
        return array.to(dtype)


_KINDS = (("torch", "Tensor", Torch), ("numpy", "ndarray", NumPy), ("cupy", "ndarray", CuPy), ("jax", "Array", Jax))
BY_TYPE: dict[type, Framework] = {}


def type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")


def framework_of(array: object) -> Framework | None:
    if type(array) in BY_TYPE:
        return BY_TYPE[type(array)]
    for module_name, class_name, kind in _KINDS:
        module = sys.modules.get(module_name)
        if isinstance(array, getattr(module, class_name, ())):
            if type(array).__name__ == "MaskedArray":
                return kind(module)  # kept out of the table, so that `adopt` always sees it
            return BY_TYPE.setdefault(type(array), kind(module))
    return None


def common_framework(a: object, b: object) -> Framework:
    """Lists and other array-likes count as NumPy arrays, if the program uses NumPy."""
    framework = framework_of(a) or framework_of(b)
    if framework is None and "numpy" in sys.modules:
        framework = framework_of(sys.modules["numpy"].empty(0))
    if framework is None:
        raise TypeError(
            f"tilemm.matmul takes NumPy, PyTorch, CuPy or JAX arrays, not {type_name(a)} and {type_name(b)}"
        )
    return framework
