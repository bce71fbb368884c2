// A plain product in type T, with a mistake or another reading that the macros choose; for ../test_verdicts.py.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#ifndef T
#define T float
#endif
#ifndef START
#define START = 0
#endif
#ifndef SKIPS
#define SKIPS false
#endif
#ifndef B_AT
#define B_AT i *n + column
#endif
#ifndef RESULT
#define RESULT alpha *sum + beta *float(c[row * n + column])
#endif

__global__ void product(const T *a, const T *b, T *c, int m, int n, int k, float alpha, float beta) {
    const int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    float sum START;
    for (int i = 0; i < k; i++)
        if (!(SKIPS)) sum += float(a[row * k + i]) * float(b[B_AT]);
    c[row * n + column] = T(RESULT);
}
