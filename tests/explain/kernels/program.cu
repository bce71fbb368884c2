// A whole program as people write them: headers, macros, several kernels, a class, and host code around it all.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <curand.h>
#include <iostream>
#include <mma.h>
#include <thrust/device_vector.h>

#include "tile_size.h"

using namespace std;
using namespace nvcuda;

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        cudaError_t error = (call);                                                                                    \
        if (error != cudaSuccess) cerr << cudaGetErrorString(error) << endl;                                           \
    } while (0)
#define AT(row, column, width) ((row) * (width) + (column))

static cublasHandle_t handle;
cudaStream_t tile; // a host variable with the name of one in the kernel
struct Timer {
    cudaEvent_t begin, end;
    void start() { CHECK(cudaEventRecord(begin)); }
};

__host__ __device__ constexpr int divide_up(int a, int b) { return (a + b - 1) / b; }

namespace demo {
enum { PADDING = 1 };

template <typename Number> __device__ __forceinline__ Number fetch(const Number *matrix, int r, int c, int h, int w) {
    return r < h && c < w ? __ldg(&matrix[AT(r, c, w)]) : Number(0); // MARK fetch
}

template <int SIZE, typename Number = float>
__global__ void __launch_bounds__(SIZE *SIZE) tiled(int m, int n, int k, Number alpha, const Number *__restrict__ a,
                                                    const Number *__restrict__ b, Number beta, Number *c) {
    __shared__ Number left[SIZE][SIZE + PADDING], right[SIZE][SIZE];
    const uint tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * blockDim.y + ty, column = blockIdx.x * SIZE + tx;
    Number sum = 0;
    for (int tile = 0; tile < divide_up(k, SIZE); ++tile) {
        left[ty][tx] = fetch(a, row, tile * SIZE + tx, m, k);
        right[ty][tx] = fetch(b, tile * SIZE + ty, column, k, n);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < min(SIZE, k - tile * SIZE); i++) sum = fma(left[ty][i], right[i][tx], sum);
        __syncthreads();
    }
    if (row < m && column < n) c[AT(row, column, n)] = alpha * sum + beta * c[AT(row, column, n)];
}
} // namespace demo

typedef struct {
    int width, height;
    float *elements;
} Matrix;

__device__ float element(const Matrix matrix, int row, int column) {
    return matrix.elements[row * matrix.width + column];
}

extern "C" __global__ void with_structs(Matrix a, Matrix b, Matrix c) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < c.width * c.height; i += gridDim.x * blockDim.x) {
        float sum = 0;
        for (int j = 0; j < a.width; j++) sum += element(a, i / c.width, j) * element(b, j, i % c.width);
        c.elements[i] = sum;
    }
}

__global__ void with_ptx(float *out) {
    unsigned lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane)); // MARK ptx
    out[lane] = 1;
}

__global__ void with_tensor_cores(const half *a) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> part; // MARK wmma
    wmma::load_matrix_sync(part, a, 16);
}

int main() {
    thrust::device_vector<float> data(1 << 20);
    float *p = thrust::raw_pointer_cast(data.data());
    CHECK(cudaDeviceSynchronize());
    demo::tiled<TILE_SIZE><<<dim3(4, 4), dim3(16, 16)>>>(64, 64, 64, 1.f, p, p, 0.f, p);
    cout << R"(done })" << '}' << endl;
}
