// What rungs 12 to 15 share. They compute C = A B in bf16 with sums in f32. A (m x k) and C (m x n) are stored by rows,
// and B by columns, so both operands are K-major. n and k are multiples of 8, which makes every row whole vectors.
//
// A block of 8 warps owns 128 x 128 elements of C, and each warp 64 x 32 of those.
#pragma once
#include <cuda_bf16.h>
#include <cuda_pipeline_primitives.h>

using bf16 = __nv_bfloat16;
constexpr int SPAN = 128, DEPTH = 64, THREADS = 256, WARP_ROWS = 64, WARP_COLUMNS = 32;

struct Stage {
    bf16 a[SPAN][DEPTH], b[SPAN][DEPTH];
};

__device__ inline int warp_top() { return threadIdx.x / 32 / (SPAN / WARP_COLUMNS) * WARP_ROWS; }
__device__ inline int warp_left() { return threadIdx.x / 32 % (SPAN / WARP_COLUMNS) * WARP_COLUMNS; }

// Where in its row of a tile an element is kept, unless a rung says otherwise.
__device__ inline int in_order(int, int column) { return column; }

// Starts the copy of one tile, 16 bytes a lane. Past an edge there are zeros.
template <int place(int, int)>
__device__ void start_tile(bf16 (*tile)[DEPTH], const bf16 *matrix, int rows, int k, int top, int start) {
#pragma unroll
    for (int i = 0; i < SPAN * DEPTH / 8 / THREADS; i++) {
        const int row = i * (THREADS / 8) + threadIdx.x / 8, column = threadIdx.x % 8 * 8;
        const bool is_inside = top + row < rows && start + column < k;
        const bf16 *from = is_inside ? matrix + (long)(top + row) * k + start + column : matrix;
        const unsigned to = __cvta_generic_to_shared(&tile[row][place(row, column)]);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(is_inside ? 16 : 0));
    }
}

// Both tiles of one step, as one group of copies. Past the end of k the group is empty, which keeps the count regular.
template <int place(int, int)>
__device__ void start_stage(Stage &stage, const bf16 *a, const bf16 *b, int m, int n, int k, int start) {
    if (start < k) {
        start_tile<place>(stage.a, a, m, k, blockIdx.y * SPAN, start);
        start_tile<place>(stage.b, b, n, k, blockIdx.x * SPAN, start);
    }
    __pipeline_commit();
}

using Kernel = void(const bf16 *, const bf16 *, bf16 *, int, int, int);

inline void launch_tiles(Kernel *kernel, int stages, const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k,
                         cudaStream_t stream) {
    const int bytes = stages * sizeof(Stage);
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    kernel<<<dim3((n + SPAN - 1) / SPAN, (m + SPAN - 1) / SPAN), THREADS, bytes, stream>>>(a, b, c, m, n, k);
}
