/* Conversions between float and the two 16-bit formats. Widening is exact; narrowing rounds to nearest, ties to even.
 * Subnormals, infinities and NaNs carry over, whatever the processor's rounding and flushing modes. */
#ifndef TM_HALF_H
#define TM_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t tm_bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float tm_float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* bits / 2^shift, to nearest even. */
static inline uint32_t tm_shift_to_nearest(uint32_t bits, uint32_t shift) {
    return (bits + (1u << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

static inline float tm_bf16_to_float(uint16_t half) { return tm_float_of_bits((uint32_t)half << 16); }

static inline uint16_t tm_float_to_bf16(float value) {
    const uint32_t bits = tm_bits_of_float(value);
    const int is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return (uint16_t)(is_nan ? (bits >> 16) | 0x40 : tm_shift_to_nearest(bits, 16));
}

enum { TM_F16_REBIAS = (127 - 15) << 23 }; /* the difference of the two exponent biases, in a float's bits */

static inline float tm_f16_to_float(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
    const uint32_t subnormal = tm_bits_of_float((float)(int32_t)magnitude * 0x1p-24f);
    const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * TM_F16_REBIAS : TM_F16_REBIAS);
    return tm_float_of_bits(sign | (magnitude < 0x400 ? subnormal : normal));
}

static inline uint16_t tm_float_to_f16(float value) {
    const uint32_t bits = tm_bits_of_float(value), sign = (bits >> 16) & 0x8000, magnitude = bits & 0x7fffffff;
    const uint32_t exponent = magnitude >> 23, significand = (magnitude & 0x7fffff) | 0x800000;
    if (magnitude > 0x7f800000) return (uint16_t)(sign | 0x7e00 | ((magnitude >> 13) & 0x3ff));
    if (exponent >= 127 + 16) return (uint16_t)(sign | 0x7c00);
    if (exponent >= 127 - 14) return (uint16_t)(sign | tm_shift_to_nearest(magnitude - TM_F16_REBIAS, 13));
    if (exponent >= 127 - 25) return (uint16_t)(sign | tm_shift_to_nearest(significand, 126 - exponent));
    return (uint16_t)sign;
}

#endif
