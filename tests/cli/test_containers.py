"""Threads and memory follow the usual variables, and the control groups of a container or a batch job."""

import json

import numpy as np
import pytest

NO_LIMIT = "9223372036854771712"
VERSION_2 = {"/proc/self/mountinfo": "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"}


def version_1(root):
    return {
        "/proc/self/mountinfo": f"31 27 0:27 {root} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        f"32 27 0:28 {root} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
        f"33 27 0:29 {root} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory"
    }


# Each allows two and a half processors and 50 MB. Paths start at /sys/fs/cgroup.
LIMITED = {
    "container": VERSION_2 | {"/proc/self/cgroup": "0::/", "cpu.max": "250000 100000", "memory.max": "50000000"},
    "job": VERSION_2
    | {
        "/proc/self/cgroup": "0::/slurm/job_7/step_0/task_0",
        "slurm/memory.max": "90000000",
        "slurm/job_7/cpu.max": "50000 20000",
        "slurm/job_7/memory.max": "50000000",
        "slurm/job_7/step_0/cpu.max": "800000 100000",
        "slurm/job_7/step_0/task_0/cpu.max": "max 100000",
        "slurm/job_7/step_0/task_0/memory.max": "max",
        "slurm/job_8/memory.max": "1000",
    },
    "container of version 1": version_1("/docker/ab")
    | {
        "/proc/self/cgroup": "5:cpuset:/docker/ab\n4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n0::/",
        "cpu,cpuacct/cpu.cfs_quota_us": "250000",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "memory/memory.limit_in_bytes": "50000000",
    },
    "job of version 1": version_1("/")
    | {
        "/proc/self/cgroup": "5:cpuset:/other\n4:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/job_7",
        "cpu,cpuacct/cpu.cfs_quota_us": "-1",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
        "cpu,cpuacct/job_7/cpu.cfs_quota_us": "250000",
        "cpu,cpuacct/job_7/cpu.cfs_period_us": "100000",
        "cpu,cpuacct/other/cpu.cfs_quota_us": "100000",
        "cpu,cpuacct/other/cpu.cfs_period_us": "100000",
        "memory/memory.limit_in_bytes": NO_LIMIT,
        "memory/slurm/job_7/memory.limit_in_bytes": "50000000",
        "memory/slurm/job_7/step_0/memory.limit_in_bytes": NO_LIMIT,
    },
}


def enter(tilemm, files, variables=""):
    """The environment of a process that sees 16 processors and these files."""
    for name, text in files.items():
        path = tilemm.folder / (name[1:] if name.startswith("/") else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    mock = {"LD_PRELOAD": str(tilemm.path.parents[1] / "lib/libmock_container.so"), "OCL_ICD_VENDORS": "none"}
    return mock | dict(setting.split("=") for setting in variables.split())


def cpu_in(tilemm, environment):
    return json.loads(tilemm.run("devices", "--json", env=environment).stdout)["devices"][0]


@pytest.mark.parametrize(
    ("variables", "threads"),
    [
        ("", 16),
        ("OMP_NUM_THREADS=1", 1),
        ("OMP_NUM_THREADS=4,2", 4),
        ("OMP_NUM_THREADS=64", 16),
        ("OMP_NUM_THREADS=0 MKL_NUM_THREADS=many OPENBLAS_NUM_THREADS=", 16),
        ("OMP_NUM_THREADS=8 OMP_THREAD_LIMIT=5", 5),
        ("OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=6", 6),
        ("OPENBLAS_NUM_THREADS=6 MKL_NUM_THREADS=2", 2),
        ("BLIS_NUM_THREADS=3", 3),
        ("GOTO_NUM_THREADS=3", 3),
        ("OMP_NUM_THREADS=1 TILEMM_NUM_THREADS=20", 20),
    ],
)
def test_threads_follow_the_variables(tilemm, variables, threads):
    environment = enter(tilemm, {}, variables)
    assert cpu_in(tilemm, environment)["compute_units"] == threads


@pytest.mark.parametrize("kind", LIMITED)
def test_quota_limits_the_threads(tilemm, kind):
    name = tilemm.write("a.npy", np.ones((600, 600)))
    done = tilemm.run("mul", name, name, "-vo", "c.npy", "--device=cpu", env=enter(tilemm, LIMITED[kind]))
    assert " 3 threads" in done.stderr


@pytest.mark.parametrize("kind", LIMITED)
def test_product_past_the_memory_limit_is_refused(tilemm, kind):
    environment = enter(tilemm, LIMITED[kind])
    assert cpu_in(tilemm, environment)["memory_bytes"] == 50_000_000
    name = tilemm.write("a.npy", np.ones((4000, 1)))
    done = tilemm.run("mul", name, name, "--transpose-b", "-o", "c.npy", status=1, env=environment)
    assert "need 0.1 GB" in done.stderr and "container or job allows 0.05 GB" in done.stderr
    assert not (tilemm.folder / "c.npy").exists()


def test_groups_without_limits_change_nothing(tilemm):
    unconfined = cpu_in(tilemm, enter(tilemm, {}))
    files = VERSION_2 | {"/proc/self/cgroup": "0::/user", "user/cpu.max": "max 100000", "user/memory.max": "max"}
    assert cpu_in(tilemm, enter(tilemm, files)) == unconfined
