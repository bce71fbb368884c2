#include "ladder/plain.h"

#include <limits.h>

#include "base/arithmetic.h"

enum { MOST_BLOCKS_Y = 65535, LONGEST_SIDE = INT_MAX - 1024 };

static bool is_dense(const tilemm_matrix *matrix, int64_t rows, int64_t columns) {
    if (!rows || !columns) return true;
    return (rows == 1 || matrix->row_stride == columns) && (columns == 1 || matrix->col_stride == 1);
}

static bool is_by_rows(const tm_job *job) {
    return is_dense(&job->a, job->m, job->k) && is_dense(&job->b, job->k, job->n) && is_dense(&job->d, job->m, job->n);
}

/* The core turns a single column of D into a row, and leaves a batch-invariant job by columns. This undoes either. */
static tm_job turned_to_rows(const tm_job *job) {
    tm_job turned = *job;
    if (is_by_rows(job)) return turned;
    turned.m = job->n;
    turned.n = job->m;
    turned.a = tilemm_transposed(job->b);
    turned.b = tilemm_transposed(job->a);
    turned.d = tilemm_transposed(job->d);
    return turned;
}

const char *tm_ladder_objection(const tm_job *job) {
    const tm_job plain = turned_to_rows(job);
    const bool alpha_is_one = job->d.type == TILEMM_I32 ? (uint32_t)job->alpha.integer == 1 : job->alpha.real == 1;
    if ((job->k && !alpha_is_one) || job->c.type || job->bias.type || job->activation)
        return "computes only A B: no alpha, beta, bias or activation";
    if (!is_by_rows(&plain)) return "needs A, B and D dense, and all by rows or all by columns";
    return plain.n > LONGEST_SIDE || plain.k > LONGEST_SIDE ? "counts n and k in 31 bits" : NULL;
}

bool tm_ladder_get_launch(const tm_job *job, int side, int64_t index, tm_ladder_launch *launch) {
    const tm_job plain = turned_to_rows(job);
    const int64_t panel_rows = (int64_t)MOST_BLOCKS_Y * side, panels = tm_divide_up(plain.m, panel_rows);
    const int64_t batch = index / panels, top = index % panels * panel_rows, rows = tm_min(panel_rows, plain.m - top);
    *launch = (tm_ladder_launch){.data = {plain.a.data, plain.b.data, plain.d.data},
                                 .offsets = {plain.a.offset + batch * plain.a.batch_stride + top * plain.k,
                                             plain.b.offset + batch * plain.b.batch_stride,
                                             plain.d.offset + batch * plain.d.batch_stride + top * plain.n},
                                 .m = (int)rows,
                                 .n = (int)plain.n,
                                 .k = (int)plain.k,
                                 .blocks_x = (unsigned)tm_divide_up(plain.n, side),
                                 .blocks_y = (unsigned)tm_divide_up(rows, side)};
    return batch < plain.batch;
}
