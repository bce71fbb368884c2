/* Chooses a kernel and its form from a model of their costs, then shares the work among threads, then sizes the blocks
 * for the cache. Costs are in cycles of a core that does two vector multiply-adds in each. */
#include "cpu/plan.h"

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/types.h"

enum {
    OUTER_STEPS = 512,      /* long enough to hide the update of D, short enough for a wide block of B */
    DOT_DEPTH_BYTES = 4096, /* one tile's columns of B stay in the first-level cache */
    STREAM_STEPS = 16,      /* rows of B that the hardware can fetch ahead in at once */
    STREAM_ROWS = 12,       /* up to here, reading B takes longer than multiplying by it */
    NEAR_BYTES = 32 << 10,  /* what the first-level cache holds */
    SPAN_ROWS = 768,        /* packing B again after this many rows costs under 1% */
    SPAN_BYTES = 4096,      /* of one row of sums in scratch */
    GROUP_ROWS = 48,        /* a whole number of tiles and of cache lines */
    THREAD_CYCLES = 16000,  /* the least work that repays handing it to a thread */
    TASK_CYCLES = 1000000,  /* larger shares are cut up, so that a slow thread does not hold the others back */
    MAX_TASKS_PER_THREAD = 8
};

/* ---- The kernel ---- */

static bool takes(const tm_cpu_kernel *kernel, const tm_job *job) { return kernel->types >> job->a.type & 1; }

static bool is_accurate_enough(const tm_cpu_kernel *kernel, const tm_job *job) {
    return kernel->cell != TM_CELL_BF16_PAIR || job->accuracy != TILEMM_ACCURACY_STRICT;
}

static const tm_cpu_kernel *fastest_kernel(const tm_job *job, const tm_machine *machine) {
    const tm_cpu_kernel *kernel = tm_cpu_kernels; /* the portable rows end the search */
    while (!takes(kernel, job) || !tm_machine_runs(machine, kernel) || !is_accurate_enough(kernel, job)) kernel++;
    return kernel;
}

static tilemm_status find_named_kernel(const tm_job *job, const tm_machine *machine, tm_cpu_plan *plan) {
    if (strcmp(job->kernel, TM_REFERENCE_KERNEL) == 0) return TILEMM_OK;
    for (const tm_cpu_kernel *kernel = tm_cpu_kernels; kernel < tm_cpu_kernels + tm_cpu_kernel_count; kernel++) {
        const size_t length = strlen(kernel->name);
        if (strncmp(job->kernel, kernel->name, length) != 0) continue;
        plan->dot = strcmp(job->kernel + length, TM_DOT_SUFFIX) == 0;
        if (!plan->dot && job->kernel[length] != '\0') continue;
        if (!tm_machine_runs(machine, kernel))
            return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s needs instructions that this CPU lacks", job->kernel);
        if (!takes(kernel, job))
            return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s does not take a.type %s", job->kernel,
                           tm_types[job->a.type].name);
        if (!is_accurate_enough(kernel, job))
            return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s flushes subnormals, and accuracy is strict",
                           job->kernel);
        plan->kernel = kernel;
        return TILEMM_OK;
    }
    return tm_fail(TILEMM_ERROR_ARGUMENT, "kernel is \"%.64s\", and the CPU has none of that name", job->kernel);
}

/* ---- Its form: outer products on the job or on its transpose, or dot products ---- */

static int64_t steps_of(const tm_cpu_kernel *kernel, int64_t depth) {
    const int elements = tm_cell_elements(kernel->cell);
    return (depth + elements - 1) >> __builtin_ctz((unsigned)elements);
}

static double vectors_of(const tm_cpu_kernel *kernel, int64_t cells) {
    const int lanes = tm_lanes(kernel);
    return (double)((cells + lanes - 1) >> __builtin_ctz((unsigned)lanes));
}

static double multiply_cycles(const tm_cpu_kernel *kernel, double rows, double vectors, double steps) {
    const double one_vector_wide = 0.7; /* such a tile loads more than it multiplies */
    return rows * steps * (vectors == 1 ? one_vector_wide : 0.5 * vectors) * (tm_cell_is_complex(kernel->cell) ? 2 : 1);
}

