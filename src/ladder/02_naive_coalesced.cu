// Rung 2: rung 1 with threadIdx.x and threadIdx.y swapped, so that a warp's lanes run along a row.
//
// They now read 16 neighbours of B and only two elements of A: in f32, 2 + 2 sectors a step, where rung 1 takes 16 + 1.
#include "ladder.h"

KERNEL(ladder_02_naive_coalesced)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    const long row = blockIdx.y * TILE + threadIdx.y;
    const long column = blockIdx.x * TILE + threadIdx.x;
    if (row >= m || column >= n) return;

    T sum = 0;
    for (long i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}
