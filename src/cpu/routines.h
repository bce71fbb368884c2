/* What each instruction set supplies to the shared blocking and packing code. kernels/ holds one file for each.
 *
 * Kernels count in cells. A cell is what one lane of a vector multiplies in one step along k: one element, or two or
 * four narrow ones that are neighbours along k. It is as large as one element of the sum. */
#ifndef TM_CPU_ROUTINES_H
#define TM_CPU_ROUTINES_H

#include <stdbool.h>

#include "base/modular.h"
#include "tilemm.h"

/* What a cell holds. */
typedef enum {
    TM_CELL_F32,
    TM_CELL_F64,
    TM_CELL_C64,
    TM_CELL_C128,
    TM_CELL_I32,
    TM_CELL_I64,
    TM_CELL_BF16_PAIR,
    TM_CELL_I16_PAIR,
    TM_CELL_I8_QUAD, /* in B; A's cells then hold four U8 */
    TM_CELL_U8_QUAD, /* in B; A's cells then hold four I8 */
    TM_CELL_KINDS
} tm_cell;

static inline bool tm_cell_is_complex(tm_cell cell) { return cell == TM_CELL_C64 || cell == TM_CELL_C128; }
static inline bool tm_cell_is_quad(tm_cell cell) { return cell == TM_CELL_I8_QUAD || cell == TM_CELL_U8_QUAD; }

static inline int tm_cell_bytes(tm_cell cell) {
    return cell == TM_CELL_C128 ? 16 : cell == TM_CELL_F64 || cell == TM_CELL_C64 || cell == TM_CELL_I64 ? 8 : 4;
}

static inline int tm_cell_elements(tm_cell cell) {
    return tm_cell_is_quad(cell) ? 4 : cell == TM_CELL_BF16_PAIR || cell == TM_CELL_I16_PAIR ? 2 : 1;
}

static inline tilemm_type tm_cell_sum_type(tm_cell cell) {
    return cell == TM_CELL_F32 || cell == TM_CELL_BF16_PAIR ? TILEMM_F32
           : cell == TM_CELL_F64                            ? TILEMM_F64
           : cell == TM_CELL_C64                            ? TILEMM_C64
           : cell == TM_CELL_C128                           ? TILEMM_C128
           : cell == TM_CELL_I64                            ? TILEMM_I64
                                                            : TILEMM_I32;
}

enum { TM_TILE_ROWS = 6, TM_MAX_VECTOR_BYTES = 64, TM_NARROW_VECTOR_BYTES = 32 };

/* A complex row takes two rows of sums: one for A's real parts, one for its imaginary parts. */
static inline int tm_tile_rows(tm_cell cell) { return tm_cell_is_complex(cell) ? TM_TILE_ROWS / 2 : TM_TILE_ROWS; }

enum { TM_MOST_VECTORS = 8 }; /* two multiply-adds start in each cycle, and take four */

/* A tile's greatest width, which is a whole number of panels. */
static inline int tm_most_vectors(tm_cell cell, int64_t rows, int panel_vectors) {
    const int64_t sum_rows = tm_cell_is_complex(cell) ? 2 * rows : rows;
    return sum_rows == 1 ? TM_MOST_VECTORS : sum_rows == 2 ? TM_MOST_VECTORS / 2 : panel_vectors;
}

/* alpha or beta, in the type of the sum. */
typedef struct {
    char real[8], imag[8];
    bool is_one, is_real;
} tm_factor;

/* What an outer-product kernel prefetches, a tile's width at each step of each tile. It may lie anywhere. */
typedef struct {
    const char *first;
    int64_t tile_bytes;
    int64_t step_bytes; /* narrow tiles only; the others keep in step with B */
} tm_prefetching;

/* D = alpha A B + beta C, for at most one tile's rows and any number of columns. Strides count bytes. C and D are by
 * rows, in the type of the sum. An element's bits do not depend on `rows`, `cols` or any stride.
 *
 * An outer-product kernel reads A by any strides, and B as panels of `tile_vectors`, but nothing past `cols`.
 * A dot-product kernel reads both along k, a vector at a time: `b_line_bytes` then parts B's columns. */
typedef struct {
    int64_t rows, cols, steps;
    const char *a;
    int64_t a_row_bytes, a_step_bytes;
    const char *b;
    int64_t b_line_bytes, b_panel_bytes;
    tm_prefetching ahead;
    const char *c; /* NULL: there is no beta C */
    char *d;
    int64_t c_row_bytes, d_row_bytes;
    bool a_is_far, b_is_far, d_is_far; /* not in a near cache, so worth prefetching; outer products always prefetch B */
    bool accumulates;                  /* C is D, alpha and beta are 1, and there is no excess */
    tm_factor alpha, beta;
    const char *excess; /* quads only: NULL, or a row of sums to take from each row of A B */
} tm_strip;

