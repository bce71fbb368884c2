/* Plans a job: chooses a kernel (choose.c), how it reads its operands (access.c) and the tasks for the threads
 * (share.c), and then, here, sizes the blocks for the cache. */
#include "cpu/plan.h"

#include "base/error.h"
#include "base/types.h"
#include "cpu/model.h"

enum {
    DOT_BLOCK_BYTES = 64 << 10, /* of B, while all of A's lines stay in cache */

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
    tm_choose_packing(job, machine, rows, plan);

    int64_t block_bytes = machine->cache_bytes / 2;
    if (plan->dot && rows < cols && (rows > tile_rows || plan->b_packing != TM_IN_PLACE)) block_bytes = DOT_BLOCK_BYTES;
    if (plan->streams_b && rows > tile_rows) {
        const bool is_narrow = tm_has_narrow_tiles(plan->kernel), is_packed = plan->b_packing != TM_IN_PLACE;
        if (is_narrow && is_packed)
            block_bytes = plan->depth * tile_cols * line_bytes; /* a tile to prefetch each row */
        if (!is_narrow && !is_packed) block_bytes = 0;
    }
    if (frugal) block_bytes = 0;
    plan->block_cols = tm_min(cols, BLOCK_ROW_BYTES / tm_max(cell_bytes, tm_types[plan->sum_type].bytes));
    if (plan->block_cols < cols || cols * line_bytes > block_bytes)
        plan->block_cols = tm_even_block(cols, tm_min(plan->block_cols, block_bytes / line_bytes), tile_cols);
    plan->group_rows = tm_min(rows, frugal ? tile_rows : group_rows_of(job, plan));
    plan->keeps_sums = !plan->sums_in_d && (plan->depth < job->k || plan->limbs.b.count > 1);
    plan->span_cols = cols;
    if (frugal)
        plan->span_cols = plan->block_cols;
    else if (plan->keeps_sums)
        plan->span_cols = tm_even_block(cols, SPAN_BYTES / tm_types[plan->sum_type].bytes, plan->block_cols);
    plan->keeps_a =
        !frugal && plan->a_packing != TM_IN_PLACE && (plan->block_cols < plan->span_cols || plan->limbs.b.count > 1);
    plan->span_rows = rows;
    if (frugal)
        plan->span_rows = plan->group_rows;
    else if (plan->block_cols < cols || plan->depth < job->k || plan->limbs.b.count > 1)
        plan->span_rows =
            tm_even_block(rows, tm_min(SPAN_ROWS, SPAN_A_BYTES / (line_bytes * kept_limbs(plan))), tile_rows);
}

static void choose_prefetching(const tm_job *job, const tm_machine *machine, tm_cpu_plan *plan) {
    const double rows = (double)job->batch * (double)job->m, cache_bytes = (double)machine->cache_bytes;
    const double a_bytes = rows * (double)job->k * (double)tm_element_bytes(&job->a);
    const double sums_bytes = rows * (double)job->n * tm_types[plan->sum_type].bytes;
    plan->a_is_far = plan->a_packing == TM_IN_PLACE && job->a.col_stride == 1 && a_bytes > cache_bytes / 2;
    plan->b_is_far =
        (double)job->batch * (double)job->n * (double)job->k * (double)tm_element_bytes(&job->b) > cache_bytes;
    plan->d_is_far = (plan->sums_in_d || plan->keeps_sums) && sums_bytes > cache_bytes / 4;
}

static void size_scratch(tm_cpu_plan *plan) {
    const int64_t cell_bytes = tm_cell_bytes(plan->cell), steps = tm_steps_of(plan->kernel, plan->depth);
    const int64_t tile_rows = tm_tile_rows(plan->cell), tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    const int64_t line_bytes = tm_padded_bytes(steps * cell_bytes);
    /* A panel is never larger than the lines of its rows or columns would be. */
    if (plan->a_packing != TM_IN_PLACE)
        plan->a_bytes =
            tm_round_up(plan->keeps_a ? plan->span_rows : plan->group_rows, tile_rows) * line_bytes * kept_limbs(plan);
    if (plan->b_packing != TM_IN_PLACE) plan->b_bytes = tm_round_up(plan->block_cols, tile_cols) * line_bytes;
    if (!plan->sums_in_d) {
        plan->sums_row_bytes =
            tm_padded_bytes((plan->keeps_sums ? plan->span_cols : plan->block_cols) * tm_types[plan->sum_type].bytes);
        plan->sums_bytes = (plan->keeps_sums ? plan->span_rows : plan->group_rows) * plan->sums_row_bytes;
    }
    if (plan->a_conversion == TM_FLIP_SIGN_BIT) plan->excess_bytes = tm_padded_bytes(plan->block_cols * cell_bytes);
    if (plan->limbs.a.count) plan->limb_sums_bytes = tile_rows * tm_padded_bytes(plan->block_cols * cell_bytes);
}

static bool is_one_block(const tm_job *job, const tm_cpu_plan *plan) {
    return plan->threads == 1 && plan->sums_in_d && plan->a_packing == TM_IN_PLACE && plan->a_conversion == TM_KEEP &&
           plan->b_conversion == TM_KEEP && tm_cell_elements(plan->cell) == 1 && !plan->streams_a && !plan->streams_b &&
           plan->depth == job->k && plan->block_cols >= job->n;
}

static void plan_tiles(const tm_job *job, const tm_machine *machine, bool frugal, tm_cpu_plan *plan) {
    tm_choose_depth(job, plan);
    tm_share_work(job, frugal ? 1 : job->threads, plan);
    choose_blocks(job, machine, frugal, plan);
    choose_prefetching(job, machine, plan);
    size_scratch(plan);
    plan->is_one_block = is_one_block(job, plan);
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
