/* Any processor: 6 x 2 vectors of 16 bytes, in whatever instructions the compiler has for them. It multiplies and adds
 * in two steps, since a fused one would be a library call on a processor that lacks it. */
#define VECTOR_BYTES 16
#define TILE_VECTORS 2

#include "cpu/kernels/decode.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/functions.h"
#include "cpu/kernels/limbs.h"
#include "cpu/kernels/lines.h"
#include "cpu/kernels/unmasked.h"

INLINE vector multiply_add(tm_cell cell, vector sum, vector a, vector b) {
    return add(part_cell(cell), sum, multiply(part_cell(cell), a, b));
}

INLINE vector multiply_add_by(tm_cell cell, vector sum, vector a, vector b) { return multiply_add(cell, sum, a, b); }

/* Out of line, because the dot-product tiles would otherwise hold some fifty copies. */
__attribute__((noinline)) static vector widen_four(const char *from) {
    uint16_t halves[WORDS];
    memcpy(halves, from, sizeof halves);
    return (vector){tm_f16_to_float(halves[0]), tm_f16_to_float(halves[1]), tm_f16_to_float(halves[2]),
                    tm_f16_to_float(halves[3])};
}

INLINE vector load_f16(const char *from) { return widen_four(from); }

INLINE vector load_bf16(const char *from) {
    uint16_t halves[WORDS];
    memcpy(halves, from, sizeof halves);
    return (vector)((vector_u32){halves[0], halves[1], halves[2], halves[3]} << 16);
}

INLINE void store_f16(char *to, vector value) {
    uint16_t halves[WORDS];
    for (int i = 0; i < WORDS; i++) halves[i] = tm_float_to_f16(value[i]);
    memcpy(to, halves, sizeof halves);
}

const tm_routines tm_portable_routines = {COMMON_ROUTINES};
