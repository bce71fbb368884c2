#include "cuda/runtime/product.h"

#include <math.h>

#include "base/error.h"
#include "cuda/plan/names.h"
#include "cuda/plan/prepacked.h"
#include "cuda/runtime/ladder.h"
#include "cuda/runtime/pool.h"
#include "cuda/runtime/residues.h"
#include "job/canonical.h"

enum { LEAST_SWAPPED_ELEMENTS = 1 << 19 }; /* of B, so that the gain repays a second plan */

typedef struct {
    tm_target to;
    const tm_job *job;
    tm_query query;
    tm_plan plan;
    char *memory;
} product;

tilemm_status tm_plan_job(const tm_context *context, const tm_job *job, const tm_query *query, tm_plan *plan) {
    TM_TRY(tm_check_prepacked(job));
    if (job->kernel) return tm_force_plan(job, query, &context->properties, plan);
    /* A caller that sizes its workspace by tilemm_describe has had this plan made already. */
    if (query->has_workspace && query->limit_bytes <= TM_DEFAULT_SCRATCH_BYTES) {
        tm_query usual = *query;
        usual.has_workspace = false;
        usual.limit_bytes = TM_DEFAULT_SCRATCH_BYTES;
        if (tm_cached_plan(context->device->plans, &usual, &context->properties, plan) == TILEMM_OK &&
            plan->scratch_bytes <= query->limit_bytes)
            return TILEMM_OK;
    }
    return tm_cached_plan(context->device->plans, query, &context->properties, plan);
}

static double usual_seconds(const tm_context *context, const tm_job *job, tm_plan *plan) {
    tm_query query = tm_query_of(job);
    query.part = query.whole;
    query.has_workspace = false;
    query.limit_bytes = TM_DEFAULT_SCRATCH_BYTES;
    return tm_plan_job(context, job, &query, plan) == TILEMM_OK ? plan->seconds : INFINITY;
}

/* Hopper reads MN-major tf32 in place only as A, and splits f32 fastest as A. */
static bool may_gain_by_swapping(const tm_context *context, const tm_job *job) {
    if (job->a.type != TILEMM_F32 || job->accuracy == TILEMM_ACCURACY_STRICT || !context->properties.has_wgmma)
        return false;
    if (!job->k || job->is_quantised || job->groups.ends || job->triangle) return false;
    /* The choice depends on D's strides, and so might differ between the panels of a host operand. */
    if (job->is_staged && !job->batch_invariant && !job->kernel) return false;
    if (job->whole_m <= TM_FEW_ROWS)
        return job->whole_n > TM_FEW_ROWS && (job->kernel || job->whole_n >= LEAST_SWAPPED_ELEMENTS / job->k);
    return job->accuracy == TILEMM_ACCURACY_TF32 && job->b.col_stride == 1 && job->d.col_stride == 1 &&
           !job->batch_invariant;
}

/* The choice may show in the bits, so it ignores any limit. */
const tm_job *tm_best_way_round(const tm_context *context, const tm_job *job, tm_job *turned) {
    tm_forcing forced;
    if (!may_gain_by_swapping(context, job)) return job;
    if (job->kernel && (tm_read_forcing(job->kernel, &forced) != TILEMM_OK || !forced.swaps)) return job;
    tm_plan plan = {0}, other = {0};
    *turned = *job;
    tm_turn(turned);
    tm_tidy_operands(turned, true);
    turned->is_swapped = true;
    const double seconds = usual_seconds(context, turned, &other);
    if (!other.kernel || seconds == INFINITY || !tm_gains_by_swapping(other.kernel)) return job;
    if (job->whole_m > TM_FEW_ROWS) {
        const tm_query query = tm_query_of(turned);
        if (other.a.packed || other.splits > 1 || !tm_stores_by_columns(&query, &other)) return job;
    }
    if (job->kernel) return job->batch_invariant && other.kernel->scheme != TM_SCHEME_f32 ? job : turned;
    return seconds < usual_seconds(context, job, &plan) ? turned : job;
}

/* The panel from this batch, row and column on. `part` becomes its job. */
static tm_panel panel_at(const product *p, int64_t batch, int64_t row, int64_t col, tm_job *part) {
    *part = tm_part_of(p->job, (tm_extent){row, col, batch}, p->plan.panel);
    return (tm_panel){p->job,
                      part,
                      &p->query,
                      &p->plan,
                      &p->to.context->properties,
                      p->memory,
                      tm_lay_out_scratch(&p->query, &p->plan, tm_extent_of(part))};
}

