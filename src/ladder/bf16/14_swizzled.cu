// Rung 14: rung 13, with the 16-byte pieces of each row of a tile swizzled.
//
// A row is 128 bytes, one turn of the banks, so the eight rows of an ldmatrix all start in the same bank. Keeping piece
// p of row r at p ^ r % 8 spreads them over all the banks, and still lets a copy fill a whole row at once.
#include "fragments.h"

__device__ inline int swizzled(int row, int column) { return column ^ row % 8 * 8; }

__global__ void __launch_bounds__(THREADS, 2)
    ladder_14_swizzled(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k) {
    extern __shared__ Stage stages[];
    Accumulators sums = {};
    start_stage<swizzled>(stages[0], a, b, m, n, k, 0);
    for (int start = 0, current = 0; start < k; start += DEPTH, current ^= 1) {
        __pipeline_wait_prior(0);
        __syncthreads();
        start_stage<swizzled>(stages[current ^ 1], a, b, m, n, k, start + DEPTH);
        multiply_stage<swizzled>(stages[current], sums);
    }
    store_accumulators(c, m, n, sums);
}

void launch_swizzled(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    launch_tiles(ladder_14_swizzled, 2, a, b, c, m, n, k, stream);
}
