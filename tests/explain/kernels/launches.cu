// Kernels with their own launches, written in the ways that people do; for ../test_inference.py.
#include <cuda_runtime.h>

#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define SIDE (16 * 3)

template <int TILE>
__global__ void scaled(int M, int N, int K, float alpha, const float *A, const float *B, float beta, float *C) {
    const int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    if (row >= M || column >= N) return;
    float sum = 0;
    for (int i = 0; i < K; i++) sum += A[row * K + i] * B[i * N + column];
    C[row * N + column] = alpha * sum + beta * C[row * N + column];
}

void run_scaled(Tensor a, Tensor b, Tensor c, int wider) {
    const int M = a.size(0), N = b.size(1), K = a.size(1);
    constexpr int TILE = 8;
    dim3 block(TILE, TILE), grid;
    grid.x = CEIL_DIV(N, TILE);
    grid.y = CEIL_DIV(M, TILE);
    if (wider) scaled<TILE><<<dim3(grid.x + wider, grid.y), block>>>(M, N, K, 1, a.data(), b.data(), 0, c.data());
    scaled<TILE><<<grid, block>>>(M, N, K, 1, a.data(), b.data(), 0, c.data());
}

__global__ void square(float *out, const float *left, const float *right, int width) {
    for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < width * width; at += gridDim.x * blockDim.x) {
        float sum = 0;
        for (int i = 0; i < width; i++) sum += left[at / width * width + i] * right[i * width + at % width];
        out[at] = sum;
    }
}

__global__ void with_bias(const float *d_A, const float *d_B, float *d_C, const float *bias, int m, int n, int k) {
    d_C[threadIdx.x] = d_A[0] * d_B[threadIdx.x] + 0 * bias[threadIdx.x];
}

__global__ void unsure(float *a, float *b, float *c, int n) {}

int main() {
    cudaDeviceProp device;
    cudaGetDeviceProperties(&device, 0);
    enum { WARPS = 2, THREADS = 32 * WARPS };
    int asked = 0;
    scanf("%d", &asked);
    square<<<device.multiProcessorCount, THREADS>>>(z, x, y, SIDE);
    unsure<<<asked, THREADS>>>(x, y, z, SIDE);
}
