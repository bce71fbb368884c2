"""The library's own bf16 kernels for mma.sync and Hopper, unchanged and as its planner launches them."""

import os
import re
import shutil
from pathlib import Path

import pytest
from explaining import HERE, KERNELS, arrays, assert_right, explain_ptx, kinds, needs_nvcc

BUILD = Path(os.environ["TILEMM_BUILD"])
ROOT = HERE.parents[1]
MODULE = BUILD / "lib" / "libexplain_planned.so"
FILES = {"hopper": "cuda/kernels/sm90/hopper.cu", "mma": "cuda/kernels/sm80/mma.cu"}

pytestmark = [needs_nvcc, pytest.mark.skipif(not MODULE.exists(), reason="built without CUDA")]


def run(plan, shape, layout, output="__nv_bfloat16", sources=ROOT / "src"):
    kernel = plan.split("/")[0]
    family, _, tile = kernel.split("_")
    rest = ", , " if family == "hopper" else ", "
    row = re.search(
        rf"X\(scheme, ({tile.replace('x', ', ')}{rest}\d.*?)\)", (sources / "cuda/abi/variants.h").read_text()
    )
    macros = {"KERNEL": kernel, "OUTPUT": output, "VARIANT": row[1]}
    strings = {"SOURCE": FILES[family], "PLAN": plan, "LAYOUT": layout, "MODULE": MODULE}
    options = [f"-D{name}={value}" for name, value in macros.items()]
    options += [f'-D{name}="{value}"' for name, value in strings.items()]
    options += ["-I", sources, "-I", ROOT / "include", "-I", BUILD / "src" / "cuda"]
    options += ["--host", "call_library", "--layout", layout, "--shape", shape]
    return explain_ptx(KERNELS / "tensor_cores.cu", *options)


@pytest.mark.parametrize(
    ("plan", "shape", "layout", "output", "instructions"),
    [
        ("mma_bf16_128x128x32", "136x200x168", "NT", "__nv_bfloat16", {"cp.async", "ldmatrix"}),
        ("mma_bf16_64x64x64", "72x136x264", "TN", "float", {"cp.async", "ldmatrix"}),
        ("hopper_bf16_128x256/cluster=2x1", "520x520x328", "NT", "__nv_bfloat16", {"TMA", "wgmma", "stmatrix"}),
        ("hopper_bf16_64x64/cluster_k=2", "72x136x520", "TN", "float", {"TMA", "wgmma"}),
    ],
)
def test_product(plan, shape, layout, output, instructions):
    report = run(plan, shape, layout, output)
    assert_right(report)
    assert report["blocks"]["sample"] is None
    assert instructions <= {item["instruction"] for item in arrays(report)}


def test_a_stage_that_is_read_before_it_is_full_is_caught(tmp_path):
    sources = shutil.copytree(ROOT / "src", tmp_path / "src")
    path = sources / "cuda/kernels/ptx/cp_async.cuh"
    text, count = re.subn(r'asm volatile\("cp\.async\.wait_group.*?\);', "", path.read_text(), flags=re.DOTALL)
    assert count
    path.write_text(text)
    assert "race" in kinds(run("mma_bf16_64x64x64", "64x64x256", "NT", sources=sources))
