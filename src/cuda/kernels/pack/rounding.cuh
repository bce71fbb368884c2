// The arithmetic of tilemm_quantize: a block's largest magnitude, its scale, and the rounded quotients.
//
// Magnitudes are compared as their bits, which puts Inf and NaN on top.
#pragma once

#include <float.h>

#include "cuda/kernels/pack/octets.cuh"

DEVICE uint32_t magnitude_of(float x) { return bits_of(x) & 0x7fffffff; }

template <class Stored> DEVICE uint32_t largest_of(const vector<Stored, TM_OCTET> &stored) {
    uint32_t words[sizeof stored / 4], largest = 0;
    memcpy(words, &stored, sizeof stored);
#pragma unroll
    for (const uint32_t word : words)
        largest = sizeof(Stored) == 4 ? max(largest, word & 0x7fffffff) : __vmaxu2(largest, word & 0x7fff7fff);
    return sizeof(Stored) == 4 ? largest : bits_of(float(from_bits<Stored>(max(largest & 0xffff, largest >> 16))));
}

DEVICE float scale_for(uint32_t largest, const tm_view &values) {
    const int32_t type = values.type;
    const float most = values.flags & TILEMM_FOUR_BITS ? 7
                       : type == TILEMM_I8             ? 127
                       : type == TILEMM_E4M3           ? 448
                                                       : 57344;
    return largest >= 0x7f800000 ? NAN : largest == 0 ? 1 : fmaxf(from_bits<float>(largest) / most, FLT_MIN);
}

// x / scale, by a reciprocal that a block shares and one correction. That is correctly rounded near the ties of the
// narrow types, once a power of two has brought the scale near 1. A block whose scale is NaN has zeros.
struct divider {
    float lift, lifted, reciprocal;

    divider() = default;
    DEVICE explicit divider(float scale)
        : lift(scale < 0x1p-40F   ? 0x1p80F
               : scale > 0x1p100F ? 0x1p-30F
                                  : 1),
          lifted(scale * lift), reciprocal(1 / lifted) {}

    DEVICE bool is_usual() const { return lift == 1 && !isnan(lifted); }

    DEVICE float usually(float x) const {
        const float guess = times(x, reciprocal);
        return fmaf(-fmaf(guess, lifted, -x), reciprocal, guess);
    }

    DEVICE float operator()(float x) const { return isnan(lifted) ? 0 : usually(times(x, lift)); }
};

template <class Stored, class Divide>
DEVICE vector<uint8_t, TM_OCTET> rounded(const tm_view &to, const vector<Stored, TM_OCTET> &stored, Divide divide) {
    octet x;
#pragma unroll
    for (int i = 0; i < TM_OCTET; i++) x[i] = divide(i, float(stored.at[i]));
    return as_bytes(to.type, x);
}
