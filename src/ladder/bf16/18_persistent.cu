// Rung 18: rung 17, with one block for each multiprocessor that takes tile after tile. Hopper only.
//
// The ring runs on from one tile to the next, so the producer fills it while the consumers store their sums.
#include "hopper.h"

__global__ void __launch_bounds__(288, 1)
    ladder_18_persistent(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, bf16 *c, int m,
                         int n, int k) {
    extern __shared__ Stage stages[];
    __shared__ Barrier full[STAGES], empty[STAGES];
    const int across = (n + COLUMNS - 1) / COLUMNS, tiles = across * ((m + ROWS - 1) / ROWS);
    if (threadIdx.x < STAGES) full[threadIdx.x].init(1), empty[threadIdx.x].init(8);
    __syncthreads();

    unsigned step = 0; // counted over all of this block's tiles
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        const int top = tile / across * ROWS, left = tile % across * COLUMNS;
        if (threadIdx.x == 256) {
            for (int start = 0; start < k; start += DEPTH, step++) {
                const int s = step % STAGES;
                empty[s].wait(step / STAGES - 1);
                full[s].arrive_expecting(sizeof(Stage));
                start_tile(stages[s].a, a, top, start, full[s]);
                start_tile(stages[s].b, b, left, start, full[s]);
            }
        } else if (threadIdx.x < 256) {
            float sums[128] = {};
            for (int start = 0; start < k; start += DEPTH, step++) {
                full[step % STAGES].wait(step / STAGES);
                start_product(stages[step % STAGES], sums);
                wait_for_products<1>(sums);
                if (start > 0 && threadIdx.x % 32 == 0) empty[(step - 1) % STAGES].arrive();
            }
            wait_for_products<0>(sums);
            if (threadIdx.x % 32 == 0) empty[(step - 1) % STAGES].arrive();
            store_accumulators(c, m, n, top, left, sums);
        }
    }
}

void launch_persistent(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    const int bytes = STAGES * sizeof(Stage);
    int device, multiprocessors;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    cudaFuncSetAttribute(ladder_18_persistent, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    ladder_18_persistent<<<multiprocessors, 288, bytes, stream>>>(tensor_map(a, m, k, ROWS),
                                                                  tensor_map(b, n, k, COLUMNS), c, m, n, k);
}
