/* The modelled time of the direct kernels. A block's work occupies its multiprocessor; its waits for memory overlap the
 * work of the blocks beside it. Each family's constants were fitted to timings of random shapes on an H100. */
#include <math.h>

#include "cuda/abi/direct_variants.h"
#include "cuda/plan/cost.h"

/* Work, in clocks. */
typedef struct {
    double block, warp, arithmetic; /* the last is a factor */
    /* Loads cost by the separate stretch of memory, and then by the byte in vectors, or else by the element, along k or
     * across it. Each row costs more if k ends inside a step. */
    double stretch, vector_load, k_major_load, mn_major_load, ragged;
    double byte_store, lone_store; /* by the byte, and more for each element outside a vector */
} work_costs;

static const work_costs work_of[] = {
    [TM_FAMILY_FMA] = {0.650, 33, 2.83, 0.018, 0.000, 0.024, 0.002, 1.195, 0.010, 0.064},
    [TM_FAMILY_DMMA] = {1.067, 99, 1.017, 0.002, 0.001, 0.065, 0.049, 6.85, 0.023, 0.013},
    [TM_FAMILY_STRIP] = {0.999, 21.6, 0.095, 0.002, 0.005, 0.110, 0.049, 1.45, 0.068, 0.20},
    [TM_FAMILY_UNALIGNED_MMA] = {150, 87, 1.98, 0.031, 0.004, 0.016, 0.084, 0.063, 0.002, 0.037},
    [TM_FAMILY_UNALIGNED_MMA_TILED] = {63, 189, 0.733, 0.022, 0.007, 0.082, 0.083, 0.279, 0.008, 0.086},
    [TM_FAMILY_SMALL_BATCHED_MMA] = {40, 75, 0.077, 0.071, 0.082, 0.014, 0.063, 1.92, 0.061, 0.183},
    [TM_FAMILY_GEMV_K] = {57, 61, 0.989, 0.212, 0.001, 0.047, 0.246, 0.147, 0.003, 0.010},
    [TM_FAMILY_GEMV_MN] = {50, 12.1, 1.54, 0.963, 0.000, 0.207, 0.035, 0.021, 0.240, 0.907},
    [TM_FAMILY_SMALL_BATCHED] = {37, 51, 0.117, 0.324, 0.051, 0.002, 0.326, 0.235, 0.002, 0.270},
};

typedef struct {
    /* Microseconds at the start: always; if the operands are not in L2; if D is unaligned; and as far as the grid
     * leaves the next kernel no room to start early. */
    double start, cold, unaligned, full;
    double wave, cluster_reduce,
        round;         /* microseconds for each wave of blocks, its gathering, and each tile_k of its k */
    double drain;      /* clocks for each byte that a block stores */
    double crowd;      /* the share of a small grid that lands on one multiprocessor */
    double l2, memory; /* clocks for each byte that all blocks load; a factor on the time of the traffic */
} wait_costs;

static const wait_costs waits_of[] = {
    [TM_FAMILY_FMA] = {0.726, 0.154, 0.293, 0.306, 0.420, 0.140, 0.130, 0.042, 0.000, 0.020, 0.816},
    [TM_FAMILY_DMMA] = {0.420, 0.017, 0.192, 0.392, 0.604, 0.545, 0.281, 0.047, 0.000, 0.023, 0.875},
    [TM_FAMILY_STRIP] = {0.059, 0.100, 0.150, 0.136, 0.162, 0.60, 0.111, 0.005, 0.001, 0.030, 0.928},
    [TM_FAMILY_UNALIGNED_MMA] = {0.298, 0.167, 0.011, 0.292, 0.449, 0.338, 0.925, 0.009, 0.001, 0.079, 1.040},
    [TM_FAMILY_UNALIGNED_MMA_TILED] = {0.078, 0.034, 0.179, 0.334, 0.859, 0.101, 0.858, 0.013, 0.001, 0.076, 0.518},
    [TM_FAMILY_SMALL_BATCHED_MMA] = {0.574, 0.214, 0.007, 0.374, 0.010, 0.60, 0.326, 0.030, 0.005, 0.056, 1.48},
    [TM_FAMILY_GEMV_K] = {0.318, 0.233, 0.010, 0.187, 0.420, 0.705, 0.577, 2.24, 0.012, 0.016, 0.903},
    [TM_FAMILY_GEMV_MN] = {0.416, 0.030, 0.049, 0.291, 0.494, 0.539, 0.439, 0.133, 0.009, 0.002, 1.092},
    [TM_FAMILY_SMALL_BATCHED] = {0.624, 0.048, 0.029, 0.444, 0.010, 0.60, 0.726, 0.144, 0.007, 0.027, 1.41},
};

