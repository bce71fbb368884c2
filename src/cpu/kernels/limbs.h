/* Packs one limb of each integer: see cpu/limbs.h. The plain loops are left to the compiler to vectorise. */
#ifndef TM_CPU_KERNELS_LIMBS_H
#define TM_CPU_KERNELS_LIMBS_H

#include "base/types.h"
#include "cpu/kernels/vector.h"

enum { LIMB_PIECE = 256, LIMB_LINES_AHEAD = 8 };

INLINE const int64_t *widened(int64_t *restrict room, const void *restrict from, tilemm_type type, int64_t count) {
    if (type == TILEMM_I64) return from;
    for (int64_t i = 0; i < count; i++)
        room[i] = type == TILEMM_I32  ? ((const int32_t *)from)[i]
                  : type == TILEMM_I8 ? ((const int8_t *)from)[i]
                                      : ((const uint8_t *)from)[i];
    return room;
}

INLINE int64_t nearest_zero(uint64_t residue, uint64_t modulus) {
    return (int64_t)(residue - ((int64_t)residue > (int64_t)(modulus / 2) ? modulus : 0));
}

/* Most callers pass values within one modulus of zero, and those need no multiplication. */
INLINE void centre(int64_t *restrict to, const int64_t *restrict from, int64_t count, tm_multiplier one) {
    uint64_t outside = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t residue = (uint64_t)from[i] + (from[i] < 0 ? one.modulus : 0);
        outside |= residue | (one.modulus - 1 - residue);
        to[i] = nearest_zero(residue, one.modulus);
    }
    if (outside >> 63)
        for (int64_t i = 0; i < count; i++) to[i] = nearest_zero(tm_add_multiple(0, one, from[i]), one.modulus);
}

/* A whole number below 2^52 in the low bits of 2^52 is added to it, which converts without a 64-bit instruction. */
INLINE void write_limbs(const tm_limb limb, void *restrict to, const int64_t *restrict from, int64_t count) {
    const double zero = 0x1p52 + (double)limb.half;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t digit = ((uint64_t)from[i] + limb.offset) >> limb.shift & limb.mask;
        const union {
            uint64_t bits;
            double value;
        } raised = {digit | 0x4330000000000000};
        if (limb.cell == TM_CELL_F64)
            ((double *)to)[i] = raised.value - zero;
        else
            ((uint16_t *)to)[i] = (uint16_t)((uint16_t)digit - (uint16_t)limb.half);
    }
}

static void cut_limbs(const tm_limb *limb, char *to, int64_t to_stride_bytes, const tm_lines *from) {
    const int64_t from_bytes = tm_types[limb->type].bytes, to_bytes = limb->cell == TM_CELL_F64 ? 8 : 2;
    const int64_t count = from->bytes >> __builtin_ctzll((uint64_t)from_bytes);
    int64_t wide[LIMB_PIECE], centred[LIMB_PIECE];
    for (int64_t line = 0; line < from->count; line++, to += to_stride_bytes) {
        for (int64_t done = 0; done < count; done += LIMB_PIECE) {
            const int64_t piece = tm_min(LIMB_PIECE, count - done);
            const char *source = from->data + line * from->stride_bytes + done * from_bytes;
            for (int64_t at = 0; at < piece * from_bytes && count <= LIMB_PIECE; at += CACHE_LINE_BYTES)
                __builtin_prefetch(source + LIMB_LINES_AHEAD * from->stride_bytes + at);
            const int64_t *values = widened(wide, source, limb->type, piece);
            if (limb->one.modulus) centre(centred, values, piece, limb->one);
            write_limbs(*limb, to + done * to_bytes, limb->one.modulus ? centred : values, piece);
        }
    }
}

#endif
