// A warp's product with ldmatrix and mma.sync. Rungs 13 to 15 share it, and differ in how the tiles are kept and
// filled.
#pragma once
#include "warp_tiles.h"

// Of each 16 x 8 piece of C, lane l holds columns 2 (l % 4) and the next, in rows l / 4 and l / 4 + 8.
using Accumulators = float[WARP_ROWS / 16][WARP_COLUMNS / 8][4];

// Loads four 8 x 8 matrices. Each lane names one row of 16 bytes, and gets two elements of each matrix.
__device__ inline void load_matrices(unsigned (&to)[4], const bf16 *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"((unsigned)__cvta_generic_to_shared(row))
                 : "memory");
}

// Adds the product of 16 x 16 of A and 16 x 8 of B.
__device__ inline void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b_low, unsigned b_high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
        " {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}

template <int place(int, int)> __device__ void multiply_stage(const Stage &stage, Accumulators &sums) {
    const int lane = threadIdx.x % 32, a_row = warp_top() + lane % 16, b_row = warp_left() + lane % 16;
#pragma unroll
    for (int step = 0; step < DEPTH; step += 16) {
        const int column = step + lane / 16 * 8;
        unsigned from_a[WARP_ROWS / 16][4], from_b[WARP_COLUMNS / 16][4];
        for (int i = 0; i < WARP_ROWS / 16; i++)
            load_matrices(from_a[i], &stage.a[a_row + 16 * i][place(a_row, column)]);
        for (int j = 0; j < WARP_COLUMNS / 16; j++)
            load_matrices(from_b[j], &stage.b[b_row + 16 * j][place(b_row, column)]);
        for (int i = 0; i < WARP_ROWS / 16; i++)
            for (int j = 0; j < WARP_COLUMNS / 8; j++)
                multiply_add(sums[i][j], from_a[i], from_b[j / 2][j % 2], from_b[j / 2][j % 2 + 2]);
    }
}

__device__ inline void store_accumulators(bf16 *c, int m, int n, const Accumulators &sums) {
    const int top = blockIdx.y * SPAN + warp_top() + threadIdx.x % 32 / 4;
    const int left = blockIdx.x * SPAN + warp_left() + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < WARP_ROWS / 8; i++) {
#pragma unroll
        for (int j = 0; j < WARP_COLUMNS / 8; j++) {
            const float *pair = &sums[i / 2][j][i % 2 * 2];
            const int row = top + 8 * i, column = left + 8 * j;
            if (row < m && column < n)
                *(__nv_bfloat162 *)(c + (long)row * n + column) = __floats2bfloat162_rn(pair[0], pair[1]);
        }
    }
}
