// Logic of three inputs in one instruction. Given two constants, the compiler would make two of it.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

// bits & mask | rest
DEVICE uint32_t masked_into(uint32_t bits, uint32_t mask, uint32_t rest) {
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(rest));
    return bits;
}
