#include "numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const type_facts types[TILEMM_E8M0 + 1] = {
    [TILEMM_ABSENT] = {"none", 0, 0, 0, false},   [TILEMM_F64] = {"f64", 8, 53, 1023, false},
    [TILEMM_F32] = {"f32", 4, 24, 127, false},    [TILEMM_F16] = {"f16", 2, 11, 15, false},
    [TILEMM_BF16] = {"bf16", 2, 8, 127, false},   [TILEMM_I8] = {"i8", 1, 0, 0, false},
    [TILEMM_U8] = {"u8", 1, 0, 0, false},         [TILEMM_I32] = {"i32", 4, 0, 0, false},
    [TILEMM_I64] = {"i64", 8, 0, 0, false},       [TILEMM_C64] = {"c64", 8, 24, 127, true},
    [TILEMM_C128] = {"c128", 16, 53, 1023, true}, [TILEMM_E4M3] = {"e4m3", 1, 4, 7, false},
    [TILEMM_E5M2] = {"e5m2", 1, 3, 15, false},    [TILEMM_E2M1] = {"e2m1", 1, 2, 1, false},
    [TILEMM_E8M0] = {"e8m0", 1, 1, 127, false},
};

static uint16_t encode_half(const type_facts *type, double value) {
    const int fraction_bits = type->precision - 1, dropped_bits = 52 - fraction_bits;
    const int64_t infinity = (int64_t)(2 * type->max_exponent + 1) << fraction_bits;
    const double size = fabs(value);
    if (isnan(value)) return 0x7fff;
    int64_t bits;
    memcpy(&bits, &size, sizeof bits);
    if ((bits >> 52) - 1023 > -type->max_exponent) {
        bits += ((int64_t)1 << (dropped_bits - 1)) - 1 + (bits >> dropped_bits & 1);
        bits = least((bits >> dropped_bits) - ((int64_t)(1023 - type->max_exponent) << fraction_bits), infinity);
    } else if (bits != 0) {
        bits = llrint(ldexp(size, fraction_bits + type->max_exponent - 1));
    }
    return (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

static double float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double decode_f16(uint32_t bits) {
    const uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 0 ? fraction * 0x1p-24
                                      : float_from_bits((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
    return copysign(size, float_from_bits(bits << 16 & 0x80000000));
}

/* e4m3 uses its top exponent for numbers too, all but the last. */
static double decode_fp8(tilemm_type type, uint8_t bits) {
    if (type == TILEMM_E5M2) return decode_f16((uint32_t)bits << 8);
    const int exponent = bits >> 3 & 15, fraction = bits & 7;
    const double size = (bits & 127) == 127 ? NAN
                        : exponent          ? (8 + fraction) * (1 << exponent) / 1024.0
                                            : fraction / 512.0;
    return bits & 128 ? -size : size;
}

/* Past its range, e4m3 has only NaN. */
static uint8_t encode_fp8(tilemm_type type, double value) {
    const int sign = signbit(value) ? 128 : 0, last = type == TILEMM_E4M3 ? 127 : 124;
    if (isnan(value)) return 127;
    const int fraction_bits = types[type].precision - 1, least_exponent = 1 - types[type].max_exponent;
    const int exponent = (int)least(most(ilogb(value), least_exponent), 16);
    const double code =
        ((exponent - least_exponent) << fraction_bits) + rint(ldexp(fabs(value), fraction_bits - exponent));
    return (uint8_t)(sign | (int)fmin(code, last));
}

static const double e2m1_values[16] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};

/* It has neither Inf nor NaN. */
static uint8_t encode_e2m1(double value) {
    int code = 0;
    while (code < 7 && fabs(value) > (e2m1_values[code] + e2m1_values[code + 1]) / 2 - code % 2 * 0x1p-40) code++;
    return (uint8_t)(code | (value < 0 ? 8 : 0));
}

static double decode_e8m0(uint8_t bits) { return bits == 255 ? NAN : ldexp(1, bits - 127); }

number load_number(tilemm_type type, const void *element) {
    switch (type) {
    case TILEMM_F64: return (number){.real = *(const double *)element};
    case TILEMM_F32: return (number){.real = *(const float *)element};
    case TILEMM_F16: return (number){.real = decode_f16(*(const uint16_t *)element)};
    case TILEMM_BF16: return (number){.real = float_from_bits((uint32_t)(*(const uint16_t *)element) << 16)};
    case TILEMM_E4M3:
    case TILEMM_E5M2: return (number){.real = decode_fp8(type, *(const uint8_t *)element)};
    case TILEMM_E2M1: return (number){.real = e2m1_values[*(const uint8_t *)element & 15]};
    case TILEMM_E8M0: return (number){.real = decode_e8m0(*(const uint8_t *)element)};
    case TILEMM_I8: return (number){.integer = *(const int8_t *)element};
    case TILEMM_U8: return (number){.integer = *(const uint8_t *)element};
    case TILEMM_I32: return (number){.integer = *(const int32_t *)element};
    case TILEMM_I64: return (number){.integer = *(const int64_t *)element};
    case TILEMM_C64: return (number){.real = ((const float *)element)[0], .imag = ((const float *)element)[1]};
    case TILEMM_C128: return (number){.real = ((const double *)element)[0], .imag = ((const double *)element)[1]};
    default: return (number){0};
    }
}

void store_number(tilemm_type type, void *element, number value) {
    switch (type) {
    case TILEMM_C128: ((double *)element)[1] = value.imag; /* fall through */
    case TILEMM_F64: *(double *)element = value.real; break;
    case TILEMM_C64: ((float *)element)[1] = (float)value.imag; /* fall through */
    case TILEMM_F32: *(float *)element = (float)value.real; break;
    case TILEMM_F16:
    case TILEMM_BF16: *(uint16_t *)element = encode_half(&types[type], value.real); break;
    case TILEMM_E4M3:
    case TILEMM_E5M2: *(uint8_t *)element = encode_fp8(type, value.real); break;
    case TILEMM_E2M1: *(uint8_t *)element = encode_e2m1(value.real); break;
    case TILEMM_E8M0: *(uint8_t *)element = (uint8_t)(isnan(value.real) ? 255 : ilogb(value.real) + 127); break;
    case TILEMM_I8:
    case TILEMM_U8: *(uint8_t *)element = (uint8_t)value.integer; break;
    case TILEMM_I32: *(uint32_t *)element = (uint32_t)value.integer; break;
    case TILEMM_I64: *(int64_t *)element = value.integer; break;
    default: break;
    }
}

number as_stored(tilemm_type type, number value) {
    union {
        double f64[2];
        float f32[2];
        int64_t i64;
        uint32_t i32;
        uint16_t half;
    } element = {{0}};
    store_number(type, &element, value);
    return load_number(type, &element);
}

double largest_finite(tilemm_type type) {
    return ldexp(2 - ldexp(1, 1 - types[type].precision), types[type].max_exponent);
}

void *allocate(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    if (memory) return memory;
    fprintf(stderr, "out of host memory for %zu bytes\n", bytes);
    exit(1);
}
