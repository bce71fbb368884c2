/* 64-bit Arm's Advanced SIMD: 6 x 4 vectors of sums in 32 registers. */
#define VECTOR_BYTES 16
#define TILE_VECTORS 4

#if defined(__aarch64__) /* so that a linter on another machine can read the file */
#include <arm_neon.h>

#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/lines.h"
#include "cpu/kernels/tiles.h"
#include "cpu/kernels/unmasked.h"

/* With intrinsics, GCC copies each sum to another register and back on every step whenever its type is not float. */
#define ACCUMULATE(instruction, lanes)                                                                                 \
    __asm__(instruction " %0." lanes ", %1." lanes ", %2." lanes : "+w"(sum) : "w"(a), "w"(b))

INLINE vector multiply_add(tm_cell cell, vector sum, vector a, vector b) {
    switch (cell) {
    case TM_CELL_F64:
    case TM_CELL_C128: ACCUMULATE("fmla", "2d"); break;
    case TM_CELL_I32: ACCUMULATE("mla", "4s"); break;
    case TM_CELL_I64: return add(cell, sum, multiply(cell, a, b));
    default: ACCUMULATE("fmla", "4s"); break;
    }
    return sum;
}

INLINE vector load_f16(const char *from) {
    return (vector)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const uint8_t *)from)));
}

INLINE void store_f16(char *to, vector value) {
    vst1_u8((uint8_t *)to, vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)value)));
}

const tm_routines tm_neon_routines = {COMMON_ROUTINES};
#endif
