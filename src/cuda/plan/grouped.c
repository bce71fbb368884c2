/* The ends are on the device, so a plan is made for groups of about equal size. It is priced as the batch of one such
 * group for each that is likely to have rows, and a grouped Hopper kernel as its plain twin. k is never split. */
#include "cuda/plan/grouped.h"

#include <math.h>

#include "cuda/abi/grouped.h"
#include "cuda/plan/cost.h"
#include "cuda/plan/names.h"
#include "cuda/plan/quantised.h"
#include "cuda/plan/scratch.h"
#include "cuda/plan/weights.h"

enum { CONSUMER_ROWS = 64, LIST_LAUNCH_NANOSECONDS = 1500 };

/* A gate or an index is fused only where A and B are read in place, so that no panel cuts them. */
static const char *objection_to_fusing(const tm_query *query, const tm_kernel *kernel) {
    if (!(kernel->flags & TM_FUSES)) return "takes no rows by index and no gate";
    const tm_plan plan = tm_simplest_plan(query, kernel);
    if (plan.a.packed || (plan.b.packed && !tm_is_of_weights(query)))
        return "takes rows by index and a gate only with aligned operands";
    if (query->picks_rows && !query->a.k_major) return "picks rows only of an A that is stored by rows";
    if (!query->gate) return NULL;
    if (query->adds_matrix) return "takes a gate only without C, and with a bias that is one row";
    if (kernel->family == TM_FAMILY_weights) return NULL;
    if (kernel->tile_n < 128) return "is too narrow for a gate";
    const int64_t half = query->whole.n / 2;
    if (query->gate != TILEMM_GATE_HALVES) return NULL;
    if (!query->b.k_major && half * tm_types[query->a_type].bytes % 16) return "needs aligned halves of B";
    return query->scale_form == TM_SCALES_BY_PARTS && kernel->tile_n > 128 && half % 128
               ? "is too wide for these blocks of B"
               : NULL;
}

const char *tm_objection_to_groups(const tm_query *query, const tm_kernel *kernel) {
    if (kernel->flags & TM_IS_GROUPED_TWIN && tm_simplest_plan(query, kernel).writes_partials)
        return "makes no partial sums";
    if (kernel->flags & TM_IS_GROUPED_TWIN && tm_is_quantised(kernel) && kernel->tile_n > 128 && query->adds_matrix)
        return "takes no C, and only a bias that is one row";
    if (query->picks_rows || query->gate) {
        const char *why_not = objection_to_fusing(query, kernel);
        if (why_not) return why_not;
    }
    if (!query->grouping) return NULL;
    if (!(kernel->flags & TM_WALKS_GROUPS)) return "takes no groups";
    if (!tm_layouts_for(query, kernel)) return "does not take groups along k";
    return tm_simplest_plan(query, kernel).writes_partials ? "takes no groups with this type and epilogue" : NULL;
}

int64_t tm_listed_tiles(const tm_plan *plan, tm_extent panel) {
    const int height = plan->kernel->tile_m * plan->cluster_m;
    const int64_t down = (panel.m + tm_min(panel.batch, panel.m) * (height - 1)) / height;
    return tm_capped_product(down, tm_divide_up(tm_tiles_across(plan, panel.n * plan->recipe->parts), plan->cluster_n));
}

/* ---- Prices ---- */

double tm_live_groups(tm_extent all) {
    return larger((double)all.batch * -expm1(-(double)all.m / (double)all.batch), 1);
}

double tm_covered_rows(double mean, int height) {
    double sum = 0;
    for (int i = 0; i < 8; i++) sum += whole(mean * (0.5625 + 0.125 * i) / height) * height;
    return mean > 8.0 * height ? mean + height / 2.0 : sum / 8;
}

static tm_query as_batch(const tm_query *query) {
    tm_query batch = *query;
    batch.grouping = TM_NO_GROUPS;
    batch.picks_rows = false;
    batch.gate = TILEMM_GATE_NONE;
    batch.scale_form = TM_NOT_QUANTISED;
    if (query->scale_form) batch.a_type = TILEMM_I8;
    if (query->grouping == TM_GROUPS_ALONG_K) {
        batch.k = tm_divide_up(query->k, query->whole.batch);
        batch.b.is_shared = false;
    } else if (query->grouping) {
        batch.whole.batch = (int64_t)whole(tm_live_groups(query->whole) - 0.5);
        batch.whole.m = tm_divide_up(query->whole.m, batch.whole.batch);
    }
    if (query->grouping) batch.a.is_shared = false;
    batch.part = batch.whole;
    return batch;
}

static double price_as(const tm_query *batch, const tm_device_properties *properties, tm_plan plan) {
    tm_sizes sizes;
    if (plan.kernel->flags & TM_IS_GROUPED_TWIN)
        plan.kernel = tm_twin_of(plan.kernel, tm_is_quantised(plan.kernel) ? TM_SCHEME_int8 : plan.kernel->scheme,
                                 plan.kernel->tile_n);
    plan.recipe = tm_recipe_of(plan.kernel->scheme, batch->a_type);
    plan.a.is_shared = batch->a.is_shared;
    plan.b.is_shared = batch->b.is_shared;
    tm_set_splits(batch, &plan, 1);
    tm_size_up_job(&sizes, batch, properties, batch->whole);
    sizes.roomy_bytes = INFINITY; /* panels of groups cost little */
    tm_size_up_kernel(&sizes, &plan);
    return tm_price(&sizes, &plan);
}

/* A group's last tile is partly empty. The price is read off between those of two whole numbers of tiles. An idle
 * consumer saves its arithmetic, and none of the loads. */
