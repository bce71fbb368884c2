// Times rungs 9, 10 and 11 with one block resident on each multiprocessor, and with more. Unused dynamic shared memory
// sets the limit. A thread computes 4 x 4 elements here, so that the registers leave room for several blocks.
#include "measure.cuh"

#define SIDE 4
#include "ladder/09_vector_loads.cu"
#include "ladder/10_double_buffered.cu"
#include "ladder/11_async_copies.cu"

using Kernel = void (*)(const float *, const float *, float *, int, int, int);
constexpr int N = 4096;

// The least dynamic shared memory that leaves room for only `blocks` blocks, or -1 if so many never fit.
static int padding_for(Kernel kernel, int blocks, const cudaDeviceProp &device) {
    cudaFuncAttributes about;
    CHECK(cudaFuncGetAttributes(&about, kernel));
    const int most = (int)(device.sharedMemPerBlockOptin - about.sharedSizeBytes);
    CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    for (int bytes = 0, resident = 0; bytes <= most; bytes += 1024) {
        CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, TILE * TILE, bytes));
        if (resident <= blocks) return resident == blocks ? bytes : -1;
    }
    return -1;
}

// Small whole numbers, so the product is exact. Checks one element of every seventh row.
static bool is_right(const std::vector<float> &a, const std::vector<float> &b, const std::vector<float> &c) {
    for (size_t row = 0; row < N; row += 7) {
        const size_t column = row * 1237 % N;
        float sum = 0;
        for (size_t i = 0; i < N; i++) sum += a[row * N + i] * b[i * N + column];
        if (c[row * N + column] != sum) return false;
    }
    return true;
}

int main() {
    const cudaDeviceProp device = open_device();
    std::vector<float> a(N * N), b(N * N);
    for (size_t i = 0; i < a.size(); i++) {
        a[i] = (int)(i * 2654435761u >> 13 & 15) - 8;
        b[i] = (int)(i * 2246822519u >> 17 & 15) - 8;
    }
    const Buffer<float> device_a(a), device_b(b);
    printf("f32, n = %d: ms, and speed over rung 9\nresident blocks %16s %16s %16s\n", N, "9 one buffer",
           "10 registers", "11 cp.async");
    bool all_right = true;
    for (int blocks = 1; padding_for(ladder_09_vector_loads_f32, blocks, device) >= 0; blocks++) {
        float plain = 0;
        printf("%15d", blocks);
        for (Kernel kernel : {ladder_09_vector_loads_f32, ladder_10_double_buffered_f32, ladder_11_async_copies_f32}) {
            const int padding = padding_for(kernel, blocks, device);
            if (padding < 0) {
                printf(" %16s", "do not fit");
                continue;
            }
            const Buffer<float> c(N * N);
            const float time = milliseconds([&] {
                kernel<<<dim3(N / SPAN, N / SPAN), dim3(TILE, TILE), padding>>>(device_a.data, device_b.data, c.data, N,
                                                                                N, N);
            });
            const bool right = is_right(a, b, c.fetch());
            all_right &= right;
            if (!plain) plain = time;
            printf(right ? " %10.3f %4.2fx" : " WRONG %4.1f %4.2fx", time, plain / time);
        }
        putchar('\n');
    }
    return all_right ? 0 : 1;
}
