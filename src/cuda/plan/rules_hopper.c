/* The choices that only the Hopper kernel has: the cp.async path, clusters that share loads, and overlapping tiles. */
#include "cuda/plan/rules.h"

int tm_cp_async_choices(const tm_query *query, const tm_plan *plan) {
    if (!(plan->kernel->flags & TM_HAS_CP_ASYNC_PATH)) return 0;
    return (plan->a.packed && query->a.is_word_aligned) + 2 * (plan->b.packed && query->b.is_word_aligned);
}

void tm_set_cp_async(tm_plan *plan, int operands) {
    if (operands & 1) plan->a.by_cp_async = true, plan->a.packed = false;
    if (operands & 2) plan->b.by_cp_async = true, plan->b.packed = false;
}

/* Of a K-major tile, each block fetches whole groups of the swizzle's eight rows. */
static int most_sharing(tm_route route, int tile_mn) {
    if (route.by_cp_async) return 1;
    return route.k_major && tile_mn % (8 * TM_MAX_MULTICAST) != 0 ? TM_MAX_MULTICAST / 2 : TM_MAX_MULTICAST;
}

void tm_most_multicast(const tm_plan *plan, int *down, int *across) {
    const bool has_clusters = plan->kernel->family == TM_FAMILY_hopper;
    *down = has_clusters ? most_sharing(plan->b, plan->kernel->tile_n) : 1;
    *across = has_clusters ? most_sharing(plan->a, plan->kernel->tile_m) : 1;
}

/* Successive clusters land near each other, where their requests for a row merge. So they should have in common the
 * operand that a cluster shares less within itself, or else the larger one. */
void tm_set_cluster(const tm_query *query, tm_plan *plan, int down, int across) {
    plan->cluster_m = down;
    plan->cluster_n = across;
    plan->rasters_along_n =
        plan->kernel->family == TM_FAMILY_hopper && (down == across ? query->whole.m > query->whole.n : down > across);
    if (query->triangle && tm_can_fold(plan->kernel, plan->recipe))
        plan->rasters_along_n = query->triangle == TM_UPPER_TRIANGLE;
}

/* In the schedule's rows and columns every triangle is a lower one. The diagonal must pass through corners of clusters.
 */
tm_fold tm_fold_of(const tm_query *query, const tm_plan *plan, tm_extent panel) {
    const bool is_whole = panel.m == query->whole.m && panel.n == query->whole.n;
    if (!query->triangle || !is_whole || !tm_can_fold(plan->kernel, plan->recipe) || plan->overlap_cols)
        return (tm_fold){0};
    const int down = plan->kernel->tile_m * plan->cluster_m;
    const int across = plan->kernel->tile_n * plan->cluster_n / plan->recipe->parts;
    const int height = plan->rasters_along_n ? across : down, width = plan->rasters_along_n ? down : across;
    if (height % width || height >= panel.m) return (tm_fold){0};
    return (tm_fold){(uint32_t)tm_divide_up(panel.m, height), (uint32_t)(height / width),
                     (uint32_t)((panel.m - 1) / width)};
}

/* Overlapping tiles store some elements twice, which would spoil a C that is D. */
int tm_useful_overlap(const tm_query *query, const tm_plan *plan) {
    if (!(plan->kernel->flags & TM_OVERLAPS) || plan->splits > 1 || plan->writes_partials) return 0;
    const int bytes = tm_types[query->d_type].bytes;
    const bool is_ragged = (query->whole.n + query->other_n) % TM_SECTOR_BYTES * bytes % TM_SECTOR_BYTES != 0;
    if (!is_ragged || query->has_c || !query->d_is_dense) return 0;
    return query->whole.m > 1 && query->whole.n * plan->recipe->parts > 128
               ? TM_SECTOR_BYTES * plan->recipe->parts / bytes
               : 0;
}