/* Cycles to move one vector, or one element where no vector instruction helps. */
static const double COPY_CYCLES = 2, TRANSPOSE_CYCLES = 6, ELEMENT_CYCLES = 2;

static double outer_cycles(const tm_cpu_kernel *kernel, int64_t m, int64_t n, int64_t k, bool a_along_k, bool b_along_k,
                           bool d_by_rows) {
    const double steps = (double)steps_of(kernel, k), vectors = vectors_of(kernel, n);
    return multiply_cycles(kernel, (double)m, vectors, steps) +
           steps * vectors * (b_along_k ? TRANSPOSE_CYCLES : COPY_CYCLES) +
           (a_along_k ? 0 : steps * (double)m * (COPY_CYCLES / TM_TILE_ROWS)) +
           (d_by_rows ? 0 : (double)m * (double)n * ELEMENT_CYCLES);
}

static double dot_cycles(const tm_cpu_kernel *kernel, const tm_job *job) {
    const double adding_lanes = 4, more_loads = 1.2;
    const double m = (double)job->whole_m, n = (double)job->whole_n, k = (double)job->k;
    const double vectors = vectors_of(kernel, steps_of(kernel, job->k));
    const double tiled_n = job->whole_n < tm_tile_cols(kernel, true) ? tm_tile_cols(kernel, true) : n;
    return multiply_cycles(kernel, m, tiled_n, vectors) * more_loads + m * tiled_n * adding_lanes +
           ((job->a.col_stride == 1 ? 0 : m) + (job->b.row_stride == 1 ? 0 : n)) * k * ELEMENT_CYCLES;
}

static void choose_form(const tm_job *job, tm_cpu_plan *plan) {
    if (plan->dot) return;
    const tm_cpu_kernel *kernel = plan->kernel;
    const bool a_along_k = job->a.col_stride == 1, b_along_k = job->b.row_stride == 1;
    const int64_t m = job->whole_m, n = job->whole_n;
    const double straight = outer_cycles(kernel, m, n, job->k, a_along_k, b_along_k, job->d.col_stride == 1);
    const double transposed = outer_cycles(kernel, n, m, job->k, b_along_k, a_along_k, job->d.row_stride == 1);
    const double dot = dot_cycles(kernel, job);
    plan->dot = !job->kernel && !job->batch_invariant && dot < straight && dot < transposed;
    plan->transposed = !plan->dot && transposed < 0.97 * straight;
}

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
    plan->sums_in_d = job->d.type == (int32_t)tm_cell_sum_type(plan->cell) && job->d.col_stride == 1;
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
    return !plan->dot && !job->batch_invariant && !job->kernel && job->whole_m <= STREAM_ROWS &&
           job->b.row_stride != 1 && row_bytes > 1024 && job->k > 8 * NEAR_BYTES / row_bytes;
}

static int64_t choose_depth(const tm_job *job, const tm_cpu_plan *plan) {
    const int64_t elements = tm_cell_elements(plan->cell), unit = 16 * elements;
    if (streams_b(job, plan)) return tm_min(job->k, STREAM_STEPS * elements);
    if (plan->dot) return even_block(job->k, DOT_DEPTH_BYTES / tm_cell_bytes(plan->cell) * elements, unit);
    return even_block(job->k, OUTER_STEPS * elements, unit);
}

/* Whether the cells lie ready along k. */
static bool has_ready_lines(const tm_job *job, const tm_cpu_plan *plan, int64_t stride, tm_conversion conversion) {
    return conversion == TM_KEEP && stride == 1 && (job->k & (tm_cell_elements(plan->cell) - 1)) == 0;
}

static bool is_near(const tm_cpu_plan *plan, int64_t stride) {
    return tm_abs(stride) <= NEAR_BYTES && tm_abs(stride) * tm_cell_bytes(plan->cell) * plan->depth <= NEAR_BYTES;
}

