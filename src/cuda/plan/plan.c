/* Chooses how to run a job: every kernel that takes it is tried with a few clusters and splits of k, and the cheapest
 * by cost.c wins. Only the whole job's sizes count here, so every panel of it gets the same arithmetic. */
#include "cuda/plan/plan.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "cuda/plan/operands.h"
#include "ladder/plain.h"

enum { MAX_SPLITS = 512 };
static const int64_t longest_planes_k = INT64_C(1) << 29; /* the tensor-core kernels count in 32 bits */

/* What the caller forced through tilemm_problem.kernel; 0: free. */
typedef struct {
    const tm_kernel *kernel;
    int splits, cluster_m, cluster_n, raster_rows;
    int words;    /* which operands take the cp.async path if they can: 1 for A, plus 2 for B; -1: free */
    int overlaps; /* 0 or 1; -1: free */
    bool reduces_in_cluster;
} forcing;

static const forcing unforced = {.words = -1, .overlaps = -1};

typedef struct {
    const tm_job *job;
    const tm_device_properties *properties;
    forcing forced;
    tm_route a, b;
    tm_plan best;
} search;

/* Reads `key` and a number from `least` to `most`, or leaves `text` as it is. */
static bool read_number(const char **text, const char *key, int least, int most, int *number) {
    char *end = NULL;
    if (strncmp(*text, key, strlen(key)) != 0) return false;
    const long value = strtol(*text + strlen(key), &end, 10);
    if (end == *text + strlen(key) || value < least || value > most) return false;
    *number = (int)value;
    *text = end;
    return true;
}

static tilemm_status read_forcing(const char *name, forcing *forced) {
    const size_t length = strcspn(name, "/");
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + tm_kernel_count; kernel++)
        if (strncmp(kernel->name, name, length) == 0 && !kernel->name[length]) forced->kernel = kernel;
    if (!forced->kernel) return tm_fail(TILEMM_ERROR_ARGUMENT, "kernel is \"%s\", which is not a CUDA kernel", name);
    for (const char *rest = name + length; *rest;) {
        const bool reduces_in_cluster = read_number(&rest, "/cluster_k=", 1, TM_MAX_CLUSTER_SPLITS, &forced->splits);
        forced->reduces_in_cluster |= reduces_in_cluster;
        const bool known = reduces_in_cluster || read_number(&rest, "/split=", 1, MAX_SPLITS, &forced->splits) ||
                           read_number(&rest, "/cp_async=", 0, 3, &forced->words) ||
                           read_number(&rest, "/overlap=", 0, 1, &forced->overlaps) ||
                           read_number(&rest, "/raster=", 1, 1024, &forced->raster_rows) ||
                           (read_number(&rest, "/cluster=", 1, TM_MAX_MULTICAST, &forced->cluster_m) &&
                            read_number(&rest, "x", 1, TM_MAX_MULTICAST, &forced->cluster_n));
        if (!known)
            return tm_fail(
                TILEMM_ERROR_ARGUMENT,
                "kernel is \"%s\"; a name may end in /split=N, /cluster_k=N, /cp_async=N, /overlap=N, /raster=N or "
                "/cluster=RxC",
                name);
    }
    return TILEMM_OK;
}

/* Why the kernel cannot run the job, or NULL. */
static const char *objection(const search *s, const tm_kernel *kernel) {
    const tm_job *job = s->job;
    const int32_t type = job->a.type;
    if (kernel->types ? !(kernel->types >> type & 1) : !tm_find_recipe(kernel->scheme, type))
        return "does not take this type";
    if (!tm_runs_on(kernel, s->properties)) return "does not run on this device";
    if (!(tm_accuracies_of(kernel->scheme) >> job->accuracy & 1)) return "is not accurate enough";
    if (kernel->scheme != TM_SCHEME_direct && job->k > longest_planes_k) return "does not take so long a k";
    if (kernel->flags & TM_IS_RUNG && tm_ladder_objection(job)) return tm_ladder_objection(job);
    if (kernel->takes && !kernel->takes(job)) return "does not take this problem";
    if (job->batch_invariant && !tm_is_integer(type) && kernel->flags & TM_REORDERS_K) return "is not batch-invariant";
    if (s->forced.splits > 1 && !(kernel->flags & TM_SPLITS_K)) return "does not split k";
    const int cluster_blocks = s->forced.cluster_m * s->forced.cluster_n;
    if (cluster_blocks & (cluster_blocks - 1) || cluster_blocks > TM_MAX_CLUSTER) return "has no clusters of that size";
    if (cluster_blocks > 1 && kernel->pipe != TM_PIPE_WGMMA) return "has no clusters";
    return NULL;
}

