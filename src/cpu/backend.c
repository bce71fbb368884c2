/* The CPU as the core sees it. A job goes from here to plan.c, then through blocks.c to a kernel in kernels/tiles.h. */
#include "job/backend.h"

#include <assert.h>
#include <stdio.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/threads.h"
#include "base/types.h"
#include "cpu/blocks.h"
#include "cpu/exceptions.h"
#include "cpu/experts.h"
#include "cpu/quantised.h"
#include "cpu/reference.h"
#include "cpu/scratch.h"
#include "cpu/unfused.h"

enum { STACK_SCRATCH_BYTES = 12 << 10 };
enum { ALL_ACCURACIES = (2 << TILEMM_ACCURACY_TF32) - 1 };

static_assert(TM_PLAIN_TYPES == (2 << TILEMM_C128) - 2,
              "a new type needs its cases in reference.c, plan.c, finish.c and table.c");

static tilemm_status get_device(int index, tilemm_device_info *info) {
    if (index != 0) return tm_fail(TILEMM_ERROR_NO_DEVICE, "there is one CPU device, and no cpu:%d", index);
    snprintf(info->id, sizeof info->id, "cpu");
    tm_processor_name(info->name, sizeof info->name);
    tm_describe_machine(tm_this_machine(), info->details, sizeof info->details);
    info->memory_bytes = tm_memory_limit_bytes();
    info->compute_units = (uint32_t)tm_default_threads();
    info->types = TM_MULTIPLIED_TYPES;
    return TILEMM_OK;
}

static void write_name(const tm_cpu_kernel *kernel, bool dot, char *name, size_t size) {
    snprintf(name, size, "%s%s", kernel ? kernel->name : TM_REFERENCE_KERNEL, dot ? TM_DOT_SUFFIX : "");
}

/* Both forms of each row that this machine runs, then the reference. */
static bool get_kernel(void *state, int index, tilemm_kernel_info *info) {
    (void)state;
    info->accuracies = ALL_ACCURACIES;
    for (const tm_cpu_kernel *kernel = tm_cpu_kernels; kernel < tm_cpu_kernels + tm_cpu_kernel_count; kernel++) {
        if (!tm_machine_runs(tm_this_machine(), kernel)) continue;
        if (index == 0 || index == 1) {
            const bool dot = index == 1;
            write_name(kernel, dot, info->name, sizeof info->name);
            info->types = kernel->types;
            if (kernel->cell == TM_CELL_BF16_PAIR) info->accuracies &= ~(1U << TILEMM_ACCURACY_STRICT);
            info->tile_m = tm_tile_rows(kernel->cell);
            info->tile_n = tm_tile_cols(kernel, dot);
            info->tile_k = tm_cell_elements(kernel->cell) * (dot ? tm_lanes(kernel) : 1);
            return true;
        }
        index -= 2;
    }
    write_name(NULL, false, info->name, sizeof info->name);
    info->types = TM_PLAIN_TYPES;
    info->tile_m = info->tile_n = info->tile_k = 1;
    return index == 0;
}

/* Makes a job with k = 0 into one that multiplies zeros, so that beta, bias and activation take the usual way. */
static const tm_job *with_some_depth(const tm_job *job, tm_job *copy) {
    static const double zero[2];
    if (job->k > 0) return job;
    *copy = *job;
    copy->k = 1;
    copy->a = (tilemm_matrix){.data = (void *)zero, .type = job->a.type};
    copy->b = (tilemm_matrix){.data = (void *)zero, .type = job->b.type};
    if (job->c.type != TILEMM_ABSENT) copy->alpha.real = -0.0; /* the zero that leaves the sign of beta C alone */
    return copy;
}

