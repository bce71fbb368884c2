#include "common/element.h"

#include <math.h>

/* F16 and BF16 are the same 16-bit format with the boundary between exponent and fraction in different places. */
enum { F16_FRACTION_BITS = 10, BF16_FRACTION_BITS = 7 };

static inline double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double widen(uint16_t bits, int fraction_bits) {
    const int top_exponent = 0x7fff >> fraction_bits, bias = top_exponent / 2, one = 1 << fraction_bits;
    const int exponent = (bits & 0x7fff) >> fraction_bits, fraction = bits & (one - 1);
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent == 0)
        magnitude = fraction * power_of_two(1 - bias - fraction_bits);
    else if (exponent < top_exponent)
        magnitude = (one + fraction) * power_of_two(exponent - bias - fraction_bits);
    return copysign(magnitude, 0x7fff - bits);
}

static inline uint16_t narrow(double value, int fraction_bits) {
    const int top_exponent = 0x7fff >> fraction_bits, bias = top_exponent / 2;
    const int infinity = top_exponent << fraction_bits;
    if (isnan(value)) return 0x7fff;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const int sign = (int)(bits >> 48) & 0x8000;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    if (exponent > bias) return (uint16_t)(sign | infinity);
    if (exponent < 1 - bias) exponent = 1 - bias;
    /* Adding 2^52 rounds to whole units of the last place. A carry out of the fraction raises the exponent. */
    const double units = fabs(value) * power_of_two(fraction_bits - exponent) + 0x1p52 - 0x1p52;
    return (uint16_t)(sign | (((exponent + bias - 1) << fraction_bits) + (int)units));
}

/* e5m2 is the top of an f16. So is e4m3, one bit lower and 256 times too small; its one NaN is its last code. */
static double widen_fp8(uint8_t bits, tilemm_type type) {
    if (type == TILEMM_E5M2) return widen((uint16_t)(bits << 8), F16_FRACTION_BITS);
    return (bits & 127) == 127 ? NAN
                               : 256 * widen((uint16_t)((bits & 128) << 8 | (bits & 127) << 7), F16_FRACTION_BITS);
}

/* Its three bits of magnitude are the bottom of an f16's exponent and the top of its fraction. */
static double widen_e2m1(uint8_t bits) {
    return 0x1p14 * widen((uint16_t)((bits & 8) << 12 | (bits & 7) << 9), F16_FRACTION_BITS);
}

static uint8_t narrow_fp8(double value, tilemm_type type) {
    const int fraction_bits = type == TILEMM_E4M3 ? 3 : 2, least = type == TILEMM_E4M3 ? -6 : -14;
    if (isnan(value)) return 127;
    const int exponent = (int)fmin(fmax(logb(value), least), 16);
    const double code =
        ((exponent - least) << fraction_bits) + rint(fabs(value) * power_of_two(fraction_bits - exponent));
    return (uint8_t)((signbit(value) ? 128 : 0) | (int)fmin(code, type == TILEMM_E4M3 ? 127 : 124));
}

int64_t cli_load_integer(const void *data, tilemm_type type, int64_t index) {
    switch (type) {
    case TILEMM_I8: return ((const int8_t *)data)[index];
    case TILEMM_U8: return ((const uint8_t *)data)[index];
    case TILEMM_I32: return ((const int32_t *)data)[index];
    default: return ((const int64_t *)data)[index];
    }
}

double cli_load(const void *data, tilemm_type type, int64_t index) {
    switch (type) {
    case TILEMM_F64: return ((const double *)data)[index];
    case TILEMM_F32: return ((const float *)data)[index];
    case TILEMM_F16: return widen(((const uint16_t *)data)[index], F16_FRACTION_BITS);
    case TILEMM_BF16: return widen(((const uint16_t *)data)[index], BF16_FRACTION_BITS);
    case TILEMM_E4M3:
    case TILEMM_E5M2: return widen_fp8(((const uint8_t *)data)[index], type);
    case TILEMM_E2M1: return widen_e2m1(((const uint8_t *)data)[index]);
    case TILEMM_E8M0: return power_of_two(((const uint8_t *)data)[index] - 127);
    case TILEMM_C64: return ((const float *)data)[2 * index];
    case TILEMM_C128: return ((const double *)data)[2 * index];
    default: return (double)cli_load_integer(data, type, index);
    }
}

double cli_load_imag(const void *data, tilemm_type type, int64_t index) {
    if (!cli_is_complex(type)) return 0;
    return cli_load(data, type == TILEMM_C64 ? TILEMM_F32 : TILEMM_F64, 2 * index + 1);
}

void cli_store_integer(void *data, tilemm_type type, int64_t index, int64_t value) {
    switch (type) {
    case TILEMM_I8:
    case TILEMM_U8: ((uint8_t *)data)[index] = (uint8_t)value; break;
    case TILEMM_I32: ((uint32_t *)data)[index] = (uint32_t)value; break;
    default: ((int64_t *)data)[index] = value;
    }
}

void cli_store(void *data, tilemm_type type, int64_t index, double real, double imag) {
    switch (type) {
    case TILEMM_F64: ((double *)data)[index] = real; break;
    case TILEMM_F32: ((float *)data)[index] = (float)real; break;
    case TILEMM_F16: ((uint16_t *)data)[index] = narrow(real, F16_FRACTION_BITS); break;
    case TILEMM_BF16: ((uint16_t *)data)[index] = narrow(real, BF16_FRACTION_BITS); break;
    case TILEMM_E4M3:
    case TILEMM_E5M2: ((uint8_t *)data)[index] = narrow_fp8(real, type); break;
    case TILEMM_C64:
        ((float *)data)[2 * index] = (float)real;
        ((float *)data)[2 * index + 1] = (float)imag;
        break;
    case TILEMM_C128:
        ((double *)data)[2 * index] = real;
        ((double *)data)[2 * index + 1] = imag;
        break;
    default: cli_store_integer(data, type, index, (int64_t)real);
    }
}
