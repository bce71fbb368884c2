/* A query has up to a thousand plausible plans, and there is time to price a few dozen. So the search has two
 * rounds. The first prices one likely plan of each kernel, unless a lower bound rules it out. The second takes the few
 * best kernels, and varies their splits and clusters. */
#include "cuda/plan/search.h"

#include <float.h>
#include <math.h>

#include "cuda/plan/cost.h"

enum { FINALISTS = 5, LEAST_INVARIANT_SLICE_K = 256, MOST_INVARIANT_SPLITS = 64 };
static const double finalist_margin = 1.15; /* over the best of the first round */
static const double rise = 1.1;             /* in price, that ends a series of plans */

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
    const int blocks = plan->cluster_m * plan->cluster_n, per_block = plan->kernel->tiles_per_block;
    return tm_clusters_held(s->properties, blocks, 1) * blocks * (per_block ? per_block : 1) /
           tm_tiles_of(&s->sizes, plan);
}

/* Splitting k can pay when there are too few tiles for a wave of blocks, or a few waves of which the last is thin. */
static const double split_waves[] = {0.5, 1, 2, 3, 4, 6, 8, 11, 16};

/* Clusters fit into the chip in steps of their own, so each size up to this one is plausible. */
static int64_t most_cluster_splits(const search *s, const tm_plan *plan, double per_wave) {
    if (!(plan->kernel->flags & TM_CLUSTER_REDUCES) || plan->cluster_m * plan->cluster_n > 1) return 1;
    const int waves = plan->kernel->family == TM_FAMILY_hopper ? 4 : 8;
    return tm_min(tm_min(tm_most_splits(s->query, plan), TM_MAX_CLUSTER_SPLITS), (int64_t)(waves * per_wave));
}

