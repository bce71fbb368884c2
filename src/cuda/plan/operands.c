#include "cuda/plan/operands.h"

#include "base/arithmetic.h"
#include "base/types.h"

/* What both vector loads and TMA accept. */
static bool suits_vectors(const tilemm_matrix *matrix, int64_t inner, int64_t outer, int64_t outer_stride) {
    const int64_t bytes = tm_element_bytes(matrix), longest_stride = (INT64_C(1) << 39) / 16;
    const uint64_t all = (uintptr_t)matrix->data | (uint64_t)(outer_stride | matrix->batch_stride) * (uint64_t)bytes;
    return all % 16 == 0 && (outer == 1 || outer_stride >= inner) && outer_stride < longest_stride &&
           matrix->batch_stride >= 0 && matrix->batch_stride < longest_stride;
}

/* The strides of a single row or a single k mean nothing. A panel keeps the whole's strides, and runs as it does. */
static bool is_k_major(const tm_operand *x, int64_t whole_mn, int64_t k) {
    if (whole_mn == 1 || k == 1) return whole_mn == 1;
    return x->mn_stride == 0 || (x->k_stride != 0 && tm_abs(x->k_stride) <= tm_abs(x->mn_stride));
}

/* `rows` has the rows as its rows. */
static tm_operand operand_of(tilemm_matrix rows, int64_t mn_size, int64_t whole_mn, int64_t k) {
    tm_operand x = {rows.data, rows.row_stride, rows.col_stride, rows.batch_stride, rows.type, rows.flags};
    if (is_k_major(&x, whole_mn, k)) {
        if (k == 1) x.k_stride = 1;
        x.flags |= TM_K_MAJOR;
        x.flags |= x.k_stride == 1 && suits_vectors(&rows, k, whole_mn, x.mn_stride) ? TM_VECTORS : 0;
    } else {
        x.flags |= x.mn_stride == 1 && suits_vectors(&rows, mn_size, k, x.k_stride) ? TM_VECTORS : 0;
    }
    return x;
}

tm_operand tm_operand_a(const tm_job *job) {
    return job->rows ? operand_of(job->a, job->a_rows, job->a_rows, job->k)
                     : operand_of(job->a, job->m, job->whole_m, job->k);
}

tm_operand tm_operand_b(const tm_job *job) {
    return operand_of(tilemm_transposed(job->b), job->n, job->whole_n, job->k);
}

tm_view tm_view_of(const tilemm_matrix *matrix, int64_t rows, int64_t cols) {
    tm_view view = {matrix->data,         matrix->row_stride, matrix->col_stride,
                    matrix->batch_stride, matrix->type,       matrix->flags};
    if (view.type && view.col_stride == 1 && suits_vectors(matrix, cols, view.row_stride ? rows : 1, view.row_stride))
        view.flags |= TM_VECTORS;
    return view;
}

static tm_view view_of(const tm_job *job, const tilemm_matrix *matrix) { return tm_view_of(matrix, job->m, job->n); }

tm_blocks tm_blocks_of(const tm_scaling *scaling, const tilemm_matrix *of) {
    return (tm_blocks){{of->data, of->row_stride, of->col_stride, of->batch_stride, of->type, 0},
                       tm_make_divisor((uint32_t)scaling->block_rows),
                       tm_make_divisor((uint32_t)scaling->block_cols),
                       (uint32_t)scaling->first_row,
                       (uint32_t)scaling->first_col};
}

tm_factor tm_factor_of(tm_scalar scalar, int32_t type) {
    if (tm_is_integer(type))
        return (tm_factor){.i64 = (uint64_t)scalar.integer}; /* little-endian: i32 is its low half */
    if (tm_sums_in_f64(type)) return (tm_factor){.f64 = {scalar.real, scalar.imag}};
    return (tm_factor){.f32 = {(float)scalar.real, (float)scalar.imag}};
}

tm_epilogue tm_epilogue_of(const tm_job *job) {
    return (tm_epilogue){.c = view_of(job, &job->c),
                         .d = tm_view_of(&job->d, job->m, job->gate ? job->n / 2 : job->n),
                         .bias = view_of(job, &job->bias),
                         .alpha = tm_factor_of(job->alpha, job->d.type),
                         .beta = tm_factor_of(job->beta, job->d.type),
                         .activation = (int32_t)job->activation};
}

static int64_t offset_bytes(const tilemm_matrix *matrix) { return matrix->offset * tm_element_bytes(matrix); }

tm_combine tm_combine_of(const tm_job *job) {
    return (tm_combine){job->m,
                        job->n,
                        view_of(job, &job->a),
                        tm_epilogue_of(job),
                        {offset_bytes(&job->a), offset_bytes(&job->c), offset_bytes(&job->bias), offset_bytes(&job->d)},
                        job->alpha_pointer,
                        .beta = job->beta_pointer,
                        .is_below_diagonal = job->triangle == TM_LOWER_TRIANGLE,
                        .is_above_diagonal = job->triangle == TM_UPPER_TRIANGLE};
}
