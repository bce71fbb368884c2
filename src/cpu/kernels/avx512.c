/* AVX-512 F, DQ, BW and VL: 6 x 4 vectors of sums in 32 registers. The kernels for BF16 pairs and for quads also need
 * AVX512_BF16 and AVX512_VNNI, which only their own multiply-add uses. */
#define VECTOR_BYTES 64
#define TILE_VECTORS 4

#include <immintrin.h>

#include "cpu/kernels/decode.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/functions.h"
#include "cpu/kernels/limbs.h"
#include "cpu/kernels/lines.h"

/* With intrinsics, GCC copies each sum to another register and back on every step whenever its type is not float. */
#define ACCUMULATE(instruction, first, second) __asm__(instruction " %2, %1, %0" : "+v"(sum) : "v"(first), "v"(second))

INLINE vector multiply_add(tm_cell cell, vector sum, vector a, vector b) {
    switch (cell) {
    case TM_CELL_F64:
    case TM_CELL_C128: ACCUMULATE("vfmadd231pd", a, b); break;
    case TM_CELL_I32: ACCUMULATE("vpaddd", sum, multiply(cell, a, b)); break;
    case TM_CELL_I64: ACCUMULATE("vpaddq", sum, multiply(cell, a, b)); break;
    case TM_CELL_I16_PAIR: ACCUMULATE("vpaddd", sum, _mm512_madd_epi16((__m512i)a, (__m512i)b)); break;
    case TM_CELL_BF16_PAIR: ACCUMULATE("vdpbf16ps", a, b); break;
    case TM_CELL_I8_QUAD: ACCUMULATE("vpdpbusd", a, b); break;
    case TM_CELL_U8_QUAD: ACCUMULATE("vpdpbusd", b, a); break;
    default: ACCUMULATE("vfmadd231ps", a, b); break;
    }
    return sum;
}

INLINE vector multiply_add_by(tm_cell cell, vector sum, vector a, vector b) { return multiply_add(cell, sum, a, b); }

INLINE __mmask16 first_words(int64_t words) { return (__mmask16)((1U << words) - 1); }
INLINE vector load_part(const char *from, int64_t words) {
    if (__builtin_constant_p(words) && words == WORDS) return load(from);
    return _mm512_maskz_loadu_ps(first_words(words), from);
}
INLINE void store_part(char *to, int64_t words, vector value) { _mm512_mask_storeu_ps(to, first_words(words), value); }

INLINE vector load_f16(const char *from) { return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i_u *)from)); }

INLINE vector load_bf16(const char *from) {
    return (vector)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i_u *)from)), 16);
}

INLINE void store_f16(char *to, vector value) {
    _mm256_storeu_si256((__m256i_u *)to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

DEFINE_KERNELS(BF16_PAIR, REAL_HEIGHTS)
DEFINE_KERNELS(I16_PAIR, REAL_HEIGHTS)
DEFINE_KERNELS(I8_QUAD, REAL_HEIGHTS)
DEFINE_KERNELS(U8_QUAD, REAL_HEIGHTS)

const tm_routines tm_avx512_routines = {COMMON_ROUTINES, LIST_KERNELS(BF16_PAIR), LIST_KERNELS(I16_PAIR),
                                        LIST_KERNELS(I8_QUAD), LIST_KERNELS(U8_QUAD)};