/* Each row counts once: A's in the first panel across, and B's in the first down. */
static tilemm_status count_rows(const product *p, const tm_panel *panel, int64_t batch, int64_t row, int64_t col) {
    const bool of_a = col == 0 && !(batch && p->plan.a.is_shared), of_b = row == 0 && !(batch && p->plan.b.is_shared);
    return of_a || of_b ? tm_count_rows(p->to, panel, of_a, of_b, (batch | row | col) == 0) : TILEMM_OK;
}

/* Moves on to the next part of this size. False after the last. */
static bool advance(tm_extent *first, tm_extent size, const tm_job *job) {
    if ((first->n += size.n) < job->n) return true;
    first->n = 0;
    if ((first->m += size.m) < job->m) return true;
    first->m = 0;
    return (first->batch += size.batch) < job->batch;
}

static tilemm_status each_panel(const product *p, bool only_counts) {
    tm_extent first = {0};
    do {
        tm_job part;
        const tm_panel panel = panel_at(p, first.batch, first.m, first.n, &part);
        TM_TRY(only_counts ? count_rows(p, &panel, first.batch, first.m, first.n) : tm_launch_panel(p->to, &panel));
    } while (advance(&first, p->plan.panel, p->job));
    return TILEMM_OK;
}

static tilemm_status each_section(product *p) {
    const tm_job *job = p->job;
    const tm_extent size = tm_verdict_extent(&p->query, &p->plan);
    tm_extent first = {0};
    tilemm_status status = TILEMM_OK;
    do {
        const tm_job section = tm_part_of(job, first, size);
        p->job = &section;
        if (tm_counts_rows_ahead(&(tm_panel){&section, .query = &p->query, .plan = &p->plan}))
            status = each_panel(p, true);
        if (status == TILEMM_OK) status = each_panel(p, false);
        p->job = job;
    } while (status == TILEMM_OK && advance(&first, size, job));
    return status;
}

/* Loading can fail for want of memory, which must happen before anything is written. */
static tilemm_status load_kernels(tm_device *device, const tm_plan *plan) {
    void *entry = NULL;
    if (plan->writes_partials) TM_TRY(tm_find_entry(device, &tm_support_kernels[plan->recipe->splitk_reduce], &entry));
    if (tm_splits_floats(plan->recipe))
        TM_TRY(tm_find_entry(device, &tm_support_kernels[plan->recipe->fix_up], &entry));
    return tm_find_entry(device, plan->kernel, &entry);
}

static tilemm_status run_in(product *p, char *memory) {
    p->memory = memory ? memory + -(uintptr_t)memory % TM_SCRATCH_ALIGNMENT : NULL;
    if (p->plan.residue_planes) return tm_launch_residues(p->to, p->job, &p->query, &p->plan, p->memory);
    TM_TRY(load_kernels(p->to.context->device, &p->plan));
    return each_section(p);
}

/* Short of memory, it plans again with less. That may end in a plan that needs none, and leaves `memory` NULL. */
static tilemm_status take_scratch(product *p, void **memory) {
    while (p->plan.scratch_bytes) {
        const int64_t bytes = p->plan.scratch_bytes;
        const tilemm_status status = tm_pool_take(p->to.context, p->to.stream, (size_t)bytes, memory);
        if (status != TILEMM_ERROR_MEMORY) return status;
        *memory = NULL;
        p->query.limit_bytes = bytes - 1 - bytes / 8;
        if (tm_plan_job(p->to.context, p->job, &p->query, &p->plan) != TILEMM_OK)
            return tm_fail(
                status,
                "the device is out of memory: the smallest panel needs %lld bytes of scratch; give a workspace, "
                "or the flag TILEMM_ANY_BITS",
                (long long)p->plan.scratch_bytes);
    }
    return TILEMM_OK;
}

tilemm_status tm_run_job(tm_target to, const tm_job *job) {
    tm_job turned;
    job = tm_best_way_round(to.context, job, &turned);
    const tm_query query = tm_query_of(job);
    product p = {.to = to, .job = job, .query = query};
    void *memory = NULL;
    TM_TRY(tm_plan_job(to.context, job, &query, &p.plan));
    if (tm_is_rung(p.plan.kernel)) return tm_launch_rung(to.context->device, to.stream, job, p.plan.kernel);
    if (job->workspace) return run_in(&p, job->workspace);
    TM_TRY(take_scratch(&p, &memory));
    const tilemm_status status = run_in(&p, memory);
    const tilemm_status returned = memory ? tm_pool_return(to.context, to.stream, memory) : TILEMM_OK;
    return status != TILEMM_OK ? status : returned;
}
