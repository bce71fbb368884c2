/* Chooses a kernel and its form from a model of their costs, then shares the work among threads, then sizes the blocks
 * for the cache. Costs are in cycles of a core that does two vector multiply-adds in each. */
#include "cpu/plan.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/types.h"

enum {
    OUTER_STEPS = 512,         /* long enough to hide the update of D, short enough for a wide block of B */
    DOT_LEAST_BYTES = 4 << 10, /* a dot product's lines: long enough to repay adding the lanes... */
    DOT_MOST_BYTES = 32 << 10,
    DOT_A_BYTES = 128 << 10, /* ...and short enough for all of A's to stay in cache */
    DOT_MOST_ROWS = 48,
    DOT_BLOCK_BYTES = 64 << 10,
    STREAM_ROWS = 24, /* up to here, reading B takes longer than multiplying by it */
    STREAM_STEPS = 64,
    STREAM_LEAST_BYTES = 256 << 10,
    SPAN_ROWS = 768,   /* packing B again after this many rows costs under 1% */
    SPAN_BYTES = 4096, /* of one row of sums in scratch */
    SPAN_A_BYTES = 3 << 20,
    BLOCK_ROW_BYTES = 8192,
    GROUP_ROWS = 48,       /* a whole number of tiles and of cache lines */
    THREAD_CYCLES = 16000, /* the least work that repays handing it to a thread */
    TASK_CYCLES = 1000000, /* larger shares are cut up, so that a slow thread does not hold the others back */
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

/* The job, or its transpose, as far as the costs of a form depend on it. */
typedef struct {
    int64_t m, n, k;
    bool a_along_k, b_along_k, d_by_rows;
} outline;

/* Cycles to move one vector, or one element where no vector instruction helps; and to start a kernel or a line of D. */
static const double COPY_CYCLES = 2, TRANSPOSE_CYCLES = 6, ELEMENT_CYCLES = 2, TILE_CYCLES = 40, LINE_CYCLES = 60;

static double turning_cycles(const outline *of) {
    const int64_t groups = tm_divide_up(of->m, GROUP_ROWS);
    return of->d_by_rows ? 0 : (double)of->n * ((double)of->m + (double)groups * LINE_CYCLES);
}

static double outer_cycles(const tm_cpu_kernel *kernel, const outline *of) {
    const double m = (double)of->m, steps = (double)steps_of(kernel, of->k), vectors = vectors_of(kernel, of->n);
    const double reading_a = of->a_along_k ? 0 : steps * m * (COPY_CYCLES / TM_TILE_ROWS);
    const double reading_b = steps * vectors * (of->b_along_k ? TRANSPOSE_CYCLES : COPY_CYCLES);
    return multiply_cycles(kernel, m, vectors, steps) + reading_a + reading_b + turning_cycles(of);
}

/* Only B is prefetched, so the long side is better there. */
static double dot_cycles(const tm_cpu_kernel *kernel, const outline *of) {
    const double more_loads = of->m > of->n ? 1.7 : 1.35, adding_lanes = 2;
    const double m = (double)of->m, n = (double)tm_max(of->n, tm_tile_cols(kernel, true));
    const double tiles = (m + TM_TILE_ROWS - 1) * n * (1.0 / (TM_TILE_ROWS * 4));
    const double gathered_lines = (of->a_along_k ? 0 : m) + (of->b_along_k ? 0 : (double)of->n);
    return multiply_cycles(kernel, m, n, vectors_of(kernel, steps_of(kernel, of->k))) * more_loads +
           m * n * adding_lanes + tiles * TILE_CYCLES + gathered_lines * (double)of->k * ELEMENT_CYCLES +
           turning_cycles(of);
}

/* Transposing changes no bits. Dot products add in another order, so m must not decide for them when rows are to be
 * invariant. */
static void choose_form(const tm_job *job, tm_cpu_plan *plan) {
    if (job->kernel && plan->dot) return;
    const bool a_along_k = job->a.col_stride == 1, b_along_k = job->b.row_stride == 1;
    const outline straight = {job->whole_m, job->whole_n, job->k, a_along_k, b_along_k, job->d.col_stride == 1};
    const outline turned = {job->whole_n, job->whole_m, job->k, b_along_k, a_along_k, job->d.row_stride == 1};
    const double worth_turning = 1.03;
    const bool may_dot = !job->kernel && !job->batch_invariant && tm_min(straight.m, straight.n) <= DOT_MOST_ROWS;
    const double cycles[] = {outer_cycles(plan->kernel, &straight), outer_cycles(plan->kernel, &turned) * worth_turning,
                             may_dot ? dot_cycles(plan->kernel, &straight) : INFINITY,
                             may_dot ? dot_cycles(plan->kernel, &turned) * worth_turning : INFINITY};
    int best = 0;
    for (int form = 1; form < TM_COUNT(cycles); form++)
        if (cycles[form] < cycles[best]) best = form;
    plan->transposed = best % 2;
    plan->dot = best >= 2;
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
           job->b.row_stride != 1 && row_bytes > 1024 && job->k > STREAM_LEAST_BYTES / row_bytes;
}

static int64_t choose_depth(const tm_job *job, const tm_cpu_plan *plan) {
    const int64_t elements = tm_cell_elements(plan->cell), unit = 16 * elements;
    if (plan->streams_b) return tm_min(job->k, STREAM_STEPS * elements);
    if (!plan->dot) return even_block(job->k, OUTER_STEPS * elements, unit);
    const int64_t bytes =
        job->batch_invariant ? 0 : tm_min(DOT_A_BYTES / tm_min(job->whole_m, job->whole_n), DOT_MOST_BYTES);
    return even_block(job->k, tm_max(bytes, DOT_LEAST_BYTES) / tm_cell_bytes(plan->cell) * elements, unit);
}

/* Whether the cells lie ready along k. */
static bool has_ready_lines(const tm_job *job, const tm_cpu_plan *plan, int64_t stride, tm_conversion conversion) {
    return conversion == TM_KEEP && stride == 1 && (job->k & (tm_cell_elements(plan->cell) - 1)) == 0;
}

/* Whether a stretch of k, with all that lies between its steps, fits in cache. */
static bool is_compact(const tm_cpu_plan *plan, const tm_machine *machine, int64_t stride) {
    const int64_t limit_bytes = machine->cache_bytes / 2;
    return tm_abs(stride) <= limit_bytes && tm_abs(stride) * tm_cell_bytes(plan->cell) * plan->depth <= limit_bytes;
}

/* Packing repays itself when it is needed, or when the operand is used often and would not stay in cache as it lies. */
static void choose_packing(const tm_job *job, const tm_machine *machine, int64_t task_rows, tm_cpu_plan *plan) {
    const bool plain_cells = tm_cell_elements(plan->cell) == 1;
    if (has_ready_lines(job, plan, job->a.col_stride, plan->a_conversion) ||
        (!plan->dot && plain_cells && plan->a_conversion == TM_KEEP && is_compact(plan, machine, job->a.col_stride)))
        plan->a_packing = TM_IN_PLACE;
    else
        plan->a_packing = plan->dot || job->a.row_stride != 1 ? TM_AS_LINES : TM_AS_PANELS;

    if (plan->dot)
        plan->b_packing = has_ready_lines(job, plan, job->b.row_stride, plan->b_conversion) ? TM_IN_PLACE : TM_AS_LINES;
    else if (plain_cells && plan->b_conversion == TM_KEEP && job->b.col_stride == 1 &&
             (plan->streams_b || task_rows <= 2 * tm_tile_rows(plan->cell) ||
              is_compact(plan, machine, job->b.row_stride)))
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
    choose_packing(job, machine, rows, plan);

    int64_t block_bytes = machine->cache_bytes / 2;
    if (plan->dot && rows < cols && (rows > tile_rows || plan->b_packing != TM_IN_PLACE)) block_bytes = DOT_BLOCK_BYTES;
    if (frugal || (plan->streams_b && rows > tile_rows && plan->b_packing == TM_IN_PLACE)) block_bytes = 0;
    plan->block_cols = tm_min(cols, BLOCK_ROW_BYTES / cell_bytes);
    if (plan->block_cols < cols || cols * line_bytes > block_bytes)
        plan->block_cols = even_block(cols, tm_min(plan->block_cols, block_bytes / line_bytes), tile_cols);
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
        plan->span_rows = even_block(rows, tm_min(SPAN_ROWS, SPAN_A_BYTES / line_bytes), tile_rows);
    plan->a_is_far = plan->a_packing == TM_IN_PLACE && job->a.col_stride == 1 &&
                     (double)job->batch * (double)job->m * (double)job->k * (double)tm_element_bytes(&job->a) >
                         (double)machine->cache_bytes / 2;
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
    plan->streams_b = streams_b(job, plan);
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
