/* cuBLAS, called directly with a workspace. Sums keep 32 bits or more, and TF32 is used only when it is asked for. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/report.h"
#include "device.h"
#include "loader.h"
#include "peer.h"

enum { WORKSPACE_BYTES = 64 << 20 };

/* From cublas_api.h and library_types.h. */
enum { NO_REDUCED_PRECISION_REDUCTION = 16, DEFAULT_ALGORITHM = -1 };
enum { COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72, COMPUTE_TF32 = 77 };
enum { R_32F = 0, R_64F = 1, R_16F = 2, R_8I = 3, C_32F = 4, C_64F = 5, R_32I = 10, R_16BF = 14 };

static const struct {
    int data, compute; /* no compute type: not an input that cuBLAS takes */
} types[BENCH_MOST_TYPES] = {
    [TILEMM_F64] = {R_64F, COMPUTE_64F},   [TILEMM_F32] = {R_32F, COMPUTE_32F},  [TILEMM_F16] = {R_16F, COMPUTE_32F},
    [TILEMM_BF16] = {R_16BF, COMPUTE_32F}, [TILEMM_I8] = {R_8I, COMPUTE_32I},    [TILEMM_I32] = {R_32I, 0},
    [TILEMM_C64] = {C_32F, COMPUTE_32F},   [TILEMM_C128] = {C_64F, COMPUTE_64F},
};

typedef struct {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*get_version)(void *handle, int *version);
    int (*set_stream)(void *handle, void *stream);
    int (*set_workspace)(void *handle, void *memory, size_t bytes);
    int (*set_math_mode)(void *handle, int mode);
    const char *(*status_name)(int status);
    int (*gemm)(void *handle, int transpose_a, int transpose_b, int m, int n, int k, const void *alpha, const void *a,
                int a_type, int lda, const void *b, int b_type, int ldb, const void *beta, void *c, int c_type, int ldc,
                int compute, int algorithm);
    int (*batched_gemm)(void *handle, int transpose_a, int transpose_b, int m, int n, int k, const void *alpha,
                        const void *a, int a_type, int lda, long long a_stride, const void *b, int b_type, int ldb,
                        long long b_stride, const void *beta, void *c, int c_type, int ldc, long long c_stride,
                        int batch, int compute, int algorithm);
    void *handle;
    bench_arena workspace, copies[3];
} cublas;

static const bench_symbol symbols[] = {
    {"cublasCreate_v2", offsetof(cublas, create)},
    {"cublasDestroy_v2", offsetof(cublas, destroy)},
    {"cublasGetVersion_v2", offsetof(cublas, get_version)},
    {"cublasSetStream_v2", offsetof(cublas, set_stream)},
    {"cublasSetWorkspace_v2", offsetof(cublas, set_workspace)},
    {"cublasSetMathMode", offsetof(cublas, set_math_mode)},
    {"cublasGetStatusName", offsetof(cublas, status_name)},
    {"cublasGemmEx", offsetof(cublas, gemm)},
    {"cublasGemmStridedBatchedEx", offsetof(cublas, batched_gemm)},
    {NULL, 0},
};

