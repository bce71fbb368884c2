/* Plans a job: chooses a kernel (choose.c), shares the work among threads (share.c), and then, here, decides what to
 * pack and sizes the blocks for the cache. */
#include "cpu/plan.h"

#include "base/error.h"
#include "base/types.h"
#include "cpu/model.h"

enum {
    /* A dot product's lines are long enough to repay adding the lanes, and short enough for all of A's to stay in
     * cache. B then passes by in small blocks. */
    DOT_LEAST_BYTES = 4 << 10,
    DOT_MOST_BYTES = 32 << 10,
    DOT_A_BYTES = 128 << 10,
    DOT_BLOCK_BYTES = 64 << 10,

    /* With so few rows and so large a B, reading it takes longer than multiplying by it. */
    STREAM_ROWS = 24,
    STREAM_LEAST_BYTES = 256 << 10,
    STREAM_STEPS = 64,
    PREFETCHED_STEPS = 16, /* the rows of B that the processor's prefetcher follows at once */

    IN_PLACE_BYTES = 512 << 10, /* the most that an unpacked block may cover */
    FIRST_CACHE_BYTES = 32 << 10,
    STRADDLING_ROWS = 96, /* up to here, loads across cache lines cost less than packing */

    /* These bound a thread's scratch. */
    SPAN_ROWS = 768, /* packing B again after this many rows costs about 1% */
    SPAN_A_BYTES = 3 << 20,
    SPAN_BYTES = 4096, /* of one row of sums */
    BLOCK_ROW_BYTES = 8192
};

tm_job tm_transpose_job(const tm_job *job) {
    tm_job turned = *job;
    turned.m = job->n;
    turned.n = job->m;
    turned.whole_m = job->whole_n;
    turned.whole_n = job->whole_m;
    turned.a = tilemm_transposed(job->b);
    turned.b = tilemm_transposed(job->a);
    turned.c = tilemm_transposed(job->c);
    turned.d = tilemm_transposed(job->d);
    turned.bias = tilemm_transposed(job->bias);
    return turned;
}

/* ---- What the kernel needs done to its operands ---- */

static tm_conversion conversion_for(const tilemm_matrix *matrix, tm_cell cell) {
    const bool is_signed = matrix->type == TILEMM_I8;
    if (matrix->flags & TILEMM_CONJUGATE) return cell == TM_CELL_C64 ? TM_CONJUGATE_C64 : TM_CONJUGATE_C128;
    if (matrix->type == TILEMM_F16) return TM_F16_TO_F32;
    if (matrix->type == TILEMM_BF16 && cell == TM_CELL_F32) return TM_BF16_TO_F32;
    if (tm_is_byte(matrix->type) && cell == TM_CELL_I32) return is_signed ? TM_I8_TO_I32 : TM_U8_TO_I32;
    if (cell == TM_CELL_I16_PAIR) return is_signed ? TM_I8_TO_I16 : TM_U8_TO_I16;
    return TM_KEEP;
}

static void choose_conversions(const tm_job *job, tm_cpu_plan *plan) {
    plan->cell = plan->kernel->cell;
    plan->a_conversion = conversion_for(&job->a, plan->cell);
    plan->b_conversion = conversion_for(&job->b, plan->cell);
    if (tm_cell_is_quad(plan->cell)) { /* the instruction wants one side signed and the other unsigned */
        plan->cell = job->b.type == TILEMM_I8 ? TM_CELL_I8_QUAD : TM_CELL_U8_QUAD;
        if (job->a.type == job->b.type) plan->a_conversion = TM_FLIP_SIGN_BIT;
    }
    plan->sum_type = tm_cell_sum_type(plan->cell);
    if (plan->limbs.a.count) {
        plan->a_conversion = plan->b_conversion = TM_CUT_LIMB;
        plan->sum_type = (tilemm_type)job->d.type;
    }
    plan->sums_in_d = job->d.type == (int32_t)plan->sum_type && job->d.col_stride == 1;
}

