/* Threads take tasks, which are blocks of D, and share nothing else: each packs for itself, and none waits for another.
 *
 *     for each span of the task's rows and columns
 *         for each stretch of k, `depth` long           the first adds beta C; the later ones add to the sums so far
 *             for each block of columns                 pack B, which then stays in the second-level cache
 *                 for each group of rows                pack A on the first block; finish on the last stretch
 *                     for each tile's height of rows    one call of the kernel, along the block
 *
 * With limbs, a block is done once for each limb of B, and within that a group once for each limb of A.
 */
#include "cpu/blocks.h"

#include <stdatomic.h>

#include "base/arithmetic.h"
#include "base/threads.h"
#include "cpu/finish.h"
#include "cpu/one_block.h"
#include "cpu/strip.h"

enum { ROWS_AHEAD = 16 }; /* of a streamed A */

typedef struct {
    const tm_job *job;
    const tm_cpu_plan *plan;
    char *scratch;
    _Atomic int64_t next_task;
} shared_work;

typedef struct {
    const tm_job *job;
    const tm_cpu_plan *plan;
    const tm_routines *routines;
    tm_kernel *kernel;
    int64_t cell_bytes, tile_rows, tile_cols;
    char *packed_a, *packed_b, *sums, *excess, *limb_sums;
    tm_limb a_limbs[TM_MOST_LIMBS], b_limbs[TM_MOST_LIMBS];
    tm_multiplier weights[TM_MOST_LIMBS][TM_MOST_LIMBS];

    tm_area span;
    int64_t start, depth; /* the stretch of k */
    int b_limb;
    tm_strip strip; /* the kernel's arguments, filled in from the outer loops inwards */
} worker;

static const tm_scalar one = {1, 0, 1};

/* A block of A, or of B's transpose, within the stretch of k. */
static tm_block block_of(const worker *self, tilemm_matrix matrix, tm_converter how, int64_t lane, int64_t lanes) {
    const int64_t bytes = tm_element_bytes(&matrix);
    return (tm_block){.how = how,
                      .data = tm_address(&matrix, self->span.batch, lane, self->start),
                      .lanes = lanes,
                      .depth = self->depth,
                      .lane_stride_bytes = matrix.row_stride * bytes,
                      .depth_stride_bytes = matrix.col_stride * bytes,
                      .element_bytes = bytes,
                      .cell = self->plan->cell};
}

/* Flipping A's sign bit adds 0x80 to each element, read in its new type. That times B is the excess in each sum. */
static void find_excess(worker *self) {
    _Alignas(TM_MAX_VECTOR_BYTES) char flipped_zeros[TM_MAX_VECTOR_BYTES];
    memset(flipped_zeros, 0x80, sizeof flipped_zeros);
    const tm_strip *b = &self->strip;
    self->kernel(&(tm_strip){.rows = 1,
                             .cols = b->cols,
                             .steps = b->steps,
                             .a = flipped_zeros,
                             .b = b->b,
                             .b_line_bytes = b->b_line_bytes,
                             .b_panel_bytes = b->b_panel_bytes,
                             .ahead = b->ahead,
                             .d = self->excess,
                             .alpha = {.is_one = true}});
    self->strip.excess = self->excess;
}

/* A kernel prefetches the later lines of its own panel. If B streams, it prefetches a later panel; or, while B is
 * packed, one row of the next block in each tile. */
static tm_prefetching what_follows(const worker *self, const tm_block *block, int64_t col, bool packs) {
    const tm_strip *strip = &self->strip;
    const int64_t tile_bytes = self->tile_cols * self->cell_bytes;
    const bool is_narrow = tm_has_narrow_tiles(self->plan->kernel);
    if (!self->plan->streams_b || (packs && !is_narrow)) return tm_later_lines(strip);
    if (!packs)
        return (tm_prefetching){strip->b + (is_narrow              ? TM_PANELS_AHEAD
                                            : self->span.rows == 1 ? 2
                                                                   : 1) *
                                               tile_bytes,
                                tile_bytes, strip->b_line_bytes};
    const bool ends_stretch = col + block->lanes == self->span.col + self->span.cols;
    const int64_t next_bytes =
        ends_stretch ? (self->span.col - col) * block->lane_stride_bytes + self->depth * block->depth_stride_bytes
                     : block->lanes * block->lane_stride_bytes;
    return (tm_prefetching){block->data + next_bytes, block->depth_stride_bytes,
                            self->tile_cols * block->element_bytes};
}

