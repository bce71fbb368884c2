/* The arguments of the passes that lower groups, rows by index and the gate. Valid C11 and CUDA. */
#ifndef TM_CUDA_LOWERING_H
#define TM_CUDA_LOWERING_H

#include "cuda/abi/quantised.h"

enum { TM_GATHERED_BYTES = 16, TM_GATED_COLS = 4 }; /* of a piece */

/* An element is `units` numbers of `unit_bytes` each, which is also its alignment. */
typedef struct {
    tm_view from, to;
    const int32_t *rows;
    tm_matrix_pieces pieces;
    tm_divisor block_rows;
    uint32_t last_row, cols, unit_bytes, units;
} tm_gather_rows;

typedef struct {
    tm_view parts, d;
    tm_matrix_pieces pieces;
    uint32_t cols; /* of D */
    int32_t gate, activation, unused;
} tm_gate_parts;

/* `rescale` for a panel of a product in groups of rows; see tm_grouping. Its pieces are those of one matrix. */
typedef struct {
    tm_rescale common;
    const int32_t *ends;
    int32_t first_row, first_group, end_group, has_last_group;
} tm_rescale_groups;

#endif
