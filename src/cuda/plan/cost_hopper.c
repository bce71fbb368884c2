/* The modelled time of the Hopper kernel, in clocks unless named otherwise. A step is 128 bytes of k. */
#include <math.h>

#include "cuda/abi/variants.h"
#include "cuda/plan/cost.h"

/* What the model misses of each tile: a factor on its steps, microseconds at the start, and a factor on its traffic. */
typedef struct {
    int tile_m, tile_n, resident_blocks;
    double step, start, traffic;
} tile_costs;

static const tile_costs *costs_of(const tm_kernel *kernel) {
    /* clang-format off */
    static const tile_costs tiles[] = {
        {128, 256, 1, 0.962, 2.15, 0.929}, {128, 224, 1, 0.935, 1.99, 0.956}, {128, 192, 1, 0.913, 1.42, 0.948},
        {128, 176, 1, 0.882, 1.57, 0.971}, {128, 160, 1, 0.884, 1.50, 0.971}, {128, 144, 1, 0.879, 1.31, 0.952},
        {128, 128, 1, 0.904, 1.44, 0.939}, {128, 112, 1, 0.875, 1.30, 0.939}, {128, 96, 1, 0.871, 1.23, 0.953},
        {128, 64, 1, 0.802, 1.146, 0.942}, {64, 192, 1, 0.816, 1.193, 0.960}, {64, 128, 1, 0.802, 1.193, 0.925},
        {64, 96, 1, 0.802, 0.962, 0.902}, {64, 64, 2, 0.860, 1.032, 0.919}, {64, 64, 1, 0.802, 0.945, 0.883}};
    /* clang-format on */
    const tile_costs *tile = tiles;
    while (tile < tiles + TM_COUNT(tiles) - 1 && (tile->tile_m != kernel->tile_m || tile->tile_n != kernel->tile_n ||
                                                  tile->resident_blocks != kernel->resident_blocks))
        tile++;
    return tile;
}

/* The longest of some things that overlap, though not perfectly. */
static double overlapped(double a, double b, double c, double d) {
    return sqrt(sqrt(a * a * a * a + b * b * b * b + c * c * c * c + d * d * d * d));
}

/* The rows of 128 bytes that one operand's tile has in a step. */
static double rows_of_step(const tm_sizes *s, tm_route route, double tile_mn) {
    const double box = 128 / s->plane_bytes;
    return route.k_major ? tile_mn : whole(tile_mn / box) * smaller(box, s->k);
}

/* The part of those rows that touch a second cache line. TMA is as slow at filling up short ones. */
static double straddling(const tm_sizes *s, tm_route route, double mn_size, int tile_mn) {
    const double inner_bytes = (route.k_major ? s->k : mn_size) * s->plane_bytes;
    if (inner_bytes < 128 && !route.by_cp_async) return (int64_t)inner_bytes % 32 != 0 ? 3.98 : 1.047;
    const bool is_padded = route.packed && inner_bytes >= 1024;
    if (is_padded || (int64_t)inner_bytes % 128 == 0)
        return route.k_major || tile_mn % 64 == 0 ? 0 : tile_mn % 32 == 0 ? 0.332 : 0.615;
    return (int64_t)inner_bytes % 32 != 0 ? 1 : (int64_t)inner_bytes % 64 != 0 ? 0.371 : 0.316;
}

static bool shares_loads(const tm_plan *plan) { return plan->cluster_m * plan->cluster_n > 1; }

/* The blocks of a wave that read the same rows of an operand, which has `own` tiles to the other's `other`.
 * Here and below, `load` is the part of the chip that is busy. */
static double readers_of(const tm_plan *plan, double own, double other, double load) {
    return smaller(other, larger(11.8, 128 * load / own)) * (plan->reduces_in_cluster ? 0.360 : 1);
}

/* What L2 is asked for. Multicasts save requests, and so do blocks whose requests for a row merge. */
static double requests_of(double rows, double straddling, int multicast_width, double readers) {
    const double saving = multicast_width == 1   ? 0.984 + 0.051 * readers
                          : multicast_width == 2 ? 2.09 + 0.031 * readers
                                                 : 8.35 + 0.587 * readers;
    return rows * (1 + 0.603 * straddling) / saving;
}

