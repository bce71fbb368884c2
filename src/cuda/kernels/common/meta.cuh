// The scales and flags that `pack` leaves (tm_meta).
#pragma once

#include "cuda/kernels/ptx/ptx.cuh"

DEVICE uint32_t *word_of(const tm_operand_meta &meta, int64_t batch, int64_t mn) {
    return meta.words + batch * meta.batch_stride + mn;
}

DEVICE void mark_out_of_range(uint32_t *flags, uint32_t *word) {
    if (*word & TM_OUT_OF_RANGE) return;
    atomicOr(word, TM_OUT_OF_RANGE);
    flags[TM_ANY_OUT_OF_RANGE] = 1;
}

DEVICE bool any_out_of_range(const tm_meta &meta) { return meta.a.words && meta.flags[TM_ANY_OUT_OF_RANGE]; }

DEVICE bool is_out_of_range(const tm_operand_meta &meta, int64_t batch, int64_t mn) {
    return *word_of(meta, batch, mn) & TM_OUT_OF_RANGE;
}

// Such an element is left to the general kernel.
DEVICE bool is_out_of_range(const tm_meta &meta, int64_t batch, int64_t row, int64_t col) {
    return (*word_of(meta.a, batch, row) | *word_of(meta.b, batch, col)) & TM_OUT_OF_RANGE;
}

// Scaled planes hold a row times 2^-scale_exponent, which brings its largest value into [2^14, 2^15).
DEVICE int scale_exponent(uint32_t word) { return max(int(word >> 23 & 255) - 127 - 14, -126); }

DEVICE float power_of_two(int exponent) { return __int_as_float((exponent + 127) << 23); }

// The low plane of scaled planes is 2^11 times larger again, to keep it out of f16's subnormals.
constexpr float low_plane_scale = 2048;

// Undoes the scales of a row and a column; in two steps, since their product may be out of range.
DEVICE float unscaled(float sum, int exponent) {
    return __fmul_rn(sum * power_of_two(exponent >> 1), power_of_two(exponent - (exponent >> 1)));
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
            if (const uint32_t *flags = planes.product.meta.flags)
                a_top = flags[TM_TOP_DIGIT_OF_A], b_top = flags[TM_TOP_DIGIT_OF_B];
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
