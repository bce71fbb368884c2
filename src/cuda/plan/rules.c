#include "cuda/plan/rules.h"

#include <math.h>

#include "cuda/abi/residues.h"
#include "cuda/plan/grouped.h"
#include "cuda/plan/quantised.h"

static const int64_t longest_planes_k = INT64_C(1) << 29; /* the tensor-core kernels count in 32 bits */

/* The native kernel that follows floats takes the whole job at once. */
static const char *objection_to_residues(const tm_query *query) {
    const tm_extent all = query->part;
    if (query->k > (int64_t)TM_RESIDUE_MOST_K << 20) return "does not take so long a k";
    if (tm_is_integer(query->a_type))
        return query->modulus_bits || query->a_type == TILEMM_I64 ? NULL : "needs i64 or a modulus";
    if (query->accuracy != TILEMM_ACCURACY_FAST) return "needs the accuracy `fast`";
    if (!query->sees_all_rows) return "takes floats only on the device, and without batch invariance";
    const double tiles = (double)all.batch * (double)tm_divide_up(all.m, 64) * (double)tm_divide_up(all.n, 64);
    return tiles > 0x1p30 ? "does not take so large a product" : NULL;
}

const char *tm_objection(const tm_query *query, const tm_device_properties *properties, const tm_kernel *kernel) {
    if (!tm_takes_type(kernel, query->a_type)) return "does not take this type";
    if (!tm_runs_on(kernel, properties)) return "does not run on this device";
    if (!(tm_accuracies_of(kernel) >> query->accuracy & 1)) return "is not accurate enough";
    if (tm_is_grouped_or_fused(query) || kernel->flags & TM_IS_GROUPED_TWIN) {
        const char *why_not = tm_objection_to_groups(query, kernel);
        if (why_not) return why_not;
    }
    if (tm_is_quantised(kernel)) return tm_objection_to_scales(query, kernel);
    if (kernel->flags & TM_MULTIPLIES_RESIDUES) return objection_to_residues(query);
    if (!query->modulus_bits == (kernel->family == TM_FAMILY_modular))
        return query->modulus_bits ? "takes no modulus" : "needs a modulus";
    if (kernel->scheme != TM_SCHEME_direct && query->k > longest_planes_k) return "does not take so long a k";
    if (kernel->takes && !kernel->takes(query)) return "does not take this problem";
    if (query->batch_invariant && kernel->flags & TM_REORDERS_K) return "is not batch-invariant";
    return NULL;
}

const char *tm_objection_to_endings(const tm_forcing *forced, const tm_device_properties *properties) {
    const int blocks = forced->cluster_m * forced->cluster_n;
    if (forced->splits > 1 && !(forced->kernel->flags & TM_SPLITS_K)) return "does not split k";
    if (blocks & (blocks - 1) || blocks > TM_MAX_CLUSTER) return "has no clusters of that size";
    if (blocks > 1 && forced->kernel->family != TM_FAMILY_hopper) return "has no clusters";
    if (blocks > properties->most_cluster_blocks) return "has no clusters of that size on this part of the device";
    return NULL;
}

static tm_route route_to(const tm_plan *plan, tm_source source, bool k_major) {
    if (source.is_prepacked && k_major && tm_can_be_prepacked(plan->recipe))
        return (tm_route){.k_major = true, .prepacked = true, .is_shared = true};
    return (tm_route){.packed = plan->recipe->plane_type || k_major != source.k_major ||
                                (plan->kernel->flags & TM_NEEDS_VECTORS && !source.has_vectors),
                      .k_major = k_major,
                      .is_shared = source.is_shared};
}

/* A group starts anywhere, so a kernel that needs vectors cannot have them run across its ends. */
uint32_t tm_layouts_for(const tm_query *query, const tm_kernel *kernel) {
    const uint32_t layouts = tm_recipe_of(kernel->scheme, query->a_type)->parts > 1 ? TM_NT : kernel->layouts;
    if (!query->grouping || !(kernel->flags & TM_NEEDS_VECTORS)) return layouts;
    return layouts & (query->grouping == TM_GROUPS_ALONG_K ? TM_TN : TM_NT | TM_NN);
}

