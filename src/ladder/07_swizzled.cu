// Rung 7: the transposed tiles of rung 5, with element (row, column) kept at [column][row ^ column].
//
// The XOR permutes each run of 16 words differently, so the lanes spread over the banks with no padding and no conflict
// left. The price is arithmetic: an address in the inner loop is no longer a register plus a constant.
#include "ladder.h"

KERNEL(ladder_07_swizzled)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ T a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int tile_row = threadIdx.y, tile_column = threadIdx.x;
    const long row = blockIdx.y * TILE + tile_row, column = blockIdx.x * TILE + tile_column;

    T sum = 0;
    for (long start = 0; start < k; start += TILE) {
        const long a_column = start + tile_column, b_row = start + tile_row;
        a_tile[tile_column][tile_row ^ tile_column] = row < m && a_column < k ? a[row * k + a_column] : 0;
        b_tile[tile_column][tile_row ^ tile_column] = b_row < k && column < n ? b[b_row * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[i][tile_row ^ i] * b_tile[tile_column][i ^ tile_column];
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
