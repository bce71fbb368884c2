/* Each size of tile in tiles.h becomes a function, and each kind of cell gets a kernel that calls them. */
#ifndef TM_CPU_FUNCTIONS_H
#define TM_CPU_FUNCTIONS_H

#include "cpu/kernels/tiles.h"

/* With AVX-512, GCC otherwise copies many of a partial tile's sums to other registers and back on every step. */
#if VECTOR_BYTES == 64 && !defined(__clang__)
#define KEEPS_SUMS __attribute__((optimize("no-tree-coalesce-vars")))
#else
#define KEEPS_SUMS
#endif

// clang-format off
/* Each height comes with its most_vectors. */
#define COMPLEX_HEIGHTS(apply, ...) \
    apply(1, 4, __VA_ARGS__) apply(2, TILE_VECTORS, __VA_ARGS__) apply(3, TILE_VECTORS, __VA_ARGS__)
#define REAL_HEIGHTS(apply, ...) \
    apply(1, 8, __VA_ARGS__) apply(2, 4, __VA_ARGS__) apply(3, TILE_VECTORS, __VA_ARGS__) \
    apply(4, TILE_VECTORS, __VA_ARGS__) apply(5, TILE_VECTORS, __VA_ARGS__) apply(6, TILE_VECTORS, __VA_ARGS__)
#define WIDTHS_2(apply, ...) apply(1, __VA_ARGS__) apply(2, __VA_ARGS__)
#define WIDTHS_4(apply, ...) WIDTHS_2(apply, __VA_ARGS__) apply(3, __VA_ARGS__) apply(4, __VA_ARGS__)
#define WIDTHS_8(apply, ...) \
    WIDTHS_4(apply, __VA_ARGS__) apply(5, __VA_ARGS__) apply(6, __VA_ARGS__) apply(7, __VA_ARGS__) apply(8, __VA_ARGS__)
#define WIDTHS(most, ...) WIDTHS_##most(__VA_ARGS__)

#define TILE_FUNCTION(name) \
    KEEPS_SUMS static void name(const tm_strip *strip, const char *b, const char *ahead, char *to, \
                                int64_t to_row_bytes, int64_t last_words)

#define DEFINE_OUTER_TILE(vectors, rows, kind) \
    TILE_FUNCTION(outer_##kind##_##rows##x##vectors) { \
        outer_tile(TM_CELL_##kind, rows, vectors, true, strip, strip->a, b, ahead, to, to_row_bytes, last_words); \
    }
#define DEFINE_OUTER_TILES(rows, most, kind) \
    WIDTHS(most, DEFINE_OUTER_TILE, rows, kind) \
    KEEPS_SUMS static void outer_##kind##_##rows(const tm_strip *strip, int64_t panel, int64_t end, char *to, \
                                                 int64_t to_row_bytes) { \
        outer_run(TM_CELL_##kind, rows, strip, panel, end, to, to_row_bytes); \
    }
#define LIST_OUTER_RUN(rows, most, kind) outer_##kind##_##rows,
#define LIST_OUTER_TILE(vectors, rows, kind) outer_##kind##_##rows##x##vectors,
#define LIST_OUTER_TILES(rows, most, kind) {WIDTHS(most, LIST_OUTER_TILE, rows, kind)},
#define DEFINE_OUTER(kind, heights) \
    heights(DEFINE_OUTER_TILES, kind) \
    static void outer_##kind(const tm_strip *strip) { \
        static tile_function *const tiles[][TM_MOST_VECTORS] = {heights(LIST_OUTER_TILES, kind)}; \
        static run_function *const runs[] = {heights(LIST_OUTER_RUN, kind)}; \
        outer_strip(TM_CELL_##kind, strip, runs[strip->rows - 1], tiles[strip->rows - 1]); \
    }

#define DEFINE_COLUMN(vectors, kind) \
    KEEPS_SUMS static void column_##kind##_##vectors(const tm_strip *strip, int64_t tiles, int64_t a_tile_bytes) { \
        outer_column(TM_CELL_##kind, vectors, strip, tiles, a_tile_bytes); \
    }
#define LIST_COLUMN(vectors, kind) column_##kind##_##vectors,
#define TILE_WIDTHS(most, ...) WIDTHS(most, __VA_ARGS__)
#define LIST_COLUMNS(kind) .columns[TM_CELL_##kind] = {TILE_WIDTHS(TILE_VECTORS, LIST_COLUMN, kind)}

#define DEFINE_DOT_TILE(rows, vectors, name, cell, widening) \
    TILE_FUNCTION(name) { dot_tile(cell, widening, rows, vectors, strip, b, ahead, to, to_row_bytes, last_words); }
#define DEFINE_DOT_TILES(rows, most, name, ...) \
    DEFINE_DOT_TILE(rows, TILE_VECTORS, name##_##rows, __VA_ARGS__) \
    DEFINE_DOT_TILE(rows, most, name##_##rows##_wide, __VA_ARGS__)
#define LIST_DOT_TILES(rows, most, name) {name##_##rows, (most) > TILE_VECTORS ? name##_##rows##_wide : NULL},
#define DEFINE_DOT(name, cell, widening, heights) \
    heights(DEFINE_DOT_TILES, name, cell, widening) \
    static void name(const tm_strip *strip) { \
        static tile_function *const tiles[][2] = {heights(LIST_DOT_TILES, name)}; \
        dot_strip(cell, widening, strip, tiles[strip->rows - 1]); \
    }

#define DEFINE_KERNELS(kind, heights) \
    DEFINE_OUTER(kind, heights) DEFINE_DOT(dot_##kind, TM_CELL_##kind, TM_KEEP, heights)
// clang-format on

#define LIST_KERNELS(kind) .outer[TM_CELL_##kind] = outer_##kind, .dot[TM_CELL_##kind] = dot_##kind

/* Every instruction set has these. */
DEFINE_KERNELS(F32, REAL_HEIGHTS)
DEFINE_KERNELS(F64, REAL_HEIGHTS)
DEFINE_KERNELS(C64, COMPLEX_HEIGHTS)
DEFINE_KERNELS(C128, COMPLEX_HEIGHTS)
DEFINE_KERNELS(I32, REAL_HEIGHTS)
DEFINE_KERNELS(I64, REAL_HEIGHTS)
TILE_WIDTHS(TILE_VECTORS, DEFINE_COLUMN, F32)
TILE_WIDTHS(TILE_VECTORS, DEFINE_COLUMN, F64)
DEFINE_DOT(dot_f16, TM_CELL_F32, TM_F16_TO_F32, REAL_HEIGHTS)
DEFINE_DOT(dot_bf16, TM_CELL_F32, TM_BF16_TO_F32, REAL_HEIGHTS)

#define COMMON_ROUTINES                                                                                                \
    .vector_bytes = VECTOR_BYTES, .tile_vectors = TILE_VECTORS, LIST_KERNELS(F32), LIST_KERNELS(F64),                  \
    LIST_KERNELS(C64), LIST_KERNELS(C128), LIST_KERNELS(I32), LIST_KERNELS(I64), LIST_COLUMNS(F32), LIST_COLUMNS(F64), \
    .dot_f16 = dot_f16, .dot_bf16 = dot_bf16, .convert = convert, .cut_limbs = cut_limbs, .interleave = interleave,    \
    .spread = spread, .transpose = transpose, .decode = decode, .add = add_line, .unify_nans = unify_nans,             \
    .activate = activate_line

#endif
