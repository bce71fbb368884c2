/* What a back end supplies for quantised data. Matrices are pointers, without offsets. */
#ifndef TM_QUANTISED_H
#define TM_QUANTISED_H

#include "job/scaling.h"

/* A matrix on its way to or from its quantised form. `from` is by rows where it can be. */
typedef struct {
    tm_shape shape;
    tilemm_matrix from, to;
    tm_scaling scaling;
    int threads;
} tm_recoding;

static inline tm_recoding tm_transposed_recoding(tm_recoding of) {
    return (tm_recoding){{of.shape.cols, of.shape.rows, of.shape.batch},
                         tilemm_transposed(of.from),
                         tilemm_transposed(of.to),
                         tm_transposed_scaling(of.scaling),
                         of.threads};
}

/* A B before the scales, by rows: F32, or I32; absent if k is 0. Where B still has zero points, A's rows have been
 * summed too, and where A has, B's columns. All three are m x n, by strides of 0. */
typedef struct {
    tilemm_matrix products, of_rows, of_cols;
} tm_raw_sums;

typedef struct {
    /* Whether `gemm` and `describe` take this quantised job as it is. NULL if they take none. */
    bool (*takes)(void *state, const tm_job *job);

    /* to = (from - zero) scale, in F16, BF16 or F32, by rows that are aligned and padded to 16 elements. */
    tilemm_status (*dequantise)(void *state, const tm_recoding *recoding);
    tilemm_status (*fill_with_ones)(void *state, int8_t *bytes, int64_t count);
    /* Makes D from the sums, which it may overwrite. The job's scales and zero points are constant along k. On a GPU
     * it may have groups. */
    tilemm_status (*rescale)(void *state, const tm_job *job, const tm_raw_sums *sums);

    /* Writes `to` and the scales; tilemm_quantize says how. */
    tilemm_status (*quantise)(void *state, const tm_recoding *recoding);

    /* For tilemm_pack: one matrix, of any type, into rows; or of I8 or E2M1 into nibbles, with any value that does not
     * fit left at `stray`, in the queue's memory. */
    tilemm_status (*copy_rows)(void *state, const tm_recoding *recoding);
    tilemm_status (*pack_nibbles)(void *state, const tm_recoding *recoding, int32_t *stray);

    /* The planes that a packed k x n matrix keeps, in so many bytes just before its values. NULL if none does. */
    int64_t (*planes_bytes)(void *state, const tilemm_packing *packing);
    tilemm_status (*pack_planes)(void *state, const tm_recoding *recoding); /* of `to`, after copy_rows */
} tm_quantised_steps;

#endif