static tm_route source_route(tm_operand operand, int64_t mn_size, int64_t k) {
    return (tm_route){.source_k_major = operand.flags & TM_K_MAJOR,
                      .source_vectors = operand.flags & TM_VECTORS,
                      .source_word_aligned = tm_is_word_aligned(operand, mn_size, k),
                      .is_shared = operand.batch_stride == 0};
}

static tm_route route_to(tm_route route, const tm_plan *plan, bool k_major) {
    route.k_major = k_major;
    route.packed = plan->recipe->plane_type || k_major != route.source_k_major ||
                   (plan->kernel->flags & TM_NEEDS_VECTORS && !route.source_vectors);
    return route;
}

/* Takes the layout that needs the least copying and, failing a difference, the least transposing. */
static void choose_routes(const search *s, tm_plan *plan) {
    const uint32_t layouts = plan->recipe->parts > 1 ? TM_NT : plan->kernel->layouts;
    double least = INFINITY;
    for (int layout = 0; layout < 4; layout++) {
        if (!(layouts >> layout & 1)) continue;
        const tm_route a = route_to(s->a, plan, !(layout & 2)), b = route_to(s->b, plan, !(layout & 1));
        const double work = (a.packed + 0.1 * (a.k_major != a.source_k_major)) * (double)s->job->whole_m +
                            (b.packed + 0.1 * (b.k_major != b.source_k_major)) * (double)s->job->whole_n;
        if (work < least) least = work, plan->a = a, plan->b = b;
    }
}

/* A complex product that ran as a real one can be stored directly only if its epilogue is a real one too. */
static bool has_real_epilogue(const tm_job *job) {
    return !job->c.type && !job->bias.type && job->alpha.imag == 0 && job->d.col_stride == 1;
}

/* Prices the whole job in the panels that the default scratch limit gives it. The caller's limit must not decide, since
 * it must not change the bits. Panels never cut k, so a very long one can rule a plan out. */
static double seconds_in_panels(const search *s, tm_plan *plan) {
    tm_job part = *s->job;
    part.m = part.whole_m, part.n = part.whole_n, part.batch = part.whole_batch;
    if (tm_fit_panels(&part, TM_DEFAULT_SCRATCH_BYTES, plan) != TILEMM_OK) return DBL_MAX;
    const double panels = (double)tm_divide_up(part.m, plan->panel_m) * (double)tm_divide_up(part.n, plan->panel_n) *
                          (double)tm_divide_up(part.batch, plan->panel_batch);
    part.whole_m = plan->panel_m, part.whole_n = plan->panel_n, part.whole_batch = plan->panel_batch;
    return panels * tm_plan_seconds(&part, s->properties, plan);
}

static void consider(search *s, tm_plan *plan, bool reduces_in_cluster, bool writes_partials, int overlap_cols) {
    plan->overlap_cols = overlap_cols;
    plan->reduces_in_cluster = reduces_in_cluster;
    plan->writes_partials = writes_partials;
    plan->seconds = seconds_in_panels(s, plan);
    if (!s->best.kernel || plan->seconds < s->best.seconds) s->best = *plan;
}

