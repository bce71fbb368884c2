/* The modelled time of the portable tensor-core kernel, in clocks unless named otherwise. */
#include <math.h>

#include "cuda/plan/cost.h"

/* The longer of two things that overlap, though not perfectly. */
static double blended(double a, double b) { return sqrt(sqrt(a * a * a * a + b * b * b * b)); }

/* The sectors of one operand that a block asks for in a step, with a charge for each row. */
static double step_sectors(const tm_plan *plan, const tm_sizes *s, tm_route route, double mn_size) {
    const double k = smaller(plan->kernel->tile_k, s->k), row_bytes = (route.k_major ? k : mn_size) * s->plane_bytes;
    return (route.k_major ? mn_size : k) * (row_bytes / 32 + 0.687);
}

/* One step of the blocks that share a multiprocessor. */
static double step_clocks(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s,
                          double resident) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double loads = recipe->meta == TM_META_DIGITS ? recipe->products : recipe->planes;
    const double alone = (double)kernel->tile_m * kernel->tile_n * kernel->tile_k /
                         (tm_multiply_adds_per_clock(properties, plan, s) * kernel->efficiency);
    const double sectors = step_sectors(plan, s, plan->a, smaller(kernel->tile_m, s->m)) +
                           step_sectors(plan, s, plan->b, smaller(kernel->tile_n, s->n));
    const double busy = smaller(s->work_tiles / properties->multiprocessors, resident);
    const double arithmetic =
        0.931 * alone * larger(resident, kernel->threads < 256 ? 1.95 : 1); /* four warps leave gaps */
    const double waits = (recipe->meta == TM_META_DIGITS ? loads : 1) * 520 + loads * sectors * (0.216 + 0.704 * busy);
    return blended(arithmetic, waits);
}

/* Nothing hides a block's start and its stores, except the other blocks of its multiprocessor. */
static double ends_clocks(const tm_plan *plan, const tm_sizes *s, double resident) {
    const tm_recipe *recipe = plan->recipe;
    const double rows = smaller(plan->kernel->tile_m, s->m), cols = smaller(plan->kernel->tile_n, s->n);
    const bool by_rows = cols < 64 || (!plan->writes_partials && (int64_t)(s->n * s->out_bytes) % 16 != 0);
    const double fragments = whole(smaller(rows, plan->kernel->tile_m / 2.0) / 16);
    const double store =
        fragments * (by_rows ? 563 : 540) + resident * rows * cols * (s->out_bytes * 0.016 + (by_rows ? 0.093 : 0));
    const double passes = recipe->meta == TM_META_DIGITS ? recipe->products : 1;
    return recipe->groups * (411 + store) + passes * 655;
}

double tm_mma_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const double turns = whole(s->work_tiles / properties->multiprocessors),
                 waves = whole(turns / plan->kernel->resident_blocks);
    const double resident = turns / waves, steps = (double)plan->slice_k / plan->kernel->tile_k;
    const double work = waves * (steps * step_clocks(properties, plan, s, resident) + ends_clocks(plan, s, resident));
    return 1e-6 * 4.91 + blended(work / properties->clock_hz, 0.753 * tm_traffic_seconds(properties, plan, s));
}
