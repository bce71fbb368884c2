// What `pack` makes of an operand's values. A converter takes `width` neighbours of type `source`, which make one
// 16-byte vector in each plane, and returns a note on them.
#pragma once

#include "cuda/kernels/common/split.cuh"

// Where the first of a converter's values lies; the others follow it along the planes' fast direction.
struct place {
    const tm_pack_operand &job;
    const tm_meta &meta;
    bool is_b;
    int64_t batch, mn, k;

    DEVICE const tm_row_range *ranges() const { return &range_of(is_b ? meta.b : meta.a, batch, mn); }

    template <class Element, int Count>
    DEVICE void store(int plane, int64_t to_mn, int64_t to_k, const vector<Element, Count> &values) const {
        const int64_t index = index_of(job.to, batch, to_mn, to_k) + plane * job.plane_stride;
        *(uint4 *)((Element *)job.to.data + index) = *(const uint4 *)&values;
    }
};

template <class Part> struct two { // a complex number is aligned only as its parts are
    Part real, imag;
};

template <class Element> struct copier {
    using source = Element;
    static constexpr int width = 16 / sizeof(Element);

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        at.store(0, at.mn, at.k, values);
        return 0;
    }
};

// Digits from -128 to 127, so that every plane is signed and small numbers of either sign have few.
// The note has a bit for each digit that is not zero.
template <class Word> struct digit_splitter {
    using source = Word;
    static constexpr int width = 16, top_digit = sizeof(Word) - 1;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        constexpr Word halves = Word(0x8080808080808080ULL);
        int used = 0;
        Word signed_digits[width];
#pragma unroll
        for (int i = 0; i < width; i++) signed_digits[i] = (values.at[i] + halves) ^ halves;
#pragma unroll
        for (int plane = 0; plane <= top_digit; plane++) {
            uint32_t words[width];
#pragma unroll
            for (int i = 0; i < width; i++) words[i] = uint32_t(signed_digits[i] >> plane / 4 * 32);
            const uint32_t pick = 0x40 + plane % 4 * 0x11;
            uint32_t packed[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                packed[i] = __byte_perm(__byte_perm(words[4 * i], words[4 * i + 1], pick),
                                        __byte_perm(words[4 * i + 2], words[4 * i + 3], pick), 0x5410);
            if (packed[0] | packed[1] | packed[2] | packed[3]) used |= 1 << plane;
            vector<int8_t, width> digits;
            memcpy(&digits, packed, sizeof digits);
            at.store(plane, at.mn, at.k, digits);
        }
        return used;
    }
};

template <class Split> DEVICE void store_split(const float (&shifted)[8], const place &at, int64_t mn, int64_t k) {
    uint4 planes[Split::planes];
    split_eight<Split>(shifted, planes);
#pragma unroll
    for (int plane = 0; plane < Split::planes; plane++) {
        vector<uint16_t, 8> values;
        memcpy(&values, &planes[plane], sizeof values);
        at.store(plane, mn, k, values);
    }
}

// Shifts each value as its row's range asks.
template <class Split> struct measured_shifter {
    DEVICE static int store(float (&values)[8], const place &at, int64_t mn, int64_t k) {
        const auto factor_of = [&](uint32_t largest) {
            return tm_power_of_two(Split::shift_of(largest, at.meta.rules));
        };
        if (at.job.to.flags & TM_K_MAJOR) {
            const float factor = factor_of(at.ranges()->largest);
#pragma unroll
            for (float &x : values) x = times(x, factor);
        } else {
#pragma unroll
            for (int i = 0; i < 8; i += 2) {
                const uint4 two = *(const uint4 *)(at.ranges() + i);
                values[i] = times(values[i], factor_of(two.x));
                values[i + 1] = times(values[i + 1], factor_of(two.z));
            }
        }
        store_split<Split>(values, at, mn, k);
        return 0;
    }
};

// Makes two f16, or three bf16 if the verdict says so. It asks here, so that the values are already on their way.
struct widening_shifter {
    DEVICE static int store(float (&values)[8], const place &at, int64_t mn, int64_t k) {
        return at.meta.summary->verdict & TM_WIDENED ? measured_shifter<bf16x3>::store(values, at, mn, k)
                                                     : measured_shifter<f16x2>::store(values, at, mn, k);
    }
};

// The notes of `hopeful_shifter`.
enum { saw_large = 1, saw_small = 2 };

// Takes the usual shift without a look at the rows, which saves ordinary data a pass over memory. It notes a value
// that is too large for that, and one that could make its row the partner of a hazard.
struct hopeful_shifter {
    DEVICE static int store(float (&values)[8], const place &at, int64_t mn, int64_t k) {
        const float too_large = tm_power_of_two(at.meta.rules.top - TM_USUAL_SHIFT);
        bool has_large = false, has_small = false;
#pragma unroll
        for (float &x : values) {
            has_large |= fabsf(x) >= too_large && fabsf(x) < INFINITY;
            x = times(x, tm_power_of_two(TM_USUAL_SHIFT));
            has_small |= fabsf(x) < 0x1p-14F && x != 0;
        }
        if (!has_large) store_split<bf16x3>(values, at, mn, k);
        return (has_large ? saw_large : 0) | (has_small ? saw_small : 0);
    }
};

template <class Shifter> struct real_splitter {
    using source = float;
    static constexpr int width = 8;

    DEVICE static int convert(vector<source, width> values, const place &at) {
        return Shifter::store(values.at, at, at.mn, at.k);
    }
};

// A complex product is a real one of twice the k and twice the n. An element x + iy of A becomes (x, y) along k; one of
// B becomes (x, -y) in the column of real parts and (y, x) in the next. The planes are K-major.
template <class Shifter> struct complex_splitter {
    using source = two<float>;
    static constexpr int width = 4;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        float first[8], second[8];
#pragma unroll
        for (int i = 0; i < width; i++) {
            const float y = at.job.from.flags & TILEMM_CONJUGATE ? -values.at[i].imag : values.at[i].imag;
            first[2 * i] = second[2 * i + 1] = values.at[i].real;
            first[2 * i + 1] = at.is_b ? -y : y;
            second[2 * i] = y;
        }
        if (at.is_b) Shifter::store(second, at, 2 * at.mn + 1, 2 * at.k);
        return Shifter::store(first, at, at.mn << at.is_b, 2 * at.k);
    }
};