/* Overlapping tiles store some elements twice, which would spoil a C that is D. */
static int useful_overlap(const tm_job *job, const tm_plan *plan) {
    const int sector_cols = TM_SECTOR_BYTES * plan->recipe->parts / (int)tm_element_bytes(&job->d);
    const int64_t n = job->whole_n * plan->recipe->parts;
    const bool is_possible = plan->kernel->flags & TM_OVERLAPS && !job->c.type && job->d.col_stride == 1;
    return is_possible && job->whole_m > 1 && n > 128 && n % sector_cols != 0 ? sector_cols : 0;
}

static void try_splits(search *s, tm_plan *plan, int64_t splits) {
    const tm_recipe *recipe = plan->recipe;
    const int64_t k = s->job->k * recipe->parts;
    if (recipe->longest_slice_k) splits = tm_max(splits, tm_divide_up(k, recipe->longest_slice_k));
    plan->slice_k = tm_round_up(splits > 1 ? tm_divide_up(k, splits) : k, plan->kernel->tile_k);
    plan->splits = splits > 1 ? (int)tm_divide_up(k, plan->slice_k) : 1;
    /* A kernel that splits floats itself learns too late which elements of a C that is D it must spare. */
    const bool needs_partials = recipe->groups > 1 || (recipe->scheme == TM_SCHEME_f32 && s->job->c.type) ||
                                (recipe->parts > 1 && !has_real_epilogue(s->job));
    const bool can_reduce_in_cluster =
        !needs_partials && plan->kernel->flags & TM_CLUSTER_REDUCES && s->properties->has_wgmma && plan->splits > 1 &&
        plan->splits <= TM_MAX_CLUSTER_SPLITS && plan->cluster_m * plan->cluster_n == 1 && !plan->a.by_cp_async &&
        !plan->b.by_cp_async;
    if (can_reduce_in_cluster && (s->forced.reduces_in_cluster || !s->forced.splits)) consider(s, plan, true, false, 0);
    if (can_reduce_in_cluster && s->forced.reduces_in_cluster) return;
    const bool writes_partials = needs_partials || plan->splits > 1;
    const int overlap_cols = writes_partials || !s->forced.overlaps ? 0 : useful_overlap(s->job, plan);
    if (overlap_cols) consider(s, plan, false, false, overlap_cols);
    if (!overlap_cols || s->forced.overlaps < 1) consider(s, plan, false, writes_partials, 0);
}

/* Successive clusters land near each other, where their requests for a row merge. So they should have in common the
 * operand that a cluster shares less within itself, or else the larger one. */
static bool should_raster_along_n(const tm_job *job, int cluster_m, int cluster_n) {
    return cluster_m == cluster_n ? job->whole_m > job->whole_n : cluster_m > cluster_n;
}

/* Splitting k can pay when there are too few tiles for a wave of blocks, or a few waves of which the last is thin. */
static void try_cluster(search *s, tm_plan *plan, int cluster_m, int cluster_n) {
    const tm_job *job = s->job;
    const tm_kernel *kernel = plan->kernel;
    plan->cluster_m = cluster_m;
    plan->cluster_n = cluster_n;
    plan->rasters_along_n = kernel->pipe == TM_PIPE_WGMMA && should_raster_along_n(job, cluster_m, cluster_n);
    try_splits(s, plan, s->forced.splits ? s->forced.splits : 1);
    const int64_t most = tm_min(job->k * plan->recipe->parts / (2 * (int64_t)kernel->tile_k), MAX_SPLITS);
    if (most < 2 || s->forced.splits || !(kernel->flags & TM_SPLITS_K)) return;
    if (job->batch_invariant && !tm_is_integer(job->a.type)) return;
    const double blocks =
        (double)tm_round_up(tm_divide_up(plan->panel_m, kernel->tile_m), cluster_m) *
        (double)tm_round_up(tm_divide_up(plan->panel_n * plan->recipe->parts, kernel->tile_n), cluster_n) *
        (double)plan->panel_batch / (double)tm_max(kernel->tiles_per_block, 1);
    const double per_wave =
        (double)tm_clusters_held(s->properties, cluster_m * cluster_n, 1) * cluster_m * cluster_n / blocks;
    const double choices[] = {per_wave / 2, per_wave,     2 * per_wave, 3 * per_wave,
                              4 * per_wave, 6 * per_wave, 8 * per_wave};
    int64_t tried = 1;
    /* Clusters fit into the chip in steps of their own, so each size is tried. */
    if (kernel->flags & TM_CLUSTER_REDUCES && cluster_m * cluster_n == 1)
        while (tried < tm_min(tm_min(most, TM_MAX_CLUSTER_SPLITS), (int64_t)(4 * per_wave)))
            try_splits(s, plan, ++tried);
    for (int i = 0; i < TM_COUNT(choices); i++) {
        const int64_t splits = tm_min((int64_t)choices[i], most);
        if (splits > tried) try_splits(s, plan, tried = splits);
    }
}

