"""Version 1.0's options and JSON keys. Later releases may add to them, so these lists never change."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TILEMM = Path(os.environ["TILEMM_BUILD"]).resolve() / "bin" / "tilemm"

OPTIONS = {
    "mul": """-o --output --format --device --type --accuracy --transpose-a --transpose-b --delimiter --decimal --header
        --no-header --row-labels -v --verbose""",
    "devices": "--kernels --json",
    "bench": """--device --type --shape --suite --class --name --layout --batch --out-type --data --accuracy --kernel
        --activation --bias --batch-invariant --host --threads --quick --sustained --overhead --rounds --burst --samples
        --no-peer --no-graph --json --plot -v --verbose""",
    "ladder": "--device --type --shape --no-peer --json --plot",
    "explain": "--kernel --grid --block --args --shape -D -I --shared --banks --json --plot",
}

BENCH = "bench --device cpu --shape 8x8x8 --threads 1 --rounds 1 --burst 0"
CLASS = "type out_type class data accuracy activation bias batch_invariant host forced_kernel"
ASKED = f"{CLASS} name m n k batch layout"
MEASURED = "seconds tops error rms_error bound_used graph"
COUNTS = "requests transactions ideal"
CONTEXT = {"device": "id name details threads"}
# For each command, the keys of the objects at each path. A list stands for all its items.
KEYS = {
    "devices --kernels": {
        "": "version",
        "devices": "id name details is_gpu memory_bytes compute_units types",
        "devices kernels": "name types",
    },
    BENCH: CONTEXT
    | {
        "": "version",
        "peers": "name version",
        "method": "rounds burst_seconds pause_seconds samples",
        "results": f"{ASKED} {MEASURED} status note kernel plan ratio",
        "results peer": f"name {MEASURED}",
        "classes": f"{CLASS} shapes geometric_mean least",
    },
    f"{BENCH} --overhead": CONTEXT | {"": "version peers", "results": f"{ASKED} library first_seconds call_seconds"},
    "ladder --device opencl --shape 24x24x24 --no-peer": CONTEXT
    | {"": "version peers type m n k", "results": "kind rung name kernel status note seconds tops step ratio"},
    # Its one block leaves half of C unwritten, so that there is a fault.
    "explain src/ladder/02_naive_coalesced.cu --grid 1 --block 16,16 --args A,B,C,m,n,k --shape 32x16x16": {
        "": "version kernel banks note",
        "blocks": "total traced stopped_early sample",
        "product": "status note",
        "accesses": f"file line space op bytes {COUNTS}",
        "accesses arrays": f"name {COUNTS} remedy",
        "faults": "kind file line message",
    },
}


def tilemm(words):
    return subprocess.run([TILEMM, *words.split()], cwd=ROOT, capture_output=True, text=True, timeout=200).stdout


def objects_at(value, path):
    if isinstance(value, list):
        return [found for item in value for found in objects_at(item, path)]
    return objects_at(value[path[0]], path[1:]) if path else [value]


@pytest.mark.parametrize("command", OPTIONS)
def test_every_option_is_still_there(command):
    listed = re.findall(r"^ +(?:(-\w),? )?(--[\w-]+)?", tilemm(f"{command} --help"), re.MULTILINE)
    assert set(OPTIONS[command].split()) <= {name for names in listed for name in names}


@pytest.mark.parametrize("command", KEYS)
def test_every_key_is_still_there(command):
    if "opencl" in command and "opencl:0" not in tilemm("devices"):
        pytest.skip("no opencl device")
    document = json.loads(tilemm(f"{command} --json"))
    if command == BENCH and not document["peers"]:
        pytest.skip("needs BLIS or OpenBLAS")
    for path, keys in KEYS[command].items():
        found = objects_at(document, path.split())
        assert found, path
        assert all(set(keys.split()) <= set(each) for each in found), path
