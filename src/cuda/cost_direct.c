/* The modelled time of the direct kernels. A block's work occupies its multiprocessor; its waits for memory overlap the
 * work of the blocks beside it. Each family's constants were fitted to timings of random shapes on an H100. */
#include <math.h>

#include "core/arithmetic.h"
#include "cuda/cost.h"
#include "cuda/kernels/direct_variants.h"

typedef struct {
    /* Waits, in microseconds: once; more if the grid leaves the next kernel no room to start early; for each wave of
     * blocks; and for each tile_k of k within a wave. */
    double start, full, wave, round;
    /* Work, in clocks. Loads cost by the separate stretch of memory, and then by the byte in vectors, or else by the
     * element, along k or across it. Stores cost by the byte, and more for each element outside a vector. */
    double block, warp, stretch, vector_load, along_load, across_load, byte_store, lone_store;
    double drain;  /* clocks that a block waits for each byte that it stores */
    double memory; /* a factor on the time of the traffic to memory */
} family_costs;

static const family_costs families[] = {
    [TM_FAMILY_FMA] = {1.07, 0.21, 0.22, 0.21, 2, 140, 0.013, 0.001, 0.052, 0.011, 0.020, 0.175, 0.016, 0.99},
    [TM_FAMILY_DMMA] = {0.10, 0.31, 1.27, 0.22, 1, 55, 0.000, 0.004, 0.110, 0.049, 0.042, 0.202, 0.008, 1.00},
    [TM_FAMILY_PATCH] = {0.48, 0.33, 0.13, 0.93, 93, 90, 0.721, 0.002, 0.027, 0.066, 0.029, 0.065, 0.099, 1.26},
    [TM_FAMILY_PATCHES] = {0.35, 0.31, 0.78, 0.67, 369, 48, 0.022, 0.019, 0.110, 0.139, 0.034, 0.092, 0.028, 1.10},
    [TM_FAMILY_DOTS] = {0.66, 0.23, 0.11, 0.51, 101, 69, 0.163, 0.003, 0.047, 0.308, 0.003, 0.010, 1.151, 0.97},
    [TM_FAMILY_AXPY] = {0.73, 0.27, 0.09, 0.46, 106, 39, 1.076, 0.001, 0.310, 0.055, 0.225, 0.562, 0.667, 1.13},
    [TM_FAMILY_TINY] = {0.88, 0.59, 0.01, 0.55, 35, 22, 0.462, 0.031, 0.002, 0.100, 0.000, 0.477, 0.153, 1.31},
};

/* Two times that overlap, but not perfectly. */
static double overlapped(double a, double b) { return sqrt(a * a + b * b); }
static double closely_overlapped(double a, double b) { return sqrt(overlapped(a * a, b * b)); }

static bool has_vectors(tm_route route) { return route.source_vectors || route.prepared; }

static bool loads_vectors(const tm_plan *plan, tm_route route) {
    switch (plan->kernel->family) {
    case TM_FAMILY_FMA: return has_vectors(route) && !route.along_k;
    case TM_FAMILY_DOTS: return has_vectors(plan->a) && has_vectors(plan->b) && plan->a.along_k && plan->b.along_k;
    default: return has_vectors(route);
    }
}

/* The clocks to load `lines` by `k` elements, in `steps` along k. */
static double load_clocks(const tm_plan *plan, const tm_sizes *s, tm_route route, double lines, double k,
                          double steps) {
    const family_costs *costs = &families[plan->kernel->family];
    const double alone = route.along_k ? costs->along_load : costs->across_load;
    const double each = loads_vectors(plan, route) ? costs->vector_load * s->plane_bytes : alone;
    return lines * k * each + (route.along_k ? lines * steps : k) * costs->stretch;
}

/* The k that one warp takes at a time. Warps that share out k skip what lies past its end. */
static int warp_k(const tm_kernel *kernel) {
    if (kernel->family == TM_FAMILY_PATCH) return TM_PATCH_SIDE;
    const bool is_thin = kernel->family == TM_FAMILY_DOTS || kernel->family == TM_FAMILY_AXPY;
    return is_thin ? kernel->tile_k * 32 / kernel->threads : kernel->tile_k;
}

static double unit_clocks(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const family_costs *costs = &families[kernel->family];
    const double rows = smaller(kernel->tile_m, s->m), cols = smaller(kernel->tile_n, s->n);
    const double k = smaller((double)plan->run_k, s->k), step = warp_k(kernel), steps = whole(k / step);
    const double rate = tm_multiply_adds_per_clock(facts, plan, s) * kernel->efficiency;
    const bool stores_vectors = plan->combines || (int64_t)(s->n * s->out_bytes) % 16 == 0;
    return steps * step * kernel->tile_m * kernel->tile_n / rate + load_clocks(plan, s, plan->a, rows, k, steps) +
           load_clocks(plan, s, plan->b, cols, k, steps) +
           rows * cols * (s->out_bytes * costs->byte_store + (stores_vectors ? 0 : costs->lone_store));
}

double tm_direct_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const family_costs *costs = &families[kernel->family];
    const double units = (double)tm_max(kernel->units_per_block, 1), warps = kernel->threads / 32.0;
    const double work = (units * unit_clocks(facts, plan, s) + costs->block + warps * costs->warp) / facts->clock_hz;
    const double grid = whole(s->units / units), blocks = whole(grid / facts->multiprocessors);
    const double waves = whole(blocks / kernel->resident_blocks), rounds = (double)plan->run_k / kernel->tile_k;
    const double stored = units * smaller(kernel->tile_m, s->m) * smaller(kernel->tile_n, s->n) * s->out_bytes;
    /* A multiprocessor has four schedulers, so a block of fewer warps leaves some idle. */
    const double gaps = work * (larger(1, 4 / warps) - 1) + stored * costs->drain / facts->clock_hz;
    /* Copies to shared memory run ahead, behind the block's own work. */
    const bool copies_ahead =
        kernel->family == TM_FAMILY_FMA || kernel->family == TM_FAMILY_DMMA || kernel->family == TM_FAMILY_PATCHES;
    const double loading = rounds * costs->round * 1e-6;
    const double waits =
        waves * (gaps + costs->wave * 1e-6 + (copies_ahead ? overlapped(work, loading) - work : loading));
    const double busy = waves * work + overlapped((blocks - waves) * work, waits);
    const double start = costs->start + (2 * grid > facts->multiprocessors ? costs->full : 0);
    /* A block that takes less than 64 bytes from each row of a wide operand wastes part of every burst from memory. */
    const double width = larger(kernel->tile_m, kernel->tile_n);
    const bool is_narrow =
        kernel->family == TM_FAMILY_AXPY && width * s->plane_bytes < 64 && larger(s->m, s->n) > width;
    const double traffic = (is_narrow ? 1.45 : 1) * costs->memory * tm_traffic_seconds(facts, plan, s);
    return start * 1e-6 + closely_overlapped(busy, traffic);
}