/* ---- Blocks ---- */

/* The least multiple of `unit` that covers `size` in as few blocks as `limit` allows. */
static int64_t even_block(int64_t size, int64_t limit, int64_t unit) {
    if (size <= limit) return size;
    limit = tm_max(unit, limit / unit * unit);
    return tm_round_up(tm_divide_up(size, tm_divide_up(size, limit)), unit);
}

/* With few rows, the time goes in reading B, which is quickest along a few whole rows at once. */
static bool streams_b(const tm_job *job, const tm_cpu_plan *plan) {
    const int64_t row_bytes = job->whole_n * tm_cell_bytes(plan->cell);
    return !plan->dot && !plan->limbs.a.count && !job->batch_invariant && !job->kernel && job->whole_m <= STREAM_ROWS &&
           job->b.row_stride != 1 && row_bytes > 1024 && job->k > STREAM_LEAST_BYTES / row_bytes;
}

/* A single narrow tile reads one cache line from each row of an unpacked B, and has no other work to do meanwhile. */
static bool waits_for_rows(const tm_job *job, const tm_cpu_plan *plan) {
    return job->whole_m <= tm_tile_rows(plan->cell) && plan->kernel->routines->vector_bytes == 32 &&
           tm_cell_elements(plan->cell) == 1 && plan->b_conversion == TM_KEEP;
}

static int64_t choose_depth(const tm_job *job, const tm_cpu_plan *plan) {
    const int64_t elements = tm_cell_elements(plan->cell), unit = 16 * elements;
    if (plan->streams_b) return tm_min(job->k, waits_for_rows(job, plan) ? PREFETCHED_STEPS : STREAM_STEPS * elements);
    int64_t most = TM_OUTER_STEPS * elements;
    if (plan->dot) {
        const int64_t bytes =
            job->batch_invariant ? 0 : tm_min(DOT_A_BYTES / tm_min(job->whole_m, job->whole_n), DOT_MOST_BYTES);
        most = tm_max(bytes, DOT_LEAST_BYTES) / tm_cell_bytes(plan->cell) * elements;
    }
    return even_block(job->k, plan->limbs.a.count ? tm_min(most, plan->limbs.exact_depth) : most, unit);
}

/* Whether the cells lie ready along k. */
static bool has_ready_lines(const tm_job *job, const tm_cpu_plan *plan, int64_t stride, tm_conversion conversion) {
    return conversion == TM_KEEP && stride == 1 && (job->k & (tm_cell_elements(plan->cell) - 1)) == 0;
}

/* The bytes that a stretch of k covers, with all that lies between its steps. */
static double footprint_bytes(const tm_cpu_plan *plan, int64_t stride) {
    return (double)tm_abs(stride) * tm_cell_bytes(plan->cell) * (double)plan->depth;
}

static bool stays_in_cache(const tm_cpu_plan *plan, const tm_machine *machine, int64_t stride) {
    return footprint_bytes(plan, stride) <= (double)tm_min(machine->cache_bytes / 2, IN_PLACE_BYTES);
}

static tm_packing packing_of_a(const tm_job *job, const tm_machine *machine, const tm_cpu_plan *plan) {
    if (has_ready_lines(job, plan, job->a.col_stride, plan->a_conversion)) return TM_IN_PLACE;
    if (plan->dot) return TM_AS_LINES;
    const bool has_ready_cells = tm_cell_elements(plan->cell) == 1 && plan->a_conversion == TM_KEEP;
    if (has_ready_cells && stays_in_cache(plan, machine, job->a.col_stride)) return TM_IN_PLACE;
    return job->a.row_stride == 1 ? TM_AS_PANELS : TM_AS_LINES;
}