/* Takes the layout that needs the least copying and, failing a difference, the least transposing. */
static void choose_routes(const tm_query *query, tm_plan *plan) {
    const uint32_t layouts = tm_layouts_for(query, plan->kernel);
    plan->a = route_to(plan, query->a, query->a.k_major);
    plan->b = route_to(plan, query->b, query->b.k_major);
    if (layouts >> (2 * !query->a.k_major + !query->b.k_major) & 1) return;
    double least = INFINITY;
    for (int layout = 0; layout < 4; layout++) {
        if (!(layouts >> layout & 1)) continue;
        const tm_route a = route_to(plan, query->a, !(layout & 2)), b = route_to(plan, query->b, !(layout & 1));
        const double work = (a.packed + 0.1 * (a.k_major != query->a.k_major)) * (double)query->whole.m +
                            (b.packed + 0.1 * (b.k_major != query->b.k_major)) * (double)query->whole.n;
        if (work < least) least = work, plan->a = a, plan->b = b;
    }
}

tm_plan tm_simplest_plan(const tm_query *query, const tm_kernel *kernel) {
    tm_plan plan = {.kernel = kernel, .recipe = tm_recipe_of(kernel->scheme, query->a_type)};
    choose_routes(query, &plan);
    tm_set_cluster(query, &plan, 1, 1);
    tm_set_splits(query, &plan, 1);
    return plan;
}

/* A kernel that splits floats itself learns too late which elements of a C that is D it must spare. A complex product
 * that runs as a real one can be stored directly only if its epilogue is a real one too. */
static bool needs_partials(const tm_query *query, const tm_recipe *recipe) {
    return recipe->groups > 1 || (recipe->method == TM_METHOD_SPLIT_IN_KERNEL && query->has_c) ||
           (recipe->parts > 1 && !(query->has_real_epilogue && query->d_is_dense));
}

/* The slices are as even as their number allows, so that the number alone names the plan. */
void tm_set_splits(const tm_query *query, tm_plan *plan, int64_t splits) {
    const tm_recipe *recipe = plan->recipe;
    const int64_t k = query->k * recipe->parts;
    int64_t steps = tm_divide_up(k, plan->kernel->tile_k);
    if (recipe->longest_slice_k) splits = tm_max(splits, tm_divide_up(k, recipe->longest_slice_k));
    if (splits > 1) {
        splits = tm_divide_up(steps, tm_divide_up(steps, splits));
        steps = tm_divide_up(steps, splits);
    }
    plan->slice_k = steps * plan->kernel->tile_k;
    plan->splits = (int)splits;
    plan->reduces_in_cluster = false;
    plan->writes_partials = splits > 1 || needs_partials(query, recipe);
}

int64_t tm_most_splits(const tm_query *query, const tm_plan *plan) {
    if (!(plan->kernel->flags & TM_SPLITS_K) || query->batch_invariant) return 1;
    if (query->is_swapped && query->whole.n > TM_FEW_ROWS) return 1; /* slices are added along rows */
    return tm_max(tm_min(query->k * plan->recipe->parts / (2 * (int64_t)plan->kernel->tile_k), TM_MAX_SPLITS), 1);
}

bool tm_reduce_in_cluster(const tm_query *query, const tm_device_properties *properties, tm_plan *plan) {
    if (!(plan->kernel->flags & TM_CLUSTER_REDUCES) || plan->splits == 1 ||
        plan->splits > tm_min(TM_MAX_CLUSTER_SPLITS, properties->most_cluster_blocks) ||
        plan->cluster_m * plan->cluster_n > 1 || plan->a.by_cp_async || plan->b.by_cp_async ||
        needs_partials(query, plan->recipe))
        return false;
    plan->reduces_in_cluster = true;
    plan->writes_partials = false;
    return true;
}
