// Rung 3: the block copies a 16 x 16 tile of A and one of B to shared memory, and uses each element 16 times.
//
// Block (x, y) owns the tile of C at row 16 y and column 16 x. It walks right along those rows of A and down those
// columns of B, a tile at a time. Elements past an edge count as zero, and no thread returns early, for all must reach
// the barriers. As in rung 1, lanes run down a column, which scatters the global loads and crowds the shared banks.
#include "ladder.h"

KERNEL(ladder_03_tiled_strided)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ T a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int tile_row = threadIdx.x, tile_column = threadIdx.y;
    const long row = blockIdx.y * TILE + tile_row, column = blockIdx.x * TILE + tile_column;

    T sum = 0;
    for (long start = 0; start < k; start += TILE) {
        const long a_column = start + tile_column, b_row = start + tile_row;
        a_tile[tile_row][tile_column] = row < m && a_column < k ? a[row * k + a_column] : 0;
        b_tile[tile_row][tile_column] = b_row < k && column < n ? b[b_row * n + column] : 0;
        __syncthreads(); // both tiles are whole
        for (int i = 0; i < TILE; i++) sum += a_tile[tile_row][i] * b_tile[i][tile_column];
        __syncthreads(); // nobody still reads them
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
