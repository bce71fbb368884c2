/* Times cuBLAS's functions beside the drop-in's, in one process and taking turns. usage: cublas_gain [WORD...]
 *
 * As it is, it shows what a program gets. With TILEMM_DEVICE=cuda tilemm takes every call, which shows where the limits
 * in shims/cublas/gain.c belong. A WORD picks the rows whose name has it, and `passing` times calls that are
 * passed on. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 3, MOST_BATCH = 64, BUFFER_BYTES = 1 << 29, PATTERN = 1000003, SAMPLE = 4096 };
static const double BURST_SECONDS = 2e-3;

typedef enum { GEMM, POINTERS, DEVICE_SCALARS, SYRK, SYR2K, SYMM, TRMM, TRSM, TRSM_RIGHT } routine;

typedef struct {
    const char *name;
    routine routine;
    cudaDataType type;
    int m, n, k, batch;
} row;

#define F32(routine, m, n, k)                                                                                          \
    { #routine, routine, CUDA_R_32F, m, n, k, 1 }
/* clang-format off */
static const row rows[] = {
    F32(GEMM, 800, 800, 800), F32(GEMM, 1000, 1000, 1000), F32(GEMM, 4096, 4096, 60), F32(GEMM, 64, 4096, 4096),
    F32(GEMM, 4096, 64, 4096), F32(GEMM, 114, 114, 80000), F32(GEMM, 80000, 114, 114),
    {"GEMM", GEMM, CUDA_R_32F, 170, 170, 170, 210}, {"GEMM", GEMM, CUDA_R_32F, 256, 256, 256, 64},
    {"GEMM c64", GEMM, CUDA_C_32F, 640, 640, 640, 1}, {"GEMM c64", GEMM, CUDA_C_32F, 2048, 2048, 64, 1},
    {"GEMM c64", GEMM, CUDA_C_32F, 512, 512, 16384, 1},
    {"GEMM bf16", GEMM, CUDA_R_16BF, 1601, 1601, 1601, 1}, {"GEMM bf16", GEMM, CUDA_R_16BF, 1604, 1604, 1604, 1},
    {"GEMM bf16", GEMM, CUDA_R_16BF, 8193, 64, 8192, 1}, {"GEMM bf16", GEMM, CUDA_R_16BF, 8192, 8192, 60, 1},
    {"GEMM i8", GEMM, CUDA_R_8I, 1600, 1600, 1600, 1}, {"GEMM i8", GEMM, CUDA_R_8I, 8192, 64, 8192, 1},
    {"POINTERS", POINTERS, CUDA_R_32F, 768, 768, 768, 18}, {"POINTERS", POINTERS, CUDA_R_32F, 2048, 2048, 2048, 4},
    F32(DEVICE_SCALARS, 5400, 5400, 288), F32(DEVICE_SCALARS, 4096, 4096, 4096),
    F32(SYRK, 64, 64, 1024), F32(SYRK, 256, 256, 65536), F32(SYRK, 1024, 1024, 1024), F32(SYRK, 1921, 1921, 1024),
    F32(SYRK, 2048, 2048, 512), F32(SYRK, 2048, 2048, 2048), F32(SYRK, 4096, 4096, 256), F32(SYRK, 5632, 5632, 512),
    F32(SYRK, 8192, 8192, 448), F32(SYRK, 8192, 8192, 8192),
    {"SYRK c64", SYRK, CUDA_C_32F, 64, 64, 4096, 1}, {"SYRK c64", SYRK, CUDA_C_32F, 512, 512, 4096, 1},
    {"SYRK c64", SYRK, CUDA_C_32F, 2560, 2560, 640, 1}, {"SYRK c64", SYRK, CUDA_C_32F, 4096, 4096, 4096, 1},
    F32(SYR2K, 64, 64, 1024), F32(SYR2K, 1921, 1921, 1024), F32(SYR2K, 2048, 2048, 512), F32(SYR2K, 4096, 4096, 512),
    F32(SYMM, 1280, 1280, 1280), F32(SYMM, 1024, 2048, 1024), F32(SYMM, 8192, 1024, 8192), F32(SYMM, 8192, 8192, 8192),
    F32(TRMM, 2560, 2560, 2560), F32(TRMM, 1024, 16384, 1024), F32(TRMM, 8192, 512, 8192), F32(TRMM, 4096, 4096, 4096),
    F32(TRMM, 8192, 8192, 8192),
    F32(TRSM, 256, 16384, 256), F32(TRSM, 512, 8192, 512), F32(TRSM, 1024, 16384, 1024), F32(TRSM, 1024, 1024, 1024),
    F32(TRSM, 2560, 2560, 2560), F32(TRSM, 8192, 512, 8192), F32(TRSM, 8192, 8192, 8192),
    F32(TRSM_RIGHT, 16384, 1024, 1024), F32(TRSM_RIGHT, 8192, 8192, 8192)};
