"""Which products enable() takes from PyTorch. bench/frameworks.py times both libraries beside each rule."""

import functools
from pathlib import Path
from typing import NamedTuple

import torch

from .._options import Accuracy

INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)
HALVES = (torch.float16, torch.bfloat16)
SINGLES = (torch.float32, torch.complex64)
TYPES = (*INTEGERS, *HALVES, *SINGLES, torch.float64, torch.complex128)

# Roughly what cuBLAS reaches on a Hopper GPU.
TENSOR_CORE_OPERATIONS_PER_SECOND = 700e12
OTHER_OPERATIONS_PER_SECOND = 50e12
BYTES_PER_SECOND = 2.8e12
HOST_SECONDS = 15e-6  # a shorter product waits for the host, where passing it on costs more than making it
SEVERAL_WAVES_SECONDS = 100e-6  # in a longer one, the passes that split complex factors no longer matter
TENSOR_CORE_DEPTH = 32  # a shallower k fills only part of any tile
# From these operations, and these uses of each element, products by residues are ahead.
LEAST_FOR_RESIDUES = {torch.float64: (5.6e10, 1000), torch.complex128: (7e9, 450)}

SMALL_CPU_OPERATIONS = 2e6  # passing a smaller product on costs more than any library could gain
TINY_CPU_OPERATIONS = 1024  # for one matrix of a long batch: tilemm's work before each then outweighs the arithmetic


class Policy(NamedTuple):
    """The arguments of enable()."""

    accuracy: Accuracy
    batch_invariant: bool
    always: bool


class Product(NamedTuple):
    dtype: torch.dtype
    gpu: int  # -1 for the CPU
    batch: int
    m: int
    n: int
    k: int
    rows_are_aligned: bool = True  # on 16 bytes, in both factors and the result
    elements_are_aligned: bool = True
    is_special: bool = False  # a factor is a vector, or the result has a wider type
    may_round: bool = False  # the program lets PyTorch round float32 factors, as to TF32

    @property
    def operations(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    @property
    def bytes(self) -> int:
        return int(self.dtype.itemsize * self.batch * (self.m * self.k + self.k * self.n + self.m * self.n))


class Verdict(NamedTuple):
    taken: bool
    reason: str
    rounds: bool = False  # to TF32, as PyTorch would have


FASTER, NO_FASTER = Verdict(True, "faster"), Verdict(False, "no faster")
SMALL = Verdict(True, "too small to pass on")


def judge_on_gpu(product: Product, capability: tuple[int, int], accuracy: str) -> Verdict:
    if capability != (9, 0):
        return Verdict(False, "not measured on this GPU")
    if accuracy == "fast" and product.dtype in LEAST_FOR_RESIDUES:
        operations, reuse = LEAST_FOR_RESIDUES[product.dtype]
        if (
            product.operations >= operations
            and product.operations * product.dtype.itemsize >= 2 * reuse * product.bytes
        ):
            return Verdict(True, "faster by residues")
    single = product.dtype in SINGLES
    speed = TENSOR_CORE_OPERATIONS_PER_SECOND if product.dtype in HALVES else OTHER_OPERATIONS_PER_SECOND
    arithmetic_seconds = product.operations * (4 if product.dtype.is_complex else 1) / speed
    if product.dtype.is_complex:
        is_broad = min(product.m, product.n, product.k) >= 256 and arithmetic_seconds > SEVERAL_WAVES_SECONDS
        return FASTER if single and is_broad and accuracy != "strict" and not product.may_round else NO_FASTER

    if max(arithmetic_seconds, product.bytes / BYTES_PER_SECOND) < HOST_SECONDS:
        return SMALL._replace(rounds=product.may_round and accuracy != "strict")
    if single and accuracy == "strict":
        return NO_FASTER
    if single and not product.may_round:
        return FASTER
    if not product.rows_are_aligned:
        return Verdict(True, "faster on unaligned rows", rounds=single)
    return FASTER if product.dtype in HALVES and product.k >= TENSOR_CORE_DEPTH else NO_FASTER


@functools.cache
def processor_words() -> frozenset[str]:
    """The vendor's name and the instruction sets, among others."""
    return frozenset(Path("/proc/cpuinfo").read_text().partition("\n\n")[0].split())


def judge_on_cpu(product: Product, processor: frozenset[str]) -> Verdict:
    if not product.elements_are_aligned:
        return Verdict(False, "would need an aligned copy")
    is_tiny_batch = product.batch > 100 and product.operations < product.batch * TINY_CPU_OPERATIONS
    if is_tiny_batch or product.dtype.is_complex or product.dtype in (torch.int8, torch.uint8, torch.int16):
        return NO_FASTER
    if product.operations < SMALL_CPU_OPERATIONS:
        return SMALL
    if product.dtype in INTEGERS:
        return FASTER
    if not {"AuthenticAMD", "avx2"} <= processor:
        return Verdict(False, "not measured on this processor")
    # With these instructions PyTorch has oneDNN's kernels, and without them a plain loop.
    return NO_FASTER if product.dtype == torch.bfloat16 and "avx512_bf16" in processor else FASTER


def judge(product: Product, policy: Policy) -> Verdict:
    if product.dtype not in TYPES:
        return Verdict(False, "tilemm lacks this type")
    if policy.batch_invariant or policy.always:
        rounds = product.may_round and product.gpu >= 0 and policy.accuracy != "strict"
        return Verdict(True, "batch_invariant" if policy.batch_invariant else "always", rounds)
    if product.gpu >= 0 and product.dtype in INTEGERS:
        return Verdict(True, "PyTorch has no integer product")
    if product.is_special or not product.operations:
        return NO_FASTER
    if product.gpu < 0:
        return judge_on_cpu(product, processor_words())
    return judge_on_gpu(product, torch.cuda.get_device_capability(product.gpu), policy.accuracy)
