/* Prepares the diagonal blocks of a triangular matrix, on the host, so that products can apply or solve them. */
#ifndef TM_LEVEL3_INVERSE_H
#define TM_LEVEL3_INVERSE_H

#include "level3/routines.h"

/* The rows at which a range of `rows` is cut in two: the largest power of two below it. */
static inline int64_t tm_first_half(int64_t rows) { return (int64_t)1 << (63 - __builtin_clzll((uint64_t)rows - 1)); }

typedef struct {
    int64_t n, block; /* a power of two */
    tm_form form;
    tilemm_matrix blocks, inverses; /* host bands; `inverses` only for a solve */

    /* For a solve, at the first row of each leaf, its rows. A leaf is a diagonal block, or a half, quarter and so on of
     * one, that is conditioned well enough to be solved through its inverse. */
    int32_t *leaf_rows;
} tm_diagonal;

/* Zeroes the unused triangle of `blocks` and writes a unit diagonal. For a solve, fills `inverses` and `leaf_rows`. */
void tm_prepare_diagonal(tm_steps *steps, const tm_diagonal *diagonal);

#endif
