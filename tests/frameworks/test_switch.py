"""enable(): which calls arrive, that they mean what PyTorch's mean, and that it can be undone."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tilemm.torch
import torch
from common import outputs_and_gradients, same
from tilemm.torch._routing import Product, judge_on_cpu, judge_on_gpu
from torch import nn
from torch.testing import assert_close

# a is 2 x 3 x 4, b is 2 x 4 x 5 and c is 2 x 3 x 5.
CALLS = {
    "mm": lambda a, b, c: a[0] @ b[0],
    "mm of views": lambda a, b, c: b[0].mH[::2] @ a[0].T,
    "mm into out": lambda a, b, c: (torch.mm(a[0], b[0], out=c[1]), c),
    "mm into an empty out": lambda a, b, c: torch.mm(a[0], b[0], out=c.new_empty(0)),
    "mm of no rows": lambda a, b, c: a[0, :0] @ b[0],
    "bmm": lambda a, b, c: a @ b,
    "addmm of a vector": lambda a, b, c: torch.addmm(c[0, 0], a[0], b[0]),
    "addmm of a number": lambda a, b, c: torch.addmm(c[0, 0, 0], a[0], b[0]),
    "addmm with scalars": lambda a, b, c: torch.addmm(c[0], a[0], b[0], alpha=2, beta=-3),
    "addmm of no depth": lambda a, b, c: torch.addmm(c[0], a[0, :, :0], b[0, :0], beta=2),
    "addmm in place": lambda a, b, c: (c[0].addmm_(a[0], b[0], beta=2), c),
    "addmm into its bias": lambda a, b, c: torch.addmm(c[0, 0], a[0], b[0], out=c[1]),
    "baddbmm": lambda a, b, c: torch.baddbmm(c[:1], a, b, alpha=-1),
    "baddbmm in place": lambda a, b, c: c.baddbmm_(a, b),
    "einsum": lambda a, b, c: torch.einsum("bik,bkj->ij", a, b),
    "mv": lambda a, b, c: a[0] @ a[1, 0],
    "dot": lambda a, b, c: a[0, 0] @ a[1, 0],
}
TYPES = ["float32", "float64", "bfloat16", "float16", "complex64", "int8", "int16", "int32", "int64"]


@pytest.mark.parametrize("call", CALLS)
def test_calls_mean_the_same(device, whole, call):
    for name in TYPES:
        dtype = getattr(torch, name)
        shapes = (2, 3, 4), (2, 4, 5), (2, 3, 5)
        arrays = [torch.tensor(whole(*shape, dtype="c8" if dtype.is_complex else "f4")).to(dtype) for shape in shapes]
        expected = CALLS[call](*(array.clone() for array in arrays))
        with tilemm.torch.enable(always=True) as switch:
            result = CALLS[call](*(array.to(device, copy=True) for array in arrays))
        assert_close(result, expected, rtol=0, atol=0, check_device=False)
        assert switch.report().taken and not switch.report().passed_on, switch.report()


def test_nan_is_not_read_when_beta_is_zero(device):
    a = torch.ones(2, 2, device=device)
    with tilemm.torch.enable(always=True):
        same(torch.addmm(a * torch.nan, a, a, beta=0), 2 * a)


@pytest.mark.parametrize("use_gelu", [False, True])
def test_fused_activation(device, use_gelu):
    a = torch.randn(16, 16, device=device)
    expected = torch._addmm_activation(a[0], a, a, use_gelu=use_gelu)
    with tilemm.torch.enable(always=True) as switch:
        assert_close(torch._addmm_activation(a[0], a, a, use_gelu=use_gelu), expected, rtol=1e-5, atol=2e-5)
    assert switch.report().taken == 1


def test_mistakes_raise_what_pytorch_raises(device):
    a = torch.ones(2, 2, device=device)
    mistakes = [
        lambda: a @ a[:1],
        lambda: a @ a.double(),
        lambda: torch.addmm(a.flatten(), a, a),
        lambda: torch.addmm(a.double(), a, a),
        lambda: torch.mm(a, a, out=a.double()),
        lambda: torch.bmm(a[None], a.expand(2, 2, 2)),
        lambda: a.bool() @ a.bool(),
    ]
    for mistake in mistakes:
        with pytest.raises(RuntimeError) as expected:
            mistake()
        with tilemm.torch.enable(always=True), pytest.raises(expected.type) as raised:
            mistake()
        assert str(raised.value) == str(expected.value)
    with pytest.raises(ValueError, match="accuracy is 'best'"):
        tilemm.torch.enable(accuracy="best")


def test_switch_nests_and_is_undone(device):
    a, before = torch.ones(2, 2, device=device), torch._C._dispatch_dump("aten::mm")
    outer = tilemm.torch.enable(always=True)
    try:
        with pytest.raises(KeyError), tilemm.torch.enable(batch_invariant=True) as inner:
            raise KeyError(a @ a)
        with ThreadPoolExecutor() as threads:
            same(threads.submit(torch.mm, a, a).result(), 2 * a)
    finally:
        tilemm.torch.disable()
    same(a @ a, 2 * a)
    assert torch._C._dispatch_dump("aten::mm") == before and torch.backends.cuda.flash_sdp_enabled()
    assert inner.report().taken == outer.report().taken == 1
    assert tilemm.torch.report() == outer.report()


def test_report():
    a = torch.ones(10, 10, dtype=torch.int64)
    with tilemm.torch.enable() as switch:
        same(a @ a @ a, 100 * a)
        same(a.short() @ a.short(), 10 * a.short())
    taken, left = switch.report()
    assert taken == tilemm.torch.Tally("mm", "cpu", torch.int64, True, "too small to pass on", 2, 4000)
    assert (left.dtype, left.taken, left.calls) == (torch.int16, False, 1)
    assert str(switch.report()).startswith("tilemm took 2 of 3 products, 67% of the arithmetic\n")


def test_encoder_layer_arrives_at_inference(device):
    layer, x = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).to(device).eval(), torch.randn(2, 5, 16)
    with torch.no_grad():
        expected = layer(x.to(device))
        with tilemm.torch.enable(always=True) as switch:
            assert_close(layer(x.to(device)), expected)
    assert sum(row.operations for row in switch.report() if row.taken) >= 2 * 10 * 16 * (4 * 16 + 2 * 32)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.gpu)])
def test_compiled_model_arrives(device, backend):
    model, x = nn.Sequential(nn.Linear(8, 16), nn.Linear(16, 4)).to(device), torch.randn(3, 8, device=device)
    expected = outputs_and_gradients(model, x)
    with tilemm.torch.enable(always=True) as switch:
        assert_close(outputs_and_gradients(torch.compile(model, fullgraph=True, backend=backend), x), expected)
    assert switch.report().taken >= 5


def test_export_holds_nothing_of_tilemm(device):
    layer, x = nn.Linear(3, 2).to(device), torch.randn(4, 3, device=device)
    with tilemm.torch.enable(always=True):
        exported = torch.export.export(layer, (x,)).module()
    assert "tilemm" not in exported.code
    assert_close(exported(2 * x), layer(2 * x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_batch_invariant(device, dtype):
    model = nn.Sequential(nn.Linear(1024, 512), nn.GELU(), nn.Linear(512, 3)).to(device, dtype)
    x = torch.randn(300, 1024).to(device, dtype)
    with tilemm.torch.enable(batch_invariant=True):
        for rows in (1, 2, 17):
            same(model(x[:rows]), model(x)[:rows])
        same(model(x[0]), model(x)[0])
        same(x[:1] @ x[1], (x @ x[1])[:1])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_integers_on_a_gpu(dtype):
    a = torch.randint(-(2**31), 2**31, (2, 70, 70), dtype=dtype)
    on_gpu = a.cuda()
    with tilemm.torch.enable():
        results = on_gpu @ on_gpu, on_gpu[0] @ on_gpu[1], on_gpu[0] @ on_gpu[1, 0], on_gpu[0, 0] @ on_gpu[1, 0]
    same(tuple(result.cpu() for result in results), (a @ a, a[0] @ a[1], a[0] @ a[1, 0], a[0, 0] @ a[1, 0]))


@pytest.mark.gpu
def test_follows_a_change_of_precision():
    a = torch.ones(2048, 2048, device="cuda")
    with tilemm.torch.enable() as switch:
        for precision in ("highest", "high", "highest"):
            torch.set_float32_matmul_precision(precision)
            same(a @ a, 2048 * a)
    assert switch.report().passed_on == (1 if torch.cuda.get_device_capability() == (9, 0) else 3)


@pytest.mark.gpu
def test_captured_in_a_graph():
    layer, x = nn.Linear(1024, 1024).cuda(), torch.zeros(1024, 1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), tilemm.torch.enable(always=True), torch.cuda.graph(graph):
        result = layer(x)
    x.normal_()
    graph.replay()
    assert_close(result, layer(x))


@pytest.mark.parametrize(
    ("product", "taken"),
    [
        (Product(torch.float32, 0, 1, 4096, 4096, 4096), True),
        (Product(torch.float32, 0, 1, 4096, 4096, 4096, may_round=True), False),
        (Product(torch.float64, 0, 1, 4096, 4096, 4096), False),
        (Product(torch.bfloat16, 0, 1, 1024, 1024, 4096), True),
        (Product(torch.bfloat16, 0, 10000, 240, 32, 16), False),
        (Product(torch.complex64, 0, 1, 512, 512, 512), False),
        (Product(torch.complex64, 0, 1, 2048, 2048, 2048), True),
        (Product(torch.bfloat16, 0, 1, 1023, 1025, 4095, rows_are_aligned=False), True),
        (Product(torch.bfloat16, 0, 1, 8, 768, 768), True),
    ],
)
def test_rules_for_a_gpu(product, taken):
    assert judge_on_gpu(product, (9, 0), "default").taken == taken
    assert not judge_on_gpu(product, (8, 0), "default").taken


def test_rules_for_the_cpu():
    zen_3, arm = frozenset({"AuthenticAMD", "avx2"}), frozenset({"asimd"})
    product = Product(torch.float32, -1, 1, 512, 512, 512)
    assert judge_on_cpu(product, zen_3).taken and not judge_on_cpu(product, arm).taken
    assert judge_on_cpu(product._replace(m=1), arm).taken
    assert not judge_on_cpu(product._replace(elements_are_aligned=False), zen_3).taken
    assert not judge_on_cpu(product._replace(batch=1000, m=4, n=4, k=4), zen_3).taken
    halves = product._replace(dtype=torch.bfloat16)
    assert judge_on_cpu(halves, zen_3).taken and not judge_on_cpu(halves, zen_3 | {"avx512_bf16"}).taken


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_large_doubles_are_taken_only_in_fast(dtype):
    def is_taken(m, accuracy):
        return judge_on_gpu(Product(dtype, 0, 1, m, 8192, 8192), (9, 0), accuracy).taken

    assert is_taken(8192, "fast") and not is_taken(8192, "default") and not is_taken(256, "fast")
