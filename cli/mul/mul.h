/* The parts of `tilemm mul`. */
#ifndef CLI_MUL_H
#define CLI_MUL_H

#include "formats/matrix.h"

/* A file's matrix as a factor of the product. Both factors may share one matrix. */
typedef struct {
    cli_matrix *matrix;
    bool transposed;
} mul_factor;

static inline int64_t mul_rows(mul_factor factor) {
    return factor.transposed ? factor.matrix->cols : factor.matrix->rows;
}
static inline int64_t mul_cols(mul_factor factor) {
    return factor.transposed ? factor.matrix->rows : factor.matrix->cols;
}

static inline tilemm_matrix mul_view(mul_factor factor) {
    tilemm_matrix view = cli_matrix_view(factor.matrix);
    if (factor.matrix->batch == 1) view.batch_stride = 0;
    view.flags = TILEMM_HOST;
    return factor.transposed ? tilemm_transposed(view) : view;
}

#define MUL_LARGEST_I32_MODULUS (UINT64_C(1) << 31)

/* The type to multiply in when the user names none. A modulus of 0 is none. */
tilemm_type mul_choose_type(mul_factor a, mul_factor b, uint64_t modulus);

/* Warns if the product has overflowed, or in an integer type may have. */
void mul_warn_of_overflow(mul_factor a, mul_factor b, const cli_matrix *product);

/* Runs the problem on `queue`, or with NULL, on the device that will finish first. */
int mul_run(tilemm_queue *queue, const tilemm_problem *problem, bool verbose);

#endif
