"""What became of the products that PyTorch was asked for."""

from typing import NamedTuple

import torch


class Fate(NamedTuple):
    operator: str
    device: str
    dtype: torch.dtype
    taken: bool
    reason: str


class Tally(NamedTuple):
    """The calls of one kind that had one fate. `operations` counts a multiply-add as two."""

    operator: str
    device: str
    dtype: torch.dtype
    taken: bool
    reason: str
    calls: int
    operations: int


class Report(tuple[Tally, ...]):
    """The tallies, the most arithmetic first. It prints as a table."""

    @property
    def taken(self) -> int:
        return sum(row.calls for row in self if row.taken)

    @property
    def passed_on(self) -> int:
        return sum(row.calls for row in self if not row.taken)

    def __str__(self) -> str:
        share = sum(row.operations for row in self if row.taken) / max(sum(row.operations for row in self), 1)
        lines = [f"tilemm took {self.taken} of {self.taken + self.passed_on} products, {share:.0%} of the arithmetic"]
        for row in self:
            kind = f"{row.operator:8} {row.device:7} {str(row.dtype).removeprefix('torch.'):10}"
            fate = f"{'tilemm' if row.taken else 'PyTorch'}: {row.reason}"
            lines.append(f"{row.calls:8} {kind} {row.operations / 1e9:12.3f} GOP  {fate}")
        return "\n".join(lines)


class Ledger:
    """For each fate, its calls and its operations as two doubles, which native/kernel.c adds to as well."""

    def __init__(self) -> None:
        self._counts: dict[Fate, bytearray] = {}

    def counts(self, fate: Fate) -> bytearray:
        return self._counts.setdefault(fate, bytearray(16))

    def count(self, fate: Fate, operations: float) -> None:
        counts = memoryview(self.counts(fate)).cast("d")
        counts[0] += 1
        counts[1] += operations

    def report(self) -> Report:
        rows = [Tally(*fate, *map(int, memoryview(counts).cast("d"))) for fate, counts in list(self._counts.items())]
        return Report(sorted((row for row in rows if row.calls), key=lambda row: -row.operations))
