// Rung 16: rung 15's ring, with TMA for the copies and wgmma for the products (see hopper.h). Hopper only.
//
// Neither passes an operand through registers or computes an address for each lane, so one thread can do all the
// copying, and the registers hold twice as many sums. full[s] ends a phase each time that stage s has been filled.
#include "hopper.h"

__global__ void __launch_bounds__(256, 1)
    ladder_16_tma_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, bf16 *c, int m,
                        int n, int k) {
    extern __shared__ Stage stages[];
    __shared__ Barrier full[STAGES];
    const int top = blockIdx.y * ROWS, left = blockIdx.x * COLUMNS;
    const auto start_stage = [&](int step) {
        if (threadIdx.x != 0 || step * DEPTH >= k) return;
        full[step % STAGES].arrive_expecting(sizeof(Stage));
        start_tile(stages[step % STAGES].a, a, top, step * DEPTH, full[step % STAGES]);
        start_tile(stages[step % STAGES].b, b, left, step * DEPTH, full[step % STAGES]);
    };
    if (threadIdx.x < STAGES) full[threadIdx.x].init(1);
    __syncthreads();

    float sums[128] = {};
    for (int step = 0; step < STAGES; step++) start_stage(step);
    for (int step = 0; step * DEPTH < k; step++) {
        full[step % STAGES].wait(step / STAGES);
        start_product(stages[step % STAGES], sums);
        wait_for_products<0>(sums);
        __syncthreads(); // both warpgroups have read the stage
        start_stage(step + STAGES);
    }
    store_accumulators(c, m, n, top, left, sums);
}

void launch_tma_wgmma(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    const int bytes = STAGES * sizeof(Stage);
    cudaFuncSetAttribute(ladder_16_tma_wgmma, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    ladder_16_tma_wgmma<<<dim3((n + COLUMNS - 1) / COLUMNS, (m + ROWS - 1) / ROWS), 256, bytes, stream>>>(
        tensor_map(a, m, k, ROWS), tensor_map(b, n, k, COLUMNS), c, m, n, k);
}
