/* The modelled time of a product by residues. Its planes are a batch of int8 products, which the fitted model prices.
 * The passes around them stream memory, at a share of its bandwidth that was measured on an H100. */
#include "cuda/plan/cost.h"
#include "cuda/plan/residues.h"
#include "cuda/plan/search.h"

static const double streaming_share = 0.8;
static const double launch_seconds = 3e-6;
enum { SLICE_LAUNCHES = 4, PANEL_LAUNCHES = 3 };

/* A block of the modular kernel takes this for a square of k, and more for each row of its tile; or else waits. */
static const double modular_step_clocks = 620, modular_row_clocks = 46, modular_latency_clocks = 1700;

double tm_least_residue_seconds(void) { return (SLICE_LAUNCHES + PANEL_LAUNCHES) * launch_seconds; }

/* A panel also loses about half a wave of tiles, and the empty parts of those at its edges. */
double tm_residue_overhead_seconds(const tm_query *query, const tm_device_properties *properties, const tm_plan *plan) {
    const tm_extent all = query->part, panel = plan->panel;
    const tm_kernel *kernel = plan->kernel;
    const double k = (double)tm_min(plan->slice_k, query->k), planes = plan->residue_planes;
    const double bytes = tm_types[query->a_type].bytes, panels = (double)tm_panel_count(all, panel);
    const double a = (double)all.m * k * (double)(plan->a.is_shared ? 1 : all.batch);
    const double b = (double)all.n * k * (double)(plan->b.is_shared ? 1 : all.batch);
    const double down = (double)tm_divide_up(all.m, panel.m), across = (double)tm_divide_up(all.n, panel.n);
    const double packed = a + b * (1 + (down - 1) * (across - 1) / across);
    const double d_bytes = tm_types[query->d_type].bytes * (plan->splits > 1 ? 2 : 1);
    const double traffic =
        (a + b) * bytes + packed * (bytes + planes) +
        (double)all.m * (double)all.n * (double)all.batch * (larger(planes, TM_WHOLE_SUM_PLANES) + d_bytes);
    const double empty_tiles = planes * (double)panel.batch *
                               (whole((double)panel.m / kernel->tile_m) * whole((double)panel.n / kernel->tile_n) -
                                (double)panel.m * (double)panel.n / (kernel->tile_m * kernel->tile_n));
    const double tile_seconds = k * kernel->tile_m * kernel->tile_n /
                                (tm_multiply_adds_per_clock(properties, kernel, plan->recipe) * properties->clock_hz);
    const double launches = (SLICE_LAUNCHES + PANEL_LAUNCHES * panels) * (tm_is_integer(query->a_type) ? 1 : 1.75);
    return traffic / (streaming_share * properties->memory_bytes_per_second) + launches * launch_seconds +
           panels * tile_seconds * (0.5 + empty_tiles / properties->multiprocessors);
}

void tm_price_residues(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced,
                       tm_plan *plan) {
    const tm_source planes = {.k_major = true, .is_dense = true, .is_word_aligned = true, .has_vectors = true};
    const tm_extent panel = plan->panel, batched = {panel.m, panel.n, panel.batch * plan->residue_planes};
    const tm_query bytes = {.whole = batched,
                            .part = batched,
                            .k = plan->slice_k,
                            .a = planes,
                            .b = planes,
                            .a_type = TILEMM_U8,
                            .d_type = TILEMM_U8,
                            .is_plain = true,
                            .d_is_dense = true,
                            .d_has_vectors = true};
    tm_forcing like = *forced;
    like.kernel = &tm_kernels[plan->kernel->family == TM_FAMILY_hopper ? TM_KERNEL_hopper_int8_128x256
                                                                       : TM_KERNEL_mma_int8_128x128x64];
    like.splits = 1;
    like.reduces_in_cluster = false;
    like.overlaps = 0;
    const tm_plan product = tm_search_kernel(&bytes, properties, &like, NULL);
    plan->cluster_m = product.cluster_m;
    plan->cluster_n = product.cluster_n;
    plan->raster_rows = product.raster_rows;
    plan->rasters_along_n = product.rasters_along_n;
    const tm_extent all = query->part;
    const double panels =
        (double)all.m / (double)panel.m * ((double)all.n / (double)panel.n) * ((double)all.batch / (double)panel.batch);
    plan->seconds = plan->splits * (panels * product.seconds + tm_residue_overhead_seconds(query, properties, plan));
}

double tm_modular_seconds(const tm_query *query, const tm_device_properties *properties) {
    const tm_extent all = query->part;
    const double tiles =
        whole((double)all.m / TM_MODULAR_SIDE) * whole((double)all.n / TM_MODULAR_SIDE) * (double)all.batch;
    const double block_clocks = modular_step_clocks + modular_row_clocks * smaller((double)all.m, TM_MODULAR_SIDE);
    const double step_clocks =
        larger(whole(tiles / properties->multiprocessors) * block_clocks, modular_latency_clocks);
    return launch_seconds + whole((double)query->k / TM_MODULAR_SIDE) * step_clocks / properties->clock_hz;
}
