// Before pdl_wait, the first blocks of a grid ask L2 for the start of A and B; plan/prefetch.c says how much. Each
// takes an equal share, whoever will read it, so nothing is asked for twice.
#pragma once

#include "cuda/kernels/ptx/bulk_prefetch.cuh"

DEVICE void prefetch_share(const void *data, tm_prefetch how) {
    const uint32_t start = blockIdx.x * how.block_bytes;
    if (start < how.bytes)
        tma_prefetch_bytes((const char *)data + tm_bytes_to_vector(data) + start,
                           min(how.block_bytes, how.bytes - start));
}

// By all of a block's first warp, at least.
DEVICE void prefetch_operands(const tm_product &p) {
#if __CUDA_ARCH__ >= 900
    if (blockIdx.x < TM_PREFETCHING_BLOCKS && threadIdx.x == 0) {
        prefetch_share(p.a.data, p.a_prefetch);
        prefetch_share(p.b.data, p.b_prefetch);
    }
    __syncwarp();
#endif
}
