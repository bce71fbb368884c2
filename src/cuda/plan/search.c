/* A query has up to a thousand plausible plans, and there is time to price some sixty. So the search has two rounds.
 * The first prices one likely plan of each kernel that a lower bound does not rule out. The second takes the few best
 * kernels, and varies their splits and clusters. */
#include "cuda/plan/search.h"

#include <math.h>

#include "cuda/plan/cost.h"

enum { FINALISTS = 3 };
static const double finalist_margin = 1.2; /* over the best of the first round */

typedef struct {
    const tm_query *query;
    const tm_device_properties *properties;
    const tm_witness *witness;
    tm_sizes sizes; /* for the kernel and the routes in hand */
    tm_plan best;
} search;

static void consider(search *s, tm_plan *plan) {
    plan->seconds = tm_price(&s->sizes, plan);
    if (s->witness) s->witness->see(s->witness->context, plan);
    if (!s->best.kernel || plan->seconds < s->best.seconds) s->best = *plan;
}

/* Tries the ways to finish the plan's sums that the forcing allows. */
static void try_splits(search *s, const tm_forcing *forced, tm_plan plan, int64_t splits) {
    plan.overlap_cols = 0;
    tm_set_splits(s->query, &plan, splits);
    tm_plan other = plan;
    if ((forced->reduces_in_cluster || !forced->splits) && tm_reduce_in_cluster(s->query, s->properties, &other)) {
        consider(s, &other);
        if (forced->reduces_in_cluster) return;
    } else if (forced->overlaps && (other.overlap_cols = tm_useful_overlap(s->query, &plan))) {
        consider(s, &other);
        if (forced->overlaps != TM_FREE) return;
    }
    consider(s, &plan);
}

/* How many times the plan's blocks, with k in one piece, fit into one wave of a block on each multiprocessor. */
static double copies_in_wave(const search *s, const tm_plan *plan) {
    const int cluster_blocks = plan->cluster_m * plan->cluster_n;
    const double clusters = whole(s->sizes.down / plan->cluster_m) * whole(s->sizes.across / plan->cluster_n) *
                            s->sizes.batch / larger(plan->kernel->tiles_per_block, 1);
    return tm_clusters_held(s->properties, cluster_blocks, 1) / clusters;
}

/* Splitting k can pay when there are too few tiles for a wave of blocks, or a few waves of which the last is thin. */
static void try_more_splits(search *s, const tm_forcing *forced, const tm_plan *plan) {
    static const double waves[] = {0.5, 1, 2, 3, 4, 6, 8};
    const int64_t most = tm_most_splits(s->query, plan);
    const double per_wave = copies_in_wave(s, plan);
    int64_t tried = 1;
    /* Clusters fit into the chip in steps of their own, so each size is tried. */
    if (plan->kernel->flags & TM_CLUSTER_REDUCES && plan->cluster_m * plan->cluster_n == 1)
        while (tried < tm_min(tm_min(most, TM_MAX_CLUSTER_SPLITS), (int64_t)(4 * per_wave)))
            try_splits(s, forced, *plan, ++tried);
    for (int i = 0; i < TM_COUNT(waves); i++) {
        const int64_t splits = tm_min((int64_t)(waves[i] * per_wave), most);
        if (splits > tried) try_splits(s, forced, *plan, tried = splits);
    }
}

static const struct { int down, across; } clusters[] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}};

/* Gives the plan one of those, unless it is not possible or would be half empty. */
static bool take_cluster(const search *s, tm_plan *plan, int index) {
    const int down = clusters[index].down, across = clusters[index].across;
    int most_down, most_across;
    tm_most_multicast(plan, &most_down, &most_across);
    if (down > most_down || across > most_across || down >= 2 * s->sizes.down || across >= 2 * s->sizes.across ||
        down * across > s->properties->most_cluster_blocks)
        return false;
    tm_set_cluster(s->query, plan, down, across);
    return true;
}

static void try_all_splits(search *s, const tm_forcing *forced, const tm_plan *plan) {
    try_splits(s, forced, *plan, tm_max(forced->splits, 1));
    if (!forced->splits) try_more_splits(s, forced, plan);
}

static void try_all_clusters(search *s, const tm_forcing *forced, tm_plan plan) {
    if (forced->cluster_m) {
        int most_down, most_across;
        tm_most_multicast(&plan, &most_down, &most_across);
        tm_set_cluster(s->query, &plan, (int)tm_min(forced->cluster_m, most_down),
                       (int)tm_min(forced->cluster_n, most_across));
        try_all_splits(s, forced, &plan);
        return;
    }
    for (int i = 0; i < (forced->reduces_in_cluster ? 1 : TM_COUNT(clusters)); i++)
        if (take_cluster(s, &plan, i)) try_all_splits(s, forced, &plan);
}

tm_plan tm_search_kernel(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced,
                         const tm_witness *witness) {
    search s = {.query = query, .properties = properties, .witness = witness};
    tm_plan simplest = tm_simplest_plan(query, forced->kernel);
    if (tm_is_rung(forced->kernel)) return simplest;
    simplest.raster_rows = forced->raster_rows;
    tm_size_up_job(&s.sizes, query, properties, query->whole);
    const int possible = forced->reduces_in_cluster ? 0 : tm_cp_async_choices(query, &simplest);
    for (int operands = 0; operands < 4; operands++) {
        if (operands != (possible & (forced->cp_async == TM_FREE ? operands : forced->cp_async))) continue;
        tm_plan plan = simplest;
        tm_set_cp_async(&plan, operands);
        tm_size_up_kernel(&s.sizes, &plan);
        try_all_clusters(&s, forced, plan);
    }
    return s.best;
}

