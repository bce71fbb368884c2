"""ScaLAPACK over the drop-in, on four MPI ranks of this machine."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from preload import SYSTEM, device_or_skip, environment, installed, run

PBLAS = SYSTEM / "scalapack" / "openmpi-tests" / "PBLAS"
EXAMPLE = Path(__file__).parents[2] / "examples" / "scalapack.c"

# Shared memory only, on however few cores there are.
MPI_OPTIONS = """--allow-run-as-root --oversubscribe --bind-to none -np 4 --mca pml ob1 --mca btl self,vader
    --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1""".split()
if not shutil.which("prterun"):  # Open MPI 5, which has that, refuses to keep to the loopback interface
    MPI_OPTIONS += ["--mca", "oob_tcp_if_include", "lo"]


def run_on_four_ranks(command, folder, device):
    """Gives rank 0's output and each rank's count of calls of each routine on the device."""
    logged = device_or_skip(device).split(":")[0]
    mpirun = installed(Path("/usr/bin/mpirun.openmpi"), "openmpi-bin")
    exports = [word for name, value in environment(device).items() for word in ("-x", f"{name}={value}")]
    with_a_log = ["sh", "-c", 'exec "$@" 2>"rank.$OMPI_COMM_WORLD_RANK"', "sh"]
    result = run([mpirun, *MPI_OPTIONS, *exports, *with_a_log, *command], folder, {})
    logs = [path.read_text() for path in folder.glob("rank.*")]
    return result.output, [Counter(re.findall(rf"tilemm: (\w+)_ .* on {logged}", log)) for log in logs]


def test_pblas_level_3(tmp_path):
    """With the tester's own sizes PBLAS calls only gemm and trsm. It turns to others when one size is small."""
    settings = installed(PBLAS / "PDBLAS3TST.dat", "scalapack-mpi-test").read_text()
    for name, sizes in ("M", "22 30 8 24"), ("N", "23 29 25 1"), ("K", "24 1 2 22"):
        settings = re.sub(rf"(?m)^.*(\tvalues of {name})$", rf"{sizes}\1", settings)
    (tmp_path / "PDBLAS3TST.dat").write_text(settings)
    output, calls = run_on_four_ranks([PBLAS / "dpb3tst"], tmp_path, "cpu")
    summary = re.findall(r"\| +(PD\w+) +(\d+) +(\d+) +(\d+) +(\d+)", output)
    assert len(summary) == 8 and summary[0][0] == "PDGEMM"
    for _, total, passed, failed, skipped in summary:
        assert int(total) > 0 and (passed, failed, skipped) == (total, "0", "0")
    assert "ERROR" not in output.replace("ERROR-EXIT", "")
    assert len(calls) == 4 and all(each["dgemm"] for each in calls)
    assert {"dsymm", "dsyrk", "dsyr2k", "dtrsm"} <= set(sum(calls, Counter()))


@pytest.mark.parametrize("device", ["cpu", "cuda", "opencl"])
def test_example(device, tmp_path):
    installed(SYSTEM / "libscalapack-openmpi.so", "libscalapack-openmpi-dev")
    flags = ["-O2", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
    subprocess.run(["cc", *flags, EXAMPLE, "-lscalapack-openmpi", "-o", tmp_path / "example"], check=True)
    output, calls = run_on_four_ranks([tmp_path / "example", "700"], tmp_path, device)
    assert "2 x 2 ranks" in output and "every element is right" in output
    assert len(calls) == 4 and all(each["dgemm"] for each in calls)
