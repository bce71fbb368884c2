// Rung 19: rung 18, with C leaving through shared memory. Hopper only.
//
// A lane holds only 4 bytes of a row, so its own stores fill half a sector at a time, and the tensor cores idle until
// they are done. Here stmatrix gathers whole rows, and TMA takes them out while the next tile's products run.
#include "hopper.h"

struct Shared {
    Stage stages[STAGES];
    bf16 staged[8][2][16][64]; // two boxes of C for each consumer warp
    Barrier full[STAGES], empty[STAGES];
};

__device__ void store_by_tma(const CUtensorMap &c, int top, int left, const float (&sums)[128], bf16 (*boxes)[16][64]) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int box = 0; box < COLUMNS / 64; box++) {
        asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory"); // the box before last has left
        __syncwarp();
#pragma unroll
        for (int column = 0; column < 64; column += 16) {
            __nv_bfloat162 pairs[4];
            const float *own = &sums[(64 * box + column) / 2];
            for (int i = 0; i < 4; i++) pairs[i] = __floats2bfloat162_rn(own[2 * i], own[2 * i + 1]);
            const unsigned *words = (const unsigned *)pairs;
            const unsigned row = address(&boxes[box % 2][lane % 16][(column + lane / 16 * 8) ^ lane % 8 * 8]);
            asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                         :
                         : "r"(row), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                         : "memory");
        }
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); // so that TMA sees what the lanes wrote
        __syncwarp();
        if (lane == 0)
            asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                         "cp.async.bulk.commit_group;"
                         :
                         : "l"(&c), "r"(left + 64 * box), "r"(top), "r"(address(boxes[box % 2]))
                         : "memory");
    }
}

__global__ void __launch_bounds__(288, 1)
    ladder_19_staged_stores(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                            const __grid_constant__ CUtensorMap c, int m, int n, int k) {
    extern __shared__ Shared shared[];
    auto &[stages, staged, full, empty] = *shared;
    const int across = (n + COLUMNS - 1) / COLUMNS, tiles = across * ((m + ROWS - 1) / ROWS), warp = threadIdx.x / 32;
    if (threadIdx.x < STAGES) full[threadIdx.x].init(1), empty[threadIdx.x].init(8);
    __syncthreads();

    unsigned step = 0;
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
            store_by_tma(c, top + 16 * warp, left, sums, staged[warp]);
        }
    }
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); // shared memory ends with the block
}

void launch_staged_stores(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    int device, multiprocessors;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    cudaFuncSetAttribute(ladder_19_staged_stores, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
    ladder_19_staged_stores<<<multiprocessors, 288, sizeof(Shared), stream>>>(
        tensor_map(a, m, k, ROWS), tensor_map(b, n, k, COLUMNS), tensor_map(c, m, n, 16), m, n, k);
}
