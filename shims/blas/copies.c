#include "blas/copies.h"

#include <stdlib.h>

typedef struct {
    char *original, *copy;
    size_t lines, line_bytes, pitch_bytes;
} stand_in;

/* Points `matrix` at a packed copy of itself. False if there is no memory for one. */
static bool make_stand_in(tilemm_matrix *matrix, int64_t rows, int64_t cols, stand_in *made) {
    const bool by_rows = matrix->col_stride == 1 && (matrix->row_stride > 1 || cols == 1);
    const size_t element_bytes = tilemm_type_size(matrix->type), width = (size_t)(by_rows ? cols : rows);
    int64_t *leading = by_rows ? &matrix->row_stride : &matrix->col_stride;
    *made = (stand_in){.original = matrix->data, .lines = (size_t)(by_rows ? rows : cols)};
    size_t span_bytes;
    if (__builtin_mul_overflow(*leading, element_bytes, &made->pitch_bytes) ||
        __builtin_mul_overflow(made->pitch_bytes, made->lines, &span_bytes) || span_bytes > PTRDIFF_MAX / 32)
        return false;
    made->line_bytes = width * element_bytes;
    made->copy = malloc(made->lines * made->line_bytes);
    if (!made->copy) return false;
    for (size_t line = 0; line < made->lines; line++)
        memcpy(made->copy + line * made->line_bytes, made->original + line * made->pitch_bytes, made->line_bytes);
    matrix->data = made->copy;
    *leading = (int64_t)width;
    return true;
}

static bool copy_inputs(const shim_call *call, tilemm_problem *problem, stand_in *a, stand_in *b) {
    if (!make_stand_in(&problem->a, problem->m, problem->k, a)) return false;
    if (call->routine != SHIM_syrk && call->routine != SHIM_herk)
        return make_stand_in(&problem->b, problem->k, problem->n, b);
    problem->b = tilemm_transposed(call->routine == SHIM_herk ? tilemm_conjugated(problem->a) : problem->a);
    return true;
}

const char *blas_run_on_copies(const shim_call *call, tilemm_problem problem, blas_verdict *verdict) {
    stand_in a = {0}, b = {0}, c = {0};
    const char *failure = "its matrices overlap, are misaligned or are absurdly large, and could not be copied";
    if (make_stand_in(&problem.d, problem.m, problem.n, &c) &&
        (!blas_reads_inputs(&problem) || copy_inputs(call, &problem, &a, &b))) {
        if (problem.c.type) problem.c = problem.d;
        failure = blas_route(call, &problem, BLAS_NO_RIVAL, verdict) == TILEMM_OK ? NULL : tilemm_last_error();
    }
    for (size_t line = 0; !failure && line < c.lines; line++)
        memcpy(c.original + line * c.pitch_bytes, c.copy + line * c.line_bytes, c.line_bytes);
    free(a.copy);
    free(b.copy);
    free(c.copy);
    return failure;
}
