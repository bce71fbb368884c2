#!/usr/bin/env python3
"""Counts the register bank conflicts in the main loops of the f32 and c64 `fma` kernels, without a GPU.

A multiply-add takes a further clock for each operand beyond one that it reads from the even registers, or the odd ones.
Operands that the instruction before it marked for reuse are not read. Where ptxas has minded that, a large f32 tile has
fewer than 0.3 conflicts for each multiply-add; where it has given up, more than 0.5.

usage: bank_conflicts.py BUILD/src/cuda/fma_f32.fatbin ...
"""

import re
import subprocess
import sys
from collections.abc import Iterator

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?(.*?);")
BRANCH = re.compile(r"BRA.*0x([0-9a-f]+)")


def main_loops(function: str) -> Iterator[list[str]]:
    """The loops that meet at a barrier and store nothing to global memory."""
    code = [(int(address, 16), text) for address, text in INSTRUCTION.findall(function)]
    for end, text in code:
        if branch := BRANCH.match(text):
            loop = [each for address, each in code if int(branch[1], 16) <= address <= end]
            if any(each.startswith("BAR") for each in loop) and not any(each.startswith("STG") for each in loop):
                yield loop


def conflicts_of(multiply_adds: list[str]) -> int:
    conflicts = 0
    kept: set[tuple[int, int]] = set()  # the place of an operand, and its register
    for text in multiply_adds:
        sources = [re.search(r"\bR(\d+)(\.reuse)?", operand) for operand in text.split(",")[1:]]
        operands = {(place, int(found[1])): bool(found[2]) for place, found in enumerate(sources) if found}
        banks = [register % 2 for register in {register for _, register in operands.keys() - kept}]
        conflicts += max(banks.count(0), banks.count(1), 1) - 1
        kept = {operand for operand, is_reused in operands.items() if is_reused}
    return conflicts


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for image in sys.argv[1:]:
        command = ["cuobjdump", "-sass", "-arch", "sm_90", image]
        listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        for function in listing.split("Function : ")[1:]:
            for loop in main_loops(function):
                if multiply_adds := [text for text in loop if text.startswith("FFMA")]:
                    share = conflicts_of(multiply_adds) / len(multiply_adds)
                    print(f"{function.split()[0]:24} {len(multiply_adds):5} multiply-adds, {share:.2f} conflicts each")


if __name__ == "__main__":
    main()