/* ---- The two rounds ---- */

/* With few tiles: k split to fill the chip once, within a cluster if that can be. Otherwise: pairs that share loads. */
static void try_likely_plans(search *s, tm_plan plan) {
    const int filling = plan.kernel->family == TM_FAMILY_hopper ? 1 : plan.kernel->resident_blocks;
    const int64_t splits = tm_min((int64_t)(copies_in_wave(s, &plan) * filling), tm_most_splits(s->query, &plan));
    if (splits > 1) {
        tm_plan split = plan;
        tm_set_splits(s->query, &split, splits);
        tm_reduce_in_cluster(s->query, s->properties, &split);
        consider(s, &split);
    } else if (!take_cluster(s, &plan, 1)) {
        take_cluster(s, &plan, 2);
    }
    plan.overlap_cols = tm_useful_overlap(s->query, &plan);
    consider(s, &plan);
}

static void vary(search *s, tm_plan plan) {
    const tm_forcing free = tm_only_kernel(plan.kernel);
    tm_size_up_kernel(&s->sizes, &plan);
    s->best = plan;
    tm_set_cluster(s->query, &plan, 1, 1);
    try_all_splits(s, &free, &plan);
    const int splits = s->best.splits;
    for (int i = 1; i < TM_COUNT(clusters) && plan.kernel->family == TM_FAMILY_hopper; i++)
        if (take_cluster(s, &plan, i)) try_splits(s, &free, plan, splits);
}

typedef struct {
    tm_plan plans[FINALISTS + 1]; /* the cheapest first */
    int count;
} ranking;

static void rank(ranking *ranked, const tm_plan *plan) {
    int place = ranked->count;
    for (; place > 0 && plan->seconds < ranked->plans[place - 1].seconds; place--)
        ranked->plans[place] = ranked->plans[place - 1];
    if (place < FINALISTS) ranked->plans[place] = *plan;
    ranked->count += ranked->count < FINALISTS;
}

static void try_kernel(search *s, const tm_kernel *kernel, ranking *ranked) {
    const double to_beat = ranked->count ? ranked->plans[0].seconds : INFINITY;
    if (tm_least_seconds(&s->sizes, kernel) > to_beat) return;
    const tm_plan simplest = tm_simplest_plan(s->query, kernel);
    const int possible = tm_cp_async_choices(s->query, &simplest);
    s->best.kernel = NULL;
    for (int operands = 0; operands <= possible; operands++) {
        if (operands & ~possible) continue;
        tm_plan plan = simplest;
        tm_set_cp_async(&plan, operands);
        tm_size_up_kernel(&s->sizes, &plan);
        try_likely_plans(s, plan);
    }
    rank(ranked, &s->best);
}

bool tm_is_candidate(const tm_query *query, const tm_device_properties *properties, const tm_kernel *kernel) {
    /* Where there is wgmma, mma.sync has one advantage: it reads tf32 that is not K-major. */
    const bool saves_transposing = kernel->scheme == TM_SCHEME_tf32 && !(query->a.k_major && query->b.k_major);
    if (kernel->family == TM_FAMILY_mma && properties->has_wgmma && !saves_transposing) return false;
    /* Two f16 hold too little of ordinary data to be used where they cannot be widened. */
    if (tm_schemes[kernel->scheme].method == TM_METHOD_ROUNDED_SPLIT && !query->sees_all_rows) return false;
    return !tm_objection(query, properties, kernel);
}

/* With `like`, only among the kernels that give its bits. With `is_typical`, among those that take any operands. */
static tm_plan search_kernels(const tm_query *query, const tm_device_properties *properties, const tm_kernel *like,
                              bool is_typical) {
    search s = {.query = query, .properties = properties};
    ranking ranked;
    ranked.count = 0;
    tm_size_up_job(&s.sizes, query, properties, query->whole);
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + TM_PRICED_KERNEL_COUNT; kernel++) {
        if (!tm_takes_type(kernel, query->a_type) || (is_typical && kernel->takes)) continue;
        if (like && (kernel->scheme != like->scheme || kernel->pipe != like->pipe)) continue;
        if (tm_is_candidate(query, properties, kernel)) try_kernel(&s, kernel, &ranked);
    }
    tm_plan best = ranked.plans[0];
    for (int i = 0; i < ranked.count && ranked.plans[i].seconds <= finalist_margin * ranked.plans[0].seconds; i++) {
        vary(&s, ranked.plans[i]);
        if (s.best.seconds < best.seconds) best = s.best;
    }
    return best;
}

/* Batch invariance may not look at m. It takes the arithmetic that is cheapest for a tall product of this n and k, and
 * leaves only the tile to choose. */
static const tm_kernel *invariant_arithmetic(const tm_query *query, const tm_device_properties *properties) {
    const tm_source aligned = {true, true, true, true, true};
    const tm_extent tall = {4096, query->whole.n, 1};
    const tm_query typical = {.whole = tall,
                              .part = tall,
                              .k = query->k,
                              .a = aligned,
                              .b = aligned,
                              .a_type = query->a_type,
                              .d_type = query->d_type,
                              .accuracy = query->accuracy,
                              .is_plain = true,
                              .has_real_epilogue = true,
                              .d_is_dense = true,
                              .batch_invariant = true};
    return search_kernels(&typical, properties, NULL, true).kernel;
}

tm_plan tm_search(const tm_query *query, const tm_device_properties *properties) {
    return search_kernels(query, properties, query->batch_invariant ? invariant_arithmetic(query, properties) : NULL,
                          false);
}
