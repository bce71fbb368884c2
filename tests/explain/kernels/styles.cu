// Correct products in many styles. Each takes A, B, C, m, n, k.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
namespace cg = cooperative_groups;

#define AS_FLOAT4(value) (reinterpret_cast<float4 *>(&(value))[0])

inline __device__ float4 operator*(float scale, float4 v) {
    return make_float4(scale * v.x, scale * v.y, scale * v.z, scale * v.w);
}
inline __device__ void operator+=(float4 &to, float4 v) {
    to = make_float4(to.x + v.x, to.y + v.y, to.z + v.z, to.w + v.w);
}

// Vectors passed by value and assigned from calls. n is a multiple of 4.
__global__ void vectors(float *a, float4 *b, float *c, int m, int n, int k) {
    const int row = blockIdx.y, column = threadIdx.x * 4;
    float4 sum = {0, 0, 0, 0};
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n / 4 + threadIdx.x]; // MARK by value
    AS_FLOAT4(c[row * n + column]) = make_float4(sum.x, sum.y, sum.z, sum.w);       // MARK from a call
}

// Dynamic shared memory, declared as bytes and cut in two.
template <class T> __global__ void dynamic(const T *a, const T *b, T *c, size_t m, size_t n, size_t k) {
    extern __shared__ __align__(16) unsigned char memory[];
    const int size = blockDim.x, x = threadIdx.x, y = threadIdx.y;
    T *left = reinterpret_cast<T *>(memory), *right = left + size * size, sum = 0;
    const size_t row = blockIdx.y * size + y, column = blockIdx.x * size + x;
    cg::thread_block block = cg::this_thread_block();
    auto guarded = [](bool inside, const T *from) { return inside ? *from : T(0); };
    for (size_t start = 0; start < k; start += size) {
        left[y * size + x] = guarded(row < m && start + x < k, a + row * k + start + x);
        right[x * size + y] = guarded(start + y < k && column < n, b + (start + y) * n + column); // MARK flat
        block.sync();
        for (int i = 0; i < size; i++) sum += left[y * size + i] * right[x * size + i];
        cg::sync(block);
    }
    if (row < m && column < n) c[row * n + column] = sum;
}

// A warp for each element, summed by shuffles.
__global__ void shuffles(const double *a, const double *b, double *c, int m, int n, int k) {
    const int row = blockIdx.y, column = blockIdx.x * blockDim.y + threadIdx.y;
    if (column >= n) return;
    double sum = 0;
    for (int i = threadIdx.x; i < k; i += warpSize) sum += a[row * k + i] * b[i * n + column];
    sum += __shfl_xor_sync(~0u, sum, 16);
    for (int by = 8; by; by /= 2) sum += __shfl_down_sync(~0u, sum, by, 16);
    sum = __shfl_sync(~0u, sum, 0);
    const unsigned odd_lanes = __ballot_sync(~0u, threadIdx.x % 2);
    if (threadIdx.x == 31 && odd_lanes == 0xaaaaaaaa) c[row * n + column] = sum;
}

// The same through shared memory at file scope, ordered by __syncwarp.
static __shared__ volatile int partial[32];
__global__ void warp_barriers(const signed char *a, const signed char *b, int *c, int m, int n, int k) {
    const int lane = threadIdx.x;
    partial[lane] = 0;
    for (int i = lane; i < k; i += 32) partial[lane] += a[blockIdx.y * k + i] * b[i * n + blockIdx.x];
    for (int half_way = 16; half_way; half_way /= 2) {
        __syncwarp();
        if (lane < half_way) partial[lane] += partial[lane + half_way];
    }
    if (!lane) c[blockIdx.y * n + blockIdx.x] = partial[0];
}

// k is split over blockIdx.z, and the parts meet in atomics.
__global__ void split(const float *a, const float *b, float *c, int m, int n, int k) {
    const int row = blockIdx.y, column = threadIdx.x;
    float sum = 0;
    for (int i = blockIdx.z; i < k; i += gridDim.z) sum += a[row * k + i] * b[i * n + column];
    atomicAdd(&c[row * n + column], sum);
}

__global__ void small_floats(const __half *a, const __nv_bfloat16 *b, half *c, int m, int n, int k) {
    float sum = 0;
    for (int i = 0; i < k; i++) sum += __half2float(a[blockIdx.y * k + i]) * __bfloat162float(b[i * n + threadIdx.x]);
    c[blockIdx.y * n + threadIdx.x] = __float2half(sum);
}

// One thread for each element, numbered straight through C.
__global__ void flat(const float *a, const float *b, float *c, int m, int n, int k) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < k && index < m * n; i++) c[index] += a[index / n * k + i] * b[i * n + index % n];
}

__global__ void whole_rows(const float *a, const float *b, float *c, int m, int n, int k) {
    for (int column = 0, row = blockIdx.x * blockDim.x + threadIdx.x; column < n; column++)
        for (int i = 0; i < k; i++) c[row * n + column] += a[row * k + i] * b[i * n + column];
}

__global__ void persistent(const float *a, const float *b, float *c, int m, int n, int k) {
    for (int row = blockIdx.x; row < m; row += gridDim.x) {
        float sum = 0;
        for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + threadIdx.x];
        c[row * n + threadIdx.x] = sum;
    }
}

__global__ void by_columns(const float *a, const float *b, float *c, int m, int n, int k) {
    for (int i = 0; i < k; i++) c[blockIdx.x * m + threadIdx.x] += a[i * m + threadIdx.x] * b[blockIdx.x * k + i];
}
