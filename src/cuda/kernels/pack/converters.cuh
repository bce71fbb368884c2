// What `pack` makes of an operand's values. A converter takes `width` neighbours of type `source`, which make one
// 16-byte vector in each plane, and returns the highest integer digit that it saw.
#pragma once

#include "cuda/kernels/common/split.cuh"

// Where the first of a converter's values lies; the others follow it along the planes' fast direction.
struct place {
    const tm_pack_operand &job;
    uint32_t *flags;
    bool is_b;
    int64_t batch, mn, k;

    DEVICE uint32_t *word(int value) const {
        return word_of(job.meta, batch, job.to.flags & TM_K_MAJOR ? mn : lesser(mn + value, job.mn_size - 1));
    }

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
    static constexpr int width = 16 / sizeof(Element), top_digit = 0;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        at.store(0, at.mn, at.k, values);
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
            at.store(plane, at.mn, at.k, digits);
        }
        return top;
    }
};

template <class Split> DEVICE void split_eight(const float (&values)[8], const place &at, int64_t mn, int64_t k) {
    vector<typename Split::element, 8> planes[Split::planes];
    uint32_t out_of_range = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        typename Split::element parts[Split::planes];
        out_of_range |= !Split::split(values[i], at.word(i), parts) << i;
#pragma unroll
        for (int plane = 0; plane < Split::planes; plane++) planes[plane].at[i] = parts[plane];
    }
#pragma unroll
    for (int plane = 0; plane < Split::planes; plane++) at.store(plane, mn, k, planes[plane]);
    for (; out_of_range; out_of_range &= out_of_range - 1)
        mark_out_of_range(at.flags, at.word(__ffs(out_of_range) - 1));
}

template <class Split> struct real_splitter {
    using source = float;
    static constexpr int width = 8, top_digit = 0;

    DEVICE static int convert(const vector<source, width> &values, const place &at) {
        split_eight<Split>(values.at, at, at.mn, at.k);
        return 0;
    }
};

// A complex product is a real one of twice the k and twice the n. An element x + iy of A becomes (x, y) along k; one of
// B becomes (x, -y) in the column of real parts and (y, x) in the next. The planes are K-major.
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
        split_eight<Split>(first, at, at.mn << at.is_b, 2 * at.k);
        if (at.is_b) split_eight<Split>(second, at, 2 * at.mn + 1, 2 * at.k);
        return 0;
    }
};