/* Two times that overlap, but not perfectly. */
static double overlapped(double a, double b) { return sqrt(a * a + b * b); }
static double closely_overlapped(double a, double b) { return sqrt(overlapped(a * a, b * b)); }

static bool has_vectors(tm_route route) { return route.source_vectors || route.packed; }

static bool loads_vectors(const tm_plan *plan, tm_route route) {
    switch (plan->kernel->family) {
    case TM_FAMILY_FMA: return has_vectors(route) && !route.k_major;
    case TM_FAMILY_GEMV_K: return has_vectors(plan->a) && has_vectors(plan->b) && plan->a.k_major && plan->b.k_major;
    default: return has_vectors(route);
    }
}

/* The clocks to load `rows` by `k` elements, in `steps` along k. */
static double load_clocks(const tm_plan *plan, const tm_sizes *s, tm_route route, double mn_size, double k,
                          double steps) {
    const work_costs *costs = &work_of[plan->kernel->family];
    const double alone = route.k_major ? costs->k_major_load : costs->mn_major_load;
    const double each = loads_vectors(plan, route) ? costs->vector_load * s->plane_bytes : alone;
    return mn_size * k * each + (route.k_major ? mn_size * steps : k) * costs->stretch;
}

/* The k that one warp takes at a time. Warps that share out k skip what lies past its end. */
static int warp_k(const tm_kernel *kernel) {
    if (kernel->family == TM_FAMILY_UNALIGNED_MMA) return TM_UNALIGNED_SIDE;
    if (kernel->family == TM_FAMILY_STRIP) return 16;
    const bool is_gemv = kernel->family == TM_FAMILY_GEMV_K || kernel->family == TM_FAMILY_GEMV_MN;
    return is_gemv ? kernel->tile_k * 32 / kernel->threads : kernel->tile_k;
}

static double tiles_of_block(const tm_kernel *kernel) { return larger(kernel->tiles_per_block, 1); }

/* Warps whose warp tiles lie outside D have less to do. */
static double busy_warps(const tm_kernel *kernel, const tm_sizes *s) {
    const double idle =
        kernel->family == TM_FAMILY_UNALIGNED_MMA_TILED ? 1 - s->rows * s->cols / kernel->tile_m / kernel->tile_n : 0;
    return kernel->threads / 32.0 * (1 - 0.220 * idle);
}

static double work_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const work_costs *costs = &work_of[kernel->family];
    const double k = smaller((double)plan->slice_k, s->k), step = warp_k(kernel), steps = whole(k / step);
    const double rate = tm_multiply_adds_per_clock(properties, plan, s) * kernel->efficiency;
    const double arithmetic = steps * step * kernel->tile_m * kernel->tile_n / rate;
    const double loads = load_clocks(plan, s, plan->a, s->rows, k, steps) +
                         load_clocks(plan, s, plan->b, s->cols, k, steps) +
                         (steps * step > k ? costs->ragged * (s->rows + s->cols) : 0);
    const double stores =
        s->rows * s->cols * (s->out_bytes * costs->byte_store + (s->d_alignment < 16 ? costs->lone_store : 0));
    /* Arithmetic that hides behind loads on an H100 is the limit on a chip with less of it. */
    const double per_tile = larger(costs->arithmetic * arithmetic + loads + stores, arithmetic);
    return (tiles_of_block(kernel) * per_tile + costs->block + busy_warps(kernel, s) * costs->warp) /
           properties->clock_hz;
}

