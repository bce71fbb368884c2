// The epilogue of epilogue.cuh, on accumulators as the tensor cores leave them in a warp's registers.
//
// A fragment is 16 rows of 2 Count columns. Lane l holds, as acc[4 j + 2 h + e], row l / 4 + 8 h and column
// 8 j + 2 (l % 4) + e. Places outside D get values of no meaning, which are never stored.
#pragma once

#include "cuda/kernels/common/split.cuh"
#include "cuda/kernels/epilogue/epilogue.cuh"

struct fragment_place {
    int batch, row, col; // of lane 0's first accumulator
};

// The two rows, clamped, and the first column of this lane.
struct lane_place {
    int rows[2], col;

    DEVICE lane_place(const tm_product &p, fragment_place at) {
        const int lane = int(thread_index() % 32);
        for (int h = 0; h < 2; h++) rows[h] = min(at.row + lane / 4 + 8 * h, int(p.m) - 1);
        col = at.col + lane % 4 * 2;
    }
};

// A fragment's places, for apply_epilogue. Narrow is the 16-bit type that C and the bias may have, or else Acc.
template <class Narrow, class Acc, int Count> struct fragment_places {
    const tm_product &p;
    fragment_place at;

    template <class Stored, class Use> DEVICE void each_stored(const tm_view &matrix, Use use) const {
        const lane_place mine(p, at);
        const Stored *rows[2] = {(const Stored *)matrix.data + index_of(matrix, at.batch, mine.rows[0], mine.col),
                                 (const Stored *)matrix.data + index_of(matrix, at.batch, mine.rows[1], mine.col)};
        if (matrix.flags & TM_VECTORS && at.col + 2 * Count <= int(p.n)) {
#pragma unroll
            for (int i = 0; i < Count; i += 2) {
                const auto pair = *(const vector<Stored, 2> *)(rows[i / 2 % 2] + i / 4 * 8);
                use(i, Acc(pair.at[0]));
                use(i + 1, Acc(pair.at[1]));
            }
        } else {
            const int inside = int(p.n) - mine.col;
#pragma unroll
            for (int i = 0; i < Count; i++) {
                const Stored *&row = rows[i / 2 % 2];
                const Stored value = i / 4 * 8 + i % 2 < inside ? *row : Stored();
                row += (i % 2 ? 7 : 1) * matrix.col_stride;
                use(i, Acc(value));
            }
        }
    }

    template <class Use> DEVICE void each(const tm_view &matrix, Use use) const {
        if (sizeof(Narrow) == 2 && matrix.type != TILEMM_F32) return each_stored<Narrow>(matrix, use);
        each_stored<Acc>(matrix, use);
    }
};

// Takes the sums of split floats back to the operands' scale, where each operand has one shift.
template <int Count> DEVICE void unshift_fragment(float (&acc)[Count], int a_shift, int b_shift) {
#pragma unroll
    for (int i = 0; i < Count; i++) acc[i] = unshifted(acc[i], unshifter(a_shift), unshifter(b_shift));
}

// The same for planes from `pack`, where each row and column may have its own. The lanes share the columns' loads.
template <int Planes, int Count>
DEVICE void unshift_fragment(float (&acc)[Count], const tm_planes_product &planes, fragment_place at,
                             uint32_t verdict) {
    if (Planes == 3 && !(verdict & TM_HAS_SHIFTS)) return unshift_fragment(acc, TM_USUAL_SHIFT, TM_USUAL_SHIFT);
    const tm_product &p = planes.product;
    const auto shift_of = [&](const tm_operand_meta &meta, int mn) {
        return split_of<Planes>::shift_of(range_of(meta, at.batch, mn).largest, p.meta.rules);
    };
    const lane_place mine(p, at);
    const int lane = int(thread_index() % 32);
    int col_shifts[Count / 16];
#pragma unroll
    for (int j = 0; j < Count / 16; j++)
        col_shifts[j] = shift_of(p.meta.b, min(at.col + 32 * j + lane, int(p.n) - 1) >> planes.complex_columns);
    const unshifter rows[] = {unshifter(shift_of(p.meta.a, mine.rows[0])), unshifter(shift_of(p.meta.a, mine.rows[1]))};
#pragma unroll
    for (int i = 0; i < Count; i += 4)
#pragma unroll
        for (int e = 0; e < 2; e++) {
            const unshifter col(__shfl_sync(~0U, col_shifts[i / 16], 2 * i % 32 + lane % 4 * 2 + e));
            acc[i + e] = unshifted(acc[i + e], rows[0], col);
            acc[i + 2 + e] = unshifted(acc[i + 2 + e], rows[1], col);
        }
}

// The fix-up kernel will read the C of its elements; where that is D, they must not be stored.
DEVICE bool must_spare_fix_ups(const tm_product &p) {
    return p.out.c.data == p.out.d.data && verdict_of(p.meta) & TM_HAZARDS;
}
