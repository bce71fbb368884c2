/* How split floats hold f32 of any range. Valid C11 and CUDA, so that it is tested without a device.
 *
 * Each row is multiplied by a power of two, its shift, before it is split, and the sums are scaled back. Times 2^23,
 * every f32 is the sum of three bf16, subnormals too; a row with large values takes less, so that sums stay finite.
 * Two f16 need the row's largest value at the top of their range.
 *
 * What a shift cannot mend is a hazard. An element of D is fixed up, by plain multiply-adds, if its row or column has a
 * hazard and the other is a partner of that hazard. That depends on the two alone, and so keeps batch invariance.
 * Where much would be fixed up, the verdict changes the method of the whole product instead. */
#ifndef TM_CUDA_RANGE_H
#define TM_CUDA_RANGE_H

#include <stdbool.h>
#include <string.h>

#include "cuda/abi/schedule.h"

enum { TM_USUAL_SHIFT = 23 };

/* The kinds of a row, as bits; sizes are those after the shift. A hazard's partner is TM_HAZARD_BITS higher. */
enum {
    TM_TOO_WIDE_FOR_F16 = 1,  /* a value below 2^-14, which would lose bits; any row is its partner */
    TM_TOO_WIDE_FOR_BF16 = 2, /* likewise below 2^-110 */
    /* In a row that was scaled down, a product may underflow where the true one does not. It takes 2^-124 to be safe.
     */
    TM_SHRUNK_BELOW_TINY = 4, /* scaled down, with a value below 2^-62 */
    TM_SHRUNK_BELOW_FOUR = 8, /* scaled down, with a value below 2^2 */
    TM_HAZARD_BITS = 4,
    TM_HAS_SMALL = TM_SHRUNK_BELOW_TINY << TM_HAZARD_BITS, /* a value below 2^-14 */
    TM_HAS_TINY = TM_SHRUNK_BELOW_FOUR << TM_HAZARD_BITS,  /* a value below 2^-62 */
    TM_KIND_BITS = 2 * TM_HAZARD_BITS,

    TM_UNPARTNERED_HAZARDS = TM_TOO_WIDE_FOR_F16 | TM_TOO_WIDE_FOR_BF16,
    TM_BF16_HAZARDS = TM_TOO_WIDE_FOR_BF16 | TM_SHRUNK_BELOW_TINY | TM_SHRUNK_BELOW_FOUR,
    TM_HAZARDS = TM_TOO_WIDE_FOR_F16 | TM_BF16_HAZARDS
};

/* A verdict is the hazards that the fix-up kernel must look for, and these. Ordinary data in bf16 gives 0. */
enum {
    TM_HAS_SHIFTS = 16, /* the rows' ranges are known; otherwise every shift is TM_USUAL_SHIFT */
    TM_WIDENED = 32,    /* the planes are three bf16, although the plan was for two f16 */
    TM_ALL_BY_FMA = 64  /* the fix-up kernel does the whole product, and the others nothing */
};

/* Magnitudes order as their bits do, so both ends are found by atomic maxima on zeroed memory. Inf and NaN do not
 * count: the planes hold them in any row. */
typedef struct {
    uint32_t largest;
    union {
        uint32_t least_negated; /* 0 minus the bits of the least magnitude but zero */
        uint32_t kinds;         /* take its place once the row is classified */
    };
} tm_row_range;

/* A batch has ranges for a multiple of eight rows, so that they can be loaded in vectors. */
TM_SHARED int64_t tm_ranges_for(int64_t rows) { return (rows + 7) & -8; }

/* The rows of each kind, in A and in B. */
typedef struct {
    uint64_t of[2][TM_KIND_BITS];
} tm_row_counts;

typedef struct {
    int32_t top;           /* shifted values stay below 2^top, so that the sum of k products is finite */
    float row_shares[2];   /* the part of A, and of B, that one counted row is */
    float most_wide_share; /* of D, that is fixed up beside f16 planes; beyond it they are widened */
    float most_fma_share;  /* of D, that is fixed up at all; beyond it TM_ALL_BY_FMA */
    uint32_t unused;
} tm_range_rules;

/* A share that is never reached. */
#define TM_NO_LIMIT 100.0F

