// Rung 17: rung 16, with a warp of its own for the copies. Hopper only.
//
// The producer and the two consumer warpgroups meet only at the stages' barriers, so nobody waits for the whole block,
// and a consumer starts its next product before the last has finished.
// full[s] ends a phase when stage s has been filled, and empty[s] when all 8 consumer warps have read it.
#include "hopper.h"

__global__ void __launch_bounds__(288, 1)
    ladder_17_specialised(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, bf16 *c, int m,
                          int n, int k) {
    extern __shared__ Stage stages[];
    __shared__ Barrier full[STAGES], empty[STAGES];
    const int top = blockIdx.y * ROWS, left = blockIdx.x * COLUMNS;
    if (threadIdx.x < STAGES) full[threadIdx.x].init(1), empty[threadIdx.x].init(8);
    __syncthreads();

    if (threadIdx.x == 256) {
        for (int step = 0; step * DEPTH < k; step++) {
            const int s = step % STAGES;
            empty[s].wait(step / STAGES - 1); // the phase before the first counts as ended
            full[s].arrive_expecting(sizeof(Stage));
            start_tile(stages[s].a, a, top, step * DEPTH, full[s]);
            start_tile(stages[s].b, b, left, step * DEPTH, full[s]);
        }
    } else if (threadIdx.x < 256) {
        float sums[128] = {};
        for (int step = 0; step * DEPTH < k; step++) {
            full[step % STAGES].wait(step / STAGES);
            start_product(stages[step % STAGES], sums);
            wait_for_products<1>(sums); // the one before has finished, so its stage is free
            if (step > 0 && threadIdx.x % 32 == 0) empty[(step - 1) % STAGES].arrive();
        }
        wait_for_products<0>(sums);
        store_accumulators(c, m, n, top, left, sums);
    }
}

void launch_specialised(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    const int bytes = STAGES * sizeof(Stage);
    cudaFuncSetAttribute(ladder_17_specialised, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    ladder_17_specialised<<<dim3((n + COLUMNS - 1) / COLUMNS, (m + ROWS - 1) / ROWS), 288, bytes, stream>>>(
        tensor_map(a, m, k, ROWS), tensor_map(b, n, k, COLUMNS), c, m, n, k);
}
