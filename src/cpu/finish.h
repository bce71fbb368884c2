/* What happens to a block of sums before the kernels start on it and after they end. */
#ifndef TM_CPU_FINISH_H
#define TM_CPU_FINISH_H

#include "base/types.h"
#include "cpu/routines.h"
#include "job/job.h"

/* A block of one product's D. */
typedef struct {
    int64_t batch, row, col, rows, cols;
} tm_area;

/* The sums of an area, by rows: in D itself or in scratch. */
typedef struct {
    char *data;
    int64_t row_bytes;
    tilemm_type type;
} tm_sums;

static inline char *tm_address(const tilemm_matrix *matrix, int64_t batch, int64_t row, int64_t col) {
    const int64_t index = batch * matrix->batch_stride + row * matrix->row_stride + col * matrix->col_stride;
    return (char *)matrix->data + index * tm_element_bytes(matrix);
}

/* Whether a kernel can read this matrix as it lies. */
static inline bool tm_lies_like_sums(const tilemm_matrix *matrix, tilemm_type sum_type) {
    return matrix->type == (int32_t)sum_type && matrix->col_stride == 1 && !(matrix->flags & TILEMM_CONJUGATE);
}

/* Copies C into the sums, for a kernel that cannot read it as it lies. */
void tm_load_c(const tm_routines *routines, const tm_job *job, const tm_area *area, const tm_sums *sums);

static inline bool tm_changes_sums(const tm_job *job) {
    return job->bias.type != TILEMM_ABSENT || job->activation != TILEMM_ACTIVATION_NONE || job->batch_invariant;
}

/* Adds the bias, applies the activation and, if the sums are in scratch, rounds them into D. */
void tm_finish(const tm_routines *routines, const tm_job *job, const tm_area *area, const tm_sums *sums);

#endif
