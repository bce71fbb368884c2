"""The tests that need PyTorch, Transformers or JAX. Each runs on the CPU, and on a CUDA device if there is one."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

if "TILEMM_BUILD" in os.environ:
    sys.path.insert(0, str(Path(os.environ["TILEMM_BUILD"]).resolve() / "python"))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA device")
    config.addinivalue_line("markers", "hub: downloads a model")
    config.addinivalue_line("markers", "alone: takes all of the GPU's memory, or watches how much is free")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    torch.manual_seed(0)
    return request.param


@pytest.fixture
def whole():
    """Makes arrays of small whole numbers, whose products are exact in every type."""
    rng = np.random.default_rng(0)

    def make(*shape, dtype="float32"):
        real, imag = rng.integers(-2, 3, (2, *shape))
        return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)

    return make
