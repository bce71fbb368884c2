/* The modelled time of the direct kernels. A block's work occupies its multiprocessor; its waits for memory overlap the
 * work of the blocks beside it. Each family's constants were fitted to timings of random shapes on an H100. */
#include <math.h>

#include "core/arithmetic.h"
#include "cuda/cost.h"
#include "cuda/kernels/direct_variants.h"

typedef struct {
    /* Waits, in microseconds: once, for each wave of blocks, and for each tile_k of k within a wave. */
    double start, wave, round;
    double alone; /* how much longer a block works with no other to fill its gaps, as a fraction */
    /* Work, in clocks. Loads cost by the byte in vectors, and otherwise by the element, along k or across it. */
    double block, warp, vector_load, along_load, across_load, byte_store, lone_store;
    double memory; /* a factor on the time of the traffic to memory */
} family_costs;

static const family_costs families[] = {
    [TM_FAMILY_FMA] = {1.37, 0.00, 0.08, 0.03, 32, 147, 0.000, 0.037, 0.016, 0.043, 0.067, 1.23},
    [TM_FAMILY_DMMA] = {1.25, 0.01, 0.11, 0.00, 6, 115, 0.001, 0.121, 0.112, 0.051, 0.169, 1.05},
    [TM_FAMILY_PATCH] = {0.54, 0.04, 1.11, 0.00, 120, 95, 0.013, 0.072, 0.113, 0.101, 0.035, 1.17},
    [TM_FAMILY_DOTS] = {0.78, 0.00, 0.48, 0.00, 118, 82, 0.003, 0.065, 0.370, 0.043, 0.022, 0.99},
    [TM_FAMILY_AXPY] = {0.46, 0.37, 0.53, 0.00, 88, 38, 0.007, 0.129, 0.094, 0.497, 0.777, 1.19},
    [TM_FAMILY_TINY] = {0.37, 0.01, 0.56, 2.35, 54, 70, 0.048, 0.013, 0.330, 0.014, 0.146, 1.92},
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

static double load_clocks(const tm_plan *plan, const tm_sizes *s, tm_route route) {
    const family_costs *costs = &families[plan->kernel->family];
    if (loads_vectors(plan, route)) return costs->vector_load * s->plane_bytes;
    return route.along_k ? costs->along_load : costs->across_load;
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
    const double k = smaller((double)plan->run_k, s->k), step = warp_k(kernel);
    const double rate = tm_multiply_adds_per_clock(facts, plan, s) * kernel->efficiency;
    const bool stores_vectors = plan->combines || (int64_t)(s->n * s->out_bytes) % 16 == 0;
    return whole(k / step) * step * kernel->tile_m * kernel->tile_n / rate +
           k * (rows * load_clocks(plan, s, plan->a) + cols * load_clocks(plan, s, plan->b)) +
           rows * cols * (s->out_bytes * costs->byte_store + (stores_vectors ? 0 : costs->lone_store));
}

double tm_direct_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const family_costs *costs = &families[kernel->family];
    const double units = (double)tm_max(kernel->units_per_block, 1), warps = kernel->threads / 32.0;
    const double work = (units * unit_clocks(facts, plan, s) + costs->block + warps * costs->warp) / facts->clock_hz;
    const double blocks = whole(whole(s->units / units) / facts->multiprocessors);
    const double waves = whole(blocks / kernel->resident_blocks), rounds = (double)plan->run_k / kernel->tile_k;
    /* A multiprocessor has four schedulers, so a block of fewer warps leaves some idle. */
    const double gaps = work * ((1 + costs->alone) * larger(1, 4 / warps) - 1);
    const double waits = waves * (gaps + (costs->wave + rounds * costs->round) * 1e-6);
    const double busy = waves * work + overlapped((blocks - waves) * work, waits);
    return costs->start * 1e-6 + closely_overlapped(busy, costs->memory * tm_traffic_seconds(facts, plan, s));
}
