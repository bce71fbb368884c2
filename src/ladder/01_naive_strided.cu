// Rung 1: one thread for each element of C, with a warp's lanes running down a column.
//
// Global memory moves in sectors of 32 bytes. These lanes read A in 16 different rows, so each load fetches 16 sectors
// and uses one element of each.
#include "ladder.h"

KERNEL(ladder_01_naive_strided)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    const long row = blockIdx.y * TILE + threadIdx.x;
    const long column = blockIdx.x * TILE + threadIdx.y;
    if (row >= m || column >= n) return;

    T sum = 0;
    for (long i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}
