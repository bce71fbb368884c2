/* Finds how large the integers of A and B are, to the next power of two. */
#include <stdatomic.h>

#include "base/arithmetic.h"
#include "base/threads.h"
#include "cpu/finish.h"
#include "cpu/limbs.h"

enum { TASK_ELEMENTS = 8192, THREAD_ELEMENTS = 65536 };

static uint64_t bound_of_type(int32_t type) { return UINT64_C(1) << (tm_types[type].bits - (type != TILEMM_U8)); }

tm_bounds tm_bounds_of_types(const tm_job *job) {
    return (tm_bounds){bound_of_type(job->a.type), bound_of_type(job->b.type)};
}

/* Marks each bit that differs from the one below it. If the highest mark is bit h, the values lie in [-2^h, 2^h). */
static inline uint64_t marks_of(const char *line, int32_t type, int64_t stride, int64_t count) {
    uint64_t wide = 0;
    uint32_t narrow = 0;
    const uint64_t *longs = (const uint64_t *)line;
    const uint32_t *words = (const uint32_t *)line;
    if (type == TILEMM_I64)
        for (int64_t i = 0; i < count; i++) wide |= longs[i * stride] ^ longs[i * stride] << 1;
    else
        for (int64_t i = 0; i < count; i++) narrow |= words[i * stride] ^ words[i * stride] << 1;
    return wide | narrow;
}

/* The distinct elements of an operand, as rows along its shortest stride. */
typedef struct {
    tilemm_matrix matrix;
    int64_t batch, rows, cols, task_rows;
    uint64_t large; /* from here on, the bound is as good as the type's */
    _Atomic int64_t next_row;
    _Atomic uint64_t marks;
} scan;

static void scan_rows(void *context, int thread, int threads) {
    (void)thread;
    (void)threads;
    scan *work = context;
    const tilemm_matrix *matrix = &work->matrix;
    const int64_t all_rows = work->batch * work->rows;
    for (int64_t first;
         work->marks < work->large && (first = atomic_fetch_add(&work->next_row, work->task_rows)) < all_rows;) {
        uint64_t marks = 0;
        int64_t batch = first / work->rows, row = first % work->rows;
        for (int64_t left = tm_min(work->task_rows, all_rows - first); left > 0 && marks < work->large; left--) {
            const char *line = tm_address(matrix, batch, row, 0);
            marks |= matrix->col_stride == 1 ? marks_of(line, matrix->type, 1, work->cols)
                                             : marks_of(line, matrix->type, matrix->col_stride, work->cols);
            if (++row == work->rows) row = 0, batch++;
        }
        atomic_fetch_or(&work->marks, marks);
    }
}

static uint64_t scan_bound(const tm_job *job, tilemm_matrix matrix, int64_t rows, int64_t cols) {
    const uint64_t most = bound_of_type(matrix.type);
    if (tm_is_byte(matrix.type)) return most;
    if (!matrix.row_stride) rows = 1;
    if (!matrix.col_stride) cols = 1;
    const bool by_columns = rows > 1 && (cols == 1 || tm_abs(matrix.row_stride) < tm_abs(matrix.col_stride));
    scan work = {.matrix = by_columns ? tilemm_transposed(matrix) : matrix,
                 .batch = matrix.batch_stride ? job->batch : 1,
                 .rows = by_columns ? cols : rows,
                 .cols = by_columns ? rows : cols,
                 .large = (job->modulus && job->modulus < most ? job->modulus : most) / 2};
    work.task_rows = tm_divide_up(TASK_ELEMENTS, work.cols);
    const double threads = (double)work.batch * (double)rows * (double)cols / THREAD_ELEMENTS;
    tm_share(threads < job->threads ? (int)threads : job->threads, scan_rows, &work);
    return work.marks < work.large ? UINT64_C(1) << (63 - __builtin_clzll(work.marks | 1)) : most;
}

tm_bounds tm_scan_bounds(const tm_job *job) {
    return (tm_bounds){scan_bound(job, job->a, job->m, job->k), scan_bound(job, job->b, job->k, job->n)};
}