static void try_more_splits(search *s, const tm_forcing *forced, const tm_plan *plan) {
    const int64_t most = tm_most_splits(s->query, plan);
    const double per_wave = copies_in_wave(s, plan);
    int64_t tried = 1;
    while (tried < most_cluster_splits(s, plan, per_wave)) try_splits(s, forced, *plan, ++tried);
    for (int i = 0; i < TM_COUNT(split_waves); i++) {
        const int64_t splits = tm_min((int64_t)(split_waves[i] * per_wave), most);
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

/* Rules of thumb, for the first round alone. */
enum {
    LAUNCH_STEPS = 8, /* of a main loop, that take about as long as a further launch */
    LONG_STEPS = 24,  /* from which sharing loads pays */
    OVERLAP_WAVES = 5 /* from which overlapping tiles do */
};

static double waves_of(const search *s, const tm_plan *plan) { return whole(1 / copies_in_wave(s, plan)); }

/* A pair, unless it makes another wave. */
static void take_likely_cluster(const search *s, tm_plan *plan) {
    if (plan->slice_k < LONG_STEPS * (int64_t)plan->kernel->tile_k) return;
    const double waves = waves_of(s, plan);
    for (int i = 1; i <= 2; i++)
        if (take_cluster(s, plan, i) && waves_of(s, plan) == waves) return;
    tm_set_cluster(s->query, plan, 1, 1);
}

/* Splits k to fill the chip once, within clusters if they fit. */
static bool take_likely_splits(const search *s, tm_plan *plan) {
    const int filling = plan->kernel->family == TM_FAMILY_hopper ? 1 : plan->kernel->resident_blocks;
    const int64_t splits = tm_min((int64_t)(copies_in_wave(s, plan) * filling), tm_most_splits(s->query, plan));
    if (splits < 2) return false;
    const double tiles = s->sizes.down * s->sizes.across * s->sizes.batch;
    int blocks = (int)tm_min(splits, TM_MAX_CLUSTER_SPLITS);
    while (blocks > 1 && tm_clusters_held(s->properties, blocks, (int)tm_min(filling, 8)) < tiles) blocks--;
    const double more_steps = s->sizes.k / plan->kernel->tile_k * (1.0 / blocks - 1.0 / (double)splits);
    if (plan->kernel->flags & TM_CLUSTER_REDUCES && blocks > 1 && more_steps < LAUNCH_STEPS) {
        tm_set_splits(s->query, plan, blocks);
        if (tm_reduce_in_cluster(s->query, s->properties, plan)) return true;
    }
    tm_set_splits(s->query, plan, splits);
    return true;
}

static void try_likely_plans(search *s, tm_plan *plan) {
    tm_plan split = *plan;
    if (take_likely_splits(s, &split)) {
        consider(s, &split);
        if (split.seconds < DBL_MAX && plan->slice_k > 2 * LAUNCH_STEPS * (int64_t)plan->kernel->tile_k) return;
    } else if (plan->kernel->family == TM_FAMILY_hopper) {
        take_likely_cluster(s, plan);
    }
    if (copies_in_wave(s, plan) * OVERLAP_WAVES < 1) plan->overlap_cols = tm_useful_overlap(s->query, plan);
    consider(s, plan);
}

static void vary_splits(search *s, const tm_plan *whole_k) {
    const int64_t most = tm_most_splits(s->query, whole_k);
    const double per_wave = copies_in_wave(s, whole_k);
    tm_plan plan = *whole_k;
    double least = INFINITY;
    for (int64_t splits = most_cluster_splits(s, whole_k, per_wave); splits > 1; splits = plan.splits - 1) {
        tm_set_splits(s->query, &plan, splits);
        if (!tm_reduce_in_cluster(s->query, s->properties, &plan)) break;
        consider(s, &plan);
        if (plan.seconds > rise * least) break;
        least = smaller(least, plan.seconds);
    }
    least = INFINITY;
    for (int64_t i = 0, tried = 1; i < TM_COUNT(split_waves); i++) {
        const int64_t splits = tm_min((int64_t)(split_waves[i] * per_wave), most);
        if (splits <= tried) continue;
        tm_set_splits(s->query, &plan, tried = splits);
        consider(s, &plan);
        if (plan.seconds > rise * least) break;
        least = smaller(least, plan.seconds);
    }
}

/* Tries both pairs, and then what doubles the best. Large clusters leave some multiprocessors idle, so fewer splits may
 * fill the same waves. */
static void vary_clusters(search *s, const tm_forcing *free, tm_plan plan) {
    const int splits = s->best.splits;
    const double waves = whole(splits / copies_in_wave(s, &plan));
    for (int i = 1; i < TM_COUNT(clusters); i++) {
        const int down = s->best.cluster_m, across = s->best.cluster_n, blocks = clusters[i].down * clusters[i].across;
        if (blocks > 2 && (blocks > 2 * down * across || clusters[i].down < down || clusters[i].across < across))
            continue;
        if (!take_cluster(s, &plan, i)) continue;
        try_splits(s, free, plan,
                   splits > 1 ? tm_max(tm_min(splits, (int64_t)(waves * copies_in_wave(s, &plan))), 1) : 1);
    }
}

static void vary(search *s, tm_plan plan) {
    const tm_forcing free = tm_only_kernel(plan.kernel);
    tm_size_up_kernel(&s->sizes, &plan);
    s->best = plan;
    tm_set_cluster(s->query, &plan, 1, 1);
    const bool is_hopper = plan.kernel->family == TM_FAMILY_hopper;
    if (is_hopper || plan.splits > 1) try_splits(s, &free, plan, 1);
    plan.overlap_cols = 0;
    vary_splits(s, &plan);
    if (is_hopper) vary_clusters(s, &free, plan);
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
    const tm_plan simplest = tm_simplest_plan(s->query, kernel);
    const int possible = tm_cp_async_choices(s->query, &simplest);
    s->best.kernel = NULL;
    for (int operands = 0; operands <= possible; operands++) {
        if (operands & ~possible) continue;
        tm_plan plan = simplest;
        if (operands) tm_set_cp_async(&plan, operands);
        tm_size_up_kernel(&s->sizes, &plan);
        try_likely_plans(s, &plan);
    }
    if (ranked->count < FINALISTS || s->best.seconds < ranked->plans[FINALISTS - 1].seconds) rank(ranked, &s->best);
}

typedef struct {
    const tm_kernel *kernel;
    double bound; /* that none of its plans is likely to beat */
} candidate;

/* Those with low bounds go first, so that their prices rule out the others. Sorting would take longer than it saves. */
static ranking first_round(search *s, const candidate *candidates, int count) {
    ranking ranked = {.plans[0].seconds = INFINITY};
    double least = INFINITY;
    for (int i = 0; i < count; i++) least = smaller(least, candidates[i].bound);
    const double limits[] = {0, least, 1.5 * least, INFINITY};
    for (int pass = 1; pass < TM_COUNT(limits); pass++)
        for (const candidate *each = candidates; each < candidates + count; each++)
            if (each->bound > limits[pass - 1] && each->bound <= smaller(limits[pass], ranked.plans[0].seconds))
                try_kernel(s, each->kernel, &ranked);
    return ranked;
}

static bool is_candidate(const tm_query *query, const tm_device_properties *properties, const tm_kernel *kernel) {
    if (query->is_swapped && !tm_gains_by_swapping(kernel)) return false;
    /* Where there is wgmma, mma.sync has one advantage: it reads tf32 that is not K-major. */
    const bool saves_transposing = kernel->scheme == TM_SCHEME_tf32 && !(query->a.k_major && query->b.k_major);
    if (kernel->family == TM_FAMILY_mma && properties->has_wgmma && !saves_transposing) return false;
    /* Its narrowest tiles are 64 wide. */
    if (kernel->family == TM_FAMILY_hopper && kernel->tile_n - 64 >= query->whole.n << tm_is_complex(query->a_type))
        return false;
    /* Two f16 hold too little of ordinary data to be used where they cannot be widened. */
    if (tm_schemes[kernel->scheme].method == TM_METHOD_ROUNDED_SPLIT && !query->sees_all_rows) return false;
    return !tm_objection(query, properties, kernel);
}

/* With `like`, only among the kernels that give its bits. With `is_typical`, among those that take any operands. */
static tm_plan search_kernels(const tm_query *query, const tm_device_properties *properties, const tm_kernel *like,
                              bool is_typical) {
    search s = {.query = query, .properties = properties};
    candidate candidates[TM_PRICED_KERNEL_COUNT];
    int count = 0;
    tm_size_up_job(&s.sizes, query, properties, query->whole);
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + TM_PRICED_KERNEL_COUNT; kernel++) {
        if (!tm_takes_type(kernel, query->a_type) || (is_typical && kernel->takes)) continue;
        if (like && (kernel->scheme != like->scheme || kernel->pipe != like->pipe)) continue;
        if (!is_candidate(query, properties, kernel)) continue;
        candidates[count++] = (candidate){kernel, tm_least_seconds(&s.sizes, kernel)};
    }
    const ranking ranked = first_round(&s, candidates, count);
    tm_plan best = ranked.plans[0];
    for (int i = 0; i < ranked.count && ranked.plans[i].seconds <= finalist_margin * ranked.plans[0].seconds; i++) {
        vary(&s, ranked.plans[i]);
        if (s.best.seconds < best.seconds) best = s.best;
    }
    return best;
}

static int64_t unswapped_n(const tm_query *query) { return query->is_swapped ? query->whole.m : query->whole.n; }

/* Batch invariance may not look at m. It takes the arithmetic that is cheapest for a tall product of this n and k, and
 * leaves only the tile to choose. */
static const tm_kernel *invariant_arithmetic(const tm_query *query, const tm_device_properties *properties) {
    const tm_source aligned = {true, true, true, true, true, false};
    const tm_extent tall = {4096, unswapped_n(query), 1};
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

/* The fewest slices with which a few rows, turned, keep most of the chip busy. */
static int invariant_splits(const tm_query *query, const tm_device_properties *properties) {
    const double enough = 0.84, tiles = whole((double)unswapped_n(query) / 128) / properties->multiprocessors;
    const int most = (int)tm_min(query->k / LEAST_INVARIANT_SLICE_K, MOST_INVARIANT_SPLITS);
    int splits = 1;
    while (splits < most && tiles * splits < enough * whole(tiles * splits)) splits++;
    return splits;
}

/* Planes in scratch would make a few rows many times slower. So f32 is split in the kernel, and k by n and k alone. */
static tm_plan search_invariant_f32(const tm_query *query, const tm_device_properties *properties) {
    tm_plan best = {.seconds = INFINITY};
    const int splits = invariant_splits(query, properties);
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + TM_PRICED_KERNEL_COUNT; kernel++) {
        if (kernel->scheme != TM_SCHEME_f32 || !is_candidate(query, properties, kernel)) continue;
        tm_forcing forced = tm_only_kernel(kernel);
        forced.splits = splits;
        for (int in_cluster = 0; in_cluster <= (splits > 1); in_cluster++) {
            forced.reduces_in_cluster = in_cluster;
            const tm_plan plan = tm_search_kernel(query, properties, &forced, NULL);
            if (!best.kernel || plan.seconds < best.seconds) best = plan;
        }
    }
    return best;
}

tm_plan tm_search(const tm_query *query, const tm_device_properties *properties) {
    const tm_kernel *like = query->batch_invariant ? invariant_arithmetic(query, properties) : NULL;
    if (like && like->family == TM_FAMILY_hopper && query->a_type == TILEMM_F32 && like->scheme != TM_SCHEME_tf32)
        return search_invariant_f32(query, properties);
    if (like && query->is_swapped) { /* other kernels do not promise the same bits when turned */
        tm_plan never = tm_simplest_plan(query, like);
        never.seconds = INFINITY;
        return never;
    }
    return search_kernels(query, properties, like, false);
}
