/* Arithmetic, logic and comparisons, each lane on its own. Floats are computed in double, and then rounded. */
#include <math.h>

#include "explain/ptx/warps.h"

/* ---- Integers. a, b and c are extended from the instruction's type; raw_b, raw_c and raw_d are as they are. ---- */

#define INTEGER(name, result)                                                                                          \
    PTX_HANDLER(name) {                                                                                                \
        const ptx_type type = in->types[in->types[1].bits > 0];                                                        \
        const bool is_signed = type.scalar == EXPLAIN_SIGNED;                                                          \
        const uint64_t mask = ptx_low_bits(UINT64_MAX, type.bits), sign = is_signed ? mask / 2 + 1 : 0;                \
        const uint64_t *from[4];                                                                                       \
        uint64_t *to = ptx_slot(warp, in->slots[0]);                                                                   \
        if (type.is_pair) ptx_refuse(in);                                                                              \
        for (int i = 0; i < 4; i++) from[i] = ptx_slot(warp, in->slots[i + 1]);                                        \
        EACH_LANE(lanes) {                                                                                             \
            const uint64_t raw_b = from[1][lane], raw_c = from[2][lane], raw_d = from[3][lane];                        \
            const uint64_t a = ((from[0][lane] & mask) ^ sign) - sign, b = ((raw_b & mask) ^ sign) - sign;             \
            (void)a, (void)b, (void)raw_c, (void)raw_d;                                                                \
            to[lane] = (result);                                                                                       \
        }                                                                                                              \
    }