/* The blocks that can share an operand's tile. Along k, each fetches whole groups of the swizzle's eight rows. */
static int most_multicast(tm_route route, int tile_mn) {
    if (route.by_cp_async) return 1;
    return route.k_major && tile_mn % (8 * TM_MAX_MULTICAST) != 0 ? TM_MAX_MULTICAST / 2 : TM_MAX_MULTICAST;
}

static void try_clusters(search *s, tm_plan *plan) {
    static const int clusters[][2] = {{2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}};
    const tm_kernel *kernel = plan->kernel;
    const int most_m = most_multicast(plan->b, kernel->tile_n), most_n = most_multicast(plan->a, kernel->tile_m);
    if (s->forced.cluster_m) {
        try_cluster(s, plan, (int)tm_min(s->forced.cluster_m, most_m), (int)tm_min(s->forced.cluster_n, most_n));
        return;
    }
    try_cluster(s, plan, 1, 1);
    if (kernel->pipe != TM_PIPE_WGMMA || s->forced.reduces_in_cluster) return;
    const int64_t down = tm_divide_up(s->job->whole_m, kernel->tile_m);
    const int64_t across = tm_divide_up(s->job->whole_n * plan->recipe->parts, kernel->tile_n);
    for (int i = 0; i < TM_COUNT(clusters); i++) {
        const int rows = clusters[i][0], cols = clusters[i][1];
        if (rows <= most_m && cols <= most_n && rows < 2 * down && cols < 2 * across) try_cluster(s, plan, rows, cols);
    }
}

static bool can_use_cp_async(const tm_kernel *kernel, tm_route route) {
    return kernel->flags & TM_HAS_CP_ASYNC_PATH && route.packed && route.source_word_aligned;
}

static void try_kernel(search *s, const tm_kernel *kernel) {
    tm_plan repacking = {.kernel = kernel, .recipe = tm_find_recipe(kernel->scheme, s->job->a.type)};
    repacking.raster_rows = s->forced.raster_rows;
    choose_routes(s, &repacking);
    const int possible = s->forced.reduces_in_cluster
                             ? 0
                             : can_use_cp_async(kernel, repacking.a) + 2 * can_use_cp_async(kernel, repacking.b);
    for (int words = 0; words < 4; words++) {
        if (words != (possible & (s->forced.words < 0 ? words : s->forced.words))) continue;
        tm_plan plan = repacking;
        if (words & 1) plan.a.by_cp_async = true, plan.a.packed = false;
        if (words & 2) plan.b.by_cp_async = true, plan.b.packed = false;
        try_clusters(s, &plan);
    }
}

static bool is_candidate(const search *s, const tm_kernel *kernel) {
    /* Where there is wgmma, mma.sync has one advantage: it reads tf32 that is not K-major. */
    const bool saves_transposing = kernel->scheme == TM_SCHEME_tf32 && !(s->a.source_k_major && s->b.source_k_major);
    const bool is_outdone = kernel->pipe == TM_PIPE_MMA && kernel->scheme != TM_SCHEME_direct &&
                            s->properties->has_wgmma && !saves_transposing;
    return !(kernel->flags & TM_ONLY_BY_NAME) && !is_outdone && !objection(s, kernel);
}

