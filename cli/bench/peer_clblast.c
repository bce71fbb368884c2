/* CLBlast, in f32 and f64. Its f16 product sums in f16, so it is no peer for ours. */
#include <stdio.h>

#include "device.h"
#include "loader.h"
#include "peer.h"

enum { ROW_MAJOR = 101, NOT_TRANSPOSED = 111, TRANSPOSED = 112 };

#define GEMM(name, scalar)                                                                                             \
    int (*(name))(int order, int transpose_a, int transpose_b, size_t m, size_t n, size_t k, scalar alpha, void *a,    \
                  size_t a_offset, size_t lda, void *b, size_t b_offset, size_t ldb, scalar beta, void *c,             \
                  size_t c_offset, size_t ldc, void **queue, void **event)
#define BATCHED_GEMM(name, scalar)                                                                                     \
    int (*(name))(int order, int transpose_a, int transpose_b, size_t m, size_t n, size_t k, scalar alpha, void *a,    \
                  size_t a_offset, size_t lda, size_t a_stride, void *b, size_t b_offset, size_t ldb, size_t b_stride, \
                  scalar beta, void *c, size_t c_offset, size_t ldc, size_t c_stride, size_t batch, void **queue,      \
                  void **event)

typedef struct {
    GEMM(sgemm, float);
    GEMM(dgemm, double);
    BATCHED_GEMM(batched_sgemm, float);
    BATCHED_GEMM(batched_dgemm, double);
    int (*clear_cache)(void);
} clblast;

static const bench_symbol symbols[] = {
    {"CLBlastSgemm", offsetof(clblast, sgemm)},
    {"CLBlastDgemm", offsetof(clblast, dgemm)},
    {"CLBlastSgemmStridedBatched", offsetof(clblast, batched_sgemm)},
    {"CLBlastDgemmStridedBatched", offsetof(clblast, batched_dgemm)},
    {"CLBlastClearCache", offsetof(clblast, clear_cache)},
    {NULL, 0},
};

static int multiply(const clblast *library, void *queue, const tilemm_problem *p) {
    const bench_blas_view a = bench_blas_view_of(&p->a, p->k), b = bench_blas_view_of(&p->b, p->n);
    const int a_how = a.by_columns ? TRANSPOSED : NOT_TRANSPOSED, b_how = b.by_columns ? TRANSPOSED : NOT_TRANSPOSED;
#define CALL(gemm)                                                                                                     \
    gemm(ROW_MAJOR, a_how, b_how, p->m, p->n, p->k, 1, p->a.data, p->a.offset, a.leading, p->b.data, p->b.offset,      \
         b.leading, 0, p->d.data, p->d.offset, p->n, &queue, NULL)
#define CALL_BATCHED(gemm)                                                                                             \
    gemm(ROW_MAJOR, a_how, b_how, p->m, p->n, p->k, 1, p->a.data, p->a.offset, a.leading, p->a.batch_stride,           \
         p->b.data, p->b.offset, b.leading, p->b.batch_stride, 0, p->d.data, p->d.offset, p->n, p->d.batch_stride,     \
         p->batch, &queue, NULL)
    if (p->batch == 1) return p->a.type == TILEMM_F32 ? CALL(library->sgemm) : CALL(library->dgemm);
    return p->a.type == TILEMM_F32 ? CALL_BATCHED(library->batched_sgemm) : CALL_BATCHED(library->batched_dgemm);
}

static tilemm_status run(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    if (problem->a.type != TILEMM_F32 && problem->a.type != TILEMM_F64)
        return bench_refuse(contender, "not used for %s", tilemm_type_name(problem->a.type));
    if (problem->a.flags & TILEMM_HOST) return bench_refuse(contender, "no host operands");
    const int status = multiply(contender->state, device->info.native, problem);
    return status ? bench_refuse(contender, "status %d", status) : TILEMM_OK;
}

/* Left to the end of the process, its cache may outlive the OpenCL driver. */
static void close_clblast(bench_device *device, void *state) {
    (void)device;
    ((const clblast *)state)->clear_cache();
}

bool bench_open_clblast(bench_device *device, const char *variable, bench_peer *peer) {
    static const char *const names[] = {"libclblast.so.1", "$CONDA_PREFIX/lib/libclblast.so.1", NULL};
    static clblast library;
    (void)device;
    void *file = bench_load_library(variable, names);
    if (!file || !bench_load_symbols(file, symbols, &library)) return false;
    bench_library_version(file, peer->version, sizeof peer->version);
    peer->run = run;
    peer->state = &library;
    peer->close = close_clblast;
    return true;
}
