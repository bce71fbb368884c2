// Correct products in OpenCL C. Each takes A, B, C, m, n, k.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SIZE 16
typedef float4 quad;
__constant int zero = 0;

inline float guarded(__global const float *restrict matrix, int row, int column, int rows, int columns) {
    return row < rows && column < columns ? matrix[row * columns + column] : zero;
}

__kernel __attribute__((reqd_work_group_size(SIZE, SIZE, 1))) void
tiled(const __global float *a, const __global float *b, __global float *c, const int m, const int n, const int k) {
    __local float left[SIZE][SIZE];
    local float right[SIZE][SIZE];
    const int y = get_local_id(0), x = get_local_id(1), row = get_global_id(0), column = get_global_id(1);
    float new = 0.0f;
    for (int start = 0; start < k; start += SIZE) {
        left[y][x] = guarded(a, row, start + x, m, k); // MARK strided
        right[y][x] = guarded(b, start + y, column, k, n);
        barrier(CLK_LOCAL_MEM_FENCE);
        __local float *line = left[y];
        for (int i = 0; i < SIZE; i++) new = mad(line[i], right[i][x], new);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n) c[row * n + column] = new;
}

// A group takes one row, and keeps it in a __local argument. n and k are multiples of 4.
kernel void vectors(global const float *a, global const quad *b, global float *c, uint m, uint n, uint k,
                    local float *row) {
    const size_t y = get_group_id(1), x = get_local_id(0);
    for (size_t i = x; i < k; i += get_local_size(0)) row[i] = a[y * k + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    quad sum = (quad)(0.0f);
    for (uint i = 0; i < k; i += 4) {
        const float4 left = vload4(i / 4, row).wzyx; // MARK vload
        const float8 pair = (float8)(b[i * n / 4 + x], b[(i + 1) * n / 4 + x]);
        sum += left.w * pair.lo + pair.s4567 * left.s2;
        sum = fma((float4)(left.y), b[(i + 2) * n / 4 + x], sum);
        const float4 last = b[(i + 3) * n / 4 + x];
        sum.xz += left.x * last.even;
        sum.y += dot((float2)(left.x, 0), last.yx);
        sum.hi.y += left.S0 * last.w;
    }
    vstore4((float4)(sum.xy, sum.z, sum.w), x, c + y * n);
}
