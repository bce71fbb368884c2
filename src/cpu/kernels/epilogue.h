/* Bias and activation, on a line of finished sums. */
#ifndef TM_CPU_EPILOGUE_H
#define TM_CPU_EPILOGUE_H

#include "cpu/activation.h"
#include "cpu/kernels/vector.h"

typedef int32_t vector_i32 __attribute__((vector_size(VECTOR_BYTES)));

INLINE void add_words(tm_cell part, char *sums, const char *addends, int64_t total_words) {
    for (int64_t at = 0; at < total_words; at += WORDS) {
        const int64_t words = tm_min(WORDS, total_words - at);
        store_part(sums + 4 * at, words,
                   add(part, load_part(sums + 4 * at, words), load_part(addends + 4 * at, words)));
    }
}

static void add_line(tilemm_type type, void *sums, const void *addends, int64_t count) {
    const int64_t words = count * (int64_t)tilemm_type_size(type) / 4;
    switch (type) {
    case TILEMM_I32: add_words(TM_CELL_I32, sums, addends, words); break;
    case TILEMM_I64: add_words(TM_CELL_I64, sums, addends, words); break;
    case TILEMM_F64:
    case TILEMM_C128: add_words(TM_CELL_F64, sums, addends, words); break;
    default: add_words(TM_CELL_F32, sums, addends, words); break;
    }
}

static void unify_nans(tilemm_type type, void *sums, int64_t count) {
    if (type == TILEMM_C64 || type == TILEMM_C128) count *= 2;
    if (type == TILEMM_F32 || type == TILEMM_C64)
        for (float *x = sums, *end = x + count; x < end; x++) *x = isnan(*x) ? NAN : *x;
    if (type == TILEMM_F64 || type == TILEMM_C128)
        for (double *x = sums, *end = x + count; x < end; x++) *x = isnan(*x) ? NAN : *x;
}

INLINE vector all(float value) { return (vector){0} + value; }

INLINE vector choose(vector_i32 condition, vector chosen, vector otherwise) {
    return (vector)(((vector_i32)chosen & condition) | ((vector_i32)otherwise & ~condition));
}

/* Highest power first. */
INLINE vector polynomial(vector x, const float *coefficients, int count) {
    vector sum = all(coefficients[0]);
    UNROLLED for (int i = 1; i < count; i++) sum = multiply_add(TM_CELL_F32, all(coefficients[i]), sum, x);
    return sum;
}

/* 2^x for x <= 0; 0 below the normal range. The whole part of x becomes the exponent, and the rest takes Taylor's
 * series, whose coefficients are ln(2)^i / i!. */
INLINE vector power_of_two(vector x) {
    static const float series[] = {1.52527338e-5F, 1.54035304e-4F, 1.33335581e-3F, 9.61812911e-3F,
                                   5.55041087e-2F, 2.40226507e-1F, 6.93147181e-1F, 1};
    const float no_fraction = 0x1.8p23F; /* adding this rounds to a whole number, in the low bits */
    const vector shifted = x + no_fraction, rest = x - (shifted - no_fraction);
    const vector scale = (vector)(((vector_u32)shifted + 127) << 23);
    return choose(x > -126, polynomial(rest, series, TM_COUNT(series)) * scale, all(0));
}

/* Each activation is x times a gate g with g(-x) = 1 - g(x). This is g(-size), which is small, and found as such. */
INLINE vector lower_gate(tilemm_activation activation, vector size) {
    const float log2_e = (float)M_LOG2E;
    if (activation == TILEMM_ACTIVATION_GELU) { /* Abramowitz and Stegun's 7.1.26: erfc to within 1.5e-7 */
        static const float fit[] = {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0};
        const vector t = 1 / (1 + (float)(0.3275911 * M_SQRT1_2) * size);
        return 0.5F * polynomial(t, fit, TM_COUNT(fit)) * power_of_two(-0.5F * log2_e * size * size);
    }
    if (activation == TILEMM_ACTIVATION_GELU_TANH)
        size = (float)(M_2_SQRTPI * M_SQRT2) * size * (1 + 0.044715F * size * size);
    const vector power = power_of_two(-log2_e * size);
    return power / (1 + power);
}

INLINE vector activate_f32(tilemm_activation activation, vector x) {
    if (activation == TILEMM_ACTIVATION_RELU) return choose(x < 0, all(0), x);
    const float settled = 128; /* every gate is exactly 0 or 1 from here on */
    const vector size = (vector)((vector_u32)x & 0x7fffffffU);
    const vector gate = lower_gate(activation, choose(size < settled, size, all(settled)));
    return choose(x < -settled, all(0), x) * choose(x < 0, gate, 1 - gate);
}

static void activate_line(tilemm_type type, tilemm_activation activation, void *sums, int64_t count) {
    if (type == TILEMM_F32) {
        for (int64_t i = 0; i < count; i += WORDS) {
            char *at = (char *)sums + 4 * i;
            const int64_t words = tm_min(WORDS, count - i);
            store_part(at, words, activate_f32(activation, load_part(at, words)));
        }
    } else if (type == TILEMM_I32) {
        for (int32_t *x = sums, *end = x + count; x < end; x++) *x = *x < 0 ? 0 : *x;
    } else if (type == TILEMM_I64) {
        for (int64_t *x = sums, *end = x + count; x < end; x++) *x = *x < 0 ? 0 : *x;
    } else if (activation == TILEMM_ACTIVATION_RELU) {
        for (double *x = sums, *end = x + count; x < end; x++) *x = *x < 0 ? 0 : *x;
    } else {
        for (double *x = sums, *end = x + count; x < end; x++) *x = tm_activate(activation, *x);
    }
}

#endif
