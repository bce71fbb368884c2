#include "job/canonical.h"

#include "base/arithmetic.h"
#include "base/types.h"
#include "job/scaling.h"

void tm_tidy_matrix(tilemm_matrix *matrix, tm_shape shape, bool takes_pointers) {
    if (matrix->offset && tm_is_pointer(matrix, takes_pointers)) {
        if (matrix->data) matrix->data = (char *)matrix->data + matrix->offset * tm_element_bytes(matrix);
        matrix->offset = 0;
    }
    if (!tm_is_complex(matrix->type)) matrix->flags &= ~(uint32_t)TILEMM_CONJUGATE;
    if (shape.rows == 1) matrix->row_stride = 0;
    if (shape.cols == 1) matrix->col_stride = 0;
    if (shape.batch == 1) matrix->batch_stride = 0;
}

void tm_tidy_operands(tm_job *job, bool takes_pointers) {
    TM_FOR_EACH_OPERAND (operand)
        tm_tidy_matrix(tm_editable_matrix_of(job, operand), tm_whole_shape_of(job, operand), takes_pointers);
    if (tm_whole_shape_of(job, TM_D).cols == 1) job->d.col_stride = 1;
}

static void mark_as_whole(tm_job *job) {
    job->whole_m = job->m;
    job->whole_n = job->n;
    job->whole_batch = job->batch;
}

static bool continues_rows(const tilemm_matrix *matrix, int64_t m) {
    return m == 1 || matrix->batch_stride == m * matrix->row_stride;
}

static void fold_matrix(tilemm_matrix *matrix, int64_t m) {
    if (m == 1) matrix->row_stride = matrix->batch_stride;
    matrix->batch_stride = 0;
}

static bool scalings_fold(const tm_job *job) {
    const tm_scaling *a = &job->a_scaling, *b = &job->b_scaling;
    const bool blocks_go_on = a->block_rows == 1 || !(a->scale.row_stride | a->zero.row_stride);
    return !(b->scale.batch_stride | b->zero.batch_stride) && blocks_go_on && continues_rows(&a->scale, job->m) &&
           continues_rows(&a->zero, job->m) && job->batch <= TM_MOST_QUANTISED_SIDE / job->m;
}

/* Products that share B are one taller product, if each one's rows go on where the last one's end. */
static bool fold_batch(tm_job *job) {
    const int64_t m = job->m;
    if (job->groups.ends || job->rows) return false;
    if (job->batch == 1 || job->b.batch_stride != 0 || !continues_rows(&job->a, m) || !continues_rows(&job->c, m) ||
        !continues_rows(&job->bias, m) || !continues_rows(&job->d, m) || (job->is_quantised && !scalings_fold(job)))
        return false;
    fold_matrix(&job->a_scaling.scale, m);
    fold_matrix(&job->a_scaling.zero, m);
    fold_matrix(&job->a, m);
    fold_matrix(&job->c, m);
    fold_matrix(&job->bias, m);
    fold_matrix(&job->d, m);
    job->m *= job->batch;
    job->batch = 1;
    return true;
}

void tm_turn(tm_job *job) {
    const tilemm_matrix a = job->a;
    const tm_scaling a_scaling = job->a_scaling;
    const int64_t m = job->m, whole_m = job->whole_m;
    job->is_turned = !job->is_turned;
    job->triangle = tm_transposed_triangle(job->triangle);
    job->m = job->n;
    job->n = m;
    job->a = tilemm_transposed(job->b);
    job->b = tilemm_transposed(a);
    job->a_scaling = job->b_scaling;
    job->b_scaling = a_scaling;
    job->c = tilemm_transposed(job->c);
    job->bias = tilemm_transposed(job->bias);
    job->d = tilemm_transposed(job->d);
    if (job->m == 1) job->d.row_stride = 0;
    job->whole_m = job->whole_n;
    job->whole_n = whole_m;
}

/* If D is by columns, D' = B' A' is by rows. */
static void turn_to_rows(tm_job *job) {
    const bool by_columns = job->m > 1 && (job->n == 1 || tm_abs(job->d.row_stride) < tm_abs(job->d.col_stride));
    if (!by_columns || job->batch_invariant || tm_is_extended(job)) return;
    if (!tm_is_weights_only(job) && !tm_has_nibbles(&job->b)) tm_turn(job);
}

void tm_canonicalise(tm_job *job, bool takes_pointers) {
    job->is_turned = false;
    mark_as_whole(job);
    tm_tidy_operands(job, takes_pointers);
    if (job->is_quantised) {
        tm_tidy_scaling(&job->a_scaling);
        tm_tidy_scaling(&job->b_scaling);
    }
    fold_batch(job);
    turn_to_rows(job);
    if (fold_batch(job)) turn_to_rows(job); /* a batch that shared A shares B once it is turned */
    mark_as_whole(job);
}