/* Packing B repays itself when many rows read it, and it would otherwise leave the cache or straddle its lines. */
static tm_packing packing_of_b(const tm_job *job, const tm_machine *machine, int64_t rows, const tm_cpu_plan *plan) {
    const tilemm_matrix *b = &job->b;
    if (plan->dot) {
        const bool can_widen = tm_is_half(b->type) && b->row_stride == 1 && job->k % 2 == 0;
        return can_widen || has_ready_lines(job, plan, b->row_stride, plan->b_conversion) ? TM_IN_PLACE : TM_AS_LINES;
    }
    if (tm_cell_elements(plan->cell) > 1 || plan->b_conversion != TM_KEEP || b->col_stride != 1) return TM_AS_PANELS;
    if (plan->streams_b || rows <= 2 * tm_tile_rows(plan->cell)) return TM_IN_PLACE;
    const uintptr_t starts = (uintptr_t)b->data | (uintptr_t)((b->row_stride | b->batch_stride) * tm_element_bytes(b));
    const bool straddles = (starts & (uintptr_t)(plan->kernel->routines->vector_bytes - 1)) != 0;
    if (straddles && rows > STRADDLING_ROWS && footprint_bytes(plan, b->row_stride) > FIRST_CACHE_BYTES)
        return TM_AS_PANELS;
    return stays_in_cache(plan, machine, b->row_stride) ? TM_IN_PLACE : TM_AS_PANELS;
}

/* Short groups let memory traffic overlap the arithmetic. What is read or written across rows needs long ones. */
static int64_t group_rows_of(const tm_job *job, const tm_cpu_plan *plan) {
    if (plan->a_packing == TM_AS_PANELS) return 2 * TM_GROUP_ROWS;
    return !plan->sums_in_d && job->d.col_stride == 1 ? TM_GROUP_ROWS / 4 : TM_GROUP_ROWS;
}

static int64_t kept_limbs(const tm_cpu_plan *plan) { return plan->keeps_a ? tm_max(plan->limbs.a.count, 1) : 1; }

static void choose_blocks(const tm_job *job, const tm_machine *machine, bool frugal, tm_cpu_plan *plan) {
    const int64_t tile_rows = tm_tile_rows(plan->cell), tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    const int64_t cell_bytes = tm_cell_bytes(plan->cell),
                  line_bytes = tm_steps_of(plan->kernel, plan->depth) * cell_bytes;
    int64_t rows = job->m, cols = job->n;
    if (plan->row_parts > 1) rows = tm_divide_up(tm_divide_up(rows, tile_rows), plan->row_parts) * tile_rows;
    if (plan->col_parts > 1) cols = tm_divide_up(tm_divide_up(cols, tile_cols), plan->col_parts) * tile_cols;
    plan->a_packing = packing_of_a(job, machine, plan);
    plan->b_packing = packing_of_b(job, machine, rows, plan);

    int64_t block_bytes = machine->cache_bytes / 2;
    if (plan->dot && rows < cols && (rows > tile_rows || plan->b_packing != TM_IN_PLACE)) block_bytes = DOT_BLOCK_BYTES;
    if (frugal || (plan->streams_b && rows > tile_rows && plan->b_packing == TM_IN_PLACE)) block_bytes = 0;
    plan->block_cols = tm_min(cols, BLOCK_ROW_BYTES / tm_max(cell_bytes, tm_types[plan->sum_type].bytes));
    if (plan->block_cols < cols || cols * line_bytes > block_bytes)
        plan->block_cols = even_block(cols, tm_min(plan->block_cols, block_bytes / line_bytes), tile_cols);
    plan->group_rows = tm_min(rows, frugal ? tile_rows : group_rows_of(job, plan));
    plan->keeps_sums = !plan->sums_in_d && (plan->depth < job->k || plan->limbs.b.count > 1);
    plan->span_cols = cols;
    if (frugal)
        plan->span_cols = plan->block_cols;
    else if (plan->keeps_sums)
        plan->span_cols = even_block(cols, SPAN_BYTES / tm_types[plan->sum_type].bytes, plan->block_cols);
    plan->keeps_a =
        !frugal && plan->a_packing != TM_IN_PLACE && (plan->block_cols < plan->span_cols || plan->limbs.b.count > 1);
    plan->span_rows = rows;
    if (frugal)
        plan->span_rows = plan->group_rows;
    else if (plan->block_cols < cols || plan->depth < job->k || plan->limbs.b.count > 1)
        plan->span_rows =
            even_block(rows, tm_min(SPAN_ROWS, SPAN_A_BYTES / (line_bytes * kept_limbs(plan))), tile_rows);
}