static tilemm_status describe(void *state, const tm_job *job, tilemm_plan_info *info) {
    (void)state;
    tm_job copy;
    const tm_cpu_plan *usual;
    TM_TRY(tm_cpu_usual_plan(with_some_depth(job, &copy), &usual));
    const tm_cpu_plan plan = *usual;
    write_name(plan.kernel, plan.dot, info->kernel, sizeof info->kernel);
    if (!plan.kernel) {
        snprintf(info->description, sizeof info->description, "one element at a time, 1 thread");
        return TILEMM_OK;
    }
    const bool packs_a = (plan.transposed ? plan.b_packing : plan.a_packing) != TM_IN_PLACE;
    const bool packs_b = (plan.transposed ? plan.a_packing : plan.b_packing) != TM_IN_PLACE;
    const tm_limbs a = plan.transposed ? plan.limbs.b : plan.limbs.a, b = plan.transposed ? plan.limbs.a : plan.limbs.b;
    char limbs[32] = "";
    if (a.count) snprintf(limbs, sizeof limbs, "%dx%d limbs, ", a.count, b.count);
    snprintf(info->description, sizeof info->description,
             "%s%dx%d tiles%s, blocks of %lldx%lldx%lld, A %s, B %s, %d thread%s, %lld KB of scratch%s", limbs,
             tm_tile_rows(plan.cell), tm_tile_cols(plan.kernel, plan.dot), plan.transposed ? " of the transpose" : "",
             (long long)plan.span_rows, (long long)plan.block_cols, (long long)plan.depth,
             packs_a ? "packed" : "in place", packs_b ? "packed" : "in place", plan.threads,
             plan.threads == 1 ? "" : "s", (long long)(plan.threads * tm_scratch_per_thread(&plan) + 1023) / 1024,
             !job->kernel && tm_cpu_wants_bounds(job, tm_this_machine()) ? "; small values take a quicker route" : "");
    return TILEMM_OK;
}

/* False, with nothing written, if there is no memory. */
static bool try_plan(const tm_job *job, const tm_cpu_plan *plan) {
    const size_t bytes = (size_t)(plan->threads * tm_scratch_per_thread(plan));
    _Alignas(TM_MAX_VECTOR_BYTES) char on_stack[STACK_SCRATCH_BYTES];
    char *scratch = bytes <= sizeof on_stack ? on_stack : tm_take_scratch(bytes);
    if (!scratch) return false;
    if (plan->transposed) {
        const tm_job turned = tm_transpose_job(job);
        tm_cpu_run(&turned, plan, scratch);
    } else {
        tm_cpu_run(job, plan, scratch);
    }
    if (scratch != on_stack) tm_return_scratch(scratch);
    return true;
}

static tilemm_status multiply(const tm_job *asked) {
    tm_job copy;
    const tm_job *job = with_some_depth(asked, &copy);
    tm_cpu_plan own;
    const tm_cpu_plan *plan = &own;
    tm_bounds scanned;
    const tm_bounds *bounds = NULL;
    if (tm_is_integer(job->a.type) && tm_cpu_wants_bounds(job, tm_this_machine())) {
        scanned = tm_scan_bounds(job);
        const tm_bounds largest = tm_bounds_of_types(job);
        if (scanned.a < largest.a || scanned.b < largest.b) bounds = &scanned;
    }
    TM_TRY(bounds ? tm_cpu_make_plan(job, bounds, tm_this_machine(), false, &own) : tm_cpu_usual_plan(job, &plan));
    if (!plan->kernel) {
        tm_cpu_reference(asked);
        return TILEMM_OK;
    }
    if (plan->threads > 1) { /* a program's own pool may give this thread another product while it waits */
        own = *plan;
        plan = &own;
    }
    if (try_plan(job, plan)) return TILEMM_OK;
    TM_TRY(tm_cpu_make_plan(job, bounds, tm_this_machine(), true, &own));
    if (try_plan(job, &own)) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY, "no host memory for %lld bytes of packed operands",
                   (long long)tm_scratch_per_thread(&own));
}

static tilemm_status gemm(void *state, const tm_job *job) {
    (void)state;
    tm_float_state before;
    tm_hold_exceptions(&before);
    const tilemm_status status = multiply(job);
    tm_release_exceptions(&before, status == TILEMM_OK ? job : NULL);
    return status;
}

static tilemm_status trim(void *state) {
    (void)state;
    tm_trim_scratch();
    return TILEMM_OK;
}

const tm_backend tm_cpu_backend = {.name = "cpu",
                                   .takes_pointers = true,
                                   .get_device = get_device,
                                   .get_kernel = get_kernel,
                                   .describe = describe,
                                   .gemm = gemm,
                                   .trim = trim,
                                   .gather = tm_cpu_gather,
                                   .apply_gate = tm_cpu_apply_gate,
                                   .sort_choices = tm_cpu_sort_choices,
                                   .gather_sum = tm_cpu_gather_sum,
                                   .quantised = &tm_cpu_quantised_steps};
