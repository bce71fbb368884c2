// Rung 6: the transposed tiles of rung 5, with one unused element after every 16.
//
// Neighbouring lanes are 17 words apart, so they spread over the banks. The loads are free of conflicts. The stores
// keep a two-way one, for a warp stores two rows: its last lane is 15 * 17 + 1 = 256 words from its first.
#include "ladder.h"

KERNEL(ladder_06_padded)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ T a_tile[TILE][TILE + 1], b_tile[TILE][TILE + 1];
    const int tile_row = threadIdx.y, tile_column = threadIdx.x;
    const long row = blockIdx.y * TILE + tile_row, column = blockIdx.x * TILE + tile_column;

    T sum = 0;
    for (long start = 0; start < k; start += TILE) {
        const long a_column = start + tile_column, b_row = start + tile_row;
        a_tile[tile_column][tile_row] = row < m && a_column < k ? a[row * k + a_column] : 0;
        b_tile[tile_column][tile_row] = b_row < k && column < n ? b[b_row * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[i][tile_row] * b_tile[tile_column][i];
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
