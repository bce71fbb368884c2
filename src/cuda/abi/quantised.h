/* The arguments of the kernels that pass over quantised data without multiplying it. Valid C11 and CUDA. */
#ifndef TM_CUDA_QUANTISED_H
#define TM_CUDA_QUANTISED_H

#include "cuda/abi/params.h"

/* These kernels move eight neighbours in a row at a time: an octet. */
enum { TM_OCTET = 8, TM_HELD_OCTETS = 4, TM_AMAX_STRIP_ROWS = 16 };

/* Each thread, or team of threads, takes one piece of a batch of matrices. */
typedef struct {
    tm_divisor across, down;
    uint32_t count;
    uint32_t go_down_first; /* so that neighbouring threads read neighbours in a matrix that is stored by columns */
} tm_matrix_pieces;

/* A matrix on its way to or from its quantised form. */
typedef struct {
    tm_view from, to;
    tm_blocks scales, zeros;
    uint32_t rows, cols;
    tm_matrix_pieces pieces;
    tm_divisor block_octets; /* in a row of a block; only for quantise_blocks */
    uint32_t team_bits;      /* 2^team_bits threads take one block */
    int32_t *stray;          /* where pack_nibbles leaves a value that does not fit */
} tm_recode;

/* Applies zero points, scales and the epilogue to sums in memory; see tm_raw_sums. A piece is four columns of a row. */
typedef struct {
    tm_view products, of_rows, of_cols;
    tm_blocks a_scales, a_zeros, b_scales, b_zeros;
    tm_epilogue out;
    tm_matrix_pieces pieces;
    uint32_t n, k;
} tm_rescale;

typedef struct {
    int8_t *bytes;
    int64_t count;
} tm_fill;

static_assert(sizeof(tm_recode) == 288, "tm_recode");
static_assert(sizeof(tm_rescale) == 608, "tm_rescale");

#endif
