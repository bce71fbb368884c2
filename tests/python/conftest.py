"""The tests use an installed tilemm, or else the one that -DTILEMM_PYTHON=ON put in $TILEMM_BUILD."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

if "TILEMM_BUILD" in os.environ:
    sys.path.insert(0, str(Path(os.environ["TILEMM_BUILD"]).resolve() / "python"))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=250, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def whole():
    """Makes arrays of small whole numbers, whose products are exact in every type."""
    rng = np.random.default_rng(0)

    def make(*shape, dtype="float32"):
        real, imag = rng.integers(0 if np.dtype(dtype).kind in "bu" else -2, 3, (2, *shape))
        return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)

    return make