static void prepare_b(worker *self, int64_t col, int64_t cols) {
    const bool packs = self->plan->b_packing != TM_IN_PLACE;
    tm_strip *strip = &self->strip;
    const tm_converter how = {self->routines, self->plan->b_conversion, &self->b_limbs[self->b_limb]};
    const tm_block block = block_of(self, tilemm_transposed(self->job->b), how, col, cols);
    if (packs)
        tm_pack_b(strip, self->plan, &block, self->packed_b);
    else
        tm_read_b_in_place(strip, self->plan, block.data, cols,
                           self->plan->dot ? block.lane_stride_bytes : block.depth_stride_bytes);
    strip->ahead = what_follows(self, &block, col, packs);
    if (self->plan->a_conversion == TM_FLIP_SIGN_BIT) find_excess(self);
}

/* Points the strip at the group's first rows of A, and gives the distance from one tile's rows to the next. */
static int64_t prepare_a(worker *self, const tm_area *group, int limb) {
    const tm_cpu_plan *plan = self->plan;
    tm_strip *strip = &self->strip;
    const tm_converter how = {self->routines, plan->a_conversion, &self->a_limbs[limb]};
    const tm_block block = block_of(self, self->job->a, how, group->row, group->rows);
    if (plan->a_packing == TM_IN_PLACE) {
        strip->a = block.data;
        strip->a_row_bytes = block.lane_stride_bytes;
        strip->a_step_bytes = block.depth_stride_bytes * tm_cell_elements(plan->cell);
        return self->tile_rows * strip->a_row_bytes;
    }
    const int64_t line_bytes = tm_padded_bytes(strip->steps * self->cell_bytes);
    const int64_t limb_rows = limb ? limb * tm_round_up(self->span.rows, self->tile_rows) : 0;
    char *packed = self->packed_a + (plan->keeps_a ? limb_rows + group->row - self->span.row : 0) * line_bytes;
    const bool is_packed = plan->keeps_a && (group->col != self->span.col || self->b_limb > 0);
    strip->a = packed;
    if (plan->a_packing == TM_AS_LINES) {
        strip->a_row_bytes = line_bytes;
        strip->a_step_bytes = self->cell_bytes;
        if (!is_packed) tm_pack_lines(&block, packed, line_bytes);
    } else {
        strip->a_row_bytes = self->cell_bytes;
        strip->a_step_bytes = self->tile_rows * self->cell_bytes;
        if (!is_packed) tm_pack_panels(&block, &(tm_panels){packed, strip->a_step_bytes, self->tile_rows * line_bytes});
    }
    return self->tile_rows * line_bytes;
}

static tm_sums sums_of(const worker *self, const tm_area *group) {
    const tm_cpu_plan *plan = self->plan;
    const tilemm_matrix *d = &self->job->d;
    if (plan->sums_in_d)
        return (tm_sums){tm_address(d, group->batch, group->row, group->col), d->row_stride * tm_element_bytes(d),
                         plan->sum_type};
    const int64_t offset_bytes = (group->row - self->span.row) * plan->sums_row_bytes +
                                 (group->col - self->span.col) * tm_types[plan->sum_type].bytes;
    return (tm_sums){self->sums + (plan->keeps_sums ? offset_bytes : 0), plan->sums_row_bytes, plan->sum_type};
}

/* Points the strip at what the products are added to. */
static void prepare_c(worker *self, const tm_area *group, const tm_sums *sums) {
    const tilemm_matrix *c = &self->job->c;
    tm_strip *strip = &self->strip;
    strip->c = sums->data;
    strip->c_row_bytes = sums->row_bytes;
    if (self->start > 0 || self->b_limb > 0) return;
    if (c->type == TILEMM_ABSENT) {
        strip->c = NULL;
    } else if (tm_lies_like_sums(c, sums->type)) {
        strip->c = tm_address(c, group->batch, group->row, group->col);
        strip->c_row_bytes = c->row_stride * tm_element_bytes(c);
    } else {
        tm_load_c(self->routines, self->job, group, sums);
    }
}

/* In a streamed A, the rows of a later strip; after the span's last, its first rows in the next stretch. */
static tm_prefetching what_follows_in_a(const worker *self, int64_t row) {
    const tm_strip *strip = &self->strip;
    const bool wraps = row + ROWS_AHEAD >= self->span.row + self->span.rows;
    const int64_t wrap_bytes = wraps ? strip->steps * strip->a_step_bytes - self->span.rows * strip->a_row_bytes : 0;
    return (tm_prefetching){strip->a + ROWS_AHEAD * strip->a_row_bytes + wrap_bytes, 0, strip->a_step_bytes};
}

