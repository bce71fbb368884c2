#include "cuda/runtime/pieces.h"

#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "cuda/plan/names.h"
#include "cuda/plan/prepacked.h"
#include "cuda/plan/tail.h"
#include "job/canonical.h"

enum { LEAST_SWAPPED_ELEMENTS = 1 << 19 }; /* of B, so that the gain repays a second plan */

static tilemm_status plan_job(const tm_context *context, const tm_job *job, const tm_query *query, tm_plan *plan) {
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
    return plan_job(context, job, &query, plan) == TILEMM_OK ? plan->seconds : INFINITY;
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

/* The job itself or, if its transpose runs faster, that in `turned`. The choice may show in the bits, so it ignores any
 * limit. */
static const tm_job *best_way_round(const tm_context *context, const tm_job *job, tm_job *turned) {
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

static tilemm_status add_piece(const tm_context *context, const tm_job *job, tm_job_pieces *pieces) {
    tm_piece *piece = &pieces->each[pieces->count++];
    piece->job = *job;
    piece->query = tm_query_of(job);
    piece->plan.scratch_bytes = 0;
    const tilemm_status status = plan_job(context, job, &piece->query, &piece->plan);
    pieces->scratch_bytes = tm_max(pieces->scratch_bytes, piece->plan.scratch_bytes);
    return status;
}

tilemm_status tm_plan_pieces(const tm_context *context, const tm_job *job, tm_job_pieces *pieces) {
    tm_job turned;
    job = best_way_round(context, job, &turned);
    pieces->count = 0, pieces->scratch_bytes = 0;
    TM_TRY(add_piece(context, job, pieces));
    const tm_extent head = pieces->each[0].plan.head;
    if (!head.m) return TILEMM_OK;
    pieces->count = 0;
    const tm_job first = tm_piece_of(job, head, false), second = tm_piece_of(job, head, true);
    const tilemm_status status = add_piece(context, &first, pieces), other = add_piece(context, &second, pieces);
    return status != TILEMM_OK ? status : other;
}

void tm_describe_pieces(const tm_job_pieces *pieces, tilemm_plan_info *info) {
    tm_describe_plan(&pieces->each[0].job, &pieces->each[0].plan, info);
    info->workspace_bytes = (uint64_t)pieces->scratch_bytes;
    if (pieces->count == 1) return;
    const tm_piece *tail = &pieces->each[1];
    const bool has_rows = (tail->job.other_m > 0) != tail->job.is_turned;
    const size_t length = strlen(info->description);
    char name[128];
    tm_name_plan(&tail->plan, name, sizeof name);
    snprintf(info->description + length, sizeof info->description - length, ", and %.1f us for a tail of %lld %s by %s",
             tail->plan.seconds * 1e6, (long long)(tail->job.other_m ? tail->job.m : tail->job.n),
             has_rows ? "rows" : "columns", name);
}