static inline bool is_less(uint64_t a, uint64_t b, bool is_signed) {
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static inline uint64_t product(const ptx_instruction *in, uint64_t a, uint64_t b) {
    if (!PTX_HAS(in, hi)) return a * b;
    if (in->types[0].bits < 64) return a * b >> in->types[0].bits;
    return (uint64_t)(in->types[0].scalar == EXPLAIN_SIGNED
                          ? (unsigned __int128)((__int128)(int64_t)a * (int64_t)b) >> 64
                          : (unsigned __int128)a * b >> 64);
}

/* With the carry flag, for .cc and for addc and its kin. A subtraction's is a borrow. */
static uint64_t carried(ptx_warp *warp, const ptx_instruction *in, unsigned lane, uint64_t a, uint64_t b,
                        bool subtracts) {
    const int bits = in->types[0].bits;
    uint64_t *flag = &warp->registers[PTX_CARRY][lane];
    const unsigned __int128 other = (unsigned __int128)ptx_low_bits(b, bits) + (in->opcode[3] == 'c' && *flag & 1);
    const unsigned __int128 whole = subtracts ? ptx_low_bits(a, bits) - other : ptx_low_bits(a, bits) + other;
    if (PTX_HAS(in, cc)) *flag = (uint64_t)(whole >> bits) & 1;
    return (uint64_t)whole;
}

static inline uint64_t sum(ptx_warp *warp, const ptx_instruction *in, unsigned lane, uint64_t a, uint64_t b,
                           bool subtracts) {
    if (PTX_HAS(in, cc)) return carried(warp, in, lane, a, b, subtracts);
    const int64_t exact = (int64_t)(subtracts ? a - b : a + b);
    return (uint64_t)(!PTX_HAS(in, sat)   ? exact
                      : exact > INT32_MAX ? INT32_MAX
                      : exact < INT32_MIN ? INT32_MIN
                                          : exact);
}

/* A GPU goes on after a division by zero, and a compiler may divide before it tests. */
static uint64_t quotient(uint64_t a, uint64_t b, bool is_signed) {
    if (!b) return UINT64_MAX;
    return !is_signed ? a / b : b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static inline uint64_t shifted_right(uint64_t a, uint32_t by, bool is_signed) {
    return is_signed ? (uint64_t)((int64_t)a >> (by < 63 ? by : 63)) : by < 64 ? a >> by : 0;
}

static uint64_t funnel(const ptx_instruction *in, uint64_t both, uint32_t by) {
    by = PTX_HAS(in, clamp) && by > 32 ? 32 : PTX_HAS(in, clamp) ? by : by & 31;
    return PTX_HAS(in, l) ? both << by >> 32 : both >> by;
}

static uint64_t truth_table(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static uint64_t permuted(uint64_t both, uint64_t selectors) {
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        const uint64_t byte = both >> 8 * (selectors & 7) & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint64_t field(uint64_t a, unsigned first, unsigned length, bool is_signed) {
    if (!length) return 0;
    return ptx_extend(shifted_right(a, first, is_signed),
                      (ptx_type){is_signed, (uint8_t)(length < 64 ? length : 64), false, false});
}

static uint64_t mask_of(uint64_t first, uint64_t length) {
    return first < 64 ? ptx_low_bits(UINT64_MAX, (int)length) << first : 0;
}
static uint64_t limited(const ptx_instruction *in, uint64_t count) {
    return !PTX_HAS(in, clamp) ? count & 31 : (uint32_t)count < 32 ? count & 31 : 32;
}

static uint64_t highest_bit(const ptx_instruction *in, uint64_t bits) {
    if (!bits) return UINT64_MAX;
    const int place = 63 - __builtin_clzll(bits);
    return (uint64_t)(PTX_HAS(in, shiftamt) ? in->types[0].bits - 1 - place : place);
}

static uint64_t reversed(uint64_t a, int bits) {
    uint64_t result = 0;
    for (int i = 0; i < bits; i++) result = result << 1 | (a >> i & 1);
    return result;
}

static uint64_t dot(const ptx_instruction *in, uint64_t a, uint64_t b, int count) {
    const ptx_type left = {in->types[0].scalar, (uint8_t)(32 / count), false, false},
                   right = {in->types[1].scalar, 8, false, false};
    uint64_t total = 0;
    for (int i = 0; i < count; i++)
        total += ptx_extend(a >> left.bits * i, left) * ptx_extend(b >> (8 * i + 16 * PTX_HAS(in, hi)), right);
    return total;
}

static inline uint64_t rectified(const ptx_instruction *in, uint64_t a) {
    return PTX_HAS(in, relu) && (int64_t)a < 0 ? 0 : a;
}

INTEGER(add, sum(warp, in, lane, a, b, false))
INTEGER(subtract, sum(warp, in, lane, a, b, true))
INTEGER(add_carry, carried(warp, in, lane, a, b, false))
INTEGER(subtract_carry, carried(warp, in, lane, a, b, true))
INTEGER(multiply, product(in, a, b))
INTEGER(multiply_add,
        PTX_HAS(in, cc) ? carried(warp, in, lane, product(in, a, b), raw_c, false) : product(in, a, b) + raw_c)
INTEGER(multiply_add_carry, carried(warp, in, lane, product(in, a, b), raw_c, false))
INTEGER(multiply_24, field(a, 0, 24, is_signed) * field(b, 0, 24, is_signed) >> 16 * PTX_HAS(in, hi))
INTEGER(divide, quotient(a, b, is_signed))
INTEGER(remainder_of, a - quotient(a, b, is_signed) * b)
INTEGER(absolute, (int64_t)a < 0 ? -a : a)
INTEGER(negate, -a)
INTEGER(minimum, rectified(in, is_less(a, b, is_signed) ? a : b))
INTEGER(maximum, rectified(in, is_less(a, b, is_signed) ? b : a))
INTEGER(distance, raw_c + (is_less(a, b, is_signed) ? b - a : a - b))
INTEGER(both, (a & b))
INTEGER(either, a | b)
INTEGER(differ, a ^ b)
INTEGER(invert, ~a)
INTEGER(is_zero, !a)
INTEGER(shift_left, (uint32_t)raw_b < 64 ? a << (uint32_t)raw_b : 0)
INTEGER(shift_right, shifted_right(a, (uint32_t)raw_b, is_signed))
INTEGER(shift_funnel, funnel(in, b << 32 | a, (uint32_t)raw_c))
INTEGER(look_up, truth_table(a, b, raw_c, raw_d))
INTEGER(permute, permuted(b << 32 | a, raw_c))
INTEGER(extract, field(a, raw_b & 0xff, raw_c & 0xff, is_signed))
INTEGER(insert, (b & ~mask_of(raw_c & 0xff, raw_d & 0xff)) | (a << (raw_c & 63) & mask_of(raw_c & 0xff, raw_d & 0xff)))
INTEGER(make_mask, mask_of(limited(in, a), limited(in, b)))
INTEGER(extend, field(a, 0, (unsigned)limited(in, raw_b), is_signed))
INTEGER(find_bit, highest_bit(in, is_signed && (int64_t)a < 0 ? ~a : a))
INTEGER(reverse, reversed(a, type.bits))
INTEGER(count_ones, (uint64_t)__builtin_popcountll(a))
INTEGER(count_zeros, (uint64_t)(a ? __builtin_clzll(a) - 64 + type.bits : type.bits))
INTEGER(dot_4, raw_c + dot(in, a, b, 4))
INTEGER(dot_2, raw_c + dot(in, a, b, 2))
INTEGER(choose, raw_c & 1 ? from[0][lane] : raw_b)

/* ---- Floats ---- */

#define FLOAT(name, result)                                                                                            \
    PTX_HANDLER(name) {                                                                                                \
        const ptx_type type = in->types[0];                                                                            \
        const uint64_t *from[3];                                                                                       \
        uint64_t *to = ptx_slot(warp, in->slots[0]);                                                                   \
        if (in->types[1].bits) ptx_refuse(in);                                                                         \
        for (int i = 0; i < 3; i++) from[i] = ptx_slot(warp, in->slots[i + 1]);                                        \
        machine.work += 20;                                                                                            \
        EACH_LANE(lanes) {                                                                                             \
            uint64_t packed = 0;                                                                                       \
            for (int at = 0; at < type.bits << type.is_pair && at < 64; at += type.bits) {                             \
                const double a = ptx_real(from[0][lane] >> at, type), b = ptx_real(from[1][lane] >> at, type);         \
                const double c = ptx_real(from[2][lane] >> at, type);                                                  \
                (void)b, (void)c;                                                                                      \
                packed |= ptx_round(result, type, in) << at;                                                           \
            }                                                                                                          \
            to[lane] = packed;                                                                                         \
        }                                                                                                              \
    }

FLOAT(add_floats, a + b)
FLOAT(subtract_floats, a - b)
FLOAT(multiply_floats, (a * b))
FLOAT(fuse, type.bits == 64 ? fma(a, b, c) : a * b + c)
FLOAT(divide_floats, a / b)
FLOAT(absolute_float, fabs(a))
FLOAT(negate_float, -a)
FLOAT(least_float, PTX_HAS(in, NaN) && isunordered(a, b) ? NAN : fmin(a, b))
FLOAT(greatest_float, PTX_HAS(in, NaN) && isunordered(a, b) ? NAN : fmax(a, b))
FLOAT(copy_sign, copysign(b, a))
FLOAT(reciprocal, 1 / a)
FLOAT(root, sqrt(a))
FLOAT(reciprocal_root, 1 / sqrt(a))
FLOAT(sine, sin(a))
FLOAT(cosine, cos(a))
FLOAT(logarithm, log2(a))
FLOAT(power, exp2(a))
FLOAT(hyperbolic_tangent, tanh(a))

PTX_HANDLER(classify) {
    EACH_LANE(lanes) {
        const double a = ptx_real(OPERAND(1)[lane], in->types[0]);
        const bool is_tiny = a != 0 && fabs(a) < (in->types[0].bits == 32 ? 0x1p-126 : 0x1p-1022);
        OPERAND(0)
        [lane] = PTX_HAS(in, finite)       ? isfinite(a) != 0
                 : PTX_HAS(in, infinite)   ? isinf(a) != 0
                 : PTX_HAS(in, number)     ? !isnan(a)
                 : PTX_HAS(in, notanumber) ? isnan(a) != 0
                 : PTX_HAS(in, normal)     ? isfinite(a) && !is_tiny
                                           : is_tiny;
    }
}

/* ---- Comparisons ---- */

enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* The outcomes for which the instruction's comparison holds. */
static int outcomes_of(const ptx_instruction *in) {
    static const int ordered[] = {EQUAL, LESS | GREATER, LESS, LESS | EQUAL, GREATER, GREATER | EQUAL};
    int which = PTX_IS_eq;
    while (which < PTX_IS_nan && !in->modifiers[which]) which++;
    if (which >= PTX_IS_num) return which == PTX_IS_num ? LESS | EQUAL | GREATER : UNORDERED;
    return which >= PTX_IS_equ ? ordered[which - PTX_IS_equ] | UNORDERED
                               : ordered[which >= PTX_IS_lo ? which - PTX_IS_lo + PTX_IS_lt : which];
}

static inline int outcome(uint64_t a, uint64_t b, ptx_type type) {
    if (type.scalar >= EXPLAIN_FLOAT) {
        const double x = ptx_real(a, type), y = ptx_real(b, type);
        return x < y ? LESS : x == y ? EQUAL : x > y ? GREATER : UNORDERED;
    }
    a = ptx_extend(a, type), b = ptx_extend(b, type);
    return a == b ? EQUAL : is_less(a, b, type.scalar == EXPLAIN_SIGNED) ? LESS : GREATER;
}

static inline bool joined(const ptx_instruction *in, bool holds, uint64_t raw) {
    const bool other = (raw & 1) != in->operands[3].is_negated;
    return PTX_HAS(in, and)   ? holds && other
           : PTX_HAS(in, or)  ? holds || other
           : PTX_HAS(in, xor) ? holds != other
                              : holds;
}

/* A second predicate gets the opposite, or for a pair its upper half's outcome. */
PTX_HANDLER(set_predicate) {
    const ptx_type type = in->types[0];
    const int outcomes = outcomes_of(in);
    const uint64_t *a = OPERAND(1), *b = OPERAND(2), *c = ptx_slot(warp, in->slots[3]);
    uint64_t *to = OPERAND(0);
    EACH_LANE(lanes) {
        const bool holds = outcomes & outcome(a[lane], b[lane], type), first = joined(in, holds, c[lane]);
        if (in->operands[0].count > 1) ITEM(0, 1)
        [lane] = joined(in, type.is_pair ? outcomes & outcome(a[lane] >> 16, b[lane] >> 16, type) : !holds, c[lane]);
        to[lane] = first;
    }
}

PTX_HANDLER(set_value) {
    const ptx_type to = in->types[0], from = in->types[1];
    const uint64_t truth = to.scalar >= EXPLAIN_FLOAT ? ptx_round(1, to, in) : from.is_pair ? 0xffff : UINT32_MAX;
    EACH_LANE(lanes) {
        uint64_t packed = 0;
        for (int at = 0; at <= 16 * from.is_pair; at += 16)
            if (joined(in, outcomes_of(in) & outcome(OPERAND(1)[lane] >> at, OPERAND(2)[lane] >> at, from),
                       OPERAND(3)[lane]))
                packed |= truth << at;
        OPERAND(0)[lane] = packed;
    }
}

// clang-format off
const ptx_opcode ptx_integer_opcodes[] = {
    {"add", add}, {"sub", subtract}, {"addc", add_carry}, {"subc", subtract_carry}, {"mul", multiply},
    {"mad", multiply_add}, {"madc", multiply_add_carry}, {"mul24", multiply_24}, {"div", divide}, {"rem", remainder_of},
    {"abs", absolute}, {"neg", negate}, {"min", minimum}, {"max", maximum}, {"sad", distance}, {"and", both},
    {"or", either}, {"xor", differ}, {"not", invert}, {"cnot", is_zero}, {"shl", shift_left}, {"shr", shift_right},
    {"shf", shift_funnel}, {"lop3", look_up}, {"prmt", permute}, {"bfe", extract}, {"bfi", insert}, {"bmsk", make_mask},
    {"szext", extend}, {"bfind", find_bit}, {"brev", reverse}, {"popc", count_ones}, {"clz", count_zeros},
    {"dp4a", dot_4}, {"dp2a", dot_2}, {"selp", choose}, {"setp", set_predicate}, {"set", set_value}, {0}};

const ptx_opcode ptx_float_opcodes[] = {
    {"add", add_floats}, {"sub", subtract_floats}, {"mul", multiply_floats}, {"fma", fuse}, {"mad", fuse},
    {"div", divide_floats}, {"abs", absolute_float}, {"neg", negate_float}, {"min", least_float},
    {"max", greatest_float}, {"copysign", copy_sign}, {"rcp", reciprocal}, {"sqrt", root}, {"rsqrt", reciprocal_root},
    {"sin", sine}, {"cos", cosine}, {"lg2", logarithm}, {"ex2", power}, {"tanh", hyperbolic_tangent},
    {"testp", classify}, {"selp", choose}, {"setp", set_predicate}, {"set", set_value}, {0}};
// clang-format on
