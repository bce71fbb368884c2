/* The inner loop of dequantising: codes to the numbers that they stand for, in one pass. As in lines.h, the compiler
 * vectorises the plain loops. */
#ifndef TM_CPU_DECODE_H
#define TM_CPU_DECODE_H

#include "base/fp8.h"
#include "base/mxfp4.h"
#include "base/nibbles.h"
#include "cpu/kernels/vector.h"

/* The nibbles of one of the four runs in 16 words. Two vectors hold all the words that one vector of them needs. */
INLINE void spread_nibbles(uint32_t to[TM_DECODED_RUN], const uint32_t *words, uint32_t run) {
    UNROLLED for (uint32_t first = 0; first < TM_DECODED_RUN; first += WORDS) {
        const uint32_t skipped = TM_NIBBLE_WORD(first);
        const vector_u32 k = word_numbers() + first;
        const vector low = load((const char *)(words + skipped));
        const vector high = WORDS < 16 ? load((const char *)(words + skipped + WORDS)) : low;
        const vector_u32 picked = (vector_u32)pick(low, high, TM_NIBBLE_WORD(k) + run - skipped);
        store((char *)(to + first), (vector)(picked >> TM_NIBBLE_SHIFT(k) & 15));
    }
}

INLINE float value_of_byte(int32_t type, uint8_t code) {
    switch (type) {
    case TILEMM_I8: return (float)(int8_t)code;
    case TILEMM_E4M3: return tm_bf16_to_float(tm_e4m3_to_bf16(code));
    case TILEMM_E5M2: return tm_bf16_to_float(tm_e5m2_to_bf16(code));
    case TILEMM_E2M1: return tm_e2m1_to_float(code);
    default: return (float)code;
    }
}

INLINE float value_of_nibble(int32_t type, uint32_t nibble) {
    return type == TILEMM_E2M1 ? tm_e2m1_to_float(nibble ^ TM_NIBBLE_BIAS) : (float)((int32_t)nibble - TM_NIBBLE_BIAS);
}

INLINE void decode_runs(float *restrict to, const tm_codes *from, int32_t type, bool are_nibbles, bool runs_share) {
    const uint8_t *restrict bytes = from->data;
    const float *restrict scales = from->scales, *restrict zeros = from->zeros;
    const int64_t runs = from->count / TM_DECODED_RUN;
    for (int64_t run = 0; run < runs; run++) {
        uint32_t nibbles[TM_DECODED_RUN];
        if (are_nibbles) spread_nibbles(nibbles, (const uint32_t *)bytes + run / 4 * 16, (uint32_t)run % 4);
        for (int64_t i = 0; i < TM_DECODED_RUN; i++) {
            const int64_t at = run * TM_DECODED_RUN + i, block = runs_share ? run : at;
            const float value = are_nibbles ? value_of_nibble(type, nibbles[i]) : value_of_byte(type, bytes[at]);
            to[at] = (value - zeros[block]) * scales[block];
        }
    }
}

INLINE void decode_as(float *to, const tm_codes *from, int32_t type, bool are_nibbles) {
    if (from->runs_share)
        decode_runs(to, from, type, are_nibbles, true);
    else
        decode_runs(to, from, type, are_nibbles, false);
}

static void decode(float *to, const tm_codes *from) {
    switch (from->are_nibbles ? -from->type : from->type) {
    case -TILEMM_I8: decode_as(to, from, TILEMM_I8, true); break;
    case -TILEMM_E2M1: decode_as(to, from, TILEMM_E2M1, true); break;
    case TILEMM_I8: decode_as(to, from, TILEMM_I8, false); break;
    case TILEMM_E4M3: decode_as(to, from, TILEMM_E4M3, false); break;
    case TILEMM_E5M2: decode_as(to, from, TILEMM_E5M2, false); break;
    case TILEMM_E2M1: decode_as(to, from, TILEMM_E2M1, false); break;
    default: decode_as(to, from, TILEMM_U8, false); break;
    }
}

#endif