/* Batch invariance may not look at m. It takes the arithmetic that is cheapest for a tall product of this n and k, and
 * leaves only the tile to choose. */
static const tm_kernel *invariant_arithmetic(const search *s) {
    tm_job tall = *s->job;
    tall.m = tall.whole_m = 4096;
    tall.batch = tall.whole_batch = 1;
    tall.c = tall.bias = (tilemm_matrix){0};
    tall.d = tilemm_by_rows(NULL, (tilemm_type)tall.d.type, tall.n);
    const tm_route aligned = {.source_k_major = true, .source_vectors = true, .is_shared = true};
    search typical = {.job = &tall, .properties = s->properties, .forced = unforced, .a = aligned, .b = aligned};
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + tm_kernel_count; kernel++)
        if (!kernel->takes && is_candidate(&typical, kernel)) try_kernel(&typical, kernel);
    return typical.best.kernel;
}

static void try_all(search *s) {
    const tm_kernel *like = s->job->batch_invariant && !tm_is_integer(s->job->a.type) ? invariant_arithmetic(s) : NULL;
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + tm_kernel_count; kernel++)
        if ((!like || (kernel->scheme == like->scheme && kernel->pipe == like->pipe)) && is_candidate(s, kernel))
            try_kernel(s, kernel);
}

tilemm_status tm_make_plan(const tm_job *job, const tm_device_properties *properties, tm_plan *plan) {
    search s = {.job = job, .properties = properties, .forced = unforced};
    if (job->kernel) TM_TRY(read_forcing(job->kernel, &s.forced));
    if (job->k == 0) { /* only the epilogue is left */
        const tm_kernel *general = tm_general_kernel(job->d.type);
        s.best = (tm_plan){.kernel = general, .recipe = tm_find_recipe(general->scheme, job->d.type)};
        s.best.cluster_m = s.best.cluster_n = s.best.splits = 1;
    } else {
        s.a = source_route(tm_operand_a(job), job->whole_m, job->k);
        s.b = source_route(tm_operand_b(job), job->whole_n, job->k);
        const char *why_not = s.forced.kernel ? objection(&s, s.forced.kernel) : NULL;
        if (why_not) return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel %s %s", s.forced.kernel->name, why_not);
        s.forced.kernel ? try_kernel(&s, s.forced.kernel) : try_all(&s);
    }
    *plan = s.best;
    return tm_fit_panels(job, job->workspace ? job->workspace_bytes : job->scratch_limit_bytes, plan);
}

static const char *route_name(const tm_plan *plan, tm_route route) {
    if (plan->recipe->plane_type) return "as planes";
    if (route.by_cp_async) return "by cp.async";
    return !route.packed ? "in place" : route.k_major == route.source_k_major ? "repacked" : "transposed";
}

void tm_describe_plan(const tm_job *job, const tm_plan *plan, tilemm_plan_info *info) {
    const int64_t panels = tm_divide_up(job->m, plan->panel_m) * tm_divide_up(job->n, plan->panel_n) *
                           tm_divide_up(job->batch, plan->panel_batch);
    info->workspace_bytes = plan->scratch_bytes;
    snprintf(info->kernel, sizeof info->kernel, "%s", plan->kernel->name);
    snprintf(info->description, sizeof info->description,
             "%s/cluster=%dx%d/%s=%d%s, A %s, B %s, %lld panel%s, modelled %.1f us", plan->kernel->name,
             plan->cluster_m, plan->cluster_n, plan->reduces_in_cluster ? "cluster_k" : "split", plan->splits,
             plan->overlap_cols ? "/overlap=1" : "", route_name(plan, job->is_turned ? plan->b : plan->a),
             route_name(plan, job->is_turned ? plan->a : plan->b), (long long)panels, panels == 1 ? "" : "s",
             plan->seconds * 1e6);
}
