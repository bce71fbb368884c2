/* A quantised kernel has the tile, the loads and the tensor cores' rate of its twin in int8. So the search and the cost
 * model run on the twin, and the kernel is put in its place afterwards. */
#include "cuda/plan/quantised.h"

#include <math.h>

#include "cuda/plan/grouped.h"
#include "cuda/plan/names.h"
#include "cuda/plan/search.h"
#include "cuda/plan/weights.h"
#include "job/scaling.h"

enum { STEP_K = 128, PART_COLS = 128 }; /* see kernels/sm90/promoting_loop.cuh */

static bool changes_within_steps(const tm_scaling *scaling) {
    return tm_scales_vary_along_k(scaling) && scaling->block_cols % STEP_K != 0;
}

tm_scale_form tm_scale_form_of(const tm_job *job) {
    const tm_scaling *a = &job->a_scaling, *b = &job->b_scaling;
    if (tm_is_weights_only(job)) return tm_weights_form_of(job);
    if (tm_has_nibbles(&job->b) || tm_has_zeros(job) || changes_within_steps(a) || changes_within_steps(b))
        return TM_OTHER_SCALES;
    if (!tm_scales_vary_along_k(a) && !tm_scales_vary_along_k(b)) return TM_OUTER_SCALES;
    if (!tm_scales_vary_along_k(b) || !b->scale.row_stride) return TM_SCALES_BY_ROWS;
    return b->block_rows % PART_COLS ? TM_SCALES_BY_COLUMNS : TM_SCALES_BY_PARTS;
}

bool tm_takes_quantised(const tm_job *job, const tm_device_properties *properties) {
    const tm_scale_form form = tm_scale_form_of(job);
    tm_forcing forced;
    if (job->k == 0) return false;
    if (job->kernel) return tm_read_forcing(job->kernel, &forced) == TILEMM_OK && tm_is_quantised(forced.kernel);
    if (!properties->has_wgmma || form == TM_OTHER_SCALES) return false;
    if (job->groups.ends) {
        const tm_query query = tm_query_of(job);
        return tm_has_grouped_kernel(&query, properties);
    }
    if (tm_is_weights_only(job)) return true;
    return !tm_is_fp8(job->a.type) || job->accuracy != TILEMM_ACCURACY_STRICT;
}

static bool can_promote(const tm_kernel *kernel) {
    if (kernel->scheme != TM_SCHEME_scaled_int8) return kernel->scheme == TM_SCHEME_fp8;
    return kernel->tile_n <= PART_COLS && !(kernel->flags & TM_IS_GROUPED_TWIN);
}

const char *tm_objection_to_scales(const tm_query *query, const tm_kernel *kernel) {
    const tm_scale_form form = (tm_scale_form)query->scale_form;
    if (form == TM_NOT_QUANTISED) return "needs a quantised product";
    if (kernel->family == TM_FAMILY_weights)
        return tm_is_of_weights(query) ? NULL
                                       : "needs B along k, in aligned columns, and groups that are multiples of 32";
    if (form == TM_OTHER_SCALES) return "takes no zero points, and no scales that change within 128 of k";
    if (form != TM_OUTER_SCALES && !can_promote(kernel)) return "takes no scales that change along k";
    const bool has_parts = kernel->tile_n % PART_COLS == 0 || PART_COLS % kernel->tile_n == 0;
    if (form == TM_SCALES_BY_COLUMNS ? kernel->tile_n > PART_COLS : form == TM_SCALES_BY_PARTS && !has_parts)
        return "is too wide for these blocks of B";
    if (query->batch_invariant && kernel->scheme == TM_SCHEME_fp8_fast) return "is not batch-invariant";
    return NULL;
}

double tm_slowness_of(const tm_kernel *kernel) { return kernel->scheme == TM_SCHEME_fp8 ? 1.09 : 1; }

/* The consumers then set the pace, and not L2. So a cluster larger than a pair only leaves multiprocessors idle. */
static bool promotes_slowly(const tm_query *query) {
    return tm_is_fp8(query->a_type) ? query->scale_form == TM_SCALES_BY_COLUMNS : query->scale_form != TM_OUTER_SCALES;
}

