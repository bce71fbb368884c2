/* There are few plans, so all are priced. The terms were set from the times of plans on an H200, whose
 * multiprocessors are an H100's. */
#include "cuda/plan/weights.h"

#include <math.h>

#include "cuda/plan/cost.h"
#include "cuda/plan/grouped.h"
#include "cuda/plan/operands.h"
#include "job/scaling.h"

enum { PREFETCHED_STEPS = 2 };

static const double start_seconds = 2.1e-6, streaming_share = 0.9;
static const double multiply_adds_per_clock = 1900, nibbles_per_clock = 25,
                    bytes_per_clock = 17; /* a multiprocessor's */
static const double least_step_clocks = 535, block_clocks = 3000, cluster_clocks = 1300;
static const double finishing_clocks = 1800, element_clocks = 0.18, gathered_row_clocks = 2;

tm_scale_form tm_weights_form_of(const tm_job *job) {
    const tm_scaling *scaling = &job->b_scaling;
    const bool changes = tm_scales_vary_along_k(scaling) || scaling->zero.col_stride;
    if (!tm_is_half(job->a.type) || (changes && scaling->block_cols % (TM_WEIGHTS_TILE_K / 4))) return TM_OTHER_SCALES;
    if (tm_has_nibbles(&job->b)) return TM_WEIGHTS_OF_4_BITS;
    if (job->b.type == TILEMM_E2M1) return TM_OTHER_SCALES;
    const uint32_t wanted = TM_K_MAJOR | TM_VECTORS;
    return (tm_operand_b(job).flags & wanted) == wanted ? TM_WEIGHTS_OF_8_BITS : TM_OTHER_SCALES;
}

static int bits_of(const tm_query *query) { return query->scale_form == TM_WEIGHTS_OF_4_BITS ? 4 : 8; }

static int stages_of(const tm_query *query, const tm_kernel *kernel) {
    const int stage_bytes = TM_WEIGHTS_STAGE_BYTES(kernel->tile_m, kernel->tile_n, bits_of(query));
    return (int)tm_min(TM_WEIGHTS_RING_BYTES(kernel->resident_blocks) / stage_bytes, TM_WEIGHTS_MOST_STAGES);
}

void tm_weights_arguments(const tm_panel *panel, const tm_product *product, tm_weights_product *arguments) {
    const tm_job *job = panel->job;
    const tm_plan *plan = panel->plan;
    *arguments =
        (tm_weights_product){.product = *product,
                             .scales = tm_blocks_of(&job->b_scaling, &job->b_scaling.scale),
                             .zeros = tm_blocks_of(&job->b_scaling, &job->b_scaling.zero),
                             .rows = job->rows,
                             .last_row = (uint32_t)(job->a_rows - 1),
                             .gate = (int32_t)job->gate,
                             .activation = job->gate ? (int32_t)job->activation : TILEMM_ACTIVATION_NONE,
                             .stages = stages_of(panel->query, plan->kernel),
                             .slice_k = (int32_t)tm_round_up(
                                 tm_divide_up(plan->slice_k, tm_max(plan->slices_in_turn, 1)), TM_WEIGHTS_TILE_K),
                             .prefetched_steps = job->groups.ends ? 0 : PREFETCHED_STEPS};
    arguments->product.n = job->n;
    if (job->groups.ends) arguments->product.schedule.work_tiles *= (uint32_t)plan->splits;
}

static double seconds_of(const tm_query *query, const tm_device_properties *properties, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const tm_extent all = query->whole;
    const double matrices = query->grouping ? tm_live_groups(all) : (double)all.batch;
    const double m = (double)all.m / (query->grouping ? matrices : 1);
    const double down =
        query->grouping ? tm_covered_rows(m, kernel->tile_m) / kernel->tile_m : whole(m / kernel->tile_m);
    const double rows = smaller(kernel->tile_m, m), weights = kernel->tile_n * TM_WEIGHTS_TILE_K;
    const double tiles = whole(down * matrices) * whole((double)all.n / kernel->tile_n);
    const int resident = kernel->resident_blocks;
    const double held = larger(tm_clusters_held(properties, plan->splits, resident), 1), waves = whole(tiles / held);
    const int64_t last_blocks = (int64_t)smaller(tiles - (waves - 1) * held, held) * plan->splits;
    const double busiest = (waves - 1) * resident + (double)tm_busiest_share(properties, last_blocks, plan->splits);

    const double multiplying = weights * kernel->tile_m / multiply_adds_per_clock;
    const double decoding = weights / (bits_of(query) == 4 ? nibbles_per_clock : bytes_per_clock) +
                            (query->picks_rows ? gathered_row_clocks * kernel->tile_m : 0);
    const double step = overlapped(busiest * overlapped(multiplying, decoding), waves * least_step_clocks);
    const double finishing =
        finishing_clocks + element_clocks * rows * kernel->tile_n + (plan->splits > 1 ? cluster_clocks : 0);
    const double steps = (double)plan->slice_k / TM_WEIGHTS_TILE_K;
    const double work = steps * step + waves * finishing + (waves - 1) * block_clocks;
    const double bytes = (double)query->k * (double)all.n * (query->b.is_shared ? 1 : matrices) * bits_of(query) / 8;
    return start_seconds + closely_overlapped(work / properties->clock_hz,
                                              bytes / (streaming_share * properties->memory_bytes_per_second));
}

