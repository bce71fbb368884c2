/* Chooses a row of the kernel table, and then its cheapest form. */
#include <math.h>

#include "base/error.h"
#include "base/types.h"
#include "cpu/model.h"

enum { DOT_MOST_ROWS = 48 }; /* beyond this, outer products always cost less */

/* ---- The kernel ---- */

static bool takes(const tm_cpu_kernel *kernel, const tm_job *job) { return kernel->types >> job->a.type & 1; }

static bool is_accurate_enough(const tm_cpu_kernel *kernel, const tm_job *job) {
    return kernel->cell != TM_CELL_BF16_PAIR || job->accuracy != TILEMM_ACCURACY_STRICT;
}

static bool is_held_back(const tm_cpu_kernel *kernel, const tm_machine *machine) {
    return kernel->cell == TM_CELL_BF16_PAIR && machine->features & TM_CPU_SLOW_BF16;
}

static const tm_cpu_kernel *fastest_kernel(const tm_job *job, const tm_machine *machine) {
    const tm_cpu_kernel *kernel = tm_cpu_kernels; /* the portable rows end the search */
    while (!takes(kernel, job) || !tm_machine_runs(machine, kernel) || !is_accurate_enough(kernel, job) ||
           is_held_back(kernel, machine))
        kernel++;
    return kernel;
}

static const tm_cpu_kernel *first_limb_kernel(const tm_machine *machine) {
    const tm_cpu_kernel *kernel = tm_cpu_kernels;
    while (!tm_uses_limbs(kernel) || !tm_machine_runs(machine, kernel)) kernel++;
    return kernel;
}

bool tm_cpu_wants_bounds(const tm_job *job, const tm_machine *machine) {
    return (job->a.type == TILEMM_I32 || job->a.type == TILEMM_I64) &&
           (job->kernel || tm_is_worth_scanning(job, fastest_kernel(job, machine), first_limb_kernel(machine)));
}

/* The integer kernel stays unless limbs are quicker. Every route is exact, so the data may decide. */
static void weigh_limbs(const tm_job *job, tm_bounds bounds, const tm_machine *machine, tm_cpu_plan *plan) {
    double least = tm_integer_cycles(job, plan->kernel);
    const tm_cpu_kernel *first = first_limb_kernel(machine), *end = tm_cpu_kernels + tm_cpu_kernel_count;
    for (const tm_cpu_kernel *kernel = first; kernel < end && kernel->routines == first->routines; kernel++) {
        tm_limb_plan limbs;
        const double cycles = tm_choose_limbs(job, bounds, kernel, &limbs);
        if (cycles >= least) continue;
        least = cycles;
        plan->kernel = kernel;
        plan->limbs = limbs;
    }
}

static tilemm_status fit_limbs(const tm_job *job, const tm_bounds *bounds, tm_cpu_plan *plan) {
    if (!tm_uses_limbs(plan->kernel))
        return job->modulus ? tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s takes no modulus", job->kernel) : TILEMM_OK;
    if (tm_choose_limbs(job, bounds ? *bounds : tm_bounds_of_types(job), plan->kernel, &plan->limbs) == INFINITY)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s would need more than %d limbs for these integers",
                       job->kernel, TM_MOST_LIMBS);
    return TILEMM_OK;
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

/* The job, or its transpose, as far as the costs of a form depend on it. */
typedef struct {
    int64_t m, n, k;
    bool a_along_k, b_along_k, d_by_rows;
} outline;

/* In cycles, but for the last two. */
typedef struct {
    double in_place, copy, transpose; /* of one vector of B */
    double column;                    /* for each element of an A that is stored by columns */
    double turned_element,
        line;            /* of a D that is stored by columns: for each element, and each group's part of a column */
    double adding_lanes; /* of one dot product */
    double dot_loads, dot_loads_of_a; /* what a dot product's loads add, with the long side in B; in A */
} form_costs;

static const form_costs usual_costs = {2, 2, 6, 0.33, 1, 60, 2, 1.35, 1.7},
                        narrow_costs = {0.3, 1.1, 4.2, 0.1, 0.6, 17, 1, 1.6, 1.7};