TM_SHARED float tm_float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TM_SHARED float tm_power_of_two(int exponent) { return tm_float_of((uint32_t)(exponent + 127) << 23); }

/* A magnitude with these bits is below 2^this. */
TM_SHARED int tm_exponent_above(uint32_t bits) { return (int)(bits >> 23) - 126; }

TM_SHARED int tm_shift_of(uint32_t largest, int top, int most) {
    return top - tm_exponent_above(largest) < most ? top - tm_exponent_above(largest) : most;
}

TM_SHARED int tm_bf16_shift(uint32_t largest, int top) { return tm_shift_of(largest, top, TM_USUAL_SHIFT); }
TM_SHARED int tm_f16_shift(uint32_t largest) { return tm_shift_of(largest, 15, 126); }

TM_SHARED uint32_t tm_kinds_of(tm_row_range row, int top) {
    if (!row.least_negated) return 0;
    const int shift = tm_bf16_shift(row.largest, top);
    const float least = tm_float_of(0 - row.least_negated), low = least * tm_power_of_two(shift);
    const uint32_t in_f16 = least * tm_power_of_two(tm_f16_shift(row.largest)) < 0x1p-14F ? TM_TOO_WIDE_FOR_F16 : 0;
    if (shift < TM_USUAL_SHIFT && low < 0x1p-110F) return in_f16 | TM_TOO_WIDE_FOR_BF16;
    const uint32_t shrunk = (low < 0x1p-62F ? TM_SHRUNK_BELOW_TINY : 0) | (low < 4 ? TM_SHRUNK_BELOW_FOUR : 0);
    return in_f16 | (shift < 0 ? shrunk : 0) | (low < 0x1p-14F ? TM_HAS_SMALL : 0) | (low < 0x1p-62F ? TM_HAS_TINY : 0);
}

/* The hazards that meet in the element of a row and a column of these kinds. */
TM_SHARED uint32_t tm_hazards_of(uint32_t row, uint32_t col) {
    return (row & (col >> TM_HAZARD_BITS | TM_UNPARTNERED_HAZARDS)) |
           (col & (row >> TM_HAZARD_BITS | TM_UNPARTNERED_HAZARDS));
}

/* Whole rows of A and of B that between them hold every element to be fixed up. */
typedef struct {
    uint32_t hazards;  /* that occur */
    uint32_t kinds[2]; /* a row belongs if it has one of these */
    float share;       /* of D, at most */
} tm_cover;

/* For each hazard, takes the rows that have it or its partners, whichever are fewer. */
TM_SHARED tm_cover tm_cover_of(const tm_row_counts *counts, const tm_range_rules *rules, uint32_t hazards) {
    tm_cover cover = {0, {0, 0}, 0};
    for (int side = 0; side < 2; side++)
        for (int bit = 0; bit < TM_HAZARD_BITS; bit++) {
            if (!(hazards >> bit & 1)) continue;
            const float own = (float)counts->of[side][bit] * rules->row_shares[side];
            const float partners = TM_UNPARTNERED_HAZARDS >> bit & 1
                                       ? own
                                       : (float)counts->of[!side][TM_HAZARD_BITS + bit] * rules->row_shares[!side];
            if (own == 0 || partners == 0) continue;
            cover.hazards |= 1U << bit;
            cover.kinds[side] |= own <= partners ? 1U << bit : 0;
            cover.kinds[!side] |= own <= partners ? 0 : 1U << (TM_HAZARD_BITS + bit);
            cover.share += own <= partners ? own : partners;
        }
    return cover;
}

/* For a product whose rows were all classified. */
TM_SHARED uint32_t tm_verdict_of(const tm_row_counts *counts, const tm_range_rules *rules, bool planned_in_f16) {
    const bool widens =
        planned_in_f16 && tm_cover_of(counts, rules, TM_TOO_WIDE_FOR_F16).share > rules->most_wide_share;
    const tm_cover cover =
        tm_cover_of(counts, rules, planned_in_f16 && !widens ? TM_TOO_WIDE_FOR_F16 : TM_BF16_HAZARDS);
    if (cover.share > rules->most_fma_share) return TM_ALL_BY_FMA;
    return cover.hazards | TM_HAS_SHIFTS | (widens ? TM_WIDENED : 0);
}

#endif