/* The clusters that ask L2 for the same rows at once, and are served in turn. */
static double most_readers(const tm_plan *plan, const tm_sizes *s, double load) {
    const double of_a = smaller(s->n / s->cols, 128 * load) / plan->cluster_n;
    return larger(of_a, smaller(s->m / s->rows, 128 * load) / plan->cluster_m);
}

/* `resident` is the blocks that share a multiprocessor. */
static double step_clocks(const tm_plan *plan, const tm_sizes *s, double load, double resident) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double loads = recipe->meta == TM_META_DIGITS ? recipe->products : recipe->planes;
    const double a_rows = rows_of_step(s, plan->a, s->rows), b_rows = rows_of_step(s, plan->b, s->cols);
    const double a_straddling = straddling(s, plan->a, s->m, kernel->tile_m);
    const double b_straddling = straddling(s, plan->b, s->n, kernel->tile_n);
    const double a = a_rows * (1 + 1.50 * a_straddling), b = b_rows * (1 + 1.46 * b_straddling);
    const double down = whole(s->m / s->rows), across = whole(s->n / s->cols);
    const double requests = requests_of(a_rows, a_straddling, plan->cluster_n, readers_of(plan, down, across, load)) +
                            requests_of(b_rows, b_straddling, plan->cluster_m, readers_of(plan, across, down, load));
    const double a_words = plan->a.by_cp_async ? a : 0, b_words = plan->b.by_cp_async ? b : 0;
    const double copying =
        resident * (4.41 * larger(a_words, b_words) * 64 / kernel->tile_m + 0.473 * (a_words + b_words));

    const double throttle = 1 + 0.012 * load * load; /* a busy chip lowers its clock */
    const double arithmetic = resident * recipe->products * throttle * (kernel->tile_m * kernel->tile_n / 32.0 + 37);
    const double stages = 1 + 0.712 * (loads - 1); /* further planes overlap the first */
    const double delivery = resident * stages * (0.818 * (kernel->tile_m + kernel->tile_n) + 0.435 * (a + b));
    const double from_l2 = loads * (resident * 3.33 * (0.463 + load) * requests + 0.746 * most_readers(plan, s, load));
    if (recipe->scheme == TM_SCHEME_f32) { /* the splitters compete with wgmma for shared memory */
        const double boxes = whole(s->rows / 32) + whole(s->cols / 32);
        return overlapped(0.625 * arithmetic + 25.4 * boxes, 992 + 6.89 * kernel->tile_m + 36 * boxes + 1.37 * copying,
                          delivery + 0.888 * copying, from_l2);
    }
    const int stages_in_flight = kernel->shared_bytes / TM_HOPPER_STAGE_BYTES(kernel->tile_m, kernel->tile_n) - 1;
    const double latency = stages * (428 + 1151 * s->cold + 179 * load) / stages_in_flight;
    const double throughput = sqrt(overlapped(arithmetic * arithmetic, from_l2 * from_l2, 0, 0));
    /* A cluster waits for its slowest block. */
    const double coupling = shares_loads(plan) ? loads * (40 + 4.99 * plan->cluster_m * plan->cluster_n) : 0;
    return (loads > 1 ? 1.007 : costs_of(kernel)->step) * overlapped(throughput, delivery + copying, latency, 0) +
           coupling + 0.284 * copying;
}

static double store_clocks(const tm_plan *plan, const tm_sizes *s, double resident) {
    if (plan->reduces_in_cluster)
        return 2114 + 15.3 * plan->splits + s->rows * (0.368 * plan->kernel->tile_n + 0.115 * s->cols);
    const double chunks = plan->recipe->groups * whole(s->cols * s->out_bytes / 128), warp_rows = smaller(s->rows, 16);
    if (plan->overlap_cols) return chunks * resident * (1 + 344 / s->n) * (62 * warp_rows + 0.374 * s->rows);
    if (s->d_alignment < 16) return chunks * resident * (53 * warp_rows + 4.71 * s->rows);
    return chunks * (259 + 1.70 * s->rows);
}

