/* Makes a plan. Whatever affects the bits is chosen for the whole job and the default scratch limit, so that neither
 * the cut into panels nor a shortage of memory shows in the result; unless the caller allows any bits. */
#include "cuda/plan/plan.h"

#include "base/error.h"
#include "cuda/plan/cost.h"
#include "cuda/plan/grouped.h"
#include "cuda/plan/names.h"
#include "cuda/plan/quantised.h"
#include "cuda/plan/residues.h"
#include "cuda/plan/search.h"
#include "cuda/plan/tail.h"
#include "ladder/plain.h"

/* Only the epilogue is left. */
static tm_plan plan_without_terms(const tm_query *query) {
    const tm_kernel *general = tm_general_kernel(query->d_type);
    return (tm_plan){.kernel = general,
                     .recipe = tm_recipe_of(general->scheme, query->d_type),
                     .cluster_m = 1,
                     .cluster_n = 1,
                     .splits = 1};
}

static tm_plan plan_without_residues(const tm_query *query, const tm_device_properties *properties) {
    if (query->modulus_bits) return tm_modular_plan(query, properties);
    return query->k ? tm_search(query, properties) : plan_without_terms(query);
}

static tilemm_status cut_into_panels(const tm_query *query, const tm_device_properties *properties, tm_plan *plan) {
    if (tm_is_by_residues(plan) ? tm_fit_residues(query, properties, query->limit_bytes, plan)
                                : tm_fit_panels(query, query->part, query->limit_bytes, plan))
        return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY, "%s is %lld, but the smallest panel of this product needs %lld bytes",
                   query->has_workspace ? "workspace_bytes" : "the scratch limit", (long long)query->limit_bytes,
                   (long long)plan->scratch_bytes);
}

/* Small panels have few tiles. The tensor-core kernels of one scheme and depth give the same bits with any tile. */
static void suit_tile_to_panels(const tm_query *query, const tm_device_properties *properties, tm_plan *plan) {
    const tm_plan chosen = *plan;
    plan->seconds = tm_seconds_in_panels(query, properties, plan, query->part, query->limit_bytes);
    if (chosen.kernel->scheme == TM_SCHEME_direct || chosen.reduces_in_cluster) return;
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + TM_PRICED_KERNEL_COUNT; kernel++) {
        if (kernel->scheme != chosen.kernel->scheme || kernel->pipe != chosen.kernel->pipe ||
            kernel->tile_k != chosen.kernel->tile_k || !tm_runs_on(kernel, properties))
            continue;
        tm_plan other = chosen;
        other.kernel = kernel;
        other.cluster_m = other.cluster_n = 1;
        other.overlap_cols = 0;
        other.seconds = tm_seconds_in_panels(query, properties, &other, query->part, query->limit_bytes);
        if (other.seconds < plan->seconds) *plan = other;
    }
}

static tilemm_status plan_quantised(const tm_query *query, const tm_device_properties *properties,
                                    const tm_forcing *forced, tm_plan *plan) {
    *plan = tm_search_quantised(query, properties, forced);
    TM_TRY(cut_into_panels(query, properties, plan));
    tm_suit_tile_to_scales(query, plan);
    return TILEMM_OK;
}

static tilemm_status plan_grouped(const tm_query *query, const tm_device_properties *properties,
                                  const tm_forcing *forced, tm_plan *plan) {
    *plan = tm_search_grouped(query, properties, forced);
    if (!plan->kernel) return tm_fail(TILEMM_ERROR_UNSUPPORTED, "no kernel takes these groups, rows or gate");
    return cut_into_panels(query, properties, plan);
}

tilemm_status tm_choose_plan(const tm_query *query, const tm_device_properties *properties, tm_plan *plan) {
    if (query->k && tm_is_grouped_or_fused(query)) return plan_grouped(query, properties, NULL, plan);
    if (query->scale_form) return plan_quantised(query, properties, NULL, plan);
    *plan = plan_without_residues(query, properties);
    if (query->k && !query->is_piece) tm_consider_residues(query, properties, plan);
    if (tm_consider_tail(query, properties, plan)) return TILEMM_OK;
    TM_TRY(cut_into_panels(query, properties, plan));
    if (tm_is_by_residues(plan) || query->modulus_bits) return TILEMM_OK;
    const bool is_short = query->limit_bytes < TM_DEFAULT_SCRATCH_BYTES && tm_panel_count(query->part, plan->panel) > 1;
    if (is_short && query->k) suit_tile_to_panels(query, properties, plan);
    return TILEMM_OK;
}

tilemm_status tm_force_plan(const tm_job *job, const tm_query *query, const tm_device_properties *properties,
                            tm_plan *plan) {
    tm_forcing forced;
    TM_TRY(tm_read_forcing(job->kernel, &forced));
    if (query->k == 0) return tm_choose_plan(query, properties, plan);
    const char *why_not = tm_objection(query, properties, forced.kernel);
    if (!why_not && tm_is_rung(forced.kernel)) why_not = tm_ladder_objection(job);
    if (!why_not) why_not = tm_objection_to_endings(&forced, properties);
    if (why_not) return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s %s", forced.kernel->name, why_not);
    if (tm_is_grouped_or_fused(query) || forced.kernel->flags & TM_IS_GROUPED_TWIN)
        return plan_grouped(query, properties, &forced, plan);
    if (query->scale_form) return plan_quantised(query, properties, &forced, plan);
    const bool by_residues = forced.kernel->flags & TM_MULTIPLIES_RESIDUES;
    *plan = by_residues || query->modulus_bits ? plan_without_residues(query, properties)
                                               : tm_search_kernel(query, properties, &forced, NULL);
    if (by_residues) tm_force_residues(query, properties, &forced, plan);
    return cut_into_panels(query, properties, plan);
}
