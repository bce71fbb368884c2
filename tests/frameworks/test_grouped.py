"""The gate and grouped products under PyTorch's and JAX's transforms."""

from functools import partial

import jax
import jax.numpy as jnp
import jax.test_util
import numpy as np
import pytest
import tilemm.torch
import torch
from common import same
from torch.utils.flop_counter import FlopCounterMode

ENDS = [3, 3, 7]  # of 9 rows
ROWS = [4, 0, 0, 2, 4, 1, 4, 3, 0]
GATED = {"activation": "silu", "gate": "halves"}

# The shapes of a, b and the bias, and further arguments.
FORMS = {
    "rows": ([(9, 2), (3, 2, 4), (3, 4)], {}),
    "by index": ([(5, 2), (3, 2, 4), (4,)], {"rows": ROWS, **GATED}),
    "scaled": ([(9, 2), (3, 2, 4), (3, 4)], {"alpha": 0.5, "activation": "gelu", "gate": "interleaved"}),
    "along k": ([(2, 9), (9, 4), (3, 1, 4)], {}),
    "not grouped": ([(2, 3, 2), (2, 4), (4,)], GATED),
}


def function_of(form, to_array):
    options = {name: to_array(value) if name == "rows" else value for name, value in FORMS[form][1].items()}
    multiply = tilemm.matmul if form == "not grouped" else partial(tilemm.grouped_matmul, ends=to_array(ENDS))
    return lambda a, b, bias: multiply(a, b, bias=bias, **options)


def inputs_of(form):
    return [np.random.default_rng(index).standard_normal(shape) for index, shape in enumerate(FORMS[form][0])]


def in_pytorch(form, device):
    tensors = [torch.tensor(array, device=device, requires_grad=True) for array in inputs_of(form)]
    return function_of(form, partial(torch.tensor, device=device)), tensors


@pytest.mark.parametrize("form", FORMS)
def test_pytorch_values_and_derivatives(device, form):
    function, tensors = in_pytorch(form, device)
    expected = torch.from_numpy(function_of(form, np.array)(*inputs_of(form)))
    torch.testing.assert_close(function(*tensors).cpu(), expected)
    with torch.no_grad():
        torch.testing.assert_close(function(*tensors).cpu(), expected)
    assert torch.autograd.gradcheck(function, tensors, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, tensors, check_fwd_over_rev=True, fast_mode=True)


def test_pytorch_complex_weights_by_columns(device):
    a, b = (
        torch.randn(shape, dtype=torch.complex128, device=device, requires_grad=True) for shape in [(5, 2), (3, 4, 2)]
    )
    ends, rows = (torch.tensor(each, device=device) for each in (ENDS, ROWS))
    assert torch.autograd.gradcheck(
        lambda a, b: tilemm.grouped_matmul(a, b.mT, ends, rows=rows), (a, b), fast_mode=True
    )


@pytest.mark.parametrize("form", ["by index", "not grouped"])
def test_pytorch_compiles_and_transforms_it(device, form):
    function, tensors = in_pytorch(form, device)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    gradients = torch.autograd.grad(function(*tensors).sum(), tensors)
    torch.testing.assert_close(torch.autograd.grad(compiled(*tensors).sum(), tensors), gradients)
    torch.testing.assert_close(torch.func.grad(lambda *inputs: function(*inputs).sum(), (0, 1, 2))(*tensors), gradients)
    with torch.no_grad():
        same(compiled(*tensors), function(*tensors))
        mapped = torch.vmap(function, (0, None, None))(torch.stack([tensors[0], -tensors[0]]), *tensors[1:])
        torch.testing.assert_close(mapped[1], function(-tensors[0], *tensors[1:]))


@pytest.mark.parametrize(("form", "operations"), [("by index", 144), ("along k", 144), ("not grouped", 96)])
def test_pytorch_counts_the_operations(form, operations):
    function, tensors = in_pytorch(form, "cpu")
    with FlopCounterMode(display=False) as counter:
        function(*tensors)
    assert counter.get_total_flops() == operations


@pytest.mark.gpu
def test_a_graph_is_right_for_new_ends():
    a, b = (torch.randint(-2, 3, shape, device="cuda").bfloat16() for shape in [(300, 64), (3, 64, 128)])
    ends, graph = torch.tensor([100, 200, 300], device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = tilemm.grouped_matmul(a, b, ends)
    ends.copy_(torch.tensor([0, 257, 290]))
    graph.replay()
    same(result, torch.cat([a[:257] @ b[1], a[257:290] @ b[2], a.new_zeros(10, 128)]))
    with pytest.raises(ValueError, match="a is on cuda:0, but ends is on cpu"):
        tilemm.grouped_matmul(a, b, ends.cpu())


@pytest.mark.gpu
def test_the_switch_takes_pytorchs_grouped_product():
    a, b = (torch.randint(-2, 3, shape, device="cuda").bfloat16().requires_grad_() for shape in [(96, 64), (3, 64, 32)])
    ends = torch.tensor([16, 48, 96], dtype=torch.int32, device="cuda")

    def run():
        result = torch._grouped_mm(a, b, ends)
        return result, torch.autograd.grad(result, (a, b), result.sign())

    expected = run()
    with tilemm.torch.enable(always=True) as switch:
        same(run(), expected)
    assert [(row.operator, row.taken, row.calls) for row in switch.report()] == [("_grouped_mm", True, 3)]


@pytest.mark.parametrize("form", FORMS)
def test_jax_values_and_derivatives(form):
    with jax.enable_x64():
        function, arrays = jax.jit(function_of(form, jnp.array)), [jnp.array(array) for array in inputs_of(form)]
        np.testing.assert_allclose(
            function(*arrays), function_of(form, np.array)(*inputs_of(form)), 1e-12, equal_nan=False
        )
        jax.test_util.check_grads(function, arrays, order=2 if form in ("rows", "along k") else 1)


def test_jax_maps_it_and_takes_scales(whole):
    a, b, ends = (
        whole(2, 5, 8),
        tilemm.Scaled(whole(3, 8, 4, dtype="int8"), 2 ** whole(3, 1, 4)),
        np.array([ENDS, [1, 5, 9]]),
    )
    multiply = partial(tilemm.grouped_matmul, activation="relu", gate="halves")
    expected = np.stack([multiply(a[i], b, ends[i], rows=ROWS) for i in range(2)])
    for weights in tilemm.Scaled(jnp.array(b.values), jnp.array(b.scale)), jnp.array(b.values * b.scale):
        mapped = jax.vmap(partial(multiply, rows=jnp.array(ROWS)), (0, None, 0))
        np.testing.assert_array_equal(mapped(jnp.array(a), weights, jnp.array(ends)), expected)


def test_complex_rows_and_biases_have_derivatives(device):
    ends, rows = torch.tensor([1, 3], device=device), torch.tensor([1, 1, 0], device=device)
    shapes = (2, 2), (2, 2, 1), (2, 1)
    leaves = [torch.randn(shape, dtype=torch.complex128, device=device, requires_grad=True) for shape in shapes]

    def multiply(a, b, bias):
        return tilemm.grouped_matmul(a, b, ends, rows=rows, bias=bias, alpha=2)

    assert torch.autograd.gradcheck(multiply, leaves, fast_mode=True)
    assert torch.autograd.gradgradcheck(multiply, leaves, fast_mode=True)
