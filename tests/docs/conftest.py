import gzip
import shutil

import numpy as np
import pytest
from manual import BUILD, PAGES, ROOT, A, B


@pytest.fixture
def folder(tmp_path):
    """Stands for a checkout, with the files that the examples name. What they may write to is a copy."""
    for name, matrix in ("a", A), ("b", B):
        np.save(tmp_path / f"{name}.npy", matrix)
        np.savetxt(tmp_path / f"{name}.csv", matrix, "%g", ",")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress((tmp_path / "a.csv").read_bytes()))
    (tmp_path / "stiffness.mtx").write_text("%%MatrixMarket matrix array real general\n2 2\n1\n3\n2\n4\n")
    (tmp_path / "README.md").write_text(PAGES["README.md"])
    for name in "bench", "docs":
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in "examples", "ladder", "src":
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").symlink_to(BUILD)
    return tmp_path
