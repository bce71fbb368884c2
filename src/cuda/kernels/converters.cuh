// What `prepare` makes of an operand's values. A converter takes `width` neighbours of type `source`, which make one
// 16-byte vector in each plane, and returns the highest integer digit that it saw.
#pragma once

#include "numbers.cuh"
#include "record.cuh"

// Where the first of a converter's values lies; the others follow it along the planes' fast direction.
struct place {
    const tm_preparation &job;
    uint32_t *summary;
    bool is_b;
    int64_t batch, line, k;

    DEVICE uint32_t *word(int value) const {
        return word_of(job.record, batch, job.to.flags & TM_ALONG_K ? line : lesser(line + value, job.lines - 1));
    }

    template <class Element, int Count>
    DEVICE void store(int plane, int64_t to_line, int64_t to_k, const vector<Element, Count> &values) const {
        const int64_t index = index_of(job.to, batch, to_line, to_k) + plane * job.plane_stride;
        *(uint4 *)((Element *)job.to.data + index) = *(const uint4 *)&values;
    }
};

template <class Part> struct two { // a complex number is aligned only as its parts are
    Part real, imag;
};

template <class Element> struct copier {
    using source = Element;
    static constexpr int width = 16 / sizeof(Element), top_digit = 0;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        at.store(0, at.line, at.k, values);
        return 0;
    }
};

// Digits from -128 to 127, so that every plane is signed and small numbers of either sign have few.
template <class Word> struct digit_splitter {
    using source = Word;
    static constexpr int width = 16, top_digit = sizeof(Word) - 1;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        constexpr Word halves = Word(0x8080808080808080ULL);
        int top = 0;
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
            if (packed[0] | packed[1] | packed[2] | packed[3]) top = plane;
            vector<int8_t, width> digits;
            memcpy(&digits, packed, sizeof digits);
            at.store(plane, at.line, at.k, digits);
        }
        return top;
    }
};

// Three bf16 hold an f32 exactly. Below 2^-110 the last would underflow; from 2^63 on, a product of two that were
// rounded up could overflow where the true one does not.
struct bf16x3 {
    using element = nv_bfloat16;
    static constexpr int planes = 3;
    static constexpr float least = 0x1p-110F, too_large = 0x1p63F;

    DEVICE static bool holds(float x) { return x == 0 || (fabsf(x) >= least && fabsf(x) < too_large); }

    // Two at once, packed, as the conversion instruction takes them.
    DEVICE static void split_pair(float x, float y, uint32_t (&pairs)[planes]) {
#pragma unroll
        for (int plane = 0; plane < planes; plane++) {
            const nv_bfloat162 pair = __floats2bfloat162_rn(x, y);
            pairs[plane] = *(const uint32_t *)&pair;
            x -= __uint_as_float(pairs[plane] << 16);
            y -= __uint_as_float(pairs[plane] & 0xFFFF0000U);
        }
    }

    DEVICE static bool split(float x, const uint32_t *, element (&parts)[planes]) {
        uint32_t pairs[planes];
        split_pair(x, 0, pairs);
#pragma unroll
        for (int plane = 0; plane < planes; plane++) parts[plane] = __ushort_as_bfloat16(uint16_t(pairs[plane]));
        return holds(x);
    }
};

// Two f16 hold 22 bits of a value, if its line's scale leaves it a normal f16.
struct f16x2 {
    using element = half;
    static constexpr int planes = 2;

    DEVICE static bool split(float x, const uint32_t *line_word, element (&parts)[planes]) {
        const float scaled = x * power_of_two(-scale_exponent(*line_word));
        parts[0] = element(scaled);
        parts[1] = element((scaled - float(parts[0])) * low_plane_scale);
        return x == 0 || (fabsf(scaled) >= 0x1p-14F && fabsf(scaled) < 0x1p15F);
    }
};

template <class Split> DEVICE void split_eight(const float (&values)[8], const place &at, int64_t line, int64_t k) {
    vector<typename Split::element, 8> planes[Split::planes];
    uint32_t unsplit = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        typename Split::element parts[Split::planes];
        unsplit |= !Split::split(values[i], at.word(i), parts) << i;
#pragma unroll
        for (int plane = 0; plane < Split::planes; plane++) planes[plane].at[i] = parts[plane];
    }
#pragma unroll
    for (int plane = 0; plane < Split::planes; plane++) at.store(plane, line, k, planes[plane]);
    for (; unsplit; unsplit &= unsplit - 1) mark_unsplit(at.summary, at.word(__ffs(unsplit) - 1));
}

template <class Split> struct real_splitter {
    using source = float;
    static constexpr int width = 8, top_digit = 0;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        split_eight<Split>(values.at, at, at.line, at.k);
        return 0;
    }
};

// A complex product is a real one of twice the k and twice the n. An element x + iy of A becomes (x, y) along k; one of
// B becomes (x, -y) in the column of real parts and (y, x) in the next. The planes are stored along k.
template <class Split> struct complex_splitter {
    using source = two<float>;
    static constexpr int width = 4, top_digit = 0;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        float first[8], second[8];
#pragma unroll
        for (int i = 0; i < width; i++) {
            const float y = at.job.from.flags & TILEMM_CONJUGATE ? -values.at[i].imag : values.at[i].imag;
            first[2 * i] = second[2 * i + 1] = values.at[i].real;
            first[2 * i + 1] = at.is_b ? -y : y;
            second[2 * i] = y;
        }
        split_eight<Split>(first, at, at.line << at.is_b, 2 * at.k);
        if (at.is_b) split_eight<Split>(second, at, 2 * at.line + 1, 2 * at.k);
        return 0;
    }
};