/* Cycles to move one element where no vector instruction helps; to start a tile, and for the shortest step of one; and
 * to leave the sums in scratch. */
static const double ELEMENT_CYCLES = 2, TILE_CYCLES = 20, STEP_CYCLES = 4, TURNING_CYCLES = 200;

/* Narrow tiles stream what needs no converting. */
static const form_costs *costs_of(const tm_cpu_kernel *kernel) {
    const bool widens = tm_types[__builtin_ctz(kernel->types)].bytes < tm_cell_bytes(kernel->cell);
    return tm_has_narrow_tiles(kernel) && !widens ? &narrow_costs : &usual_costs;
}

static double turning_cycles(const tm_cpu_kernel *kernel, const outline *of) {
    if (of->d_by_rows) return 0;
    const form_costs *costs = costs_of(kernel);
    return TURNING_CYCLES + (double)of->n * ((double)of->m * costs->turned_element +
                                             (double)tm_divide_up(of->m, TM_GROUP_ROWS) * costs->line);
}

/* `across` counts vectors, or columns of dot products, of which a tile has at most `widest`. */
static double tiles_of(const tm_cpu_kernel *kernel, const outline *of, int64_t across, int64_t widest) {
    const int64_t width = tm_min(widest, tm_most_vectors(kernel->cell, of->m, kernel->routines->tile_vectors));
    return (double)tm_divide_up(of->m, TM_TILE_ROWS) *
           (double)((across + width - 1) >> __builtin_ctzll((uint64_t)width));
}

static double outer_cycles(const tm_cpu_kernel *kernel, const outline *of) {
    const form_costs *costs = costs_of(kernel);
    const double m = (double)of->m, steps = (double)tm_steps_of(kernel, of->k), vectors = tm_vectors_of(kernel, of->n);
    const double reading_a = of->a_along_k ? 0 : steps * m * costs->column;
    const double across_k = of->m <= 2 * tm_tile_rows(kernel->cell) ? costs->in_place : costs->copy;
    const double reading_b = steps * vectors * (of->b_along_k ? costs->transpose : across_k);
    const double tiles = tiles_of(kernel, of, (int64_t)vectors, TM_MOST_VECTORS);
    const double multiplying = tm_multiply_cycles(kernel, m, vectors, steps), waiting = tiles * steps * STEP_CYCLES;
    return (multiplying > waiting ? multiplying : waiting) + tiles * TILE_CYCLES + reading_a + reading_b +
           turning_cycles(kernel, of);
}

/* Only B is prefetched, so the long side is better there. */
static double dot_cycles(const tm_cpu_kernel *kernel, const outline *of) {
    const form_costs *costs = costs_of(kernel);
    const double more_loads = of->m > of->n ? costs->dot_loads_of_a : costs->dot_loads;
    const double m = (double)of->m, n = (double)tm_max(of->n, tm_tile_cols(kernel, true));
    const double tiles = tiles_of(kernel, of, of->n, tm_lanes(kernel));
    const double gathered_lines = (of->a_along_k ? 0 : m) + (of->b_along_k ? 0 : (double)of->n);
    return tm_multiply_cycles(kernel, m, n, tm_vectors_of(kernel, tm_steps_of(kernel, of->k))) * more_loads +
           m * n * costs->adding_lanes + tiles * TILE_CYCLES + gathered_lines * (double)of->k * ELEMENT_CYCLES +
           turning_cycles(kernel, of);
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

tilemm_status tm_choose_kernel(const tm_job *job, const tm_bounds *bounds, const tm_machine *machine,
                               tm_cpu_plan *plan) {
    if (job->kernel) {
        TM_TRY(find_named_kernel(job, machine, plan));
        if (!plan->kernel) return TILEMM_OK;
        TM_TRY(fit_limbs(job, bounds, plan));
    } else {
        plan->kernel = fastest_kernel(job, machine);
        if (bounds || job->modulus) weigh_limbs(job, bounds ? *bounds : tm_bounds_of_types(job), machine, plan);
    }
    choose_form(job, plan);
    return TILEMM_OK;
}
