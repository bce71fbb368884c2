#include "explain/model/numbers.h"

#include <math.h>
#include <string.h>

int explain_precision(int scalar, int bytes) {
    if (bytes == 1) return scalar == EXPLAIN_E4M3 ? 4 : 3;
    return bytes == 2 ? (scalar == EXPLAIN_BFLOAT ? 8 : 11) : bytes == 4 ? 24 : 53;
}

static int bias_of(int scalar, int bytes) { return (1 << (8 * bytes - explain_precision(scalar, bytes) - 1)) - 1; }

/* E4M3 has no infinity, and one NaN. */
static float decode_narrow(int scalar, bool is_byte, unsigned bits) {
    const int bytes = is_byte ? 1 : 2;
    const int fraction_bits = explain_precision(scalar, bytes) - 1, bias = bias_of(scalar, bytes);
    const unsigned sign = 1u << (8 * bytes - 1), fraction = bits & ((1u << fraction_bits) - 1);
    const int exponent = (int)((bits & (sign - 1)) >> fraction_bits);
    float size = ldexpf((float)(fraction | (unsigned)!!exponent << fraction_bits),
                        (exponent ? exponent : 1) - bias - fraction_bits);
    if (exponent > 2 * bias && (scalar != EXPLAIN_E4M3 || fraction == 7)) size = fraction ? NAN : INFINITY;
    return bits & sign ? -size : size;
}

const float *explain_narrow_values(int scalar, int bytes) {
    static float tables[EXPLAIN_E5M2 - EXPLAIN_FLOAT + 1][1 << 16];
    float *table = tables[scalar - EXPLAIN_FLOAT];
    const unsigned last = (1u << 8 * bytes) - 1;
    if (table[last] == 0) /* else it is NaN */
        for (unsigned i = 0; i <= last; i++) table[i] = decode_narrow(scalar, bytes == 1, i);
    return table;
}

double explain_decode(int scalar, int bytes, uint64_t bits) {
    union {
        uint64_t bits;
        float f32;
        double f64;
    } number = {bits};
    if (bytes > 2) return bytes == 4 ? number.f32 : number.f64;
    return explain_narrow_values(scalar, bytes)[bits & ((1u << 8 * bytes) - 1)];
}

uint64_t explain_encode(int scalar, int bytes, double value, explain_rounding rounding) {
    union {
        uint64_t bits;
        float f32;
        double f64;
    } number = {0};
    if (bytes == 8) return number.f64 = value, number.bits;
    if (bytes == 4 && rounding == EXPLAIN_TO_NEAREST) return number.f32 = (float)value, number.bits;
    const int fraction_bits = explain_precision(scalar, bytes) - 1, bias = bias_of(scalar, bytes);
    const uint64_t sign = 1ull << (8 * bytes - 1), infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
    if (isnan(value)) return sign - 1;
    const double size = fmin(fabs(value), 0x1p200);
    const int exponent = size > 0 && ilogb(size) > 1 - bias ? ilogb(size) : 1 - bias;
    const double steps = ldexp(size, fraction_bits - exponent);
    const bool grows = rounding == (signbit(value) ? EXPLAIN_DOWNWARD : EXPLAIN_UPWARD);
    const double whole = rounding == EXPLAIN_TO_NEAREST ? nearbyint(steps) : grows ? ceil(steps) : floor(steps);
    const uint64_t magnitude = ((uint64_t)(exponent + bias - 1) << fraction_bits) + (uint64_t)whole;
    const bool overflows = bytes > 1 && (rounding == EXPLAIN_TO_NEAREST || grows || isinf(value));
    const uint64_t largest = scalar == EXPLAIN_E4M3 ? sign - 2 : infinity - !overflows;
    return (magnitude < largest ? magnitude : largest) | (signbit(value) ? sign : 0);
}

/* The host is little-endian, like a GPU. */
void explain_store_number(void *to, explain_type type, double real, int64_t integer) {
    const int bytes = type.scalar_bytes < 8 ? type.scalar_bytes : 8;
    if (explain_is_floating(type)) integer = (int64_t)explain_encode(type.scalar, bytes, real, EXPLAIN_TO_NEAREST);
    memcpy(to, &integer, (size_t)bytes);
}

double explain_load_number(const void *from, explain_type type) {
    const int bytes = type.scalar_bytes < 8 ? type.scalar_bytes : 8, spare_bits = 64 - 8 * bytes;
    uint64_t bits = 0;
    memcpy(&bits, from, (size_t)bytes);
    if (explain_is_floating(type)) return explain_decode(type.scalar, bytes, bits);
    return type.scalar == EXPLAIN_SIGNED ? (double)((int64_t)(bits << spare_bits) >> spare_bits) : (double)bits;
}
