/* 64-bit Arm's Advanced SIMD: 6 x 4 vectors of sums in 32 registers. */
#define VECTOR_BYTES 16
#define TILE_VECTORS 4

#if defined(__aarch64__) /* so that a linter on another machine can read the file */
#include <arm_neon.h>

#include "cpu/kernels/decode.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/functions.h"
#include "cpu/kernels/limbs.h"
#include "cpu/kernels/lines.h"
#include "cpu/kernels/unmasked.h"

/* With intrinsics, GCC copies each sum to another register and back on every step whenever its type is not float. */
#define ACCUMULATE(text, factor) __asm__(text : "+w"(sum) : "w"(b), "w"(factor))

INLINE vector multiply_add(tm_cell cell, vector sum, vector a, vector b) {
    switch (part_cell(cell)) {
    case TM_CELL_F32: ACCUMULATE("fmla %0.4s, %1.4s, %2.4s", a); return sum;
    case TM_CELL_F64: ACCUMULATE("fmla %0.2d, %1.2d, %2.2d", a); return sum;
    case TM_CELL_I32: ACCUMULATE("mla %0.4s, %1.4s, %2.4s", a); return sum;
    default: return add(cell, sum, multiply(cell, a, b));
    }
}

/* Reading one lane saves the broadcast, which would take a multiplier's turn. */
INLINE vector multiply_add_by(tm_cell cell, vector sum, vector a, vector b) {
    switch (part_cell(cell)) {
    case TM_CELL_F32: ACCUMULATE("fmla %0.4s, %1.4s, %2.s[0]", ((vector_u32)a)[0]); return sum;
    case TM_CELL_F64: ACCUMULATE("fmla %0.2d, %1.2d, %2.d[0]", ((vector_u64)a)[0]); return sum;
    case TM_CELL_I32: ACCUMULATE("mla %0.4s, %1.4s, %2.s[0]", ((vector_u32)a)[0]); return sum;
    default: return multiply_add(cell, sum, a, b);
    }
}

INLINE vector load_f16(const char *from) {
    return (vector)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const uint8_t *)from)));
}

INLINE vector load_bf16(const char *from) {
    return (vector)vshll_n_u16(vreinterpret_u16_u8(vld1_u8((const uint8_t *)from)), 16);
}

INLINE void store_f16(char *to, vector value) {
    vst1_u8((uint8_t *)to, vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)value)));
}

const tm_routines tm_neon_routines = {COMMON_ROUTINES};
#endif
