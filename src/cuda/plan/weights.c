/* There are few plans, so all are priced. The terms were set from the times of plans on an H100. */
#include "cuda/plan/weights.h"

#include "cuda/plan/cost.h"
#include "cuda/plan/operands.h"
#include "job/scaling.h"

static const double start_seconds = 4.3e-6, streaming_share = 0.9;
static const double multiply_adds_per_clock = 2120, nibbles_per_clock = 25,
                    bytes_per_clock = 14; /* a multiprocessor's */
static const double step_wait_clocks = 75, block_clocks = 3000, cluster_clocks = 3200, element_clocks = 0.44;

tm_scale_form tm_weights_form_of(const tm_job *job) {
    const tm_scaling *scaling = &job->b_scaling;
    const bool changes = tm_scales_vary_along_k(scaling) || scaling->zero.col_stride;
    if (!tm_is_half(job->a.type) || (changes && scaling->block_cols % (TM_WEIGHTS_STEP_K / 4))) return TM_OTHER_SCALES;
    if (tm_has_nibbles(&job->b)) return TM_WEIGHTS_OF_4_BITS;
    const uint32_t wanted = TM_K_MAJOR | TM_VECTORS;
    return (tm_operand_b(job).flags & wanted) == wanted ? TM_WEIGHTS_OF_8_BITS : TM_OTHER_SCALES;
}

static int bits_of(const tm_query *query) { return query->scale_form == TM_WEIGHTS_OF_4_BITS ? 4 : 8; }

int tm_weights_stages(const tm_query *query, const tm_kernel *kernel) {
    const int stage_bytes = TM_WEIGHTS_STAGE_BYTES(kernel->tile_m, kernel->tile_n, bits_of(query));
    return (int)tm_min(TM_WEIGHTS_RING_BYTES(kernel->resident_blocks) / stage_bytes, TM_WEIGHTS_MOST_STAGES);
}

static double seconds_of(const tm_query *query, const tm_device_properties *properties, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const tm_extent all = query->whole;
    const double rows = (double)tm_min(kernel->tile_m, all.m), weights = kernel->tile_n * TM_WEIGHTS_STEP_K;
    const double tiles =
        whole((double)all.m / kernel->tile_m) * whole((double)all.n / kernel->tile_n) * (double)all.batch;
    const int resident = kernel->resident_blocks;
    const double held = larger(tm_clusters_held(properties, plan->splits, resident), 1), waves = whole(tiles / held);
    const int64_t last_blocks = (int64_t)smaller(tiles - (waves - 1) * held, held) * plan->splits;
    const double busiest = (waves - 1) * resident + (double)tm_busiest_share(properties, last_blocks, plan->splits);

    const double multiplying = weights * kernel->tile_m / multiply_adds_per_clock;
    const double decoding = weights / (bits_of(query) == 4 ? nibbles_per_clock : bytes_per_clock);
    const double step = busiest * overlapped(multiplying, decoding) + waves * step_wait_clocks;
    const double finishing = element_clocks * rows * kernel->tile_n + (plan->splits > 1 ? cluster_clocks : 0);
    const double steps = (double)plan->slice_k / TM_WEIGHTS_STEP_K;
    const double work = steps * step + waves * finishing + (waves - 1) * block_clocks;
    const double bytes =
        (double)query->k * (double)all.n * (query->b.is_shared ? 1 : (double)all.batch) * bits_of(query) / 8;
    return start_seconds + closely_overlapped(work / properties->clock_hz,
                                              bytes / (streaming_share * properties->memory_bytes_per_second));
}

static void try_splits(const tm_query *query, const tm_device_properties *properties, const tm_kernel *kernel,
                       int splits, tm_plan *best) {
    tm_plan plan = {.kernel = kernel,
                    .recipe = tm_recipe_of(kernel->scheme, query->a_type),
                    .a = {!query->a.k_major || !query->a.has_vectors, true, .is_shared = query->a.is_shared},
                    .b = {.k_major = true, .is_shared = query->b.is_shared},
                    .cluster_m = 1,
                    .cluster_n = 1};
    tm_set_splits(query, &plan, splits);
    plan.reduces_in_cluster = plan.splits > 1;
    plan.writes_partials = false;
    plan.seconds = seconds_of(query, properties, &plan);
    if (!best->kernel || plan.seconds < best->seconds) *best = plan;
}

/* `splits` is 0 if they are free. */
static tm_plan search(const tm_query *query, const tm_device_properties *properties, const tm_kernel *only,
                      int splits) {
    const int most = (int)tm_max(tm_min(TM_MAX_CLUSTER_SPLITS, properties->most_cluster_blocks), 1);
    tm_plan best = {0};
    for (const tm_kernel *kernel = tm_kernels + TM_PRICED_KERNEL_COUNT; kernel < tm_kernels + tm_kernel_count;
         kernel++) {
        if (kernel->family != TM_FAMILY_weights || !tm_takes_type(kernel, query->a_type) || (only && kernel != only))
            continue;
        for (int each = 1; each <= most; each++)
            if (!splits || each == tm_min(splits, most)) try_splits(query, properties, kernel, each, &best);
    }
    return best;
}

/* All tiles give the same bits. Batch invariance takes the slices of k that suit a few rows, however many there are. */
tm_plan tm_search_weights(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced) {
    int splits = forced ? forced->splits : 0;
    if (query->batch_invariant && !splits) {
        tm_query typical = *query;
        typical.whole = (tm_extent){64, query->whole.n, 1};
        splits = search(&typical, properties, NULL, 0).splits;
    }
    return search(query, properties, forced ? forced->kernel : NULL, splits);
}
