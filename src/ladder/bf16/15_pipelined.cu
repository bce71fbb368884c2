// Rung 15: rung 14, with a ring of stages in place of two.
//
// The copies start several steps ahead, so a step may be shorter than memory takes to answer. A thread waits
// only for its oldest group of copies, and leaves the newer ones in flight.
#include "fragments.h"

constexpr int STAGES = 3;

__device__ inline int swizzled(int row, int column) { return column ^ row % 8 * 8; }

__global__ void __launch_bounds__(THREADS, 2)
    ladder_15_pipelined(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k) {
    extern __shared__ Stage stages[];
    Accumulators sums = {};
    for (int step = 0; step < STAGES - 1; step++) start_stage<swizzled>(stages[step], a, b, m, n, k, step * DEPTH);
    for (int step = 0; step * DEPTH < k; step++) {
        __pipeline_wait_prior(STAGES - 2); // this step's group has landed
        __syncthreads();                   // for every thread, and nobody still reads the last step's stage
        const int ahead = step + STAGES - 1;
        start_stage<swizzled>(stages[ahead % STAGES], a, b, m, n, k, ahead * DEPTH);
        multiply_stage<swizzled>(stages[step % STAGES], sums);
    }
    store_accumulators(c, m, n, sums);
}

void launch_pipelined(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    launch_tiles(ladder_15_pipelined, STAGES, a, b, c, m, n, k, stream);
}
