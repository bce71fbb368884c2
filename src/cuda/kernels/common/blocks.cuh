// Finds the scale or the zero point (tm_blocks) of an element of a quantised matrix.
#pragma once

#include "cuda/abi/quantised.h"
#include "cuda/kernels/common/numbers.cuh"

// That of a row's first element.
DEVICE int64_t index_of_row(const tm_blocks &blocks, int64_t batch, uint32_t row) {
    return index_of(blocks.view, batch, tm_quotient(blocks.first_row + row, blocks.block_rows), 0);
}

// How much further that of a later element lies.
DEVICE int64_t step_to_col(const tm_blocks &blocks, uint32_t col) {
    return tm_quotient(blocks.first_col + col, blocks.block_cols) * blocks.view.col_stride;
}

DEVICE bool varies_along_rows(const tm_blocks &blocks) { return blocks.view.col_stride != 0; }

// These two give 1 and 0 if there are none.
DEVICE float scale_at(const tm_blocks &scales, int64_t index) {
    return scales.view.type ? ((const float *)scales.view.data)[index] : 1.0F;
}

DEVICE int zero_at(const tm_blocks &zeros, int64_t index) {
    return zeros.view.type ? int(load_element<uint32_t>(zeros.view, index)) : 0;
}

// Where a piece lies, counted in pieces.
struct piece_place {
    uint32_t batch, down, across;

    DEVICE piece_place(const tm_matrix_pieces &pieces, uint32_t index) : batch(index) {
        if (pieces.go_down_first) down = tm_peel(&batch, pieces.down);
        across = tm_peel(&batch, pieces.across);
        if (!pieces.go_down_first) down = tm_peel(&batch, pieces.down);
    }
};

DEVICE uint32_t my_support_thread() { return blockIdx.x * TM_SUPPORT_THREADS + threadIdx.x; }
