// Rung 13: rung 12 in the instructions that wmma is made of, ldmatrix and mma.sync (see fragments.h).
//
// Now each lane's elements are known, so the sums go straight to C. And each lane names its own row of a tile, which
// the next rung needs.
#include "fragments.h"

__global__ void __launch_bounds__(THREADS, 2)
    ladder_13_mma_sync(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k) {
    extern __shared__ Stage stages[];
    Accumulators sums = {};
    start_stage<in_order>(stages[0], a, b, m, n, k, 0);
    for (int start = 0, current = 0; start < k; start += DEPTH, current ^= 1) {
        __pipeline_wait_prior(0);
        __syncthreads();
        start_stage<in_order>(stages[current ^ 1], a, b, m, n, k, start + DEPTH);
        multiply_stage<in_order>(stages[current], sums);
    }
    store_accumulators(c, m, n, sums);
}

void launch_mma_sync(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    launch_tiles(ladder_13_mma_sync, 2, a, b, c, m, n, k, stream);
}
