"""The manual's examples that need a framework, and the script behind its figures."""

import re
import runpy
import sys

import numpy as np
import pytest
import tilemm.torch
import torch
from common import ROOT, run_python
from torch.nn import functional


def examples(page, device):
    """Each block of Python that imports something, made small."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [block.replace("4096", "64").replace("cuda", device) for block in blocks if "import " in block]


def run_example(code, **names):
    exec(code, names)
    return names


def test_pytorch_page(device, capsys):
    switch, layers = examples("pytorch.md", device)
    try:
        names = run_example(switch)
    finally:
        tilemm.torch.disable()
    assert re.match(r"tilemm took \d of 2 products", capsys.readouterr().out)
    expected = names["model"](names["x"])
    replaced = run_example(layers, **names)
    assert isinstance(replaced["model"], tilemm.torch.Linear)
    torch.testing.assert_close(replaced["y"], functional.gelu(expected))


def test_grouped_page(device):
    in_transformers, layer = map(run_example, examples("grouped.md", device)[:2])
    assert in_transformers["model"].config._experts_implementation == "tilemm"
    assert in_transformers["logits"].isfinite().all() and layer["y"].shape == layer["x"].shape


def test_mixture_learns_as_with_transformers():
    lines = run_python(
        ROOT / "examples" / "mixture_of_experts.py", "--width=128", "--tokens=64", "--steps=5"
    ).splitlines()
    peer_losses, losses = ([float(line.split()[column]) for line in lines[1:6]] for column in (1, 2))
    assert (
        losses == pytest.approx(peer_losses, rel=1e-2 if torch.cuda.is_available() else 1e-4) and losses[-1] < losses[0]
    )


def test_jax_page():
    (code,) = examples("jax.md", "cpu")
    np.testing.assert_array_equal(run_example(code)["gradient"], np.full((64, 64), 64))


def test_transformer_learns_as_with_pytorch():
    options = "--width=128", "--batch=2", "--tokens=16", "--steps=5"
    lines = run_python(ROOT / "examples" / "train_transformer.py", *options).splitlines()
    peer_losses, losses = ([float(line.split()[column]) for line in lines[1:6]] for column in (1, 2))
    assert losses == pytest.approx(peer_losses, rel=1e-5) and losses[-1] < losses[0]


@pytest.mark.hub
def test_benchmark_of_models(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "bench")
    monkeypatch.setattr("framework_models.CPU_CASES", [("sentence-transformers/all-MiniLM-L6-v2", torch.float32, 1, 2)])
    monkeypatch.setattr("framework_models.CPU_ROUNDS", 1)
    monkeypatch.setattr(sys, "argv", ["frameworks.py", "cpu-models"])
    runpy.run_path(str(ROOT / "bench" / "frameworks.py"), run_name="__main__")
    assert re.search(r"float32, 1 x 2 \| [\d.]+ \| [\d.]+x \| [\d.]+x \|", capsys.readouterr().out)


@pytest.mark.parametrize("wrong", [1.01, torch.nan])
def test_benchmark_notices_one_wrong_element(monkeypatch, wrong):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from turns import Way, take_turns

    expected, result = torch.ones(2, 1000, 1000)
    result[7, 7] = wrong
    with pytest.raises(SystemExit, match="an element differs"):
        take_turns("ones", {"peer": Way(lambda: expected), "ours": Way(lambda: result)}, rounds=1)