static const char *const library_names[] = {
    "libcublas.so.13",
    "libcublas.so.12",
    "libcublas.so.11",
    "$CUDA_HOME/lib64/libcublas.so.??",
    "$CUDA_PATH/lib64/libcublas.so.??",
    "/usr/local/cuda*/lib64/libcublas.so.??",
    "/opt/cuda/lib64/libcublas.so.??",
    "$CONDA_PREFIX/lib/libcublas.so.??",
    "$VIRTUAL_ENV/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    "$HOME/.local/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    "/usr/local/lib/python3*/*-packages/nvidia/*/lib/libcublas.so.??",
    "/opt/*/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    "/opt/*/.venv/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    NULL,
};

/* cuBLAS stores by columns, so it computes the transpose of D, with B first. */
static tilemm_status multiply(const cublas *library, bench_contender *contender, const tilemm_problem *p) {
    const bench_blas_view a = bench_blas_view_of(&p->a, p->m, p->k), b = bench_blas_view_of(&p->b, p->k, p->n);
    void *d = bench_blas_view_of(&p->d, p->m, p->n).address;
    const int m = (int)p->m, n = (int)p->n, k = (int)p->k, in = types[p->a.type].data, out = types[p->d.type].data;
    const bool tf32 = p->accuracy == TILEMM_ACCURACY_TF32 && (p->a.type == TILEMM_F32 || p->a.type == TILEMM_C64);
    const int compute = tf32 ? COMPUTE_TF32 : types[p->a.type].compute;
    const void *one = bench_one((tilemm_type)p->a.type);
    /* Only 16-bit results can be reduced in too few bits, and the flag narrows cuBLAS's choice of kernels. */
    const bool is_half = p->d.type == TILEMM_F16 || p->d.type == TILEMM_BF16;
    int status = library->set_math_mode(library->handle, is_half ? NO_REDUCED_PRECISION_REDUCTION : 0);
    if (status) return bench_refuse(contender, "%s", library->status_name(status));
    if (p->batch == 1)
        status = library->gemm(library->handle, b.by_columns, a.by_columns, n, m, k, one, b.address, in, (int)b.leading,
                               a.address, in, (int)a.leading, bench_zero(), d, out, n, compute, DEFAULT_ALGORITHM);
    else
        status = library->batched_gemm(library->handle, b.by_columns, a.by_columns, n, m, k, one, b.address, in,
                                       (int)b.leading, p->b.batch_stride, a.address, in, (int)a.leading,
                                       p->a.batch_stride, bench_zero(), d, out, n, p->d.batch_stride, (int)p->batch,
                                       compute, DEFAULT_ALGORITHM);
    return status == 0 ? TILEMM_OK : bench_refuse(contender, "%s", library->status_name(status));
}

/* What a program with host operands would do: copy A and B, multiply, and copy D back. */
static tilemm_status multiply_copies(bench_device *device, cublas *library, bench_contender *contender,
                                     const tilemm_problem *problem) {
    tilemm_problem copy = *problem;
    tilemm_matrix *matrices[3] = {&copy.a, &copy.b, &copy.d};
    tilemm_status status = TILEMM_OK;
    size_t bytes = 0;
    for (int i = 0; i < 3 && status == TILEMM_OK; i++) {
        bytes = (size_t)(copy.batch * matrices[i]->batch_stride) * tilemm_type_size(matrices[i]->type);
        status = bench_arena_reserve(device, &library->copies[i], bytes, false);
        if (status == TILEMM_OK && i < 2)
            status = bench_arena_write(device, &library->copies[i], 0, matrices[i]->data, bytes);
        matrices[i]->data = library->copies[i].memory;
    }
    if (status != TILEMM_OK) return bench_refuse(contender, "%s", bench_last_error());
    status = multiply(library, contender, &copy);
    if (status != TILEMM_OK) return status;
    status = bench_arena_read(device, &library->copies[2], 0, problem->d.data, bytes);
    return status == TILEMM_OK ? status : bench_refuse(contender, "%s", bench_last_error());
}

static tilemm_status run(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    if (!types[problem->a.type].compute) return bench_refuse(contender, "no %s", tilemm_type_name(problem->a.type));
    if (problem->m > INT_MAX || problem->n > INT_MAX || problem->k > INT_MAX || problem->batch > INT_MAX)
        return bench_refuse(contender, "a size needs more than 31 bits");
    if (problem->a.flags & TILEMM_HOST) return multiply_copies(device, contender->state, contender, problem);
    return multiply(contender->state, contender, problem);
}

static void close_cublas(bench_device *device, void *state) {
    cublas *library = state;
    if (library->handle) library->destroy(library->handle);
    bench_arena_release(device, &library->workspace);
    for (int i = 0; i < 3; i++) bench_arena_release(device, &library->copies[i]);
    free(library);
}

static bool start(bench_device *device, cublas *library, bench_peer *peer) {
    if (bench_arena_reserve(device, &library->workspace, WORKSPACE_BYTES, false) != TILEMM_OK) return false;
    const double began = cli_seconds();
    int version = 0, status = library->create(&library->handle);
    if (!status) status = library->set_stream(library->handle, device->info.native); /* this resets the workspace */
    if (!status) status = library->set_workspace(library->handle, library->workspace.memory, WORKSPACE_BYTES);
    if (!status) status = library->get_version(library->handle, &version);
    peer->start_seconds = cli_seconds() - began;
    if (status) bench_fail(TILEMM_ERROR_DEVICE, "cuBLAS did not start: %s", library->status_name(status));
    snprintf(peer->version, sizeof peer->version, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    return status == 0;
}

bool bench_open_cublas(bench_device *device, const char *variable, bench_peer *peer) {
    void *file = bench_load_library(variable, library_names);
    cublas *library = file ? calloc(1, sizeof *library) : NULL;
    if (!library) return false;
    if (!bench_load_symbols(file, symbols, library) || !start(device, library, peer)) {
        close_cublas(device, library);
        return false;
    }
    peer->has_tf32 = true;
    peer->run = run;
    peer->state = library;
    peer->close = close_cublas;
    return true;
}
