/* The rules of src/cuda/abi/range.h, against the arithmetic that they are to protect. */
#include <float.h>

#include "base/half.h"
#include "check.h"
#include "cuda/abi/range.h"

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A row of two values, whose last bits are set. */
typedef struct {
    float largest, least;
    int shift;
    uint32_t kinds;
} row;

static row row_of(int largest_exponent, int least_exponent, int top) {
    row made = {ldexpf(0x1.6A09E6p0F, largest_exponent), ldexpf(0x1.0A55AAp0F, least_exponent), 0, 0};
    made.shift = tm_bf16_shift(bits_of(made.largest), top);
    made.kinds = tm_kinds_of((tm_row_range){bits_of(made.largest), {0 - bits_of(made.least)}}, top);
    return made;
}

static bool three_bf16_hold(float value, int shift) {
    float rest = value * tm_power_of_two(shift);
    if (rest != ldexp(value, shift)) return false;
    for (int plane = 0; plane < 3; plane++) rest -= tm_bf16_to_float(tm_float_to_bf16(rest));
    return rest == 0;
}

static bool two_f16_hold_22_bits(float value, int shift) {
    const double shifted = ldexp(value, shift), high = tm_f16_to_float(tm_float_to_f16((float)shifted));
    const double low = tm_f16_to_float(tm_float_to_f16((float)(2048 * (shifted - high)))) / 2048;
    return fabs(high + low - shifted) <= 0x1p-22 * shifted;
}

static void planes_hold_every_row_without_a_hazard(int top) {
    for (int largest = -149; largest <= 127; largest++)
        for (int least = -149; least <= largest; least++) {
            const row r = row_of(largest, least, top);
            const int f16_shift = tm_f16_shift(bits_of(r.largest));
            CHECK(ldexp(r.largest, r.shift) < ldexp(1, top));
            if (!(r.kinds & TM_TOO_WIDE_FOR_BF16))
                CHECK(three_bf16_hold(r.largest, r.shift) && three_bf16_hold(r.least, r.shift));
            if (!(r.kinds & TM_TOO_WIDE_FOR_F16))
                CHECK(two_f16_hold_22_bits(r.largest, f16_shift) && two_f16_hold_22_bits(r.least, f16_shift));
            if (largest < top - TM_USUAL_SHIFT) CHECK_EQUAL(r.kinds & TM_BF16_HAZARDS, 0);
        }
}

static void shifts_make_no_product_underflow(int top) {
    int underflows = 0, hazards = 0;
    for (int a_largest = -149; a_largest <= 127; a_largest += 12)
        for (int a_least = a_largest; a_least >= -149; a_least -= 3)
            for (int b_largest = 127; b_largest >= -149; b_largest -= 7)
                for (int b_least = b_largest; b_least >= -149; b_least -= 5) {
                    const row a = row_of(a_largest, a_least, top), b = row_of(b_largest, b_least, top);
                    const bool is_fixed_up = tm_hazards_of(a.kinds, b.kinds) & TM_BF16_HAZARDS;
                    const int shift = a.shift + b.shift;
                    hazards += is_fixed_up;
                    underflows += !is_fixed_up && shift < 0 && ldexp((double)a.least * b.least, shift) < FLT_MIN;
                }
    CHECK_EQUAL(underflows, 0);
    CHECK(hazards > 0);
}

static uint32_t verdict_on(int rows_of_a, uint32_t a_kind, int rows_of_b, uint32_t b_kind, bool planned_in_f16) {
    const tm_range_rules rules = {57, {0.01F, 0.01F}, 1 / 16.0F, 1 / 4.0F, 0};
    tm_row_counts counts = {0};
    counts.of[0][__builtin_ctz(a_kind)] = (uint64_t)rows_of_a;
    counts.of[1][__builtin_ctz(b_kind)] = (uint64_t)rows_of_b;
    return tm_verdict_of(&counts, &rules, planned_in_f16) & ~(uint32_t)TM_HAS_SHIFTS;
}

static void the_verdict_follows_the_share_to_fix_up(void) {
    CHECK_EQUAL(verdict_on(100, TM_TOO_WIDE_FOR_F16, 100, TM_HAS_TINY, false), 0);
    CHECK_EQUAL(verdict_on(3, TM_TOO_WIDE_FOR_F16, 3, TM_TOO_WIDE_FOR_F16, true), TM_TOO_WIDE_FOR_F16);
    CHECK_EQUAL(verdict_on(4, TM_TOO_WIDE_FOR_F16, 4, TM_TOO_WIDE_FOR_F16, true), TM_WIDENED);
    CHECK_EQUAL(verdict_on(20, TM_TOO_WIDE_FOR_BF16, 0, TM_HAS_TINY, false), TM_TOO_WIDE_FOR_BF16);
    CHECK_EQUAL(verdict_on(30, TM_TOO_WIDE_FOR_BF16, 0, TM_HAS_TINY, false), TM_ALL_BY_FMA);
    CHECK_EQUAL(verdict_on(100, TM_SHRUNK_BELOW_FOUR, 100, TM_HAS_SMALL, false), 0);
    CHECK_EQUAL(verdict_on(100, TM_SHRUNK_BELOW_FOUR, 2, TM_HAS_TINY, false), TM_SHRUNK_BELOW_FOUR);
}

int main(void) {
    for (int top = 48; top <= 62; top += 7) { /* for a k of 2^29 down to 1 */
        planes_hold_every_row_without_a_hazard(top);
        shifts_make_no_product_underflow(top);
    }
    the_verdict_follows_the_share_to_fix_up();
    return check_summary();
}
