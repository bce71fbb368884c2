/* The micro-kernels, written once for every instruction set and kind of cell. Each keeps up to TM_TILE_ROWS x
 * TILE_VECTORS vectors of sums in registers. A strip of one or two rows takes wider tiles, or each multiply-add would
 * wait for the one before. All tiles are the same code with other constants, so they give the same bits. */
#ifndef TM_CPU_TILES_H
#define TM_CPU_TILES_H

#include "cpu/kernels/vector.h"

enum { TILE_BYTES = TILE_VECTORS * VECTOR_BYTES, IS_NARROW = VECTOR_BYTES == TM_NARROW_VECTOR_BYTES };

typedef vector tile_sums[TM_TILE_ROWS][TM_MOST_VECTORS];

/* Multiplies the strip's rows by B's panels from `b` on, and stores the plain sums, or if it is narrow and the strip
 * `accumulates`, adds them. Each row's last vector has `last_words`. Prefetching starts at `ahead`. */
typedef void tile_function(const tm_strip *strip, const char *b, const char *ahead, char *to, int64_t to_row_bytes,
                           int64_t last_words);

INLINE int parts(tm_cell cell) { return tm_cell_is_complex(cell) ? 2 : 1; }

INLINE int most_vectors(tm_cell cell, int64_t rows) { return tm_most_vectors(cell, rows, TILE_VECTORS); }

/* Row `row` of a complex tile is sums[2 row] + i sums[2 row + 1]. */
INLINE vector join_parts(tm_cell cell, tile_sums sums, int row, int v) {
    if (!tm_cell_is_complex(cell)) return sums[row][v];
    return add(part_cell(cell), sums[2 * row][v], rotate(cell, sums[2 * row + 1][v]));
}

/* A real factor skips this, so that an infinite part does not make the other NaN. */
INLINE vector add_imaginary_multiple(tm_cell cell, vector sum, const tm_factor *factor, vector value) {
    if (!tm_cell_is_complex(cell) || factor->is_real) return sum;
    return multiply_add(cell, sum, broadcast(cell, factor->imag), rotate(cell, value));
}

/* Writes one vector of D, `row` rows and `at` bytes into the strip. */
INLINE void write_vector(tm_cell cell, const tm_strip *strip, int64_t row, int64_t at, int64_t words, vector sum) {
    const tm_cell part = part_cell(cell);
    if (tm_cell_is_quad(cell) && strip->excess)
        sum = (vector)((vector_u32)sum - (vector_u32)load_part(strip->excess + at, words));
    if (!strip->alpha.is_one)
        sum = add_imaginary_multiple(cell, multiply(part, broadcast(cell, strip->alpha.real), sum), &strip->alpha, sum);
    if (strip->c) {
        const vector c = load_part(strip->c + row * strip->c_row_bytes + at, words);
        sum = multiply_add(part, sum, broadcast(cell, strip->beta.real), c);
        sum = add_imaginary_multiple(cell, sum, &strip->beta, c);
    }
    store_part(strip->d + row * strip->d_row_bytes + at, words, sum);
}

/* Scales a tile's sums into D. Its row is `words` long, and `at` bytes into the strip's. */
INLINE void write_tile(tm_cell cell, const tm_strip *shared, tile_sums sums, int64_t at, int64_t words) {
    const tm_strip strip = *shared; /* a copy, which the stores cannot be thought to change */
    for (int64_t row = 0; row < strip.rows; row++) {
        if (words == TILE_VECTORS * WORDS) {
            UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
                write_vector(cell, &strip, row, at + v * VECTOR_BYTES, WORDS, sums[row][v]);
            continue;
        }
        for (int64_t v = 0; v * WORDS < words; v++)
            write_vector(cell, &strip, row, at + v * VECTOR_BYTES, tm_min(WORDS, words - v * WORDS), sums[row][v]);
    }
}

INLINE void run_tile(tm_cell cell, const tm_strip *strip, tile_function *tile, const char *b, const char *ahead,
                     int64_t at, int64_t words) {
    const int64_t last_words = ((words - 1) & (WORDS - 1)) + 1;
    if (tm_stores_directly(strip, IS_NARROW)) {
        tile(strip, b, ahead, strip->d + at, strip->d_row_bytes, last_words);
        return;
    }
    tile_sums sums;
    tile(strip, b, ahead, (char *)sums, sizeof sums[0], last_words);
    write_tile(cell, strip, sums, at, words);
}

#define EACH_SUM(rows, vectors)                                                                                        \
    UNROLLED for (int row = 0; row < (rows); row++) UNROLLED for (int v = 0; v < (vectors); v++)

