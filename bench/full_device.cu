// An f32 product beside cuBLAS's, in a program that has taken nearly all of the device's memory.
// usage: full_device SIDE FREE_MEGABYTES...; `bench/report.py full-device` builds and runs it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cublas_v2.h>
#include <random>
#include <tilemm.h>
#include <vector>

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s failed: %s %s\n", what, cudaGetErrorString(cudaGetLastError()), tilemm_last_error());
    exit(1);
}

// The median of five calls, the host's share included.
template <class Call> static double milliseconds(Call call) {
    double times[5];
    for (double &time : times) {
        const auto start = std::chrono::steady_clock::now();
        call();
        require(cudaDeviceSynchronize() == cudaSuccess, "a product");
        time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times, times + 5);
    return times[2];
}

static size_t free_bytes() {
    size_t free, total;
    require(cudaMemGetInfo(&free, &total) == cudaSuccess, "cudaMemGetInfo");
    return free;
}

static void leave_free(size_t bytes) {
    void *taken;
    for (size_t piece = size_t(1) << 36; piece >= 2 << 20; piece /= 2)
        while (free_bytes() >= bytes + piece && cudaMalloc(&taken, piece) == cudaSuccess) continue;
}

// The inputs are whole numbers of 8 and 2 bits, so both libraries must be exact.
int main(int argc, char **argv) {
    require(argc > 2 && atoi(argv[1]) > 0, "reading SIDE FREE_MEGABYTES...");
    const int side = atoi(argv[1]);
    const size_t count = size_t(side) * side, bytes = count * sizeof(float);
    std::vector<float> ours(2 * count), theirs(count);
    std::minstd_rand random;
    for (size_t i = 0; i < 2 * count; i++) ours[i] = i < count ? random() % 511 - 255.0F : random() % 7 - 3.0F;
    float *a, one = 1, zero = 0;
    require(cudaMalloc(&a, 3 * bytes) == cudaSuccess, "cudaMalloc");
    float *b = a + count, *d = b + count;
    cudaMemcpy(a, ours.data(), 2 * bytes, cudaMemcpyHostToDevice);

    cublasHandle_t handle;
    tilemm_queue *queue;
    require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cublasCreate");
    require(!tilemm_open("cuda", &queue) && !tilemm_preload(queue, TILEMM_F32), "opening a queue");
    const double peer = milliseconds([&] {
        require(
            !cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, b, side, a, side, &zero, d, side),
            "cublasSgemm");
    });
    cudaMemcpy(theirs.data(), d, bytes, cudaMemcpyDeviceToHost);

    tilemm_problem problem = tilemm_product(side, side, side, tilemm_by_rows(a, TILEMM_F32, side),
                                            tilemm_by_rows(b, TILEMM_F32, side), tilemm_by_rows(d, TILEMM_F32, side));
    puts("| free memory | with `TILEMM_ANY_BITS` | without |\n|--:|--:|--:|");
    for (int i = 2; i < argc; i++) {
        require(!tilemm_trim(queue), "tilemm_trim");
        leave_free(atof(argv[i]) * 1e6);
        printf("| %.0f MB |", free_bytes() / 1e6);
        for (uint32_t flags : {uint32_t(TILEMM_ANY_BITS), 0U}) {
            problem.flags = flags;
            cudaMemset(d, 0, bytes);
            cudaDeviceSynchronize();
            if (tilemm_gemm(queue, &problem) == TILEMM_ERROR_MEMORY) {
                printf(" an error |");
                continue;
            }
            printf(" %.2fx |", peer / milliseconds([&] { require(!tilemm_gemm(queue, &problem), "tilemm_gemm"); }));
            cudaMemcpy(ours.data(), d, bytes, cudaMemcpyDeviceToHost);
            require(std::equal(theirs.begin(), theirs.end(), ours.begin()), "the comparison of every element");
        }
        puts("");
    }
}
