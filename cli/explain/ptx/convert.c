/* Moves and conversions, of numbers and of addresses. */
#include <math.h>

#include "explain/ptx/warps.h"

uint64_t ptx_round(double value, ptx_type type, const ptx_instruction *in) {
    const explain_rounding rounding = PTX_HAS(in, rz)   ? EXPLAIN_TO_ZERO
                                      : PTX_HAS(in, rm) ? EXPLAIN_DOWNWARD
                                      : PTX_HAS(in, rp) ? EXPLAIN_UPWARD
                                                        : EXPLAIN_TO_NEAREST;
    if (PTX_HAS(in, sat)) value = fmin(fmax(value, 0), 1);
    if (PTX_HAS(in, relu) && value < 0) value = 0;
    if (PTX_HAS(in, ftz) && type.bits == 32 && fabs(value) < 0x1p-126) value = copysign(0, value);
    uint64_t bits = explain_encode(type.scalar, type.bits / 8, value, rounding);
    if (type.is_tf32 && isfinite(value))
        bits = (bits + (PTX_HAS(in, rz) ? 0 : PTX_HAS(in, rna) ? 0x1000 : 0xfff + (bits >> 13 & 1))) & ~0x1fffu;
    return PTX_HAS(in, satfinite) && isinf(ptx_real(bits, type)) ? bits - (type.is_tf32 ? 0x2000 : 1) : bits;
}

static uint64_t clamped(__int128 value, ptx_type to) {
    const bool is_signed = to.scalar == EXPLAIN_SIGNED;
    const __int128 most = ((__int128)1 << (to.bits - is_signed)) - 1, least = is_signed ? -most - 1 : 0;
    return (uint64_t)(value > most ? most : value < least ? least : value);
}

static uint64_t converted(uint64_t bits, ptx_type to, ptx_type from, const ptx_instruction *in) {
    if (from.scalar < EXPLAIN_FLOAT) {
        bits = ptx_extend(bits, from);
        const __int128 whole = from.scalar == EXPLAIN_SIGNED ? (__int128)(int64_t)bits : (__int128)bits;
        if (to.scalar >= EXPLAIN_FLOAT) return ptx_round((double)whole, to, in);
        return PTX_HAS(in, sat) ? clamped(whole, to) : ptx_extend(bits, to);
    }
    double real = ptx_real(bits, from);
    real = PTX_HAS(in, rni)   ? nearbyint(real)
           : PTX_HAS(in, rzi) ? trunc(real)
           : PTX_HAS(in, rmi) ? floor(real)
           : PTX_HAS(in, rpi) ? ceil(real)
                              : real;
    if (to.scalar >= EXPLAIN_FLOAT) return ptx_round(real, to, in);
    return isnan(real) ? 0 : clamped((__int128)fmin(fmax(real, -0x1p65), 0x1p65), to);
}

/* Of two sources for a pair, the first goes to the upper half. */
PTX_HANDLER(convert) {
    const ptx_type to = in->types[0], from = in->types[1];
    if (!from.bits) ptx_refuse(in);
    const uint64_t *a = OPERAND(1), *b = OPERAND(2);
    uint64_t *result = OPERAND(0);
    EACH_LANE(lanes) {
        const uint64_t upper =
            to.is_pair ? converted(from.is_pair ? a[lane] >> from.bits : a[lane], to, from, in) << to.bits : 0;
        result[lane] = upper | converted(to.is_pair && !from.is_pair ? b[lane] : a[lane], to, from, in);
    }
}

PTX_HANDLER(move) {
    const int parts = in->operands[1].count, pieces = in->operands[0].count,
              bits = in->types[0].bits << in->types[0].is_pair;
    const uint64_t *from = OPERAND(1);
    uint64_t *to = OPERAND(0);
    if (in->vector > 1) ptx_refuse(in);
    EACH_LANE(lanes) {
        uint64_t whole = parts > 1 ? 0 : from[lane];
        for (int i = 0; parts > 1 && i < parts; i++)
            whole |= ptx_low_bits(ITEM(1, i)[lane], bits / parts) << i * bits / parts;
        to[lane] = whole;
        for (int i = 1; i < pieces; i++) ITEM(0, i)[lane] = whole >> i * bits / pieces;
    }
}

/* ---- Addresses ---- */

PTX_HANDLER(convert_address) {
    EACH_LANE(lanes) {
        const uint64_t address = OPERAND(1)[lane];
        if (in->spaces[0] == PTX_SHARED)
            OPERAND(0)[lane] = (uint32_t)address | (PTX_HAS(in, to) ? 0 : PTX_SHARED_WINDOW);
        else
            OPERAND(0)[lane] = in->spaces[0] == PTX_LOCAL ? (uint32_t)address | PTX_LOCAL_WINDOW : address;
    }
}

static int block_of(const ptx_warp *warp, uint64_t address) {
    return (uint32_t)address >> PTX_BLOCK_SHIFT ? (int)((uint32_t)address >> PTX_BLOCK_SHIFT) - 1 : warp->block;
}

PTX_HANDLER(is_in_space) {
    EACH_LANE(lanes) {
        const uint64_t address = OPERAND(1)[lane], window = address & (PTX_SHARED_WINDOW | PTX_LOCAL_WINDOW);
        const ptx_space space = window == PTX_SHARED_WINDOW ? PTX_SHARED : window ? PTX_LOCAL : PTX_GLOBAL;
        const bool is_elsewhere =
            space == PTX_SHARED && block_of(warp, address) != warp->block && !strstr(in->opcode, "cluster");
        OPERAND(0)[lane] = space == in->spaces[0] && !is_elsewhere;
    }
}

PTX_HANDLER(map_to_block) {
    EACH_LANE(lanes) {
        const uint64_t offset = ptx_low_bits(OPERAND(1)[lane], PTX_BLOCK_SHIFT), block = (OPERAND(2)[lane] + 1) & 0xff;
        OPERAND(0)[lane] = (in->spaces[0] == PTX_SHARED ? 0 : PTX_SHARED_WINDOW) | block << PTX_BLOCK_SHIFT | offset;
    }
}

PTX_HANDLER(get_block) {
    EACH_LANE(lanes) { OPERAND(0)[lane] = (uint64_t)block_of(warp, OPERAND(1)[lane]); }
}

const ptx_opcode ptx_convert_opcodes[] = {{"cvt", convert},
                                          {"mov", move},
                                          {"cvta", convert_address},
                                          {"isspacep", is_in_space},
                                          {"mapa", map_to_block},
                                          {"getctarank", get_block},
                                          {0}};
