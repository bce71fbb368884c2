#include "cuda/runtime/product.h"

#include "base/error.h"
#include "cuda/runtime/ladder.h"
#include "cuda/runtime/pieces.h"
#include "cuda/runtime/pool.h"
#include "cuda/runtime/residues.h"

typedef struct {
    tm_target to;
    const tm_job *job;
    const tm_query *query;
    const tm_plan *plan;
    char *memory;
} product;

/* The panel from this batch, row and column on. `part` becomes its job. */
static tm_panel panel_at(const product *p, int64_t batch, int64_t row, int64_t col, tm_job *part) {
    *part = tm_part_of(p->job, (tm_extent){row, col, batch}, p->plan->panel);
    return (tm_panel){p->job,
                      part,
                      p->query,
                      p->plan,
                      &p->to.context->properties,
                      p->memory,
                      tm_lay_out_scratch(p->query, p->plan, tm_extent_of(part))};
}

/* Each row counts once: A's in the first panel across, and B's in the first down. */
static tilemm_status count_rows(const product *p, const tm_panel *panel, int64_t batch, int64_t row, int64_t col) {
    const bool of_a = col == 0 && !(batch && p->plan->a.is_shared), of_b = row == 0 && !(batch && p->plan->b.is_shared);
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
    } while (advance(&first, p->plan->panel, p->job));
    return TILEMM_OK;
}

static tilemm_status each_section(product *p) {
    const tm_job *job = p->job;
    const tm_extent size = tm_verdict_extent(p->query, p->plan);
    tm_extent first = {0};
    tilemm_status status = TILEMM_OK;
    do {
        const tm_job section = tm_part_of(job, first, size);
        p->job = &section;
        if (tm_counts_rows_ahead(&(tm_panel){&section, .query = p->query, .plan = p->plan}))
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

static tilemm_status run_in(tm_target to, const tm_job_pieces *pieces, char *memory) {
    const tm_piece *first = pieces->each, *end = first + pieces->count;
    if (memory) memory += -(uintptr_t)memory % TM_SCRATCH_ALIGNMENT;
    if (first->plan.residue_planes) return tm_launch_residues(to, &first->job, &first->query, &first->plan, memory);
    for (const tm_piece *piece = first; piece < end; piece++) TM_TRY(load_kernels(to.context->device, &piece->plan));
    for (const tm_piece *piece = first; piece < end; piece++)
        TM_TRY(each_section(&(product){to, &piece->job, &piece->query, &piece->plan, memory}));
    return TILEMM_OK;
}

/* Short of memory, it plans again with less. That may end in a plan that needs none, and leaves `memory` NULL. */
static tilemm_status take_scratch(tm_target to, const tm_job *job, tm_job_pieces *pieces, void **memory) {
    while (pieces->scratch_bytes) {
        const int64_t bytes = pieces->scratch_bytes;
        const tilemm_status status = tm_pool_take(to.context, to.stream, (size_t)bytes, memory);
        if (status != TILEMM_ERROR_MEMORY) return status;
        *memory = NULL;
        tm_job limited = *job;
        limited.scratch_limit_bytes = (size_t)(bytes - 1 - bytes / 8);
        if (tm_plan_pieces(to.context, &limited, pieces) != TILEMM_OK)
            return tm_fail(
                status,
                "the device is out of memory: the smallest panel needs %lld bytes of scratch; give a workspace, "
                "or the flag TILEMM_ANY_BITS",
                (long long)pieces->scratch_bytes);
    }
    return TILEMM_OK;
}

tilemm_status tm_run_job(tm_target to, const tm_job *job) {
    tm_job_pieces pieces;
    void *memory = NULL;
    TM_TRY(tm_plan_pieces(to.context, job, &pieces));
    const tm_kernel *kernel = pieces.each[0].plan.kernel;
    if (tm_is_rung(kernel)) return tm_launch_rung(to.context->device, to.stream, job, kernel);
    if (job->workspace) return run_in(to, &pieces, job->workspace);
    TM_TRY(take_scratch(to, job, &pieces, &memory));
    const tilemm_status status = run_in(to, &pieces, memory);
    const tilemm_status returned = memory ? tm_pool_return(to.context, to.stream, memory) : TILEMM_OK;
    return status != TILEMM_OK ? status : returned;
}
