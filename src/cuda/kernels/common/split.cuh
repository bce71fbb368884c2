// How an f32 is split into planes of a 16-bit type.
#pragma once

#include "cuda/kernels/common/meta.cuh"
#include "cuda/kernels/common/numbers.cuh"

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

// Two f16 hold 22 bits of a value, if its row's scale leaves it a normal f16.
struct f16x2 {
    using element = half;
    static constexpr int planes = 2;

    DEVICE static bool split(float x, const uint32_t *meta_word, element (&parts)[planes]) {
        const float scaled = x * power_of_two(-scale_exponent(*meta_word));
        parts[0] = element(scaled);
        parts[1] = element((scaled - float(parts[0])) * low_plane_scale);
        return x == 0 || (fabsf(scaled) >= 0x1p-14F && fabsf(scaled) < 0x1p15F);
    }
};
