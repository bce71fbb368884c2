// The record that `prepare` leaves (tm_record).
#pragma once

#include "ptx.cuh"

DEVICE uint32_t *word_of(const tm_line_record &record, int64_t batch, int64_t line) {
    return record.words + batch * record.batch_stride + line;
}

DEVICE void mark_unsplit(uint32_t *summary, uint32_t *word) {
    if (*word & TM_UNSPLIT) return;
    atomicOr(word, TM_UNSPLIT);
    summary[TM_ANY_UNSPLIT] = 1;
}

DEVICE bool any_unsplit(const tm_record &record) { return record.a.words && record.summary[TM_ANY_UNSPLIT]; }

DEVICE bool is_unsplit(const tm_line_record &record, int64_t batch, int64_t line) {
    return *word_of(record, batch, line) & TM_UNSPLIT;
}

// Such an element is left to the general kernel.
DEVICE bool is_unsplit(const tm_record &record, int64_t batch, int64_t row, int64_t col) {
    return (*word_of(record.a, batch, row) | *word_of(record.b, batch, col)) & TM_UNSPLIT;
}

// Scaled planes hold a line times 2^-scale_exponent, which brings its largest value into [2^14, 2^15).
DEVICE int scale_exponent(uint32_t word) { return max(int(word >> 23 & 255) - 127 - 14, -126); }

DEVICE float power_of_two(int exponent) { return __int_as_float((exponent + 127) << 23); }

// The low plane of scaled planes is 2^11 times larger again, to keep it out of f16's subnormals.
constexpr float low_plane_scale = 2048;

// Undoes the scales of a row and a column; in two steps, since their product may be out of range.
DEVICE float unscaled(float sum, int exponent) {
    return __fmul_rn(sum * power_of_two(exponent >> 1), power_of_two(exponent - (exponent >> 1)));
}

// Walks one group of passes. Digits that `prepare` found to be zero are skipped; other schemes have one pass here.
template <bool HasDigits> struct pass_list {
    const tm_planes_product &planes;
    uint32_t index = 0, end = 1, a_top = 0, b_top = 0;
    uint32_t a = 0, b = 0, shift = 0; // of the current pass

    DEVICE pass_list(const tm_planes_product &planes_, uint32_t group) : planes(planes_) {
        if constexpr (HasDigits) {
            index = planes.group_start[group];
            end = planes.group_start[group + 1];
            if (const uint32_t *summary = planes.product.record.summary)
                a_top = summary[TM_TOP_DIGIT_OF_A], b_top = summary[TM_TOP_DIGIT_OF_B];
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