static void multiply_group(worker *self, const tm_area *group, const tm_sums *sums) {
    tm_strip *strip = &self->strip;
    const bool prefetches_a = self->plan->prefetches_a;
    const int64_t a_tile_bytes = prepare_a(self, group, 0);
    strip->d = sums->data;
    strip->d_row_bytes = sums->row_bytes;
    strip->accumulates = tm_accumulates(strip);
    for (int64_t left = tm_run_column(self->plan, strip, group->rows, a_tile_bytes); left > 0;) {
        const int64_t rows = strip->rows = tm_next_rows(self->plan, left);
        if (prefetches_a) strip->ahead = what_follows_in_a(self, group->row + group->rows - left);
        self->kernel(strip);
        if ((left -= rows) > 0)
            tm_move_down(strip, rows, rows == self->tile_rows ? a_tile_bytes : rows * strip->a_row_bytes);
    }
}

static void prefetch_sums(const char *row, int64_t rows, int64_t bytes, int64_t row_bytes) {
    for (; rows > 0; rows--, row += row_bytes)
        for (int64_t at = 0; at < bytes; at += TM_MAX_VECTOR_BYTES) __builtin_prefetch(row + at, 1, 2);
}

/* The kernel writes the plain sums of one pair of limbs, and those are folded into the group's. */
static void multiply_limbs(worker *self, const tm_area *group, const tm_sums *sums) {
    tm_strip *strip = &self->strip;
    const int64_t sums_bytes = group->cols * tm_types[sums->type].bytes;
    if (strip->c && self->start == 0 && self->b_limb == 0) {
        const tm_multiplier beta = tm_make_multiplier((uint64_t)self->job->beta.integer, self->job->modulus);
        tm_fold(&(tm_folding){beta, sums->type, sums->type, true}, sums->data, sums->row_bytes,
                &(tm_lines){strip->c, group->rows, sums_bytes, strip->c_row_bytes});
    }
    tm_folding how = {
        .value_type = tm_cell_sum_type(self->plan->cell), .sum_type = sums->type, .overwrites = !strip->c};
    strip->c = NULL;
    strip->d = self->limb_sums;
    strip->d_row_bytes = tm_padded_bytes(group->cols * self->cell_bytes);
    for (int limb = 0; limb < self->plan->limbs.a.count; limb++, how.overwrites = false) {
        const int64_t a_tile_bytes = prepare_a(self, group, limb);
        how.weight = self->weights[limb][self->b_limb];
        if (!how.weight.value && !how.overwrites) continue;
        for (int64_t row = 0; row < group->rows; row += self->tile_rows, strip->a += a_tile_bytes) {
            char *to = sums->data + row * sums->row_bytes;
            strip->rows = tm_min(self->tile_rows, group->rows - row);
            if (limb == 0 && self->plan->d_is_far) prefetch_sums(to, strip->rows, sums_bytes, sums->row_bytes);
            self->kernel(strip);
            tm_fold(&how, to, sums->row_bytes,
                    &(tm_lines){strip->d, strip->rows, group->cols * self->cell_bytes, strip->d_row_bytes});
        }
    }
}

static void run_group(worker *self, const tm_area *group) {
    const tm_job *job = self->job;
    const tm_cpu_plan *plan = self->plan;
    const tm_sums sums = sums_of(self, group);
    prepare_c(self, group, &sums);
    if (plan->limbs.a.count)
        multiply_limbs(self, group, &sums);
    else
        multiply_group(self, group, &sums);
    const bool is_last = self->start + self->depth == job->k && self->b_limb + 1 >= plan->limbs.b.count;
    if (is_last && (tm_changes_sums(job) || !plan->sums_in_d)) tm_finish(self->routines, job, group, &sums);
}

static void run_block(worker *self, int64_t col, int64_t cols) {
    const int64_t end = self->span.row + self->span.rows, group_rows = self->plan->group_rows;
    self->b_limb = 0;
    do {
        prepare_b(self, col, cols);
        for (int64_t row = self->span.row; row < end; row += group_rows)
            run_group(self, &(tm_area){self->span.batch, row, col, tm_min(group_rows, end - row), cols});
    } while (++self->b_limb < self->plan->limbs.b.count);
}

static void run_stretch(worker *self) {
    const tm_cpu_plan *plan = self->plan;
    const int64_t end = self->span.col + self->span.cols;
    for (int64_t col = self->span.col; col < end; col += plan->block_cols)
        run_block(self, col, tm_min(plan->block_cols, end - col));
}

static void run_span(worker *self) {
    const int64_t k = self->job->k, elements = tm_cell_elements(self->plan->cell);
    for (self->start = 0; self->start < k; self->start += self->depth) {
        self->depth = tm_min(self->plan->depth, k - self->start);
        self->strip.steps = (self->depth + elements - 1) >> __builtin_ctzll((uint64_t)elements);
        tm_set_factor(&self->strip.beta, self->start == 0 ? &self->job->beta : &one, self->plan->sum_type);
        run_stretch(self);
    }
}

