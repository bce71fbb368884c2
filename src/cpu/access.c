/* Decides how a kernel reads A and B: converted or as they are, how much of k at a time, and packed or in place. */
#include "base/types.h"
#include "cpu/model.h"

enum {
    /* A dot product's lines are long enough to repay adding the lanes, and short enough for all of A's to stay in
     * cache. */
    DOT_LEAST_BYTES = 4 << 10,
    DOT_MOST_BYTES = 32 << 10,
    DOT_A_BYTES = 128 << 10,

    /* With so few rows and so large a B, reading it takes longer than multiplying by it. */
    STREAM_ROWS = 24,
    STREAM_LEAST_BYTES = 256 << 10,
    STREAM_STEPS = 64,
    PREFETCHED_STEPS = 16,    /* the rows of B that the processor's prefetcher follows at once */
    PACKED_STREAM_STEPS = 32, /* a square of this many cache lines is packed at a time */

    /* The same for A, with so few columns in B. */
    STREAM_COLS = 64,
    STREAM_A_STEPS = 128,

    IN_PLACE_BYTES = 512 << 10, /* the most that an unpacked block may cover */
    FIRST_CACHE_BYTES = 32 << 10,
    FIRST_CACHE_WAYS = 8,
    STRADDLING_ROWS = 96 /* up to here, loads across cache lines cost less than packing */
};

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

/* ---- The depth of a stretch of k ---- */

/* With few rows, the time goes in reading B, which is quickest along a few whole rows at once. */
static bool streams_b(const tm_job *job, const tm_cpu_plan *plan) {
    const int64_t row_bytes = job->whole_n * tm_cell_bytes(plan->cell);
    return !plan->dot && !plan->limbs.a.count && !job->batch_invariant && !job->kernel && job->whole_m <= STREAM_ROWS &&
           job->b.row_stride != 1 && row_bytes > 1024 && job->k > STREAM_LEAST_BYTES / row_bytes;
}

static bool has_ready_cells(const tm_cpu_plan *plan, tm_conversion conversion) {
    return tm_cell_elements(plan->cell) == 1 && conversion == TM_KEEP;
}

static bool lies_ready_across(const tm_job *job, const tm_cpu_plan *plan) {
    return has_ready_cells(plan, plan->b_conversion) && job->b.col_stride == 1;
}

/* Whether lines this far apart keep falling into the same few sets of the first-level cache. */
static bool crowds_cache(const tm_cpu_plan *plan, int64_t stride) {
    const int64_t half_way_bytes = 2048, slack_bytes = 16;
    return ((tm_abs(stride) * tm_cell_bytes(plan->cell) + slack_bytes) & (half_way_bytes - 1)) <= 2 * slack_bytes;
}

/* A streamed B is read where it lies by one or two strips. For more, or if it would not stay in cache, it is packed. */
static bool packs_stream(const tm_job *job, const tm_cpu_plan *plan) {
    if (!lies_ready_across(job, plan)) return true;
    const int64_t strips = crowds_cache(plan, job->b.row_stride) ? 1 : 2;
    return tm_has_narrow_tiles(plan->kernel) && job->whole_m > strips * tm_tile_rows(plan->cell);
}

static int64_t stream_steps(const tm_job *job, const tm_cpu_plan *plan) {
    if (!tm_has_narrow_tiles(plan->kernel) || !lies_ready_across(job, plan)) return STREAM_STEPS;
    if (packs_stream(job, plan)) return PACKED_STREAM_STEPS;
    return crowds_cache(plan, job->b.row_stride) ? FIRST_CACHE_WAYS : PREFETCHED_STEPS;
}

/* Packing an A that is stored by columns takes longer than multiplying it by a few tiles. A short stretch of its
 * columns stays in the first-level cache from one strip to the next, and from one tile to the next unless the
 * stride leaves it only a few of the cache's sets. */
static bool streams_a(const tm_job *job, const tm_cpu_plan *plan) {
    const int64_t stride = job->a.col_stride;
    if (!tm_has_narrow_tiles(plan->kernel) || plan->dot || plan->streams_b || job->batch_invariant ||
        !has_ready_cells(plan, plan->a_conversion) || job->a.row_stride != 1 || stride == 1 ||
        (double)tm_abs(stride) * tm_cell_bytes(plan->cell) * (double)job->k <= FIRST_CACHE_BYTES / 2.0)
        return false;
    if (job->whole_n < 4 * tm_tile_cols(plan->kernel, false)) return true;
    const bool fills_few_sets = stride * tm_cell_bytes(plan->cell) % 256 == 0 || crowds_cache(plan, stride);
    return !fills_few_sets && (job->whole_n <= STREAM_COLS || tm_max(job->whole_m, job->whole_n) <= 2 * STREAM_COLS);
}