typedef void tm_kernel(const tm_strip *strip);

/* Sums that need no scaling go straight from their registers to D. */
static inline bool tm_stores_directly(const tm_strip *strip, bool is_narrow) {
    return (!strip->c && strip->alpha.is_one && !strip->excess) || (is_narrow && strip->accumulates);
}

/* Outer products for a strip of one tile that stores directly, and for those below it. Nothing is prefetched. */
typedef void tm_column_kernel(const tm_strip *strip, int64_t tiles, int64_t a_tile_bytes);

typedef enum {
    TM_KEEP,
    TM_F16_TO_F32,
    TM_BF16_TO_F32,
    TM_F32_TO_F16,
    TM_F32_TO_BF16,
    TM_E4M3_TO_BF16,
    TM_E5M2_TO_BF16,
    TM_I8_TO_I16,
    TM_U8_TO_I16,
    TM_I8_TO_I32,
    TM_U8_TO_I32,
    TM_FLIP_SIGN_BIT, /* I8 to U8 by adding 128, or U8 to I8 by taking it away */
    TM_CONJUGATE_C64,
    TM_CONJUGATE_C128,
    TM_CUT_LIMB /* as a tm_limb says */
} tm_conversion;

/* One limb of integers x of `type`, as elements of `cell`: ((x + offset) >> shift & mask) - half. */
typedef struct {
    tilemm_type type;
    tm_cell cell;
    int shift;
    uint64_t offset, mask, half;
    tm_multiplier one; /* if it has a modulus, x is first replaced by its residue nearest to zero */
} tm_limb;

/* `count` runs of `bytes` bytes each, `stride_bytes` apart. */
typedef struct {
    const char *data;
    int64_t count, bytes, stride_bytes;
} tm_lines;

/* Packed lines, `line_bytes` each. One more vector than the lines take is free at the end of each panel. */
typedef struct {
    char *data;
    int64_t line_bytes, panel_bytes;
} tm_panels;

enum { TM_DECODED_RUN = 32 };

/* Contiguous quantised values, in whole runs: bytes, or as base/nibbles.h lays them out. */
typedef struct {
    const void *data;
    int32_t type;
    bool are_nibbles;
    bool runs_share; /* there is a scale and a zero point for each run; otherwise for each value */
    int64_t count;
    const float *scales, *zeros;
} tm_codes;

typedef struct {
    int vector_bytes, tile_vectors;
    tm_kernel *outer[TM_CELL_KINDS], *dot[TM_CELL_KINDS];
    tm_column_kernel *columns[TM_CELL_KINDS][4]; /* for F32 and F64, by the tile's vectors less 1 */

    /* Dot products of F32 cells that widen B as they read it. Its lines must have an even length. */
    tm_kernel *dot_f16, *dot_bf16;

    /* Not for TM_KEEP or TM_CUT_LIMB. Only a conjugation may write over what it reads. */
    void (*convert)(tm_conversion conversion, char *to, int64_t to_stride_bytes, const tm_lines *from);
    void (*cut_limbs)(const tm_limb *limb, char *to, int64_t to_stride_bytes, const tm_lines *from);
    /* Makes a line of cells from every 2 lines of 16-bit elements, or every 4 lines of bytes. */
    void (*interleave)(char *to, int64_t to_stride_bytes, const tm_lines *from, int cell_elements);
    /* Cuts each line into pieces, one for each panel, and pads the last with zeros to a whole vector. */
    void (*spread)(const tm_panels *to, const tm_lines *from);
    /* Turns up to one vector's worth of lines into columns of one panel, padded with zeros. */
    void (*transpose)(char *to, int64_t to_line_bytes, const tm_lines *from, int cell_bytes);
    /* (value - zero) scale */
    void (*decode)(float *to, const tm_codes *from);

    void (*add)(tilemm_type type, void *sums, const void *addends, int64_t count);
    void (*unify_nans)(tilemm_type type, void *sums, int64_t count);
    void (*activate)(tilemm_type type, tilemm_activation activation, void *sums, int64_t count);
} tm_routines;

extern const tm_routines tm_portable_routines, tm_avx2_routines, tm_avx512_routines, tm_neon_routines;

#endif
