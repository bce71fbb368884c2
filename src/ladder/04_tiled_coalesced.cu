// Rung 4: the shared tiles of rung 3, with threadIdx.x and threadIdx.y swapped.
//
// A warp now copies two whole rows of a tile: full sectors in global memory, and 32 different banks in shared memory.
#include "ladder.h"

KERNEL(ladder_04_tiled_coalesced)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ T a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int tile_row = threadIdx.y, tile_column = threadIdx.x;
    const long row = blockIdx.y * TILE + tile_row, column = blockIdx.x * TILE + tile_column;

    T sum = 0;
    for (long start = 0; start < k; start += TILE) {
        const long a_column = start + tile_column, b_row = start + tile_row;
        a_tile[tile_row][tile_column] = row < m && a_column < k ? a[row * k + a_column] : 0;
        b_tile[tile_row][tile_column] = b_row < k && column < n ? b[b_row * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[tile_row][i] * b_tile[i][tile_column];
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
