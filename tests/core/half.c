/* Every 16-bit value, and the floats at and beside each midpoint between two of them. */
#include "base/half.h"
#include "check.h"

typedef struct {
    int fraction_bits, bias;
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
} format;

/* Infinity's bits give the next power of two, which is where rounding takes it to be. */
static double value_of(const format *of, int bits) {
    const int exponent = bits >> of->fraction_bits, fraction = bits & ((1 << of->fraction_bits) - 1);
    if (exponent == 0) return ldexp(fraction, 1 - of->bias - of->fraction_bits);
    return ldexp(fraction + (1 << of->fraction_bits), exponent - of->bias - of->fraction_bits);
}

static void check_format(const format *of) {
    const int infinity = 0x7fff >> of->fraction_bits << of->fraction_bits;
    for (int bits = 0; bits < infinity; bits++) {
        const float value = (float)value_of(of, bits), middle = (float)((value + value_of(of, bits + 1)) / 2);
        CHECK(of->widen((uint16_t)bits) == value && of->widen((uint16_t)(bits | 0x8000)) == -value);
        CHECK(of->narrow(value) == bits && of->narrow(-value) == (bits | 0x8000));
        CHECK_EQUAL(of->narrow(nextafterf(middle, 0)), bits);
        CHECK_EQUAL(of->narrow(middle), bits + bits % 2);
        CHECK_EQUAL(of->narrow(nextafterf(middle, INFINITY)), bits + 1);
    }
    CHECK(of->widen((uint16_t)infinity) == INFINITY && of->narrow(-INFINITY) == (infinity | 0x8000));
    for (int bits = infinity + 1; bits <= 0x7fff; bits++) CHECK(isnan(of->widen((uint16_t)bits)));
    CHECK(isnan(of->widen(of->narrow(tm_float_of_bits(0x7f800001)))));
    CHECK(isnan(of->widen(of->narrow(tm_float_of_bits(0xffffffff)))));
}

int main(void) {
    check_format(&(format){10, 15, tm_f16_to_float, tm_float_to_f16});
    check_format(&(format){7, 127, tm_bf16_to_float, tm_float_to_bf16});
    return check_summary();
}