/* clang-format on */

static cublasHandle_t handle;
static void *libraries[2], *a, *b, *c, **pointers; /* cuBLAS itself, then the drop-in */
static float *scalars;

#define MUST(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)
#define FUNCTION(name, side) ((__typeof__(name) *)dlsym(libraries[side], #name))

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Random f32, small enough that a triangle with a unit diagonal is well conditioned. Its halves are finite as bf16. */
static void *random_buffer(void) {
    static float values[PATTERN];
    char *buffer;
    for (int at = 0; at < PATTERN; at++) {
        unsigned bits;
        memcpy(&bits, &(float){(float)(drand48() - 0.5) / 32}, sizeof bits);
        bits &= ~0x4000u;
        memcpy(&values[at], &bits, sizeof bits);
    }
    MUST(cudaMalloc((void **)&buffer, BUFFER_BYTES + sizeof values));
    MUST(cudaMemcpy(buffer, values, sizeof values, cudaMemcpyDefault));
    for (size_t at = sizeof values; at < BUFFER_BYTES; at += sizeof values)
        MUST(cudaMemcpy(buffer + at, buffer, sizeof values, cudaMemcpyDefault));
    return buffer;
}

static int call(const row *x, int side) {
    static const float one[2] = {1, 0}, zero[2] = {0, 0};
    const int m = x->m, n = x->n, k = x->k;
    const cublasOperation_t plain = CUBLAS_OP_N;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    const bool is_bytes = x->type == CUDA_R_8I;
    switch (x->routine) {
    case GEMM:
        return FUNCTION(cublasGemmStridedBatchedEx, side)(
            handle, plain, plain, m, n, k, is_bytes ? (const void *)&(int){1} : one, a, x->type, m, (long long)m * k, b,
            x->type, k, (long long)k * n, zero, c, is_bytes ? CUDA_R_32I : x->type, m, (long long)m * n, x->batch,
            is_bytes ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    case POINTERS:
        return FUNCTION(cublasSgemmBatched, side)(handle, plain, plain, m, n, k, one, (void *)pointers, m,
                                                  (void *)&pointers[MOST_BATCH], k, zero,
                                                  (void *)(pointers + MOST_BATCH + MOST_BATCH), m, x->batch);
    case DEVICE_SCALARS:
        return FUNCTION(cublasSgemm_v2, side)(handle, plain, plain, m, n, k, scalars, a, m, b, k, scalars + 1, c, m);
    case SYRK:
        if (x->type == CUDA_C_32F)
            return FUNCTION(cublasCherk_v2, side)(handle, lower, plain, n, k, one, a, n, zero, c, n);
        return FUNCTION(cublasSsyrk_v2, side)(handle, lower, plain, n, k, one, a, n, one, c, n);
    case SYR2K: return FUNCTION(cublasSsyr2k_v2, side)(handle, lower, plain, n, k, one, a, n, b, n, one, c, n);
    case SYMM:
        return FUNCTION(cublasSsymm_v2, side)(handle, CUBLAS_SIDE_LEFT, lower, m, n, one, a, m, b, m, zero, c, m);
    case TRMM:
        return FUNCTION(cublasStrmm_v2, side)(handle, CUBLAS_SIDE_LEFT, lower, plain, CUBLAS_DIAG_UNIT, m, n, one, a, m,
                                              b, m, c, m);
    default:
        return FUNCTION(cublasStrsm_v2, side)(handle, x->routine == TRSM ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, lower,
                                              plain, CUBLAS_DIAG_UNIT, m, n, one, a, k, c, m);
    }
}

/* Seconds a call. */
static double burst(const row *x, int side, int calls) {
    MUST(cudaMemcpy(c, b, (size_t)x->m * (size_t)x->n * sizeof(float), cudaMemcpyDefault) || cudaDeviceSynchronize());
    const double start = now();
    for (int at = 0; at < calls; at++) MUST(call(x, side));
    MUST(cudaDeviceSynchronize());
    return (now() - start) / calls;
}

/* Between the two results' first elements, over their size. In bf16 that compares every other element. */
static double difference(const row *x) {
    static float results[2][SAMPLE];
    double apart = 0, size = 0;
    for (int side = 0; side < 2; side++) {
        burst(x, side, 1);
        MUST(cudaMemcpy(results[side], c, sizeof results[side], cudaMemcpyDefault));
    }
    if (x->type == CUDA_R_8I) return memcmp((char *)results[0], (char *)results[1], sizeof results[0]) != 0;
    for (int at = 0; at < SAMPLE; at++) apart += fabsf(results[0][at] - results[1][at]), size += fabsf(results[0][at]);
    return apart / size;
}

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static bool race(const row *x) {
    void *addresses[3][MOST_BATCH];
    for (size_t at = 0; at < MOST_BATCH; at++) {
        addresses[0][at] = (float *)a + at * x->m * x->k;
        addresses[1][at] = (float *)b + at * x->k * x->n;
        addresses[2][at] = (float *)c + at * x->m * x->n;
    }
    MUST(cudaMemcpy(pointers, addresses, sizeof addresses, cudaMemcpyDefault));
    cublasSetPointerMode(handle, x->routine == DEVICE_SCALARS ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
    const double apart = difference(x);
    const int calls = 1 + (int)(BURST_SECONDS / burst(x, 0, 1));
    const double once = burst(x, 0, calls);
    double ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) ratios[round] = burst(x, 0, calls) / burst(x, 1, calls);
    qsort(ratios, ROUNDS, sizeof *ratios, ascending);
    printf("| %s | %d of %dx%dx%d | %.3f | %.2fx | %.0e |\n", x->name, x->batch, x->m, x->n, x->k, 1e3 * once,
           ratios[ROUNDS / 2], apart);
    return apart <= (x->type == CUDA_R_16BF ? 1e-2 : 1e-4);
}

/* The calls are in aligned bf16, which takes the longest way to being passed on. Each has a D that cuBLAS refuses at
 * once, so that no launch is timed. */
static void time_passing_on(void) {
    enum { CALLS = 20000, SIDE = 4096 };
    const float one = 1, zero = 0;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t layouts[2];
    MUST(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
         cublasLtMatrixLayoutInit(&layouts[0], CUDA_R_16BF, 64, 64, 64) ||
         cublasLtMatrixLayoutInit(&layouts[1], CUDA_R_16BF, SIDE, SIDE, SIDE));
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
    puts("| function | n | added, us |\n|---|--:|--:|");
    for (int kind = 0; kind < 4; kind++) {
        double least[2] = {INFINITY, INFINITY};
        const int n = kind % 2 ? SIDE : 64;
        cublasLtMatrixLayout_t layout = &layouts[kind % 2];
        for (int round = 0; round < 10; round++) {
            __typeof__(cublasGemmEx) *gemm = FUNCTION(cublasGemmEx, round % 2);
            __typeof__(cublasLtMatmul) *matmul = FUNCTION(cublasLtMatmul, round % 2);
            const double start = now();
            for (int at = 0; at < CALLS && kind < 2; at++)
                gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &zero, a, CUDA_R_16BF, n, b, CUDA_R_16BF, n, &one, c,
                     CUDA_R_64F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
            for (int at = 0; at < CALLS && kind >= 2; at++)
                matmul((cublasLtHandle_t)handle, &operation, &one, a, layout, b, layout, &zero, NULL, layout, NULL,
                       layout, NULL, NULL, 0, NULL);
            least[round % 2] = fmin(least[round % 2], (now() - start) / CALLS);
        }
        printf("| `%s` | %d | %.2f |\n", kind < 2 ? "cublasGemmEx" : "cublasLtMatmul", n, 1e6 * (least[1] - least[0]));
    }
}

int main(int argc, char **argv) {
    Dl_info found;
    bool all_agree = true;
    MUST(cublasCreate(&handle) || !dladdr(cublasGetMathMode, &found));
    libraries[0] = dlopen(found.dli_fname, RTLD_LAZY);
    libraries[1] = RTLD_DEFAULT;
    MUST(!libraries[0] || FUNCTION(cublasGemmEx, 0) == FUNCTION(cublasGemmEx, 1));
    a = random_buffer(), b = random_buffer();
    MUST(cudaMalloc(&c, 2UL * BUFFER_BYTES) || cudaMalloc((void **)&pointers, sizeof(void *) * 3 * MOST_BATCH) ||
         cudaMalloc((void **)&scalars, 8));
    MUST(cudaMemcpy(scalars, (float[]){1, 0}, 8, cudaMemcpyDefault));
    if (argc == 2 && strcmp(argv[1], "passing") == 0) return time_passing_on(), 0;
    puts("| routine | sizes | cuBLAS, ms | speed | results differ by |\n|---|--:|--:|--:|--:|");
    for (size_t at = 0; at < sizeof rows / sizeof *rows; at++) {
        bool is_picked = argc < 2;
        for (int word = 1; word < argc; word++) is_picked |= strstr(rows[at].name, argv[word]) != NULL;
        if (is_picked) all_agree &= race(&rows[at]);
    }
    return !all_agree;
}