static tm_plan search_kernel(const tm_query *query, const tm_device_properties *properties, tm_forcing forced) {
    const tm_kernel *kernel = forced.kernel;
    tm_query bytes = *query;
    bytes.a_type = TILEMM_I8;
    bytes.scale_form = TM_NOT_QUANTISED;
    forced.kernel = tm_twin_of(kernel, TM_SCHEME_int8, kernel->tile_n);
    if (query->scale_form == TM_SCALES_BY_PARTS) forced.overlaps = 0; /* tiles must start where blocks do */
    tm_plan plan = tm_search_kernel(&bytes, properties, &forced, NULL);
    if (!forced.cluster_m && plan.cluster_m * plan.cluster_n > 2 && promotes_slowly(query)) {
        forced.cluster_m = query->whole.m > kernel->tile_m ? 2 : 1;
        forced.cluster_n = 2 / forced.cluster_m;
        plan = tm_search_kernel(&bytes, properties, &forced, NULL);
    }
    plan.kernel = kernel;
    plan.recipe = tm_recipe_of(kernel->scheme, query->a_type);
    plan.seconds *= tm_slowness_of(kernel);
    if (plan.recipe->longest_slice_k && plan.slice_k > plan.recipe->longest_slice_k) {
        plan.overlap_cols = 0;
        tm_set_splits(query, &plan, plan.splits);
    }
    return plan;
}

/* A lone consumer promotes a step only after it has multiplied it, which the twin's price knows nothing of. Two hide
 * that for each other, except with a scale for each column; the narrowest tile hides part of it. The clocks were
 * measured on an H200. */
static double least_promoting_seconds(const tm_query *query, const tm_device_properties *properties,
                                      const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const bool is_outer = query->scale_form == TM_OUTER_SCALES;
    const bool has_two = kernel->tile_m > 64;
    if (has_two ? query->scale_form != TM_SCALES_BY_COLUMNS : is_outer && kernel->scheme != TM_SCHEME_fp8) return 0;
    const double start_clocks = 5000, column_clocks = 4.7;
    const double scales_clocks = is_outer ? 60 : query->scale_form == TM_SCALES_BY_COLUMNS ? 200 : 110;
    const double share = has_two ? 1.5 : kernel->tile_n == 64 ? 0.72 : 1;
    const double tiles = (double)tm_divide_up(query->whole.m, kernel->tile_m) *
                         (double)tm_tiles_across(plan, query->whole.n) * (double)query->whole.batch * plan->splits;
    const double steps =
        ceil(tiles / (properties->multiprocessors * kernel->resident_blocks)) * (double)plan->slice_k / STEP_K;
    return (start_clocks + steps * share * (scales_clocks + column_clocks * kernel->tile_n)) / properties->clock_hz;
}

/* Where that sets the pace, halving k may pay although the twin has no use for it. */
static tm_plan search_with_promotion(const tm_query *query, const tm_device_properties *properties,
                                     const tm_kernel *kernel) {
    tm_forcing forced = tm_only_kernel(kernel);
    tm_plan plan = search_kernel(query, properties, forced);
    const double least = least_promoting_seconds(query, properties, &plan);
    if (least <= plan.seconds) return plan;
    plan.seconds = least;
    if (plan.splits > 1 || tm_most_splits(query, &plan) < 2) return plan;
    forced.splits = 2;
    forced.reduces_in_cluster = true;
    tm_plan halved = search_kernel(query, properties, forced);
    halved.seconds = fmax(halved.seconds, least_promoting_seconds(query, properties, &halved));
    return halved.seconds < plan.seconds ? halved : plan;
}

tm_plan tm_search_quantised(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced) {
    if (tm_is_of_weights(query)) return tm_search_weights(query, properties, forced);
    if (forced) return search_kernel(query, properties, *forced);
    tm_plan best = {.seconds = INFINITY};
    for (const tm_kernel *kernel = tm_kernels + TM_PRICED_KERNEL_COUNT; kernel < tm_kernels + tm_kernel_count;
         kernel++) {
        if (!tm_is_quantised(kernel) || kernel->flags & TM_IS_GROUPED_TWIN || kernel->tile_n - 64 >= query->whole.n ||
            tm_objection(query, properties, kernel))
            continue;
        const tm_plan plan = search_with_promotion(query, properties, kernel);
        if (!best.kernel || plan.seconds < best.seconds) best = plan;
    }
    return best;
}

/* Panels may start inside B's blocks. A narrower tile can take that, and gives the same bits. */
void tm_suit_tile_to_scales(const tm_query *query, tm_plan *plan) {
    const bool cuts_blocks = plan->panel.n < query->part.n && plan->panel.n % PART_COLS != 0;
    if (query->scale_form == TM_SCALES_BY_PARTS && cuts_blocks && plan->kernel->tile_n > PART_COLS)
        plan->kernel = tm_twin_of(plan->kernel, TM_SCHEME_fp8, PART_COLS);
}
