"""tilemm.matmul and tilemm.grouped_matmul: finds the arrays' framework, and the way to multiply them."""

from typing import Any, TypeVar

from ._call import NO_BETA, ONE, ZERO, Call, run
from ._exact import multiply_modulo, multiply_or_raise
from ._frameworks import BY_TYPE, common_framework
from ._options import GATES, OVERFLOWS, Accuracy, Activation, Gate, Overflow, choice, plain_options
from ._packed import Packed
from ._quantised import is_quantised, multiply_quantised
from ._scaled import Scaled
from ._structure import Structure, adopt_indices

Array = TypeVar("Array")


def _multiply_quantised(a: Any, b: Any, call: Call, overflow: Overflow) -> Any:
    if call.modulus is not None or choice("overflow", overflow, OVERFLOWS):
        raise TypeError("modulus and overflow are for integer results, but a quantised product gives floats")
    return multiply_quantised(a, b, call)


def _multiply(a: Any, b: Any, call: Call, overflow: Overflow) -> Any:
    if isinstance(a, Packed):
        raise TypeError("a is packed, but a packed operand can only be b")
    if isinstance(b, Packed):
        b, call = b.factor, call._replace(split_b=b.factor) if b.has_planes else call
    if isinstance(a, Scaled) or isinstance(b, Scaled):
        return _multiply_quantised(a, b, call, overflow)
    framework = common_framework(a, b)
    adopt = framework.adopt
    if call.out is not None:
        adopt("out", call.out)
    if call.c is not None or call.bias is not None:
        c = None if call.c is None else adopt("c", call.c)
        call = call._replace(c=c, bias=None if call.bias is None else adopt("bias", call.bias))
    a, b = adopt("a", a), adopt("b", b)
    if is_quantised(framework, a) or is_quantised(framework, b):
        return _multiply_quantised(a, b, call, overflow)
    framework.check_scalar("alpha", call.alpha)
    framework.check_scalar("beta", call.beta)
    raises = choice("overflow", overflow, OVERFLOWS)
    method = multiply_modulo if call.modulus is not None else multiply_or_raise if raises else run
    recorded = framework.must_record(a, b, call.c, call.bias, call.out, *(call.structure or ())[1:])
    return method(framework, a, b, call, recorded=recorded)


def matmul(
    a: Array | Scaled,
    b: Array | Scaled | Packed,
    *,
    out: Array | None = None,
    out_dtype: Any = None,
    alpha: complex = 1,
    beta: complex = NO_BETA,
    c: Array | None = None,
    bias: Array | None = None,
    activation: Activation | None = None,
    gate: Gate | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
    device: str | None = None,
    modulus: int | None = None,
    overflow: Overflow = "wrap",
) -> Array:
    """Returns activation(alpha * a @ b + beta * c + bias), as the same kind of array as `a` and `b`.

    Shapes and types follow numpy.matmul, except that 8-bit integers give int32. Arrays on a GPU are multiplied there,
    on their framework's current stream, with scratch from its allocator. FP8 arrays and Scaled ones give float32,
    or the type of `a` if only `b` is quantised, unless `out_dtype` is float16 or bfloat16.

    Args:
        out: Receives the result, and may overlap the inputs.
        out_dtype: The result's type. A wider type than the inputs' also widens the sum.
        c, bias: Broadcast to the result. `c` is not read when beta is 0.
        gate: For real floats. `b`, `c` and `bias` have twice the result's columns, and the result is
            activation(gate part) * other part. The gate is the first of two "halves", or if "interleaved", the even
            columns.
        accuracy: For float32 and complex64: "default" drops no input bit, "strict" uses plain multiply-adds, "fast"
            keeps 22 bits of each input and "tf32" keeps 11. For float64 and complex128 on a GPU, "fast" is
            faster on large products, within the same error bound. For FP8, "fast" leaves whole sums in the tensor
            cores' 14 bits, and "strict" none.
        batch_invariant: Makes each row's bits independent of the other rows and of their number.
        device: Where host arrays are multiplied: "cpu" (the default), "cuda[:N]", "opencl[:N]" or "auto".
        modulus: For integers, from 2 to 2**63: gives the true result's remainder, from 0 to modulus - 1.
        overflow: What an integer result does if its type cannot hold it: "wrap", as in NumPy, or "raise".

    Raises:
        OverflowError: With overflow="raise", an element of the true result does not fit.
        TypeError, ValueError: The arguments do not fit together.
        RuntimeError: The device is missing, or failed.
    """
    result: Array
    is_plain = out_dtype is c is device is modulus is gate is None and overflow == "wrap"
    if is_plain and alpha is ONE and (beta is NO_BETA or beta is ZERO) and type(a) in BY_TYPE:
        options = plain_options(activation, accuracy, batch_invariant)
        factor, has_planes = (b.factor, b.has_planes) if isinstance(b, Packed) else (b, False)
        result = BY_TYPE[type(a)].multiply_quickly(a, factor, bias, out, options, has_planes)
        if result is not None:
            return result
    structure = None if gate is None else Structure(choice("gate", gate, GATES))
    call = Call(out, out_dtype, alpha, beta, c, bias, activation, accuracy, batch_invariant, device, modulus, structure)
    result = _multiply(a, b, call, overflow)
    return result


def grouped_matmul(
    a: Array | Scaled,
    b: Array | Scaled | Packed,
    ends: Array,
    *,
    rows: Array | None = None,
    out: Array | None = None,
    out_dtype: Any = None,
    alpha: complex = 1,
    beta: complex = NO_BETA,
    c: Array | None = None,
    bias: Array | None = None,
    activation: Activation | None = None,
    gate: Gate | None = None,
    accuracy: Accuracy = "default",
    batch_invariant: bool = False,
) -> Array:
    """Multiplies each group of the rows of `a` by its own matrix of `b`, as one product that never waits for a GPU.

    With s = slice(ends[g - 1], ends[g]), result[s] is a[s] @ b[g], and rows past the last end get no product and no
    bias. If `b` is one matrix, the groups lie along k instead: result[g] is a[:, s] @ b[s], as for the gradient of the
    weights. Types and the other arguments are as for tilemm.matmul.

    Args:
        ends: Each group's cumulative end, as int32 or int64, on the device of `a`.
        rows: Multiplies a[rows] without making it. Not for groups along k.
        bias: For groups of rows, a vector for all groups, or a matrix with a row for each.

    Raises:
        ValueError: On the CPU, also for ends that decrease or pass the last row, and for rows that `a` lacks. A GPU
            clamps those.
    """
    framework = common_framework(a.values if isinstance(a, Scaled) else a, ends)
    picked = None if rows is None else adopt_indices(framework, "rows", rows)
    structure = Structure(choice("gate", gate, GATES), adopt_indices(framework, "ends", ends), picked)
    call = Call(out, out_dtype, alpha, beta, c, bias, activation, accuracy, batch_invariant, None, None, structure)
    result: Array = _multiply(a, b, call, "wrap")
    return result
