"""PyTorch tensors as operands: when their memory may be read directly, and the quickest way to do so."""

from collections.abc import Callable
from typing import Any

from . import _native
from ._dtypes import Route
from ._frameworks import Element, Framework, Operand
from ._options import Options
from ._shapes import Shape

CONJUGATED = 256


def _check_device(options: Options, tensor: Any) -> None:
    """The operators multiply tensors where they lie."""
    if options[-1] not in (None, tensor.device.type, str(tensor.device)):
        raise ValueError("device cannot be used with tensors that are traced or require a gradient")


class Torch(Framework):
    array_class = "Tensor"

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.direct = _native.attach_torch(module.Tensor)
        self.plain_types = (module.Tensor, module.nn.Parameter)
        self.is_compiling = module.compiler.is_compiling
        self.forward_ad = module.autograd.forward_ad
        # The allocators of compiled code skip the dispatcher, but are private, and know only the current device.
        guards = getattr(getattr(module._C, "_dynamo", None), "guards", None)
        self.create_on_cpu = getattr(guards, "_empty_strided_cpu", None)
        self.create_on_gpu = getattr(guards, "_empty_strided_cuda", None) if module.cuda.device_count() == 1 else None

    def has_transform(self) -> bool:
        """Whether tensors may carry derivatives or batches that `requires_grad` does not show."""
        return bool(self.forward_ad._current_level >= 0 or self.module._C._are_functorch_transforms_active())

    def is_watched(self) -> bool:
        """Whether a compiler, tracer, transform or mode must see each operation, and would miss a direct call."""
        core = self.module._C
        if self.is_compiling() or core._len_torch_dispatch_stack() or core._is_tracing() or self.has_transform():
            return True
        # Other function modes, such as a default device, have no interest in products.
        return bool(
            core._is_torch_function_mode_enabled()
            and core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch)
        )

    def are_plain(self, a: Any, b: Any, addend: Any) -> bool:
        """Whether the tensors mean just what their memory holds, and nothing watches. The addend may be None."""
        plain = self.plain_types
        if type(a) not in plain or type(b) not in plain or self.is_watched() or a.is_neg() or b.is_neg():
            return False
        return addend is None or (type(addend) in plain and not addend.is_neg())

    def is_tracked(self, a: Any, b: Any, addend: Any) -> bool:
        tracked = a.requires_grad or b.requires_grad or (addend is not None and addend.requires_grad)
        return bool(tracked and self.module.is_grad_enabled())

    def multiply_plain(
        self,
        a: Any,
        b: Any,
        c: Any,
        bias: Any,
        out: Any,
        options: Options | None,
        transposes_b: bool = False,
        b_has_planes: bool = False,
    ) -> Any:
        """The short cut of native/tensors.c, beneath autograd. None if the call needs the long way."""
        create = self.create_on_gpu if a.is_cuda else self.create_on_cpu
        return _native.multiply_tensors(a, b, c, bias, out, options, transposes_b, b_has_planes, create, a.dtype)

    def multiply_quickly(
        self, a: Any, b: Any, bias: Any, out: Any, options: Options | None, b_has_planes: bool = False
    ) -> Any:
        if not self.are_plain(a, b, bias) or self.is_tracked(a, b, bias):
            return None
        if out is None:
            return self.multiply_plain(a, b, None, bias, None, options, False, b_has_planes)
        if type(out) not in self.plain_types or out.is_neg() or self.is_tracked(out, out, None):
            return None
        result = self.multiply_plain(a, b, None, bias, out, options, False, b_has_planes)
        if result is out:
            self.mark_changed(out)
        return result

    def mark_changed(self, array: Any) -> None:
        """So that autograd notices, if it had saved the old values."""
        if not array.is_inference():
            self.module.autograd.graph.increment_version(array)

    def adopt(self, role: str, array: Any) -> Any:
        super().adopt(role, array)
        if array.layout is not self.module.strided or array.is_nested or not (array.is_cuda or array.is_cpu):
            kind = f"{'nested' if array.is_nested else self.spell(array.layout)} tensor on {array.device}"
            raise TypeError(f"{role} is a {kind}; tilemm takes dense tensors on the CPU or a CUDA device")
        return array

    def spell(self, dtype: Any) -> str:
        return str(dtype).removeprefix("torch.")

    def dtype(self, name: str) -> Any:
        return getattr(self.module, name)

    def check_scalar(self, role: str, value: Any) -> None:
        if isinstance(value, self.array_type) and self.must_record(value):
            raise TypeError(f"{role} is a tracked tensor, but it must be a number; multiply an operand by it instead")

    def is_traced(self, array: Any) -> bool:
        return bool(self.is_compiling())

    def must_record(self, *arrays: Any) -> bool:
        return self.is_watched() or any(
            type(array) not in self.plain_types
            or self.is_tracked(array, array, None)
            or not self.module._C._has_storage(array)
            for array in arrays
            if array is not None
        )

    def record(
        self, a: Any, b: Any, c: Any, bias: Any, out: Any, route: Route, options: Options, modulus: int, structure: Any
    ) -> Any:
        from .torch._functions import record

        if modulus:
            raise TypeError(
                "modulus and overflow need plain tensors, outside PyTorch's compiler, tracers and transforms"
            )
        if out is not None and (self.is_tracked(a, b, c) or self.is_tracked(out, out, bias)):
            raise ValueError("out cannot be used with tensors that require a gradient; try torch.no_grad()")
        _check_device(options, a)
        return record(a, b, c, bias, route, options, structure)

    def record_quantised(self, arrays: list[Any], product: Any, out: Any) -> Any:
        from .torch._quantised import record

        _check_device(product.options, arrays[0])
        return record(arrays, product)

    def record_quantize(self, x: Any, dtype: str, block: tuple[int, int]) -> tuple[Any, Any]:
        from .torch._quantised import QUANTIZE

        values, scale = QUANTIZE(x, dtype, *block)
        return values, scale

    def constant(self, like: Any, value: Any, dtype: Any) -> Any:
        return like.new_full((), value, dtype=dtype)

    def detached(self, array: Any) -> Any:
        return array.detach().resolve_conj()

    def copy(self, array: Any) -> Any:
        return array.clone()

    def dense(self, vector: Any) -> Any:
        return vector.contiguous()

    def view_columns(self, memory: Any, dtype: Any, shape: Shape, stride: int) -> Any:
        return memory.view(dtype).as_strided(shape, (stride * shape[-1], 1, stride)[-len(shape) :])

    def is_by_columns(self, array: Any) -> bool:
        return bool(array.stride(-2) == 1 and array.shape[-2] > 1 and array.stride(-1) > 1)

    @staticmethod
    def is_aligned(array: Any) -> bool:
        """Weights that are mapped from a file may start on any byte."""
        return not array.data_ptr() % (array.element_size() // (2 if array.is_complex() else 1))

    def read(self, array: Any, element: Element) -> Operand:
        if array.dtype is not element.dtype:
            array = array.to(element.dtype)
        if array.is_neg() or array._is_zerotensor() or not self.is_aligned(array):
            array = array.clone()
        code = element.code
        if element.dtype.is_complex and array.is_conj():
            array, code = array.conj(), code + CONJUGATED
        return array if self.direct else self.module.to_dlpack(array.detach()), code

    def write(self, array: Any, element: Element) -> Operand | None:
        if array.dtype is not element.dtype or array.is_neg() or array.is_conj() or not self.is_aligned(array):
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

    def allocator(self, like: Any) -> Callable[[int], object] | None:
        if self.direct:
            return None

        def allocate(size: int) -> object:
            try:
                return self.create(like, (size,), self.element("uint8"))[1][0]
            except self.module.cuda.OutOfMemoryError:
                raise MemoryError from None

        return allocate

    def trim(self) -> None:
        self.module.cuda.empty_cache()

    def cast(self, array: Any, dtype: Any) -> Any:
        return array.to(dtype)
