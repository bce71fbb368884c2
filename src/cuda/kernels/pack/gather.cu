// Copies rows by index, before a product that does not pick them itself; see lowering/unfused.c. A thread writes 16
// bytes.
#include "cuda/abi/lowering.h"
#include "cuda/kernels/common/blocks.cuh"

template <class Unit> DEVICE void copy_piece(const tm_gather_rows &p, const piece_place &at, uint32_t source_row) {
    constexpr int count = TM_GATHERED_BYTES / sizeof(Unit);
    const uint32_t unit_shift = p.units - 1, col = at.across * (count >> unit_shift);
    const uint32_t inside = min(p.cols - col, uint32_t(count) >> unit_shift) << unit_shift;
    const Unit *from = (const Unit *)p.from.data + index_of(p.from, at.batch, source_row, col) * p.units;
    Unit *to = (Unit *)p.to.data + index_of(p.to, at.batch, at.down, col) * p.units;
    vector<Unit, count> piece;
    if (p.from.flags & TM_VECTORS && inside == count) {
        piece = *(const vector<Unit, count> *)from;
    } else {
#pragma unroll
        for (uint32_t i = 0; i < count; i++)
            piece.at[i] = i < inside ? from[(i >> unit_shift) * p.from.col_stride * p.units + (i & unit_shift)] : 0;
    }
    if (p.to.col_stride)
        *(vector<Unit, count> *)to = piece; // the rows have room for whole pieces
    else
        *to = piece.at[0];
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) gather_rows(const __grid_constant__ tm_gather_rows p) {
    pdl_launch_dependents_and_wait();
    if (my_support_thread() >= p.pieces.count) return;
    const piece_place at(p.pieces, my_support_thread());
    const uint32_t source_row = tm_quotient(min(uint32_t(p.rows[at.down]), p.last_row), p.block_rows);
    switch (p.unit_bytes) {
    case 1: return copy_piece<uint8_t>(p, at, source_row);
    case 2: return copy_piece<uint16_t>(p, at, source_row);
    case 4: return copy_piece<uint32_t>(p, at, source_row);
    default: return copy_piece<uint64_t>(p, at, source_row);
    }
}
