/* Canonical jobs for tests that call the CPU's planner and blocking directly. */
#ifndef CPU_JOBS_H
#define CPU_JOBS_H

#include "base/types.h"
#include "cpu/plan.h"

static inline int64_t draw(int64_t count) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int64_t)((state >> 24) % (uint64_t)count);
}

static inline tilemm_matrix dense(tilemm_type type, int64_t rows, int64_t cols, bool by_columns) {
    tilemm_matrix matrix = by_columns ? tilemm_by_columns(NULL, type, rows) : tilemm_by_rows(NULL, type, cols);
    matrix.batch_stride = rows * cols;
    return matrix;
}

/* D = A B, without data. `layout` is "NN", "NT", "TN" or "TT". */
static inline tm_job job_of(tilemm_type type, int64_t m, int64_t n, int64_t k, const char *layout) {
    return (tm_job){.m = m,
                    .n = n,
                    .k = k,
                    .batch = 1,
                    .a = dense(type, m, k, layout[0] == 'T'),
                    .b = dense(type, k, n, layout[1] == 'T'),
                    .d = dense(tm_is_byte(type) ? TILEMM_I32 : type, m, n, false),
                    .alpha = {1, 0, 1},
                    .whole_m = m,
                    .whole_n = n,
                    .whole_batch = 1,
                    .threads = 1};
}

static inline const char *any_layout(void) {
    static const char *const layouts[] = {"NN", "NT", "TN", "TT"};
    return layouts[draw(4)];
}

static inline tilemm_type any_type(void) { return (tilemm_type)(TILEMM_F64 + draw(TILEMM_C128)); }

#endif
