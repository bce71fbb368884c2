"""Linear and replace_linear, and PyTorch's tools on a model that has them."""

import copy
import io
import os
import warnings
from pathlib import Path

import pytest
import tilemm.torch
import torch
from common import outputs_and_gradients, same
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

STORED = Path(__file__).with_name("stored")


def make_models(device="cpu"):
    theirs = nn.Sequential(nn.Linear(8, 16), nn.ReLU(True), nn.Linear(16, 4, False)).to(device)
    return tilemm.torch.replace_linear(copy.deepcopy(theirs)), theirs


def count_products(run):
    with FlopCounterMode(display=False) as counter:
        run()
    return {str(operator): count for operator, count in counter.get_flop_counts()["Global"].items()}


def test_replace_linear(device):
    ours, theirs = make_models(device)
    assert type(ours[0]) is type(ours[2]) is tilemm.torch.Linear
    assert "tilemm.Linear(in_features=8, out_features=16, bias=True, accuracy='default'" in repr(ours)
    same(ours.state_dict(), theirs.state_dict())
    x = torch.randn(2, 5, 8, device=device)
    assert_close(outputs_and_gradients(ours, x), outputs_and_gradients(theirs, x))
    with torch.autocast(device, torch.bfloat16):
        y, gradients = outputs_and_gradients(ours, x)
    assert y.dtype == torch.bfloat16 and gradients[0].dtype == torch.float32
    assert_close(y.float(), theirs(x), rtol=0, atol=0.02)


def test_compiles_to_one_graph(device):
    ours, theirs = make_models(device)
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (5, 7):
        x = torch.randn(2, rows, 8, device=device)
        assert_close(outputs_and_gradients(compiled, x), outputs_and_gradients(theirs, x))


EXPORTS = {
    "export": lambda model, x: torch.export.export(model, (x,), dynamic_shapes=[{0: torch.export.Dim("n")}]).module(),
    "strict export": lambda model, x: torch.export.export(
        model, (x,), dynamic_shapes=[{0: torch.export.Dim("n")}], strict=True
    ).module(),
    "jit.trace": lambda model, x: torch.jit.trace(model, x),
    "symbolic_trace": lambda model, x: torch.fx.symbolic_trace(model),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exported_model_takes_any_batch(device, tool):
    ours, theirs = make_models(device)
    exported = EXPORTS[tool](ours, torch.randn(3, 5, 8, device=device))
    assert "tilemm" in str(exported.inlined_graph if tool == "jit.trace" else exported.code)
    x = torch.randn(7, 5, 8, device=device)
    assert_close(exported(x), theirs(x))


@pytest.mark.parametrize("dynamo", [True, False])
def test_onnx_export(tmp_path, dynamo):
    import onnxruntime

    ours, theirs = make_models()
    x = torch.randn(3, 8)
    torch.onnx.export(ours.eval(), (x,), tmp_path / "model.onnx", input_names=["x"], dynamo=dynamo)
    (result,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": 2 * x.numpy()})
    assert_close(torch.tensor(result), theirs(2 * x))


def test_operations_are_counted(device):
    x = torch.randn(3, 8, device=device)
    ours, theirs = (count_products(lambda model=model: model(x).sum().backward()) for model in make_models(device))
    assert ours == {"tilemm.matmul": sum(theirs.values())}


@pytest.mark.parametrize("layout", [torch.jagged, torch.strided], ids=str)
def test_nested_tensors(device, layout):
    ours, theirs = make_models(device)
    pieces = [torch.randn(rows, 8, device=device) for rows in (2, 5)]
    result = ours[0](torch.nested.nested_tensor(pieces, layout=layout))
    assert_close(result.unbind(), tuple(map(theirs[0], pieces)))


def run_tensor_parallel(rank, store):
    torch.distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(0)
    (ours, theirs), x = make_models(), torch.randn(2, 3, 8)
    ours[1].inplace = theirs[1].inplace = False  # PyTorch forbids it on the result of a parallel layer
    switched, expected = copy.deepcopy(theirs), outputs_and_gradients(theirs, x)
    for model in ours, switched:
        parallelize_module(model, init_device_mesh("cpu", (2,)), {"0": ColwiseParallel(), "2": RowwiseParallel()})
        with tilemm.torch.enable(always=True) as switch:
            y, gradients = outputs_and_gradients(model, x)
        assert_close((y, tuple(gradient.full_tensor() for gradient in gradients)), expected)
        assert (switch.report().taken > 0) == (model is switched)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    os._exit(0)  # Gloo's threads may abort an interpreter that is shutting down


def test_dtensor_in_two_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    context = torch.multiprocessing.spawn(run_tensor_parallel, (tmp_path / "store",), 2, join=False)
    while not context.join():
        pass
    assert [process.exitcode for process in context.processes] == [0, 0]


def test_layers_with_the_hooks_of_accelerate():
    from accelerate.hooks import ModelHook, add_hook_to_module, remove_hook_from_module

    class Doubles(ModelHook):
        def post_forward(self, module, output):
            return 2 * output

    layer, x = nn.Linear(3, 2), torch.randn(4, 3)
    expected = layer(x)
    tilemm.torch.replace_linear(add_hook_to_module(layer, Doubles()))
    assert_close(layer(x), 2 * expected)
    assert count_products(lambda: layer(x)) == {"tilemm.matmul": 48}
    remove_hook_from_module(layer)
    assert count_products(lambda: layer(x)) == {"tilemm.matmul": 48}


def test_unreached_layers_are_named():
    with pytest.warns(UserWarning, match="not 1 TransformerEncoderLayer .* 1 MultiheadAttention .*enable"):
        tilemm.torch.replace_linear(nn.TransformerEncoderLayer(8, 2, 16))
    with pytest.warns(UserWarning, match="switched 0 layers"):
        tilemm.torch.replace_linear(nn.ReLU())
    with warnings.catch_warnings(action="error"):
        make_models()


def test_model_survives_pickling():
    (ours, _), stored, x = make_models(), io.BytesIO(), torch.randn(2, 8)
    torch.save(ours, stored)
    loaded = torch.load(io.BytesIO(stored.getvalue()), weights_only=False)
    assert type(loaded[0]) is tilemm.torch.Linear
    same(loaded(x), ours(x))


def test_quantised_layers_stored_by_release_1_1():
    """stored/make_quantised.py wrote the file."""
    cases = torch.load(STORED / "quantised.pt", weights_only=False)
    assert len(cases) == 5
    for layer, inputs, expected in cases:
        assert expected.any() and torch.equal(layer(*inputs), expected)


def test_models_stored_by_release_1_0():
    """stored/make.py wrote the files."""
    x = torch.arange(6.0).view(2, 3)
    expected = x @ x.T + torch.tensor([1.0, -1])
    pickled = torch.load(STORED / "layer.pt", weights_only=False)
    assert (type(pickled), pickled.accuracy, pickled.batch_invariant) == (tilemm.torch.Linear, "strict", True)
    for model in pickled, torch.jit.load(STORED / "traced.pt"), torch.export.load(STORED / "exported.pt2").module():
        same(model(x), expected)
