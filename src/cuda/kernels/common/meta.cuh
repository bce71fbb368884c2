// Reads what the pack stage leaves for the kernels after it (tm_meta).
#pragma once

#include "cuda/kernels/ptx/ptx.cuh"

DEVICE tm_row_range &range_of(const tm_operand_meta &meta, int64_t batch, int64_t mn) {
    return meta.rows[batch * meta.batch_stride + mn];
}

DEVICE uint32_t verdict_of(const tm_meta &meta) { return meta.a.rows ? meta.summary->verdict : 0; }

// Such an element is left to the fix-up kernel.
DEVICE bool needs_fix_up(const tm_meta &meta, int64_t batch, int64_t row, int64_t col) {
    return tm_hazards_of(range_of(meta.a, batch, row).kinds, range_of(meta.b, batch, col).kinds) & TM_HAZARDS &
           meta.summary->verdict;
}

// Walks one group of passes. Digits that `pack` found to be zero are skipped; other schemes have one pass here.
template <bool HasDigits> struct pass_list {
    const tm_planes_product &planes;
    uint32_t index = 0, end = 1, a_top = 0, b_top = 0;
    uint32_t a = 0, b = 0, shift = 0; // of the current pass

    DEVICE pass_list(const tm_planes_product &planes_, uint32_t group) : planes(planes_) {
        if constexpr (HasDigits) {
            index = planes.group_start[group];
            end = planes.group_start[group + 1];
            if (const tm_summary *summary = planes.product.meta.summary)
                a_top = summary->top_digit[0], b_top = summary->top_digit[1];
        }
    }

    DEVICE bool next() {
        for (shift = 0; index < end;) {
            const tm_pass pass = HasDigits ? planes.passes[index] : tm_pass{};
            index++;
            a = pass.a, b = pass.b, shift += pass.shift;
            if (a <= a_top && b <= b_top) return true;
        }
        return false;
    }
};