INLINE void store_tile(tm_cell cell, int rows, int vectors, const tm_strip *strip, tile_sums sums, char *to,
                       int64_t row_bytes, int64_t last_words) {
    if (IS_NARROW && strip->accumulates) EACH_SUM(rows, vectors) {
            const char *from = to + row * row_bytes + v * VECTOR_BYTES;
            sums[row][v] =
                add(part_cell(cell), sums[row][v], v < vectors - 1 ? load(from) : load_part(from, last_words));
        }
    UNROLLED for (int row = 0; row < rows; row++, to += row_bytes) {
        UNROLLED for (int v = 0; v < vectors - 1; v++) store(to + v * VECTOR_BYTES, sums[row][v]);
        store_part(to + (vectors - 1) * VECTOR_BYTES, last_words, sums[row][vectors - 1]);
    }
}

/* ---- Outer products: each step adds a column of A, cell by cell, times a line of B ---- */

INLINE void outer_tile(tm_cell cell, int rows, int vectors, bool prefetches, const tm_strip *strip, const char *a,
                       const char *b, const char *ahead, char *to, int64_t to_row_bytes, int64_t last_words) {
    const int64_t a_row_bytes = strip->a_row_bytes, a_step_bytes = strip->a_step_bytes;
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only wide tiles read it */
    const int64_t a_ahead_row_bytes = strip->a_is_far ? a_row_bytes : 0;
    const int64_t b_line_bytes = strip->b_line_bytes, ahead_step_bytes = strip->ahead.step_bytes;
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): narrow tiles do not read it */
    const int64_t b_ahead_bytes = ahead - b;
    const int64_t panel_bytes = strip->b_panel_bytes, ahead_panel_bytes = strip->ahead.tile_bytes;
    tile_sums sums;
    EACH_SUM(rows * parts(cell), vectors) sums[row][v] = (vector){0};
    int64_t steps = strip->steps;
    do {
        vector line[TM_MOST_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) {
            const char *from = b + v / TILE_VECTORS * panel_bytes + v % TILE_VECTORS * VECTOR_BYTES;
            line[v] = v < vectors - 1 ? load(from) : load_part(from, last_words);
        }
        UNROLLED for (int at = 0; at < prefetches * vectors * VECTOR_BYTES; at += tm_min(CACHE_LINE_BYTES, TILE_BYTES))
            __builtin_prefetch((IS_NARROW ? ahead : b + b_ahead_bytes) + at / TILE_BYTES * ahead_panel_bytes +
                               at % TILE_BYTES);
        UNROLLED for (int i = 0; i < rows * parts(cell); i++) {
            const vector factor =
                broadcast(cell, a + i / parts(cell) * a_row_bytes + i % parts(cell) * part_bytes(cell));
            UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = multiply_add_by(cell, sums[i][v], factor, line[v]);
        }
        /* The next strip's rows, in turn; a test at run time would make GCC spill the sums. Narrow tiles have no
         * instructions to spare, and more of them share the wait for A. */
        if (prefetches && TILE_VECTORS * VECTOR_BYTES > CACHE_LINE_BYTES)
            __builtin_prefetch(a + (rows + (steps & (8 / parts(cell) - 1))) * a_ahead_row_bytes, 0, 2);
        a += a_step_bytes;
        b += b_line_bytes;
        ahead += ahead_step_bytes;
    } while (--steps);

#if defined(__x86_64__) && VECTOR_BYTES == 32 /* or GCC copies one sum to another register and back on every step */
    EACH_SUM(rows * parts(cell), vectors) __asm__ volatile("" : "+x"(sums[row][v]));
#endif
    tile_sums joined;
    EACH_SUM(rows, vectors) joined[row][v] = join_parts(cell, sums, row, v);
    store_tile(cell, rows, vectors, strip, joined, to, to_row_bytes, last_words);
}

/* Asks for the tile of D that comes after this one, in this strip or the next. Unrolled, the burst would stall. */
INLINE void fetch_next_tile(const tm_strip *strip, int64_t rows, int64_t at, int64_t tile_bytes, int64_t bytes) {
    if (!strip->d_is_far) return;
    const char *d = strip->d + (at + tile_bytes < bytes ? at + tile_bytes : rows * strip->d_row_bytes);
#pragma GCC unroll 1
    for (int64_t row = 0; row < rows; row++, d += strip->d_row_bytes)
        for (int64_t i = 0; i < tile_bytes; i += CACHE_LINE_BYTES) __builtin_prefetch(d + i, 1);
}

