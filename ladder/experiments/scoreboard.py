"""Shows where a kernel's machine code first waits for each 16-byte global load.

Usage: scoreboard.py BINARY KERNEL, where BINARY holds sm_90 code (a cubin, a fatbin or a program).

A warp has six counters, its scoreboards. A load names one, which stays raised until the data arrives, and every
instruction carries a mask of those that it must wait for. cuobjdump prints neither, so they are read from the
instruction's bits: 110-112 and 116-121.
"""

import re
import subprocess
import sys
from typing import NamedTuple

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;\s*/\* 0x[0-9a-f]{16} \*/\s*/\* 0x([0-9a-f]{16}) \*/")


class Instruction(NamedTuple):
    address: int
    text: str
    raises: int
    waits_for: int


class Wait(NamedTuple):
    load: Instruction
    multiply_adds: int  # that stand in the code between the two
    first_waiter: Instruction


def disassemble(binary: str, kernel: str) -> list[Instruction]:
    command = ["cuobjdump", "-sass", "-arch", "sm_90", "-fun", kernel, binary]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [
        Instruction(int(address, 16), text, int(high, 16) >> 46 & 7, int(high, 16) >> 52 & 63)
        for address, text, high in INSTRUCTION.findall(listing)
    ]


def follow(code: list[Instruction], start: int) -> Wait:
    """Walks on from a load, taking unconditional branches and no others."""
    index_of = {instruction.address: index for index, instruction in enumerate(code)}
    load, index, multiply_adds = code[start], start + 1, 0
    while not code[index].waits_for >> load.raises & 1:
        multiply_adds += bool(re.match(r"[FD]FMA", code[index].text))
        jump = re.fullmatch(r"BRA (0x\w+)", code[index].text)
        index = max(index + 1, index_of[int(jump[1], 16)]) if jump else index + 1
    return Wait(load, multiply_adds, code[index])


def waits(binary: str, kernel: str) -> list[Wait]:
    code = disassemble(binary, kernel)
    return [follow(code, index) for index, instruction in enumerate(code) if "LDG.E.128" in instruction.text]


def main(binary: str, kernel: str) -> int:
    found = waits(binary, kernel)
    for load, multiply_adds, waiter in found:
        print(f"{load.address:05x}  {load.text:48} raises scoreboard {load.raises}")
        print(f"       ... {multiply_adds} multiply-adds ...")
        print(f"{waiter.address:05x}  {waiter.text:48} waits for it\n")
    if not found:
        print(f"{binary} has no sm_90 kernel {kernel} with a 16-byte global load", file=sys.stderr)
    return 0 if found else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
