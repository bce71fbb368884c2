// Rung 5: rung 4 with both tiles stored transposed, as [column][row]. Only the order of the indices differs.
//
// Shared memory has 32 banks, word w being in bank w % 32, and a bank serves one word at a time. Neighbouring lanes
// are now 16 words apart, so 16 lanes share 2 banks, and an access takes 8 turns instead of 1.
#include "ladder.h"

KERNEL(ladder_05_transposed)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ T a_tile[TILE][TILE], b_tile[TILE][TILE];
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