/* Narrow tiles do not prefetch A as they go, and short rows end before the processor's prefetcher has caught up. */
INLINE void fetch_next_rows(tm_cell cell, const tm_strip *strip) {
    if (!IS_NARROW || !strip->a_is_far) return;
    const int64_t bytes = strip->steps * tm_cell_bytes(cell), most_bytes = 1024;
    if (bytes > most_bytes) return;
    for (int64_t row = strip->rows; row < 2 * strip->rows; row++)
        for (int64_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
            __builtin_prefetch(strip->a + row * strip->a_row_bytes + at, 0, 2);
}

/* A strip's whole tiles from `panel` up to `end`, in one loop: with a short k, a call for each would cost a quarter of
 * the time. `to` is where the first one's sums go. */
typedef void run_function(const tm_strip *strip, int64_t panel, int64_t end, char *to, int64_t to_row_bytes);

INLINE void outer_run(tm_cell cell, int rows, const tm_strip *strip, int64_t panel, int64_t end, char *to,
                      int64_t to_row_bytes) {
    const int vectors = most_vectors(cell, rows), panels = vectors / TILE_VECTORS;
    for (; panel < end; panel += panels, to += panels * TILE_BYTES) {
        fetch_next_tile(strip, rows, panel * TILE_BYTES, panels * TILE_BYTES, strip->cols * tm_cell_bytes(cell));
        outer_tile(cell, rows, vectors, true, strip, strip->a, strip->b + panel * strip->b_panel_bytes,
                   strip->ahead.first + panel * strip->ahead.tile_bytes, to, to_row_bytes, WORDS);
    }
}

/* `edges` has a function for each width from 1 to the most vectors. */
INLINE void outer_strip(tm_cell cell, const tm_strip *strip, run_function *run, tile_function *const *edges) {
    const int64_t bytes = strip->cols * tm_cell_bytes(cell), panels = most_vectors(cell, strip->rows) / TILE_VECTORS;
    const int64_t at = bytes & -(panels * TILE_BYTES), end = (int64_t)((uint64_t)at / TILE_BYTES);
    fetch_next_rows(cell, strip);
    if (end > 0 && tm_stores_directly(strip, IS_NARROW)) {
        run(strip, 0, end, strip->d, strip->d_row_bytes);
    } else {
        for (int64_t panel = 0; panel < end; panel += panels) {
            tile_sums sums;
            run(strip, panel, panel + panels, (char *)sums, sizeof sums[0]);
            write_tile(cell, strip, sums, panel * TILE_BYTES, panels * TILE_VECTORS * WORDS);
        }
    }
    if (at == bytes) return;
    fetch_next_tile(strip, strip->rows, at, tm_min(panels * TILE_BYTES, bytes), bytes);
    run_tile(cell, strip, edges[(uint64_t)(bytes - at - 1) / VECTOR_BYTES], strip->b + end * strip->b_panel_bytes,
             strip->ahead.first + end * strip->ahead.tile_bytes, at, (bytes - at) >> 2);
}

/* The same for a column of tiles. The copy of the strip lets its fields stay in registers. */
INLINE void outer_column(tm_cell cell, int vectors, const tm_strip *shared, int64_t tiles, int64_t a_tile_bytes) {
    const tm_strip strip = *shared;
    const int64_t last_words = strip.cols * (tm_cell_bytes(cell) / 4) - (vectors - 1) * WORDS;
    const char *a = strip.a;
    char *d = strip.d;
    do {
        outer_tile(cell, TM_TILE_ROWS, vectors, false, &strip, a, strip.b, strip.b, d, strip.d_row_bytes, last_words);
        a += a_tile_bytes;
        d += TM_TILE_ROWS * strip.d_row_bytes;
    } while (--tiles);
}

/* ---- Dot products: each vector of sums belongs to one element of D, and its lanes are added at the end ---- */

INLINE int dot_cols(tm_cell cell, int vectors) { return (int)tm_min(vectors, VECTOR_BYTES / tm_cell_bytes(cell)); }

/* A vector of cells, `at_bytes` of cells into a column of B that may hold 16-bit elements. */
INLINE vector load_column(tm_conversion widening, const char *column, int64_t at_bytes, bool whole, int64_t words) {
    if (widening == TM_KEEP) return whole ? load(column + at_bytes) : load_part(column + at_bytes, words);
    const char *halves = column + at_bytes / 2;
    char last[VECTOR_BYTES];
    if (!whole) {
        store(last, load_part(halves, words / 2));
        halves = last;
    }
    return widening == TM_F16_TO_F32 ? load_f16(halves) : load_bf16(halves);
}

INLINE void dot_step(tm_cell cell, tm_conversion widening, int rows, int cols, tile_sums sums, const char *a,
                     int64_t a_row_bytes, const char *const *columns, int64_t at_bytes, bool whole, int64_t words) {
    vector line[TM_MOST_VECTORS];
    UNROLLED for (int v = 0; v < cols; v++) line[v] = load_column(widening, columns[v], at_bytes, whole, words);
    UNROLLED for (int row = 0; row < rows; row++) {
        const vector cells = whole ? load(a + row * a_row_bytes) : load_part(a + row * a_row_bytes, words);
        UNROLLED for (int part = 0; part < parts(cell); part++) {
            const vector factor = tm_cell_is_complex(cell) ? repeat_part(cell, cells, (uint32_t)part) : cells;
            vector *sum = sums[row * parts(cell) + part];
            UNROLLED for (int v = 0; v < cols; v++) sum[v] = multiply_add(cell, sum[v], factor, line[v]);
        }
    }
}

/* Lane v of the result is the sum of the lanes of columns[v]. Whatever `cols` is, each round adds their two halves. */
INLINE vector add_lanes(tm_cell cell, int cols, vector *columns) {
    const uint32_t cell_words = (uint32_t)tm_cell_bytes(cell) / 4;
    UNROLLED for (int round = 1; round <= 3; round++) {
        const int half = TM_MOST_VECTORS >> round;
        if (half >= cols) continue;
        UNROLLED for (int v = 0; v < half; v++) columns[v] =
            add(part_cell(cell), zip(columns[v], columns[v + half], cell_words, 0),
                zip(columns[v], columns[v + half], cell_words, 1));
    }
    vector sum = columns[0];
    UNROLLED for (uint32_t round = 1; round <= 2; round++) {
        const uint32_t distance = WORDS >> round;
        if (distance >= (uint32_t)cols * cell_words) sum = add(part_cell(cell), sum, exchange(sum, distance));
    }
    return sum;
}

INLINE void dot_tile(tm_cell cell, tm_conversion widening, int rows, int vectors, const tm_strip *strip, const char *b,
                     const char *ahead, char *to, int64_t to_row_bytes, int64_t last_words) {
    const int cols = dot_cols(cell, vectors);
    const int64_t last_col = (int64_t)((uint64_t)last_words * 4 / (uint64_t)tm_cell_bytes(cell)) - 1;
    const char *columns[TM_MOST_VECTORS];
    UNROLLED for (int v = 0; v < cols; v++) columns[v] = b + tm_min(v, last_col) * strip->b_line_bytes;

    tile_sums sums;
    EACH_SUM(rows * parts(cell), cols) sums[row][v] = (vector){0};
    const char *a = strip->a;
    const int64_t a_row_bytes = strip->a_row_bytes, a_step_bytes = strip->a_step_bytes ? VECTOR_BYTES : 0;
    const int64_t bytes = strip->steps * tm_cell_bytes(cell), b_ahead_bytes = ahead - b;
    int64_t at = 0;
    if (strip->b_is_far)
        for (; at + VECTOR_BYTES <= bytes; at += VECTOR_BYTES, a += a_step_bytes) {
            UNROLLED for (int v = 0; v < cols; v++)
                __builtin_prefetch(columns[v] + b_ahead_bytes + (widening == TM_KEEP ? at : at / 2), 0, 2);
            dot_step(cell, widening, rows, cols, sums, a, a_row_bytes, columns, at, true, WORDS);
        }
    for (; at + VECTOR_BYTES <= bytes; at += VECTOR_BYTES, a += a_step_bytes)
        dot_step(cell, widening, rows, cols, sums, a, a_row_bytes, columns, at, true, WORDS);
    if (at < bytes) dot_step(cell, widening, rows, cols, sums, a, a_row_bytes, columns, at, false, (bytes - at) / 4);

    tile_sums added;
    EACH_SUM(rows, cols) added[row][v] = join_parts(cell, sums, row, v);
    UNROLLED for (int row = 0; row < rows; row++) added[row][0] = add_lanes(cell, cols, added[row]);
    store_tile(cell, rows, 1, strip, added, to, to_row_bytes, last_words);
}

/* `tiles` has the function for TILE_VECTORS, and that for the most vectors. Where the memory sets the pace, it serves a
 * few columns at a time faster than many. */
INLINE void dot_strip(tm_cell cell, tm_conversion widening, const tm_strip *strip, tile_function *const *tiles) {
    const bool waits_for_b = strip->b_is_far && widening == TM_KEEP;
    const int64_t widest = dot_cols(cell, waits_for_b ? TILE_VECTORS : most_vectors(cell, strip->rows));
    for (int64_t col = 0; col < strip->cols; col += widest) {
        const int64_t cols = tm_min(widest, strip->cols - col);
        const char *b = strip->b + col * strip->b_line_bytes;
        run_tile(cell, strip, tiles[cols > TILE_VECTORS], b, b + widest * strip->b_line_bytes,
                 col * tm_cell_bytes(cell), cols * (tm_cell_bytes(cell) / 4));
    }
}

#endif
