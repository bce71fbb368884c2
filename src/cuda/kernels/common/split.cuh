// How an f32 is split into planes of a 16-bit type, once it has its shift (abi/range.h).
// Values go two at a time, packed, as the conversion instructions take them.
#pragma once

#include "cuda/kernels/common/meta.cuh"
#include "cuda/kernels/common/numbers.cuh"

// Three bf16 hold an f32 exactly.
struct bf16x3 {
    static constexpr int planes = 3;
    static constexpr uint32_t one = 0x3F80, infinity = 0x7F80;

    DEVICE static int shift_of(uint32_t largest, const tm_range_rules &rules) {
        return tm_bf16_shift(largest, rules.top);
    }

    DEVICE static void split_pair(float x, float y, uint32_t (&pairs)[planes]) {
#pragma unroll
        for (int plane = 0; plane < planes; plane++) {
            pairs[plane] = packed_pair(nv_bfloat16(), x, y);
            x -= __uint_as_float(pairs[plane] << 16);
            y -= __uint_as_float(pairs[plane] & 0xFFFF0000U);
        }
    }
};

// Two f16 hold 22 bits. The low plane is 2^11 times larger again, to keep it out of f16's subnormals.
struct f16x2 {
    static constexpr int planes = 2;
    static constexpr uint32_t one = 0x3C00, infinity = 0x7C00;
    static constexpr float low_plane_scale = 2048;

    DEVICE static int shift_of(uint32_t largest, const tm_range_rules &) { return tm_f16_shift(largest); }

    DEVICE static void split_pair(float x, float y, uint32_t (&pairs)[planes]) {
        pairs[0] = packed_pair(half(), x, y);
        const float2 high = __half22float2(from_bits<half2>(pairs[0]));
        pairs[1] = packed_pair(half(), (x - high.x) * low_plane_scale, (y - high.y) * low_plane_scale);
    }
};

template <int Planes> using split_of = std::conditional_t<Planes == 2, f16x2, bf16x3>;

// The weight of the products that have a lower plane in them.
template <int Planes> constexpr float small_weight = Planes == 2 ? 1 / f16x2::low_plane_scale : 1;

// Splits eight shifted values, of any kind, into a vector for each plane.
//
// An infinity becomes 1 in the first plane and Inf in the last, with its sign. The last plane meets only the other
// operand's first, which has that value's sign and is zero only if it is. So Inf spreads as in a plain loop.
template <class Split> DEVICE void split_eight(const float (&values)[8], uint4 (&planes)[Split::planes]) {
    uint32_t pairs[4][Split::planes];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float *two = &values[2 * i];
        Split::split_pair(two[0], two[1], pairs[i]);
        if (fmaxf(fabsf(two[0]), fabsf(two[1])) != INFINITY) continue;
        const uint32_t halves = (isinf(two[0]) ? 0xFFFFU : 0) | (isinf(two[1]) ? 0xFFFF0000U : 0);
        const uint32_t signs = pairs[i][0] & 0x80008000U;
#pragma unroll
        for (int plane = 0; plane < Split::planes; plane++) {
            const uint32_t size = plane == 0 ? Split::one : plane == Split::planes - 1 ? Split::infinity : 0;
            pairs[i][plane] = pairs[i][plane] & ~halves | (signs | size * 0x10001) & halves;
        }
    }
#pragma unroll
    for (int plane = 0; plane < Split::planes; plane++)
        planes[plane] = {pairs[0][plane], pairs[1][plane], pairs[2][plane], pairs[3][plane]};
}

// A row's and a column's shift together may be beyond the range of an f32. So each is undone in two parts: first any
// that is beyond 63 either way, and then the rest.
DEVICE int near_part_of(int shift) { return min(max(shift, -63), 63); }