/* What a search may choose from. */
typedef struct {
    const tm_kernel *kernel; /* NULL for any */
    int least_splits, most_splits;
    bool in_cluster, in_turn; /* who may add the slices: a cluster, or one block */
} choices;

static tm_plan plan_of(const tm_query *query, const tm_kernel *kernel, int splits, bool in_turn) {
    tm_plan plan = {.kernel = kernel,
                    .recipe = tm_recipe_of(kernel->scheme, query->a_type),
                    .a = {!query->a.k_major || !query->a.has_vectors, true, .is_shared = query->a.is_shared},
                    .b = {.k_major = true, .is_shared = query->b.is_shared},
                    .cluster_m = 1,
                    .cluster_n = 1};
    tm_set_splits(query, &plan, splits);
    if (in_turn) {
        plan.slices_in_turn = plan.splits;
        tm_set_splits(query, &plan, 1);
    }
    plan.reduces_in_cluster = plan.splits > 1;
    plan.writes_partials = false;
    return plan;
}

static tm_plan search(const tm_query *query, const tm_device_properties *properties, choices from) {
    tm_plan best = {0};
    for (const tm_kernel *kernel = tm_kernels + TM_PRICED_KERNEL_COUNT; kernel < tm_kernels + tm_kernel_count;
         kernel++) {
        if (kernel->family != TM_FAMILY_weights || !tm_takes_type(kernel, query->a_type) ||
            (from.kernel && kernel != from.kernel))
            continue;
        const bool in_turn =
            from.in_turn && TM_WEIGHTS_ADDS_SLICES(kernel->tile_m, kernel->tile_n, kernel->resident_blocks);
        for (int splits = from.least_splits; splits <= from.most_splits; splits++)
            for (int way = in_turn && !from.in_cluster; way <= in_turn; way++) {
                tm_plan plan = plan_of(query, kernel, splits, way);
                plan.seconds = seconds_of(query, properties, &plan);
                if (!best.kernel || plan.seconds < best.seconds) best = plan;
            }
    }
    return best;
}

/* From n and k alone: those that lose least, over few rows and many. */
static int invariant_splits(const tm_query *query, const tm_device_properties *properties, int most) {
    static const int64_t heights[] = {16, 64, 256, 4096};
    tm_query typical = *query;
    typical.b.is_shared = true;
    int best = 1;
    double least = INFINITY;
    for (int splits = 1; splits <= most; splits++) {
        double product = 1;
        for (int i = 0; i < TM_COUNT(heights); i++) {
            typical.whole = (tm_extent){heights[i], query->whole.n, 1};
            product *= search(&typical, properties, (choices){NULL, splits, splits, true, true}).seconds;
        }
        if (product < least) least = product, best = splits;
    }
    return best;
}

/* The bits depend on the slices of k alone: not on the tile, nor on who adds them. */
tm_plan tm_search_weights(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced) {
    const int most = (int)tm_max(tm_min(TM_MAX_CLUSTER_SPLITS, properties->most_cluster_blocks), 1);
    choices from = {forced ? forced->kernel : NULL, 1, most, .in_cluster = true};
    if (forced && forced->splits) {
        from.least_splits = from.most_splits = (int)tm_min(forced->splits, most);
        from.in_cluster = forced->reduces_in_cluster;
        from.in_turn = !forced->reduces_in_cluster;
    } else if (query->batch_invariant) {
        from.least_splits = from.most_splits = query->grouping ? 1 : invariant_splits(query, properties, most);
        from.in_turn = true;
    }
    return search(query, properties, from);
}
