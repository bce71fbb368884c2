// Rung 8: rung 4, with each thread computing 8 x 8 elements of C in registers.
//
// Rung 4 reads shared memory twice for each multiply-add. Here 8 + 8 reads feed 64 of them. A thread's elements lie 16
// apart each way, so that neighbouring lanes still touch neighbouring words.
#include "ladder.h"

KERNEL(ladder_08_register_tiles)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ T a_tile[SPAN][TILE], b_tile[TILE][SPAN];
    const int x = threadIdx.x, y = threadIdx.y;
    const long top = blockIdx.y * SPAN + y, left = blockIdx.x * SPAN + x;

    T sum[SIDE][SIDE] = {{0}};
    for (long start = 0; start < k; start += TILE) {
        for (int i = 0; i < SIDE; i++) {
            const long row = top + i * TILE, column = left + i * TILE;
            a_tile[y + i * TILE][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
            b_tile[y][x + i * TILE] = start + y < k && column < n ? b[(start + y) * n + column] : 0;
        }
        __syncthreads();
        for (int step = 0; step < TILE; step++) {
            T from_a[SIDE], from_b[SIDE];
            for (int i = 0; i < SIDE; i++) from_a[i] = a_tile[y + i * TILE][step];
            for (int j = 0; j < SIDE; j++) from_b[j] = b_tile[step][x + j * TILE];
            for (int i = 0; i < SIDE; i++)
                for (int j = 0; j < SIDE; j++) sum[i][j] += from_a[i] * from_b[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            const long row = top + i * TILE, column = left + j * TILE;
            if (row < m && column < n) c[row * n + column] = sum[i][j];
        }
    }
}
