// Stores a finished fragment (fragment.cuh) to D: straight from a warp's registers if D takes vectors there.
#pragma once

#include "cuda/kernels/epilogue/fragment.cuh"

// Each row gets 32 contiguous bytes, a whole sector, from four lanes.
template <class Acc, int Count>
DEVICE void store_pairs(const Acc (&acc)[Count], Acc *const (&rows)[2], const bool (&inside)[2]) {
#pragma unroll
    for (int i = 0; i < Count; i += 2)
        if (inside[i / 2 % 2])
            *(vector<Acc, 2> *)(rows[i / 2 % 2] + threadIdx.x % 4 * 2 + i / 4 * 8) = {acc[i], acc[i + 1]};
}

// To fill a sector with 16-bit elements, neighbours trade pairs: the even lane takes four columns of one group of
// eight, and the odd lane four of the next.
template <class Narrow, int Count>
DEVICE void store_quads(const float (&acc)[Count], Narrow *const (&rows)[2], const bool (&inside)[2]) {
    const bool is_odd = threadIdx.x % 2;
#pragma unroll
    for (int i = 0; i < Count; i += 8) {
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const uint32_t left = packed_pair(Narrow(), acc[i + 2 * h], acc[i + 2 * h + 1]);
            const uint32_t right = packed_pair(Narrow(), acc[i + 2 * h + 4], acc[i + 2 * h + 5]);
            const uint32_t traded = __shfl_xor_sync(~0U, is_odd ? left : right, 1);
            if (inside[h])
                *(uint2 *)(rows[h] + 2 * i + is_odd * 8 + (threadIdx.x & 2) * 2) =
                    is_odd ? uint2{traded, right} : uint2{left, traded};
        }
    }
}

template <int Count> constexpr int buffer_row_bytes = 4 * (2 * Count + 8); // the padding avoids bank conflicts

// Any other D gets its rows by way of the warp's buffer in shared memory, a lane to a column.
template <class Stored, class Acc, int Count>
DEVICE void store_by_rows(const Acc (&acc)[Count], Stored *first, const tm_product &p, fragment_place at, int rows_left,
                          uint32_t buffer, bool spare) {
    const int lane = int(threadIdx.x % 32), rows = min(16, rows_left);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Count; i += 2)
        store_shared(buffer + (lane / 4 + i / 2 % 2 * 8) * buffer_row_bytes<Count> + lane % 4 * 8 + i / 4 * 32,
                     vector<Acc, 2>{acc[i], acc[i + 1]});
    __syncwarp();
#pragma unroll 1
    for (int col = lane; col < min(2 * Count, int(p.n) - at.col); col += 32) {
        Acc column[16];
#pragma unroll
        for (int row = 0; row < 16; row++)
            column[row] = load_shared<Acc>(buffer + row * buffer_row_bytes<Count> + 4 * col);
        uint32_t wanted = (1U << rows) - 1;
#pragma unroll 1
        for (int row = 0; spare && row < rows; row++)
            wanted ^= uint32_t(needs_fix_up(p.meta, at.batch, at.row + row, at.col + col)) << row;
        Stored *to = first + col * p.out.d.col_stride;
#pragma unroll
        for (int row = 0; row < 16; row++, to += p.out.d.row_stride)
            if (wanted >> row & 1) *to = Stored(column[row]);
    }
}

template <class Stored, class Acc, int Count>
DEVICE void store_as(const Acc (&acc)[Count], const tm_product &p, fragment_place at, int rows_left, uint32_t out_batch,
                     uint32_t buffer, bool spare) {
    const tm_view &d = p.out.d;
    Stored *const first = (Stored *)d.data + index_of(d, out_batch, at.row, at.col);
    if (!(d.flags & TM_VECTORS) || at.col + 2 * Count > int(p.n) || spare)
        return store_by_rows(acc, first, p, at, rows_left, buffer, spare);
    const int row = int(threadIdx.x % 32 / 4);
    Stored *const rows[2] = {first + row * d.row_stride, first + (row + 8) * d.row_stride};
    const bool inside[2] = {row < rows_left, row + 8 < rows_left};
    if constexpr (sizeof(Stored) == 2) {
        store_quads(acc, rows, inside);
    } else {
        store_pairs(acc, rows, inside);
    }
}

// Narrow is D's 16-bit type if it may have one, or else the type of the accumulators.
template <class Narrow, bool MaySpare, class Acc, int Count>
DEVICE void store_fragment(const Acc (&acc)[Count], const tm_product &p, fragment_place at, int rows_left,
                           uint32_t out_batch, uint32_t buffer) {
    if (sizeof(Narrow) == 2 && p.out.d.type != TILEMM_F32) {
        store_as<Narrow>(acc, p, at, rows_left, out_batch, buffer, false);
    } else {
        store_as<Acc>(acc, p, at, rows_left, out_batch, buffer, MaySpare && must_spare_fix_ups(p));
    }
}
