// Stores a finished fragment (fragment.cuh) straight from a warp's registers to D.
#pragma once

#include "fragment.cuh"

// Each row gets 32 contiguous bytes, a whole sector, from four lanes.
template <class Sum, int Count>
DEVICE void store_pairs(const Sum (&sums)[Count], Sum *const (&rows)[2], const bool (&inside)[2]) {
#pragma unroll
    for (int i = 0; i < Count; i += 2)
        if (inside[i / 2 % 2])
            *(vector<Sum, 2> *)(rows[i / 2 % 2] + threadIdx.x % 4 * 2 + i / 4 * 8) = {sums[i], sums[i + 1]};
}

// To fill a sector with 16-bit elements, neighbours trade pairs: the even lane takes four columns of one group of
// eight, and the odd lane four of the next.
template <class Narrow, int Count>
DEVICE void store_quads(const float (&sums)[Count], Narrow *const (&rows)[2], const bool (&inside)[2]) {
    const bool is_odd = threadIdx.x % 2;
#pragma unroll
    for (int i = 0; i < Count; i += 8) {
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const uint32_t left = packed_pair(Narrow(), sums[i + 2 * h], sums[i + 2 * h + 1]);
            const uint32_t right = packed_pair(Narrow(), sums[i + 2 * h + 4], sums[i + 2 * h + 5]);
            const uint32_t traded = __shfl_xor_sync(~0U, is_odd ? left : right, 1);
            if (inside[h])
                *(uint2 *)(rows[h] + 2 * i + is_odd * 8 + (threadIdx.x & 2) * 2) =
                    is_odd ? uint2{traded, right} : uint2{left, traded};
        }
    }
}

template <class Stored, bool MaySpare, class Sum, int Count>
DEVICE void store_as(const Sum (&sums)[Count], const tm_product &p, fragment_place at, uint32_t out_batch) {
    const tm_view &d = p.out.d;
    const int row = at.row + int(threadIdx.x % 32 / 4), first_col = at.col + int(threadIdx.x % 4) * 2;
    Stored *const first = (Stored *)d.data + index_of(d, out_batch, row, at.col);
    Stored *const rows[2] = {first, first + 8 * d.row_stride};
    const bool inside[2] = {row < int(p.m), row + 8 < int(p.m)};
    const bool spare = MaySpare && must_spare_unsplit(p);
    if (d.flags & TM_VECTORS && at.col + 2 * Count <= int(p.n) && !spare) {
        if constexpr (sizeof(Stored) == 2) {
            store_quads(sums, rows, inside);
        } else {
            store_pairs(sums, rows, inside);
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < Count; i++) {
        const int h = i / 2 % 2, col = first_col + i / 4 * 8 + i % 2;
        if (!inside[h] || col >= int(p.n)) continue;
        if (spare && is_unsplit(p.record, at.batch, row + 8 * h, col)) continue;
        rows[h][(col - at.col) * d.col_stride] = Stored(sums[i]);
    }
}

// Narrow is D's 16-bit type if it may have one, or else the type of the sums.
template <class Narrow, bool MaySpare, class Sum, int Count>
DEVICE void store_fragment(const Sum (&sums)[Count], const tm_product &p, fragment_place at, uint32_t out_batch) {
    if (sizeof(Narrow) == 2 && p.out.d.type != TILEMM_F32) {
        store_as<Narrow, false>(sums, p, at, out_batch);
    } else {
        store_as<Sum, MaySpare>(sums, p, at, out_batch);
    }
}
