/* The vector vocabulary that tiles.h, lines.h, limbs.h, decode.h and epilogue.h are written in.
 *
 * An instruction set's file defines VECTOR_BYTES and TILE_VECTORS, includes those (the first by way of functions.h),
 * and defines the primitives declared here. Arguments named `cell`, `rows` and `vectors` are constants once a function
 * is inlined, so each test on them, and each loop over them, costs nothing at run time. */
#ifndef TM_CPU_VECTOR_H
#define TM_CPU_VECTOR_H

#include "base/arithmetic.h"
#include "cpu/routines.h"

#define INLINE static inline __attribute__((always_inline))
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

enum { WORDS = VECTOR_BYTES / 4, CACHE_LINE_BYTES = 64 };

typedef float vector __attribute__((vector_size(VECTOR_BYTES))); /* carries the bits of any type */
typedef double vector_f64 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector_u32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector_u64 __attribute__((vector_size(VECTOR_BYTES)));

/* sum + a b in each lane. For complex cells, on each part alone. */
INLINE vector multiply_add(tm_cell cell, vector sum, vector a, vector b);
/* The same, where every lane of `a` holds one value. */
INLINE vector multiply_add_by(tm_cell cell, vector sum, vector a, vector b);
/* These touch the first `words` 32-bit words only. The rest load as zeros. */
INLINE vector load_part(const char *from, int64_t words);
INLINE void store_part(char *to, int64_t words, vector value);
/* WORDS elements. */
INLINE vector load_f16(const char *from);
INLINE vector load_bf16(const char *from);
INLINE void store_f16(char *to, vector value);

INLINE vector load(const char *from) {
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(char *to, vector value) { memcpy(to, &value, sizeof value); }

/* The size of a real number, or of one part of a complex one, in the sum. */
INLINE int part_bytes(tm_cell cell) { return tm_cell_bytes(cell) / (tm_cell_is_complex(cell) ? 2 : 1); }

INLINE vector broadcast(tm_cell cell, const char *from) {
    if (part_bytes(cell) == 8) {
        uint64_t bits;
        memcpy(&bits, from, sizeof bits);
        return (vector)((vector_u64){0} + bits);
    }
    uint32_t bits;
    memcpy(&bits, from, sizeof bits);
    return (vector)((vector_u32){0} + bits);
}

/* The cell that holds one element of the sum, or one part of it. */
INLINE tm_cell part_cell(tm_cell cell) {
    const tilemm_type sum = tm_cell_sum_type(cell);
    if (sum == TILEMM_I32 || sum == TILEMM_I64) return sum == TILEMM_I32 ? TM_CELL_I32 : TM_CELL_I64;
    return part_bytes(cell) == 4 ? TM_CELL_F32 : TM_CELL_F64;
}

/* These two take a part_cell. */
INLINE vector add(tm_cell cell, vector a, vector b) {
    if (cell == TM_CELL_F64) return (vector)((vector_f64)a + (vector_f64)b);
    if (cell == TM_CELL_I32) return (vector)((vector_u32)a + (vector_u32)b);
    if (cell == TM_CELL_I64) return (vector)((vector_u64)a + (vector_u64)b);
    return a + b;
}

INLINE vector multiply(tm_cell cell, vector a, vector b) {
    if (cell == TM_CELL_F64) return (vector)((vector_f64)a * (vector_f64)b);
    if (cell == TM_CELL_I32) return (vector)((vector_u32)a * (vector_u32)b);
    if (cell == TM_CELL_I64) return (vector)((vector_u64)a * (vector_u64)b);
    return a * b;
}

/* 0, 1, 2... */
INLINE vector_u32 word_numbers(void) {
#if VECTOR_BYTES == 16
    return (vector_u32){0, 1, 2, 3};
#elif VECTOR_BYTES == 32
    return (vector_u32){0, 1, 2, 3, 4, 5, 6, 7};
#else
    return (vector_u32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#endif
}

/* Chooses words from `a` followed by `b`. */
INLINE vector pick(vector a, vector b, vector_u32 words) {
#if defined(__clang__)
    vector picked = {0};
    UNROLLED for (int i = 0; i < WORDS; i++) picked[i] = words[i] < WORDS ? a[words[i]] : b[words[i] - WORDS];
    return picked;
#else
    return __builtin_shuffle(a, b, words);
#endif
}

/* Within each part of `part_words`: cells of `a` and `b` in turn, from the low (0) or high (1) half of that part. */
INLINE vector zip_parts(vector a, vector b, uint32_t cell_words, uint32_t half, uint32_t part_words) {
    const vector_u32 words = word_numbers(), cells = words % part_words / cell_words;
    const vector_u32 start = cells % 2 * WORDS + words / part_words * part_words + half * (part_words / 2);
    return pick(a, b, start + cells / 2 * cell_words + words % cell_words);
}

INLINE vector zip(vector a, vector b, uint32_t cell_words, uint32_t half) {
    return zip_parts(a, b, cell_words, half, WORDS);
}

/* Each word changes places with the one whose number differs in `bit`. */
INLINE vector exchange(vector value, uint32_t bit) { return pick(value, value, word_numbers() ^ bit); }

/* Multiplies complex cells by i. */
INLINE vector rotate(tm_cell cell, vector value) {
    const uint32_t part_words = (uint32_t)part_bytes(cell) / 4;
    const vector_u32 real_signs = (vector_u32)(word_numbers() % (2 * part_words) == part_words - 1) & 0x80000000U;
    return (vector)((vector_u32)exchange(value, part_words) ^ real_signs);
}

/* Copies the real (0) or imaginary (1) part of each complex cell over the other. */
INLINE vector repeat_part(tm_cell cell, vector value, uint32_t part) {
    const uint32_t part_words = (uint32_t)part_bytes(cell) / 4;
    return pick(value, value, (word_numbers() & ~part_words) | (part * part_words));
}

#endif
