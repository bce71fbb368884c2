#include "cpu/limbs.h"

#include "base/types.h"

/* Adding half a limb's range at each place makes every limb a plain field of bits. The top one takes what is left. */
tm_limb tm_nth_limb(const tm_job *job, tilemm_type type, tm_limbs limbs, tm_cell cell, int index) {
    tm_limb limb = {.type = type, .cell = cell, .shift = index * limbs.bits, .half = UINT64_C(1) << (limbs.bits - 1)};
    for (int place = 0; place < limbs.count; place++) limb.offset += limb.half << (place * limbs.bits);
    limb.mask = index == limbs.count - 1 ? UINT64_MAX : 2 * limb.half - 1;
    if (limbs.reduces) limb.one = tm_make_multiplier(1, job->modulus);
    return limb;
}

tm_multiplier tm_limb_weight(const tm_job *job, int shift) {
    uint64_t weight = (uint64_t)job->alpha.integer;
    for (int step; shift > 0; shift -= step) {
        step = shift < 63 ? shift : 63;
        weight = job->modulus ? tm_add_product_modulo(0, weight, UINT64_C(1) << step, job->modulus) : weight << step;
    }
    return tm_make_multiplier(!job->modulus && job->d.type == TILEMM_I32 ? (uint32_t)weight : weight, job->modulus);
}

#define INLINE static inline __attribute__((always_inline))

INLINE int64_t element(const void *line, tilemm_type type, int64_t index) {
    if (type == TILEMM_F64) return (int64_t)((const double *)line)[index];
    return type == TILEMM_I32 ? ((const int32_t *)line)[index] : ((const int64_t *)line)[index];
}

/* The compiler makes a loop for each outcome of the tests in it. */
INLINE void fold_line(const tm_folding how, void *sums, const void *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const int64_t value = element(values, how.value_type, i);
        uint64_t sum = how.overwrites ? 0 : (uint64_t)element(sums, how.sum_type, i);
        sum = how.weight.modulus ? tm_add_multiple(sum, how.weight, value) : sum + how.weight.value * (uint64_t)value;
        if (how.sum_type == TILEMM_I32)
            ((uint32_t *)sums)[i] = (uint32_t)sum;
        else
            ((uint64_t *)sums)[i] = sum;
    }
}

INLINE void fold_as(tilemm_type value_type, tilemm_type sum_type, tm_folding how, char *sums, int64_t sums_stride_bytes,
                    tm_lines values) {
    const int64_t count = values.bytes / (value_type == TILEMM_I32 ? 4 : 8);
    const bool is_plain = !how.weight.modulus && how.weight.value == 1;
    for (int64_t line = 0; line < values.count; line++, sums += sums_stride_bytes, values.data += values.stride_bytes) {
        if (is_plain)
            fold_line((tm_folding){{.value = 1}, value_type, sum_type, how.overwrites}, sums, values.data, count);
        else
            fold_line((tm_folding){how.weight, value_type, sum_type, how.overwrites}, sums, values.data, count);
    }
}

void tm_fold(const tm_folding *how, char *sums, int64_t sums_stride_bytes, const tm_lines *values) {
    const bool is_wide = how->sum_type == TILEMM_I64;
    if (how->value_type == TILEMM_F64 && is_wide)
        fold_as(TILEMM_F64, TILEMM_I64, *how, sums, sums_stride_bytes, *values);
    else if (how->value_type == TILEMM_F64)
        fold_as(TILEMM_F64, TILEMM_I32, *how, sums, sums_stride_bytes, *values);
    else if (how->value_type == TILEMM_I64)
        fold_as(TILEMM_I64, TILEMM_I64, *how, sums, sums_stride_bytes, *values);
    else if (is_wide)
        fold_as(TILEMM_I32, TILEMM_I64, *how, sums, sums_stride_bytes, *values);
    else
        fold_as(TILEMM_I32, TILEMM_I32, *how, sums, sums_stride_bytes, *values);
}
