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

// The shifts (abi/range.h) that `pack` gave a fragment's rows and columns. They are loaded early, and undone later.
template <int Planes, int Count> class fragment_shifts {
    const tm_product &p;
    bool are_usual;
    uint32_t largest[2 + Count / 16] = {}; // in this lane's two rows, and in its share of the columns

  public:
    DEVICE fragment_shifts(const tm_planes_product &planes, fragment_place at, uint32_t verdict)
        : p(planes.product), are_usual(Planes == 3 && !(verdict & TM_HAS_SHIFTS)) {
        if (are_usual) return;
        const lane_place mine(p, at);
#pragma unroll
        for (int h = 0; h < 2; h++) largest[h] = range_of(p.meta.a, at.batch, mine.rows[h]).largest;
#pragma unroll
        for (int j = 0; j < Count / 16; j++) {
            const int col = min(at.col + 32 * j + int(thread_index() % 32), int(p.n) - 1);
            largest[2 + j] = range_of(p.meta.b, at.batch, col >> planes.complex_columns).largest;
        }
    }

    DEVICE void undo(float (&acc)[Count]) const {
        if (are_usual) {
#pragma unroll
            for (int i = 0; i < Count; i++) acc[i] = times(acc[i], tm_power_of_two(-2 * TM_USUAL_SHIFT));
            return;
        }
        int shifts[2 + Count / 16];
        bool has_far = false;
#pragma unroll
        for (int j = 0; j < 2 + Count / 16; j++) {
            shifts[j] = split_of<Planes>::shift_of(largest[j], p.meta.rules);
            has_far |= shifts[j] != near_part_of(shifts[j]);
        }
#pragma unroll 1
        for (int is_far = __any_sync(~0U, has_far); is_far >= 0; is_far--) {
            float factors[2 + Count / 16];
#pragma unroll
            for (int j = 0; j < 2 + Count / 16; j++)
                factors[j] = tm_power_of_two(is_far ? near_part_of(shifts[j]) - shifts[j] : -near_part_of(shifts[j]));
            const int first_lane = int(thread_index() % 4 * 2);
#pragma unroll
            for (int i = 0; i < Count; i += 4)
#pragma unroll
                for (int e = 0; e < 2; e++) {
                    const float of_col = __shfl_sync(~0U, factors[2 + i / 16], 2 * i % 32 + first_lane + e);
                    acc[i + e] = times(acc[i + e], factors[0] * of_col);
                    acc[i + 2 + e] = times(acc[i + 2 + e], factors[1] * of_col);
                }
        }
    }
};

// The fix-up kernel will read the C of its elements; where that is D, they must not be stored.
DEVICE bool must_spare_fix_ups(const tm_product &p) {
    return p.out.c.data == p.out.d.data && verdict_of(p.meta) & TM_HAZARDS;
}
