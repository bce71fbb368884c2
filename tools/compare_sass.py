#!/usr/bin/env python3
"""Says which CUDA kernels' machine code differs between two build folders. Names do not count, so a move or a rename
must leave nothing to report.

usage: compare_sass.py OLD_BUILD NEW_BUILD
"""

import hashlib
import re
import subprocess
import sys
from pathlib import Path

ENCODING = re.compile(r"/\* (0x[0-9a-f]{16}) \*/")


def kernels_of(build: Path) -> dict[str, str]:
    """A digest of the instructions of each kernel on each architecture."""
    digests = {}
    for image in sorted(build.glob("src/cuda/*.fatbin")):
        listing = subprocess.run(["cuobjdump", "-sass", image], check=True, capture_output=True, text=True).stdout
        for arch, code in re.findall(r"code for (sm_\w+)(.*?)(?=code for sm_|\Z)", listing, re.DOTALL):
            for function in code.split("Function : ")[1:]:
                instructions = " ".join(ENCODING.findall(function))
                digests[f"{function.split()[0]} {arch}"] = hashlib.sha256(f"{arch} {instructions}".encode()).hexdigest()
    if not digests:
        sys.exit(f"{build} holds no CUDA images")
    return digests


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    old, new = (kernels_of(Path(folder)) for folder in sys.argv[1:])
    gone = [name for name, digest in old.items() if digest not in new.values()]
    changed = [name for name, digest in new.items() if digest not in old.values()]
    print(*(f"only old: {name}\n" for name in gone), *(f"only new: {name}\n" for name in changed), sep="", end="")
    print(f"{len(new) - len(changed)} of {len(new)} kernels have the machine code of one of the old {len(old)}")
    return int(bool(gone or changed))


if __name__ == "__main__":
    sys.exit(main())
