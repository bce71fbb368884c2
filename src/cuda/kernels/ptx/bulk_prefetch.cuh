// Prefetching by TMA, from sm_90 on. It changes nothing that a program can see, so it may come before pdl_wait.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

DEVICE void tma_prefetch_box(const tm_tensor_map &map, int x, int y, int z) {
    asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map), "r"(x), "r"(y), "r"(z));
}

// The address and the size are multiples of 16.
DEVICE void tma_prefetch_bytes(const void *first, uint32_t bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
}
