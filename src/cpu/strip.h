/* Fills in a kernel's arguments, for blocks.c and one_block.c. */
#ifndef TM_CPU_STRIP_H
#define TM_CPU_STRIP_H

#include "base/arithmetic.h"
#include "base/types.h"
#include "cpu/pack.h"
#include "cpu/plan.h"

static inline void tm_set_factor(tm_factor *factor, const tm_scalar *value, tilemm_type type) {
    factor->is_real = value->imag == 0;
    factor->is_one = tm_is_integer(type) ? value->integer == 1 : value->real == 1 && value->imag == 0;
    if (type == TILEMM_F64 || type == TILEMM_C128) {
        memcpy(factor->real, &value->real, sizeof(double));
        memcpy(factor->imag, &value->imag, sizeof(double));
    } else if (type == TILEMM_I64) {
        memcpy(factor->real, &value->integer, sizeof(int64_t));
    } else if (type == TILEMM_I32) {
        memcpy(factor->real, &(uint32_t){(uint32_t)value->integer}, sizeof(uint32_t));
    } else {
        memcpy(factor->real, &(float){(float)value->real}, sizeof(float));
        memcpy(factor->imag, &(float){(float)value->imag}, sizeof(float));
    }
}

/* What stays for the whole job. */
static inline void tm_start_strip(tm_strip *strip, const tm_job *job, const tm_cpu_plan *plan) {
    tm_set_factor(&strip->alpha, &job->alpha, plan->sum_type);
    strip->excess = NULL;
    strip->a_is_far = plan->a_is_far;
    strip->b_is_far = plan->b_is_far;
    strip->d_is_far = plan->d_is_far;
}

static inline void tm_read_b_in_place(tm_strip *strip, const tm_cpu_plan *plan, const char *b, int64_t cols,
                                      int64_t line_bytes) {
    strip->b = b;
    strip->cols = cols;
    strip->b_line_bytes = line_bytes;
    strip->b_panel_bytes = (int64_t)plan->kernel->routines->tile_vectors * plan->kernel->routines->vector_bytes;
}

/* The strip has its `steps`. */
static inline void tm_pack_b(tm_strip *strip, const tm_cpu_plan *plan, const tm_block *block, char *to) {
    const int64_t cell_bytes = tm_cell_bytes(plan->cell), vector_bytes = plan->kernel->routines->vector_bytes;
    strip->b = to;
    strip->cols = block->lanes;
    if (plan->dot) {
        strip->b_line_bytes = tm_padded_bytes(strip->steps * cell_bytes);
        strip->b_panel_bytes = 0;
        tm_pack_lines(block, to, strip->b_line_bytes);
        return;
    }
    strip->b_line_bytes = tm_min(plan->kernel->routines->tile_vectors * vector_bytes,
                                 (block->lanes * cell_bytes + vector_bytes - 1) & -vector_bytes);
    strip->b_panel_bytes = tm_padded_bytes(strip->steps * strip->b_line_bytes);
    tm_pack_panels(block, &(tm_panels){to, strip->b_line_bytes, strip->b_panel_bytes});
}

/* Prefetching far enough down the tile's own panel to cover the second-level cache's delay. */
static inline tm_prefetching tm_later_lines(const tm_strip *strip) {
    const int64_t lines_ahead = 12;
    return (tm_prefetching){strip->b + lines_ahead * strip->b_line_bytes, strip->b_panel_bytes, strip->b_line_bytes};
}

static inline bool tm_accumulates(const tm_strip *strip) {
    return strip->c == strip->d && strip->c_row_bytes == strip->d_row_bytes && strip->alpha.is_one &&
           strip->beta.is_one && !strip->excess;
}

/* The height of the next strip. Two narrow ones of a middling height keep the multipliers busier than a full one and a
 * scrap. */
static inline int64_t tm_next_rows(const tm_cpu_plan *plan, int64_t left) {
    const int64_t rows = tm_tile_rows(plan->cell);
    if (left <= rows) return left;
    const bool halves = left <= 2 * rows - 3 && tm_has_narrow_tiles(plan->kernel) && plan->a_packing != TM_AS_PANELS;
    return halves ? (left + 1) / 2 : rows;
}

/* Moves the strip down by so many rows, over which A advances by `a_bytes`. */
static inline void tm_move_down(tm_strip *strip, int64_t rows, int64_t a_bytes) {
    strip->a += a_bytes;
    strip->d += rows * strip->d_row_bytes;
    if (strip->c) strip->c += rows * strip->c_row_bytes;
}

/* Where a strip is one tile of a B that stays in the first-level cache, calling the kernel for each would take as long
 * as a short k does. Multiplies whole tiles from the top of `rows` if it can, and gives the rows that are left. */
static inline int64_t tm_run_column(const tm_cpu_plan *plan, tm_strip *strip, int64_t rows, int64_t a_tile_bytes) {
    if (rows < 2 * TM_TILE_ROWS || plan->dot || plan->a_is_far || plan->prefetches_a) return rows;
    const int64_t bytes = strip->cols * tm_cell_bytes(plan->cell), most_b_bytes = 32 << 10;
    const tm_routines *routines = plan->kernel->routines;
    const int64_t last_vector = (bytes - 1) >> __builtin_ctz((unsigned)routines->vector_bytes);
    const bool is_narrow = tm_has_narrow_tiles(plan->kernel);
    if (last_vector >= routines->tile_vectors || bytes * strip->steps > most_b_bytes ||
        !routines->columns[plan->cell][0] || !tm_stores_directly(strip, is_narrow))
        return rows;
    const int64_t tiles = rows / TM_TILE_ROWS;
    routines->columns[plan->cell][last_vector](strip, tiles, a_tile_bytes);
    const int64_t left = rows - tiles * TM_TILE_ROWS;
    if (left) tm_move_down(strip, rows - left, tiles * a_tile_bytes);
    return left;
}

#endif
