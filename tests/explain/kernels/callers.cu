// A product and the host functions that launch it, one for each -DCALLER; for ../test_inference.py.
#include "../not/fetched.h"

template <int THREADS>
__global__ void product(const float *a, const float *b, float *c, int C_n_rows, int widthB, int numAColumns) {
    for (int at = blockIdx.x * THREADS + threadIdx.x; at < C_n_rows * widthB; at += gridDim.x * THREADS) {
        float sum = 0;
        for (int i = 0; i < numAColumns; i++) sum += a[at / widthB * numAColumns + i] * b[i * widthB + at % widthB];
        c[at] = sum;
    }
}

__global__ void clear(float *values, int count) { values[threadIdx.x % count] = 0; };

#if CALLER == 1
void through_a_variable(Tensor a, Tensor b, Tensor c, int m, int n, int k) {
    auto kernel = product<64>;
    kernel<<<3, 64>>>(a.data(), b.data(), c.data(), m, n, k);
}
#elif CALLER == 2
void with_too_much_shared_memory(float *a, float *b, float *c, int m, int n, int k) {
    product<64><<<3, 64, 50000>>>(a, b, c, m, n, k);
}
#elif CALLER == 3
void from_the_hosts_memory(const float *a, const float *b, float *c, int m, int n, int k) {
    namespace standard = std;
    float *own[3];
    for (float *&matrix : own) cudaMalloc(&matrix, 1 << 20);
    cudaMemcpy(own[0], a, sizeof *a * m * k, cudaMemcpyHostToDevice);
    cudaMemcpy(own[1], b, sizeof *b * k * n, cudaMemcpyHostToDevice);
    product<64><<<standard::size_t(3), 64>>>(own[0], own[1], own[2], m, n, k);
    cudaMemcpy(c, own[2], sizeof *c * m * n, cudaMemcpyDeviceToHost);
}
#elif CALLER == 4
template <class T>
concept real = sizeof(T) >= 4;

template <real T, int THREADS> void as_many_as_fit(const T *a, const T *b, T *c, int m, int n, int k) {
    int blocks = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, product<THREADS>, THREADS, 0);
    product<THREADS><<<3 * blocks, THREADS>>>(a, b, c, m, n, k);
}
template void as_many_as_fit<float, 64>(const float *, const float *, float *, int, int, int);
#endif
