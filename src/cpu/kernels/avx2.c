/* AVX2 with FMA and F16C: 6 x 2 vectors of sums in 16 registers. Bytes are widened to 16 bits and multiplied in pairs,
 * because the instruction that multiplies bytes saturates. */
#define VECTOR_BYTES 32
#define TILE_VECTORS 2

#include <immintrin.h>

#include "cpu/kernels/decode.h"
#include "cpu/kernels/epilogue.h"
#include "cpu/kernels/functions.h"
#include "cpu/kernels/limbs.h"
#include "cpu/kernels/lines.h"

/* With intrinsics, GCC copies each sum to another register and back on every step whenever its type is not float. */
#define ACCUMULATE(instruction, first, second) __asm__(instruction " %2, %1, %0" : "+x"(sum) : "x"(first), "x"(second))

INLINE vector multiply_add(tm_cell cell, vector sum, vector a, vector b) {
    switch (cell) {
    case TM_CELL_F64:
    case TM_CELL_C128: ACCUMULATE("vfmadd231pd", a, b); break;
    case TM_CELL_I32: ACCUMULATE("vpaddd", sum, multiply(cell, a, b)); break;
    case TM_CELL_I64: ACCUMULATE("vpaddq", sum, multiply(cell, a, b)); break;
    case TM_CELL_I16_PAIR: ACCUMULATE("vpaddd", sum, _mm256_madd_epi16((__m256i)a, (__m256i)b)); break;
    default: ACCUMULATE("vfmadd231ps", a, b); break;
    }
    return sum;
}

INLINE vector multiply_add_by(tm_cell cell, vector sum, vector a, vector b) { return multiply_add(cell, sum, a, b); }

INLINE __m256i first_words(int64_t words) { return (__m256i)((vector_i32)word_numbers() < (int32_t)words); }
INLINE vector load_part(const char *from, int64_t words) {
    if (__builtin_constant_p(words) && words == WORDS) return load(from);
    return _mm256_maskload_ps((const float *)from, first_words(words));
}

/* On AMD's processors a masked store takes ten times as long as these. */
INLINE void store_part(char *to, int64_t words, vector value) {
    if (words == WORDS) {
        store(to, value);
        return;
    }
    __m128 rest = _mm256_castps256_ps128(value);
    if (words & 4) {
        _mm_storeu_ps((float *)to, rest);
        rest = _mm256_extractf128_ps(value, 1);
        to += 16;
    }
    if (words & 2) {
        _mm_storeu_si64(to, (__m128i)rest);
        rest = _mm_movehl_ps(rest, rest);
        to += 8;
    }
    if (words & 1) _mm_storeu_si32(to, (__m128i)rest);
}

INLINE vector load_f16(const char *from) { return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)from)); }

INLINE vector load_bf16(const char *from) {
    return (vector)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i_u *)from)), 16);
}

INLINE void store_f16(char *to, vector value) {
    _mm_storeu_si128((__m128i_u *)to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

DEFINE_KERNELS(I16_PAIR, REAL_HEIGHTS)

const tm_routines tm_avx2_routines = {COMMON_ROUTINES, LIST_KERNELS(I16_PAIR)};