/* Packing repays itself when it is needed, or when the operand is used often and would not stay in cache as it lies. */
static void choose_packing(const tm_job *job, int64_t task_rows, tm_cpu_plan *plan) {
    const bool plain_cells = tm_cell_elements(plan->cell) == 1;
    if (has_ready_lines(job, plan, job->a.col_stride, plan->a_conversion) ||
        (!plan->dot && plain_cells && plan->a_conversion == TM_KEEP && is_near(plan, job->a.col_stride)))
        plan->a_packing = TM_IN_PLACE;
    else
        plan->a_packing = plan->dot || job->a.row_stride != 1 ? TM_AS_LINES : TM_AS_PANELS;

    if (plan->dot)
        plan->b_packing = has_ready_lines(job, plan, job->b.row_stride, plan->b_conversion) ? TM_IN_PLACE : TM_AS_LINES;
    else if (plain_cells && plan->b_conversion == TM_KEEP && job->b.col_stride == 1 &&
             (task_rows <= STREAM_ROWS || is_near(plan, job->b.row_stride)))
        plan->b_packing = TM_IN_PLACE;
    else
        plan->b_packing = TM_AS_PANELS;
}

static void choose_blocks(const tm_job *job, const tm_machine *machine, bool frugal, tm_cpu_plan *plan) {
    const int64_t tile_rows = tm_tile_rows(plan->cell), tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    const int64_t cell_bytes = tm_cell_bytes(plan->cell), line_bytes = steps_of(plan->kernel, plan->depth) * cell_bytes;
    int64_t rows = job->m, cols = job->n;
    if (plan->row_parts > 1) rows = tm_divide_up(tm_divide_up(rows, tile_rows), plan->row_parts) * tile_rows;
    if (plan->col_parts > 1) cols = tm_divide_up(tm_divide_up(cols, tile_cols), plan->col_parts) * tile_cols;
    choose_packing(job, rows, plan);

    const bool b_passes_once = plan->dot ? rows < cols : streams_b(job, plan);
    const int64_t block_bytes = frugal ? 0 : b_passes_once ? NEAR_BYTES / 2 : machine->cache_bytes / 2;
    plan->block_cols = cols * line_bytes <= block_bytes ? cols : even_block(cols, block_bytes / line_bytes, tile_cols);
    plan->group_rows = tm_min(rows, frugal ? tile_rows : GROUP_ROWS);
    plan->keeps_sums = !plan->sums_in_d && plan->depth < job->k;
    plan->span_cols = cols;
    if (frugal)
        plan->span_cols = plan->block_cols;
    else if (plan->keeps_sums)
        plan->span_cols = even_block(cols, SPAN_BYTES / cell_bytes, plan->block_cols);
    plan->keeps_a = plan->a_packing != TM_IN_PLACE && plan->block_cols < plan->span_cols;
    plan->span_rows = rows;
    if (frugal)
        plan->span_rows = plan->group_rows;
    else if (plan->block_cols < cols || plan->depth < job->k)
        plan->span_rows = even_block(rows, SPAN_ROWS, tile_rows);
    plan->d_is_far =
        (plan->sums_in_d || plan->keeps_sums) && job->batch * job->m * job->n > machine->cache_bytes / 4 / cell_bytes;
}

static void size_scratch(const tm_job *job, tm_cpu_plan *plan) {
    const int64_t cell_bytes = tm_cell_bytes(plan->cell), steps = steps_of(plan->kernel, plan->depth);
    const int64_t tile_rows = tm_tile_rows(plan->cell), tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    const int64_t line_bytes = tm_padded_bytes(steps * cell_bytes);
    /* A panel is never larger than the lines of its rows or columns would be. */
    if (plan->a_packing != TM_IN_PLACE)
        plan->a_bytes = tm_round_up(plan->keeps_a ? plan->span_rows : plan->group_rows, tile_rows) * line_bytes;
    if (plan->b_packing != TM_IN_PLACE)
        plan->b_bytes = tm_round_up(plan->block_cols, tile_cols) * line_bytes;
    else if (!plan->dot && (job->n & (tm_lanes(plan->kernel) - 1)))
        plan->b_bytes = tile_cols * line_bytes; /* the last panel, whose last vector would reach outside B */
    if (!plan->sums_in_d) {
        plan->sums_row_bytes = tm_padded_bytes((plan->keeps_sums ? plan->span_cols : plan->block_cols) * cell_bytes);
        plan->sums_bytes = (plan->keeps_sums ? plan->span_rows : plan->group_rows) * plan->sums_row_bytes;
    }
    if (plan->a_conversion == TM_FLIP_SIGN_BIT) plan->excess_bytes = tm_padded_bytes(plan->block_cols * cell_bytes);
}