/* What a block's time exceeds its work by, if it is alone on its multiprocessor. */
static double wait_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s,
                           double work) {
    const tm_kernel *kernel = plan->kernel;
    const wait_costs *costs = &waits_of[kernel->family];
    const double stored_bytes = tiles_of_block(kernel) * s->rows * s->cols * s->out_bytes;
    /* A multiprocessor has four schedulers, so a block of fewer warps leaves some idle. */
    const double gaps = work * (0.003 + 0.440 * (larger(1, 128.0 / kernel->threads) - 1));
    const double cluster_reduce =
        plan->reduces_in_cluster ? costs->cluster_reduce + 0.014 * plan->splits + 0.001 * stored_bytes / 1024 : 0;
    /* Copies to shared memory run ahead, behind the block's own work. */
    const bool copies_ahead = kernel->family == TM_FAMILY_FMA || kernel->family == TM_FAMILY_DMMA ||
                              kernel->family == TM_FAMILY_UNALIGNED_MMA_TILED;
    const double loading = (double)plan->slice_k / kernel->tile_k * costs->round * 1e-6 * (0.736 + 0.140 * s->cold);
    return gaps + stored_bytes * costs->drain / properties->clock_hz + (costs->wave + cluster_reduce) * 1e-6 +
           (copies_ahead ? overlapped(work, loading) - work : loading);
}

/* The time of the busiest multiprocessor. It has only eight places for blocks of clusters. */
static double busy_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s,
                           double grid) {
    const int cluster = plan->reduces_in_cluster ? plan->splits : 1;
    const int64_t resident = tm_min(plan->kernel->resident_blocks, plan->reduces_in_cluster ? 8 : 32);
    const double waves = whole(grid / larger((double)tm_clusters_held(properties, cluster, resident), 1) / cluster);
    const double share = (double)tm_busiest_share(properties, (int64_t)smaller(grid, 1e15), cluster);
    const double blocks = larger(share, smaller(1 + waits_of[plan->kernel->family].crowd * grid, (double)resident));
    const double work = work_seconds(properties, plan, s), alone = smaller(waves, blocks);
    const double reducing =
        plan->reduces_in_cluster ? blocks * 0.094 * s->rows * s->cols * s->out_bytes / properties->clock_hz : 0;
    return alone * work + reducing +
           overlapped((blocks - alone) * work, waves * wait_seconds(properties, plan, s, work));
}

static double traffic_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const wait_costs *costs = &waits_of[kernel->family];
    const double loaded_bytes =
        s->work_tiles * smaller((double)plan->slice_k, s->k) * s->plane_bytes * (s->rows + s->cols);
    const double from_l2 = loaded_bytes / properties->multiprocessors * costs->l2 / properties->clock_hz;
    /* A block that takes less than 64 bytes from each row of a wide operand wastes part of every burst from memory. */
    const double width = larger(kernel->tile_m, kernel->tile_n);
    const bool is_narrow =
        kernel->family == TM_FAMILY_GEMV_MN && width * s->plane_bytes < 64 && larger(s->m, s->n) > width;
    const double scatter = (is_narrow ? 14.4 : 1) * (plan->splits > 1 ? 1.076 : 1);
    return closely_overlapped(from_l2, scatter * costs->memory * tm_traffic_seconds(properties, plan, s));
}

double tm_direct_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const wait_costs *costs = &waits_of[plan->kernel->family];
    const double grid = whole(s->work_tiles / tiles_of_block(plan->kernel));
    /* Blocks that ask for the same rows, before they are in L2, are served in turn. */
    const double readers = smaller(larger(s->m / s->rows, s->n / s->cols) / properties->multiprocessors, 1.45);
    const double start = costs->start + s->cold * (costs->cold + 0.186 * readers) +
                         (s->d_alignment < 16 ? costs->unaligned : 0) +
                         costs->full * smaller(grid / properties->multiprocessors, 1);
    const double busy = busy_seconds(properties, plan, s, grid), traffic = traffic_seconds(properties, plan, s);
    return start * 1e-6 + closely_overlapped(busy, traffic) + 0.152 * smaller(busy, traffic);
}
