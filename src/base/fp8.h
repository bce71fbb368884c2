/* Conversions to and from the two FP8 formats. They have no branches, so that loops over them are vectorised. */
#ifndef TM_FP8_H
#define TM_FP8_H

#include "base/half.h"

enum { TM_E4M3_LARGEST = 448, TM_E5M2_LARGEST = 57344 };

/* A subnormal is a small whole number times the least one. Each doubling of that number halves its step in bf16. */
static inline uint16_t tm_e4m3_to_bf16(uint8_t bits) {
    const int16_t magnitude = bits & 0x7f;
    int16_t wide = (int16_t)((magnitude << 4) + 0x3c00);
    wide = magnitude < 8 ? (int16_t)((magnitude << 5) + 0x3b80) : wide;
    wide = magnitude < 4 ? (int16_t)((magnitude << 6) + 0x3b00) : wide;
    wide = magnitude < 2 ? (int16_t)(magnitude * 0x3b00) : wide;
    wide = magnitude == 0x7f ? 0x7fc0 : wide;
    return (uint16_t)(wide | (bits & 0x80) << 8);
}

static inline uint16_t tm_e5m2_to_bf16(uint8_t bits) {
    const int16_t magnitude = bits & 0x7f;
    int16_t wide = (int16_t)((magnitude << 5) + (magnitude >= 0x7c ? 0x7000 : 0x3800));
    wide = magnitude < 4 ? (int16_t)((magnitude << 6) + 0x3780) : wide;
    wide = magnitude < 2 ? (int16_t)(magnitude * 0x3780) : wide;
    return (uint16_t)(wide | (bits & 0x80) << 8);
}

/* To nearest, ties to even, for a value that the format's range holds. Adding `grain` rounds to the subnormals' step.
 */
static inline uint8_t tm_float_to_fp8(float value, uint32_t fraction_bits, uint32_t bias) {
    const uint32_t bits = tm_bits_of_float(value), magnitude = bits & 0x7fffffff;
    const uint32_t grain = (127 + 24 - bias - fraction_bits) << 23, least_normal = (128 - bias) << 23;
    const uint32_t subnormal = tm_bits_of_float(tm_float_of_bits(magnitude) + tm_float_of_bits(grain)) - grain;
    const uint32_t normal = tm_shift_to_nearest(magnitude - ((127 - bias) << 23), 23 - fraction_bits);
    return (uint8_t)((bits >> 24 & 0x80) | ((int32_t)magnitude < (int32_t)least_normal ? subnormal : normal));
}

static inline uint8_t tm_float_to_e4m3(float value) { return tm_float_to_fp8(value, 3, 7); }
static inline uint8_t tm_float_to_e5m2(float value) { return tm_float_to_fp8(value, 2, 15); }

#endif