static void choose_prefetching(const tm_job *job, const tm_machine *machine, tm_cpu_plan *plan) {
    const double rows = (double)job->batch * (double)job->m, cache_bytes = (double)machine->cache_bytes;
    const double a_bytes = rows * (double)job->k * (double)tm_element_bytes(&job->a);
    const double sums_bytes = rows * (double)job->n * tm_types[plan->sum_type].bytes;
    plan->a_is_far = plan->a_packing == TM_IN_PLACE && job->a.col_stride == 1 && a_bytes > cache_bytes / 2;
    plan->d_is_far = (plan->sums_in_d || plan->keeps_sums) && sums_bytes > cache_bytes / 4;
}

static void size_scratch(const tm_job *job, tm_cpu_plan *plan) {
    const int64_t cell_bytes = tm_cell_bytes(plan->cell), steps = tm_steps_of(plan->kernel, plan->depth);
    const int64_t tile_rows = tm_tile_rows(plan->cell), tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    const int64_t line_bytes = tm_padded_bytes(steps * cell_bytes);
    /* A panel is never larger than the lines of its rows or columns would be. */
    if (plan->a_packing != TM_IN_PLACE)
        plan->a_bytes =
            tm_round_up(plan->keeps_a ? plan->span_rows : plan->group_rows, tile_rows) * line_bytes * kept_limbs(plan);
    if (plan->b_packing != TM_IN_PLACE)
        plan->b_bytes = tm_round_up(plan->block_cols, tile_cols) * line_bytes;
    else if (!plan->dot && (job->n & (tm_lanes(plan->kernel) - 1)))
        plan->b_bytes = tile_cols * line_bytes; /* the last panel, whose last vector would reach outside B */
    if (!plan->sums_in_d) {
        plan->sums_row_bytes =
            tm_padded_bytes((plan->keeps_sums ? plan->span_cols : plan->block_cols) * tm_types[plan->sum_type].bytes);
        plan->sums_bytes = (plan->keeps_sums ? plan->span_rows : plan->group_rows) * plan->sums_row_bytes;
    }
    if (plan->a_conversion == TM_FLIP_SIGN_BIT) plan->excess_bytes = tm_padded_bytes(plan->block_cols * cell_bytes);
    if (plan->limbs.a.count) plan->limb_sums_bytes = tile_rows * tm_padded_bytes(plan->block_cols * cell_bytes);
}

static void plan_tiles(const tm_job *job, const tm_machine *machine, bool frugal, tm_cpu_plan *plan) {
    choose_conversions(job, plan);
    plan->streams_b = streams_b(job, plan);
    plan->depth = choose_depth(job, plan);
    tm_share_work(job, frugal ? 1 : job->threads, plan);
    choose_blocks(job, machine, frugal, plan);
    choose_prefetching(job, machine, plan);
    size_scratch(job, plan);
}

tilemm_status tm_cpu_make_plan(const tm_job *job, const tm_bounds *bounds, const tm_machine *machine, bool frugal,
                               tm_cpu_plan *plan) {
    *plan = (tm_cpu_plan){0};
    TM_TRY(tm_choose_kernel(job, bounds, machine, plan));
    if (!plan->kernel) return TILEMM_OK;
    if (plan->transposed) {
        const tm_job turned = tm_transpose_job(job);
        plan->limbs = (tm_limb_plan){plan->limbs.b, plan->limbs.a, plan->limbs.exact_depth};
        plan_tiles(&turned, machine, frugal, plan);
    } else {
        plan_tiles(job, machine, frugal, plan);
    }
    return TILEMM_OK;
}
