// Rung 12: rung 11's two sets of tiles, multiplied by the tensor cores through wmma.
//
// A warp multiplies 16 x 16 fragments together. Which lane holds which element is wmma's secret, so the sums reach C
// by way of shared memory.
#include <mma.h>

#include "warp_tiles.h"

using namespace nvcuda;

__global__ void __launch_bounds__(THREADS, 2)
    ladder_12_wmma(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k) {
    extern __shared__ Stage stages[];
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[WARP_ROWS / 16][WARP_COLUMNS / 16];
    for (auto &row : sums)
        for (auto &sum : row) wmma::fill_fragment(sum, 0);

    start_stage<in_order>(stages[0], a, b, m, n, k, 0);
    for (int start = 0, current = 0; start < k; start += DEPTH, current ^= 1) {
        __pipeline_wait_prior(0);
        __syncthreads();
        start_stage<in_order>(stages[current ^ 1], a, b, m, n, k, start + DEPTH);
#pragma unroll
        for (int step = 0; step < DEPTH; step += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, bf16, wmma::row_major> from_a;
            wmma::fragment<wmma::matrix_b, 16, 16, 16, bf16, wmma::col_major> from_b[WARP_COLUMNS / 16];
            for (int j = 0; j < WARP_COLUMNS / 16; j++)
                wmma::load_matrix_sync(from_b[j], &stages[current].b[warp_left() + 16 * j][step], DEPTH);
            for (int i = 0; i < WARP_ROWS / 16; i++) {
                wmma::load_matrix_sync(from_a, &stages[current].a[warp_top() + 16 * i][step], DEPTH);
                for (int j = 0; j < WARP_COLUMNS / 16; j++) wmma::mma_sync(sums[i][j], from_a, from_b[j], sums[i][j]);
            }
        }
    }

    __syncthreads(); // the tiles' memory now holds the block's sums
    float(*result)[SPAN] = (float(*)[SPAN])stages;
    for (int i = 0; i < WARP_ROWS / 16; i++)
        for (int j = 0; j < WARP_COLUMNS / 16; j++)
            wmma::store_matrix_sync(&result[warp_top() + 16 * i][warp_left() + 16 * j], sums[i][j], SPAN,
                                    wmma::mem_row_major);
    __syncthreads();
    for (int i = threadIdx.x; i < SPAN * SPAN; i += THREADS) {
        const int row = blockIdx.y * SPAN + i / SPAN, column = blockIdx.x * SPAN + i % SPAN;
        if (row < m && column < n) c[(long)row * n + column] = result[i / SPAN][i % SPAN];
    }
}

void launch_wmma(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream) {
    launch_tiles(ladder_12_wmma, 2, a, b, c, m, n, k, stream);
}