static int64_t depth_of(const tm_job *job, const tm_cpu_plan *plan) {
    const int64_t elements = tm_cell_elements(plan->cell), unit = 16 * elements;
    if (plan->streams_b) return tm_min(job->k, stream_steps(job, plan) * elements);
    int64_t most = (plan->streams_a ? STREAM_A_STEPS : TM_OUTER_STEPS) * elements;
    if (plan->dot) {
        const int64_t bytes =
            job->batch_invariant ? 0 : tm_min(DOT_A_BYTES / tm_min(job->whole_m, job->whole_n), DOT_MOST_BYTES);
        most = tm_max(bytes, DOT_LEAST_BYTES) / tm_cell_bytes(plan->cell) * elements;
    }
    return tm_even_block(job->k, plan->limbs.a.count ? tm_min(most, plan->limbs.exact_depth) : most, unit);
}

void tm_choose_depth(const tm_job *job, tm_cpu_plan *plan) {
    choose_conversions(job, plan);
    plan->streams_b = streams_b(job, plan);
    plan->streams_a = streams_a(job, plan);
    plan->depth = depth_of(job, plan);
}

/* ---- Packing ---- */

/* Whether the cells lie ready along k. */
static bool has_ready_lines(const tm_job *job, const tm_cpu_plan *plan, int64_t stride, tm_conversion conversion) {
    return conversion == TM_KEEP && stride == 1 && (job->k & (tm_cell_elements(plan->cell) - 1)) == 0;
}

/* The bytes that a stretch of k covers, with all that lies between its steps. */
static double footprint_bytes(const tm_cpu_plan *plan, int64_t stride) {
    return (double)tm_abs(stride) * tm_cell_bytes(plan->cell) * (double)plan->depth;
}

/* A narrow tile has too little work for each line to wait for the second-level cache, unless they lie as in a panel. */
static bool stays_in_cache(const tm_cpu_plan *plan, const tm_machine *machine, int64_t stride) {
    const bool waits = tm_has_narrow_tiles(plan->kernel) && tm_abs(stride) > tm_tile_cols(plan->kernel, false);
    const int64_t bytes = waits ? FIRST_CACHE_BYTES : tm_min(machine->cache_bytes / 2, IN_PLACE_BYTES);
    return footprint_bytes(plan, stride) <= (double)bytes;
}

static tm_packing packing_of_a(const tm_job *job, const tm_machine *machine, const tm_cpu_plan *plan) {
    if (has_ready_lines(job, plan, job->a.col_stride, plan->a_conversion)) return TM_IN_PLACE;
    if (plan->dot) return TM_AS_LINES;
    if (plan->streams_a ||
        (has_ready_cells(plan, plan->a_conversion) && stays_in_cache(plan, machine, job->a.col_stride)))
        return TM_IN_PLACE;
    return job->a.row_stride == 1 ? TM_AS_PANELS : TM_AS_LINES;
}

/* Packing B repays itself when many rows read it, and it would otherwise leave the cache or straddle its lines. */
static tm_packing packing_of_b(const tm_job *job, const tm_machine *machine, int64_t rows, const tm_cpu_plan *plan) {
    const tilemm_matrix *b = &job->b;
    if (plan->dot) {
        const bool can_widen = tm_is_half(b->type) && b->row_stride == 1 && job->k % 2 == 0;
        return can_widen || has_ready_lines(job, plan, b->row_stride, plan->b_conversion) ? TM_IN_PLACE : TM_AS_LINES;
    }
    if (!lies_ready_across(job, plan)) return TM_AS_PANELS;
    if (plan->streams_b) return packs_stream(job, plan) ? TM_AS_PANELS : TM_IN_PLACE;
    if (rows <= 2 * tm_tile_rows(plan->cell)) return TM_IN_PLACE;
    if (plan->streams_a && job->k > plan->depth) return TM_AS_PANELS; /* the kernel has no prefetch left for it */
    const uintptr_t starts = (uintptr_t)b->data | (uintptr_t)((b->row_stride | b->batch_stride) * tm_element_bytes(b));
    const bool straddles = (starts & (uintptr_t)(plan->kernel->routines->vector_bytes - 1)) != 0;
    if (straddles && rows > STRADDLING_ROWS && footprint_bytes(plan, b->row_stride) > FIRST_CACHE_BYTES)
        return TM_AS_PANELS;
    return stays_in_cache(plan, machine, b->row_stride) ? TM_IN_PLACE : TM_AS_PANELS;
}

void tm_choose_packing(const tm_job *job, const tm_machine *machine, int64_t task_rows, tm_cpu_plan *plan) {
    plan->a_packing = packing_of_a(job, machine, plan);
    plan->b_packing = packing_of_b(job, machine, task_rows, plan);
    plan->prefetches_a =
        plan->streams_a && (plan->b_packing != TM_IN_PLACE || stays_in_cache(plan, machine, job->b.row_stride));
}