typedef struct {
    int64_t first, end;
} range;

/* Part `part` of `parts`, in whole units. */
static range share_of(int64_t size, int64_t unit, int64_t part, int64_t parts) {
    if (parts == 1) return (range){0, size};
    const int64_t units = tm_divide_up(size, unit), each = units / parts, extra = units % parts;
    const int64_t first = part * each + tm_min(part, extra);
    return (range){first * unit, tm_min(size, (first + each + (part < extra)) * unit)};
}

static void run_task(worker *self, int64_t batch_part, int64_t row_part, int64_t col_part) {
    const tm_cpu_plan *plan = self->plan;
    const range batches = share_of(self->job->batch, 1, batch_part, plan->batch_parts);
    const range rows = share_of(self->job->m, self->tile_rows, row_part, plan->row_parts);
    const range cols = share_of(self->job->n, self->tile_cols, col_part, plan->col_parts);
    for (int64_t batch = batches.first; batch < batches.end; batch++) {
        for (int64_t row = rows.first; row < rows.end; row += plan->span_rows) {
            for (int64_t col = cols.first; col < cols.end; col += plan->span_cols) {
                self->span = (tm_area){batch, row, col, tm_min(plan->span_rows, rows.end - row),
                                       tm_min(plan->span_cols, cols.end - col)};
                run_span(self);
            }
        }
    }
}

static tm_kernel *kernel_of(const tm_cpu_plan *plan, const tm_routines *routines) {
    if (!plan->dot) return routines->outer[plan->cell];
    if (plan->b_packing != TM_IN_PLACE || plan->b_conversion == TM_KEEP) return routines->dot[plan->cell];
    return plan->b_conversion == TM_F16_TO_F32 ? routines->dot_f16 : routines->dot_bf16;
}

/* alpha goes into the weights. */
static void start_limbs(worker *self) {
    const tm_job *job = self->job;
    const tm_limbs a = self->plan->limbs.a, b = self->plan->limbs.b;
    for (int i = 0; i < a.count; i++)
        self->a_limbs[i] = tm_nth_limb(job, (tilemm_type)job->a.type, a, self->plan->cell, i);
    for (int j = 0; j < b.count; j++)
        self->b_limbs[j] = tm_nth_limb(job, (tilemm_type)job->b.type, b, self->plan->cell, j);
    for (int i = 0; i < a.count; i++)
        for (int j = 0; j < b.count; j++) self->weights[i][j] = tm_limb_weight(job, i * a.bits + j * b.bits);
    self->limb_sums = self->excess + self->plan->excess_bytes;
    self->strip.alpha.is_one = true;
    self->strip.accumulates = self->strip.d_is_far = false;
}

static void start_worker(worker *self, const tm_job *job, const tm_cpu_plan *plan, char *scratch) {
    self->job = job;
    self->plan = plan;
    self->routines = plan->kernel->routines;
    self->kernel = kernel_of(plan, self->routines);
    self->cell_bytes = tm_cell_bytes(plan->cell);
    self->tile_rows = tm_tile_rows(plan->cell);
    self->tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    self->packed_b = scratch;
    self->packed_a = self->packed_b + plan->b_bytes;
    self->sums = self->packed_a + plan->a_bytes;
    self->excess = self->sums + plan->sums_bytes;
    tm_start_strip(&self->strip, job, plan);
    if (plan->limbs.a.count) start_limbs(self);
}

static void take_tasks(void *context, int thread, int threads) {
    (void)threads;
    shared_work *work = context;
    const tm_cpu_plan *plan = work->plan;
    const int64_t product_parts = plan->row_parts * plan->col_parts, tasks = plan->batch_parts * product_parts;
    worker self;
    start_worker(&self, work->job, plan, work->scratch + thread * tm_scratch_per_thread(plan));
    for (int64_t task; (task = atomic_fetch_add_explicit(&work->next_task, 1, memory_order_relaxed)) < tasks;)
        run_task(&self, task / product_parts, task % product_parts / plan->col_parts, task % plan->col_parts);
}

void tm_cpu_run(const tm_job *job, const tm_cpu_plan *plan, char *scratch) {
    if (tm_runs_as_one_block(job, plan)) {
        tm_run_one_block(job, plan, scratch);
        return;
    }
    if (plan->threads > 1) {
        tm_share(plan->threads, take_tasks, &(shared_work){job, plan, scratch, 0});
        return;
    }
    worker self;
    start_worker(&self, job, plan, scratch);
    run_task(&self, 0, 0, 0);
}