/* ---- Threads. k is never cut among them, so that their number does not show in the result. ---- */

static double job_cycles(const tm_job *job, const tm_cpu_plan *plan) {
    const double bytes_per_cycle = 32, m = (double)job->m, n = (double)job->n;
    const double steps = (double)steps_of(plan->kernel, job->k);
    const double multiplying = plan->dot ? multiply_cycles(plan->kernel, m, n, steps / tm_lanes(plan->kernel))
                                         : multiply_cycles(plan->kernel, m, vectors_of(plan->kernel, job->n), steps);
    return (double)job->batch * (multiplying + ((m + n) * steps + m * n) * tm_cell_bytes(plan->cell) / bytes_per_cycle);
}

/* Cuts one product into at most `tasks` blocks, so that the largest has the least to multiply and to read. */
static void cut_product(const tm_job *job, int64_t tasks, tm_cpu_plan *plan) {
    const int64_t tile_rows = tm_tile_rows(plan->cell), tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    const int64_t row_tiles = tm_divide_up(job->m, tile_rows), col_tiles = tm_divide_up(job->n, tile_cols);
    const double row_cost = job->a.col_stride == 1 ? 4 : 16, col_cost = 16; /* as columns, or rows, multiplied */
    double least = 0;
    for (int64_t col_parts = 1; col_parts <= tm_min(tasks, col_tiles);) {
        const int64_t row_parts = tm_min(row_tiles, tasks / col_parts);
        col_parts = tm_min(col_tiles, tasks / row_parts);
        const double rows = (double)(tm_divide_up(row_tiles, row_parts) * tile_rows);
        const double cols = (double)(tm_divide_up(col_tiles, col_parts) * tile_cols);
        const double cost = rows * cols + row_cost * rows + col_cost * cols;
        if (least == 0 || cost < least) {
            least = cost;
            plan->row_parts = row_parts;
            plan->col_parts = col_parts;
        }
        col_parts++;
    }
}

static void share_work(const tm_job *job, int threads, tm_cpu_plan *plan) {
    plan->threads = 1;
    plan->batch_parts = plan->row_parts = plan->col_parts = 1;
    if (threads == 1) return;
    const double cycles = job_cycles(job, plan);
    if (cycles < (double)threads * THREAD_CYCLES) threads = (int)(cycles / THREAD_CYCLES);
    if (threads <= 1) return;
    int64_t tasks = threads;
    while (tasks < (int64_t)threads * MAX_TASKS_PER_THREAD && cycles > (double)tasks * TASK_CYCLES) tasks *= 2;
    plan->batch_parts = tm_min(job->batch, tasks);
    if (job->batch < tasks) cut_product(job, tm_divide_up(tasks, job->batch), plan);
    plan->threads = (int)tm_min(threads, plan->batch_parts * plan->row_parts * plan->col_parts);
}

static void plan_tiles(const tm_job *job, const tm_machine *machine, bool frugal, tm_cpu_plan *plan) {
    choose_conversions(job, plan);
    plan->depth = choose_depth(job, plan);
    share_work(job, frugal ? 1 : job->threads, plan);
    choose_blocks(job, machine, frugal, plan);
    size_scratch(job, plan);
}

tilemm_status tm_cpu_make_plan(const tm_job *job, const tm_machine *machine, bool frugal, tm_cpu_plan *plan) {
    *plan = (tm_cpu_plan){.kernel = job->kernel ? NULL : fastest_kernel(job, machine)};
    if (job->kernel) TM_TRY(find_named_kernel(job, machine, plan));
    if (!plan->kernel) return TILEMM_OK;
    choose_form(job, plan);
    if (plan->transposed) {
        const tm_job turned = tm_transpose_job(job);
        plan_tiles(&turned, machine, frugal, plan);
    } else {
        plan_tiles(job, machine, frugal, plan);
    }
    return TILEMM_OK;
}