static double price_of(const tm_query *query, const tm_device_properties *properties, const tm_plan *plan) {
    tm_query batch = as_batch(query);
    if (query->grouping != TM_GROUPS_OF_ROWS) return price_as(&batch, properties, *plan);
    const int height = plan->kernel->tile_m * plan->cluster_m;
    const double mean = (double)batch.whole.m, covered = tm_covered_rows(mean, height);
    const bool has_idle_consumers = plan->kernel->family == TM_FAMILY_hopper && plan->kernel->tile_m > CONSUMER_ROWS;
    const double saved =
        has_idle_consumers ? (covered - tm_covered_rows(mean, CONSUMER_ROWS)) / (2 * plan->cluster_m) : 0;
    const double tiles = larger((covered - saved) / height, 1), fewer = floor(tiles);
    if (mean > height) batch.whole.m = batch.part.m = (int64_t)fewer * height;
    const double low = price_as(&batch, properties, *plan);
    if (tiles == fewer) return low;
    batch.whole.m = batch.part.m = (int64_t)(fewer + 1) * height;
    return low + (tiles - fewer) * (price_as(&batch, properties, *plan) - low);
}

/* ---- The search ---- */

static void consider(const tm_query *query, const tm_device_properties *properties, tm_plan plan, tm_plan *best) {
    const bool splits_blocks = query->gate == TILEMM_GATE_HALVES && query->scale_form == TM_SCALES_BY_PARTS;
    plan.seconds = price_of(query, properties, &plan) * tm_slowness_of(plan.kernel) *
                       (splits_blocks && plan.kernel->tile_n <= 128 ? 1.2 : 1) +
                   (query->grouping ? 1e-9 * LIST_LAUNCH_NANOSECONDS : 0);
    if (!best->kernel || plan.seconds < best->seconds) *best = plan;
}

/* Larger clusters than pairs would mostly be padding in groups of rows. */
static void try_clusters(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced,
                         tm_plan *best) {
    tm_plan plan = tm_simplest_plan(query, forced->kernel);
    const int most =
        plan.kernel->family == TM_FAMILY_hopper ? (int)tm_min(properties->most_cluster_blocks, TM_MAX_MULTICAST) : 1;
    const int most_across = query->picks_rows ? 1 : most, most_likely = (int)tm_min(query->grouping ? 2 : 4, most);
    plan.raster_rows = forced->raster_rows;
    for (int down = 1; down <= most; down *= 2)
        for (int across = 1; across <= most_across; across *= 2) {
            const bool is_wanted = forced->cluster_m ? down == tm_min(forced->cluster_m, most) &&
                                                           across == tm_min(forced->cluster_n, most_across)
                                                     : down * across <= most_likely;
            if (!is_wanted) continue;
            tm_set_cluster(query, &plan, down, across);
            if (query->grouping == TM_GROUPS_OF_ROWS) plan.rasters_along_n = false;
            consider(query, properties, plan, best);
        }
}

static bool is_candidate(const tm_query *query, const tm_device_properties *properties, const tm_kernel *kernel) {
    return kernel->flags & TM_WALKS_GROUPS && !query->scale_form == !tm_is_quantised(kernel) &&
           (kernel->family != TM_FAMILY_mma || !properties->has_wgmma) && !tm_objection(query, properties, kernel);
}

bool tm_has_grouped_kernel(const tm_query *query, const tm_device_properties *properties) {
    for (int i = tm_kernel_count - 1; i >= 0; i--)
        if (is_candidate(query, properties, &tm_kernels[i])) return true;
    return false;
}

/* The gathering producers count a row's start in 32 bits of vectors. */
bool tm_fuses(const tm_job *job, const tm_device_properties *properties) {
    const bool is_far = (double)job->a_rows * (double)job->a.row_stride * (double)tm_element_bytes(&job->a) >= 0x1p36;
    if (job->k == 0 || (job->rows && is_far)) return false;
    const tm_query query = tm_query_of(job);
    tm_forcing forced;
    if (!job->kernel) return tm_has_grouped_kernel(&query, properties);
    return tm_read_forcing(job->kernel, &forced) == TILEMM_OK && is_candidate(&query, properties, forced.kernel);
}

/* With `like`, only among the kernels that give its bits. */
static tm_plan search_kernels(const tm_query *query, const tm_device_properties *properties, const tm_kernel *like) {
    tm_plan best = {0};
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + tm_kernel_count; kernel++) {
        if (like && (kernel->scheme != like->scheme || kernel->pipe != like->pipe)) continue;
        const tm_forcing free = tm_only_kernel(kernel);
        if (is_candidate(query, properties, kernel)) try_clusters(query, properties, &free, &best);
    }
    return best;
}

/* Batch invariance takes the arithmetic that is cheapest for many groups of a middling size. */
tm_plan tm_search_grouped(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced) {
    if (tm_is_of_weights(query)) return tm_search_weights(query, properties, forced);
    tm_plan best = {0};
    if (forced) {
        try_clusters(query, properties, forced, &best);
        return best;
    }
    if (!query->batch_invariant) return search_kernels(query, properties, NULL);
    tm_query typical = *query;
    typical.whole.batch = 64;
    typical.whole.m = query->grouping == TM_GROUPS_OF_ROWS ? 64 * 128 : 4096;
    typical.a = (tm_source){query->grouping != TM_GROUPS_ALONG_K, true, true, true, true, false};
    best = search_kernels(&typical, properties, NULL);
    return best.kernel ? search_kernels(query, properties, best.kernel) : best;
}
