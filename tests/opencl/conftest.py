import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def kernels_program():
    return Path(os.environ["TILEMM_BUILD"]) / "bin" / "opencl_kernels"
