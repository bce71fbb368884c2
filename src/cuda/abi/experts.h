/* The arguments of the kernels in kernels/pack/experts.cu. Valid C11 and CUDA. */
#ifndef TM_CUDA_EXPERTS_H
#define TM_CUDA_EXPERTS_H

#include "cuda/abi/quantised.h"

/* A block sorts one chunk of the choices. With several, `rows` must have room for each one's count of each group. */
typedef struct {
    const void *chosen;
    int32_t *ends, *rows, *places;
    uint32_t count, groups, chunks, has_64_bits;
    tm_divisor choices;
} tm_sort;

/* A piece is an octet of D. */
typedef struct {
    tm_view x, weights, d;
    const int32_t *places;
    tm_matrix_pieces pieces;
    uint32_t n, terms, x_rows;
} tm_gather_sum;

#endif