/* Operands that outgrow L2 come from memory again: for later waves, and for each pass over a plane of digits. */
static double rereading_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s,
                                double waves) {
    const tm_recipe *recipe = plan->recipe;
    const double k_bytes = s->k * s->plane_bytes * recipe->planes, l2_bytes = (double)properties->l2_bytes;
    const double bytes = (s->m + s->n) * s->batch * k_bytes;
    double times = smaller(s->m, s->n) * k_bytes > l2_bytes / 2 ? 0.163 * (waves - 1) / waves : 0;
    if (recipe->meta == TM_META_DIGITS && bytes / whole(waves / plan->splits) > l2_bytes)
        times += 1.21 * ((double)recipe->products / recipe->planes - 1);
    return times * bytes / properties->memory_bytes_per_second;
}

/* The multiprocessors that can work at once. */
static double places_for(const tm_device_properties *properties, const tm_plan *plan) {
    const int blocks = plan->reduces_in_cluster ? plan->splits : plan->cluster_m * plan->cluster_n;
    return larger((double)tm_clusters_held(properties, blocks, 1), 1) * blocks;
}

/* Few blocks, or blocks out of step, use memory less well. So do short, unaligned pieces of the larger operand. */
static double traffic_waste(const tm_plan *plan, const tm_sizes *s, double load) {
    const tm_route route = s->m > s->n ? plan->a : plan->b;
    const int mn_size = s->m > s->n ? plan->kernel->tile_m : plan->kernel->tile_n;
    const double pieces =
        route.k_major ? 0 : (0.268 + 12.0 * straddling(s, route, larger(s->m, s->n), mn_size)) / mn_size;
    return costs_of(plan->kernel)->traffic + pieces + (shares_loads(plan) ? 0 : 0.047) + 0.186 * (1 - load);
}

static double start_seconds(const tm_plan *plan, const tm_sizes *s, double load, double waves) {
    const double clusters = plan->reduces_in_cluster ? 0.576 * (waves - 1) + 0.005 * load * load * plan->splits
                                                     : 0.487 * ((plan->cluster_m > 1) + (plan->cluster_n > 1));
    return 1e-6 * (costs_of(plan->kernel)->start + s->cold * (0.201 + 0.008 * most_readers(plan, s, load)) +
                   clusters * (0.099 + 0.806 * load));
}

/* A last step costs less if k ends inside it. */
static double steps_of(const tm_plan *plan, const tm_sizes *s) {
    const double slice_k = (double)plan->slice_k, lacking = larger(slice_k - s->k / plan->splits, 0);
    return (slice_k - (tm_skips_k_steps(plan) ? 0.162 * lacking : 0)) / plan->kernel->tile_k;
}

double tm_hopper_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const double turns = whole(s->work_tiles / places_for(properties, plan)),
                 waves = whole(turns / kernel->resident_blocks);
    const double resident = larger(turns / waves, kernel->resident_blocks > 1 ? 1.101 : 1);
    /* The other units only fill up clusters. */
    const double tiles = whole(s->m / s->rows) * whole(s->n / s->cols) * s->batch * plan->splits;
    const double load = (tiles + 0.709 * (s->work_tiles - tiles)) / turns / properties->multiprocessors;

    const double loop = steps_of(plan, s) * step_clocks(plan, s, load, resident);
    const double store = store_clocks(plan, s, resident);
    const double unscaling = plan->recipe->meta == TM_META_SCALES ? 26.6 * kernel->tile_n : 0;
    const double work = (waves * (1064 + loop + unscaling + store) - store) / properties->clock_hz;

    const double traffic = tm_traffic_seconds(properties, plan, s) + rereading_seconds(properties, plan, s, waves);
    return start_seconds(plan, s, load, waves) + overlapped(work, traffic_waste(plan, s, load) * traffic, 0, 0) +
           0.717 * store / properties->clock_hz;
}
