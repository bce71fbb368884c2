/* cuBLAS, called directly with a workspace. */
#include <stdlib.h>

#include "common/report.h"
#include "cublas.h"
#include "device.h"
#include "loader.h"

/* From cublas_api.h. */
enum { NO_REDUCED_PRECISION_REDUCTION = 16, DEFAULT_ALGORITHM = -1 };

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

static tilemm_status multiply(const cublas *library, bench_contender *contender, const tilemm_problem *problem) {
    bench_cublas_call x;
    void *at[3];
    if (tilemm_type_size(problem->a.type) == 1 && problem->d.type != TILEMM_I32)
        return bench_refuse(contender, "no FP8");
    const tilemm_status stated = bench_cublas_call_of(contender, problem, &x, at);
    if (stated != TILEMM_OK) return stated;
    const void *one = bench_one((tilemm_type)problem->a.type);
    /* The flag narrows cuBLAS's choice of kernels. */
    int status = library->set_math_mode(library->handle, x.has_narrow_output ? NO_REDUCED_PRECISION_REDUCTION : 0);
    if (status) return bench_refuse(contender, "%s", library->status_name(status));
    if (x.batch == 1)
        status = library->gemm(library->handle, x.transposes[0], x.transposes[1], x.m, x.n, x.k, one, at[0],
                               x.input_type, x.leading[0], at[1], x.input_type, x.leading[1], bench_zero(), at[2],
                               x.output_type, x.m, x.compute_type, DEFAULT_ALGORITHM);
    else
        status = library->batched_gemm(library->handle, x.transposes[0], x.transposes[1], x.m, x.n, x.k, one, at[0],
                                       x.input_type, x.leading[0], x.batch_strides[0], at[1], x.input_type,
                                       x.leading[1], x.batch_strides[1], bench_zero(), at[2], x.output_type, x.m,
                                       x.batch_strides[2], x.batch, x.compute_type, DEFAULT_ALGORITHM);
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
    if (bench_arena_reserve(device, &library->workspace, BENCH_CUBLAS_WORKSPACE_BYTES, false) != TILEMM_OK)
        return false;
    const double began = cli_seconds();
    int version = 0, status = library->create(&library->handle);
    if (!status) status = library->set_stream(library->handle, device->info.native); /* this resets the workspace */
    if (!status)
        status = library->set_workspace(library->handle, library->workspace.memory, BENCH_CUBLAS_WORKSPACE_BYTES);
    if (!status) status = library->get_version(library->handle, &version);
    peer->start_seconds = cli_seconds() - began;
    if (status) bench_fail(TILEMM_ERROR_DEVICE, "cuBLAS did not start: %s", library->status_name(status));
    bench_print_cublas_version(peer, version);
    return status == 0;
}

bool bench_open_cublas(bench_device *device, const char *variable, bench_peer *peer) {
    void *file = bench_load_cublas(variable);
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
