/* The scales and zero points of a quantised product: reading them from a problem, and keeping them right as a job is
 * folded, turned and cut. */
#ifndef TM_SCALING_H
#define TM_SCALING_H

#include "base/arithmetic.h"
#include "base/nibbles.h"
#include "base/types.h"
#include "job/operand.h"

/* The longest side of a quantised matrix. Kernels find blocks by dividing in 31 bits. */
enum { TM_MOST_QUANTISED_SIDE = 1 << 29 };

/* Sets the job's `is_quantised` and its scalings, from a problem whose sizes and matrices the job already has. */
tilemm_status tm_read_scalings(const tilemm_problem *problem, tm_job *job);

/* The same for one matrix of `values`, as they lie. `name` is the scaling's, for messages. */
tilemm_status tm_read_scaling(const char *name, const tilemm_scaling *given, int32_t values, tm_shape shape,
                              tm_scaling *scaling);

/* For a job that is not yet turned: its scales and zero points are there, and apart from D and the workspace. */
tilemm_status tm_check_scaling_places(const tm_job *job, bool needs_data);

tilemm_status tm_check_four_bits(const char *name, const tilemm_matrix *matrix);

/* How many blocks a matrix of this shape has. */
tm_shape tm_count_blocks(const tm_scaling *scaling, tm_shape shape);

/* Adds the offsets in. */
void tm_tidy_scaling(tm_scaling *scaling);

tm_scaling tm_transposed_scaling(tm_scaling scaling);

/* For the panel that starts at this batch, row and column of the job. */
void tm_move_scalings(tm_job *job, int64_t batch, int64_t row, int64_t col);

static inline bool tm_has_nibbles(const tilemm_matrix *matrix) { return TM_HAS_NIBBLES(matrix->flags); }
static inline bool tm_is_weights_only(const tm_job *job) { return job->is_quantised && tm_element_bytes(&job->a) > 1; }
static inline bool tm_scales_vary_along_k(const tm_scaling *scaling) { return scaling->scale.col_stride != 0; }
static inline bool tm_has_zeros(const tm_job *job) { return job->a_scaling.zero.type || job->b_scaling.zero.type; }

/* Whether the scales go with each value, and not with the finished sums. */
static inline bool tm_scales_apply_first(const tm_scaling *scaling) {
    return tm_scales_vary_along_k(scaling) || scaling->scale.type == TILEMM_E8M0;
}

/* For a tidy matrix. */
static inline bool tm_is_by_columns(const tilemm_matrix *matrix) {
    return matrix->row_stride && (!matrix->col_stride || tm_abs(matrix->row_stride) < tm_abs(matrix->col_stride));
}

/* The element of `scale` or of `zero` that belongs to this one of the values. */
static inline int64_t tm_block_index(const tm_scaling *scaling, const tilemm_matrix *of, int64_t batch, int64_t row,
                                     int64_t col) {
    return batch * of->batch_stride + (scaling->first_row + row) / scaling->block_rows * of->row_stride +
           (scaling->first_col + col) / scaling->block_cols * of->col_stride;
}

#endif
