/* The modelled time of the mma.sync kernel, in clocks unless named otherwise. model.h explains the terms. */
#include "cuda/plan/cost.h"

/* The sectors of one operand that a block asks for in a step. */
static double step_sectors(const tm_sizes *s, const tm_plan *plan, tm_route route, double mn_size) {
    const double k = smaller(plan->kernel->tile_k, s->k), row_bytes = (route.k_major ? k : mn_size) * s->plane_bytes;
    return (route.k_major ? mn_size : k) * (row_bytes / TM_SECTOR_BYTES + s->model->mma.row_sectors);
}

/* One step of the blocks that share a multiprocessor. */
static double step_clocks(const tm_sizes *s, const tm_plan *plan, double resident) {
    const tm_mma_terms *terms = &s->model->mma;
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double passes = recipe->has_digits ? recipe->products : 1,
                 loads = recipe->has_digits ? passes : recipe->planes;
    const double alone = (double)kernel->tile_m * kernel->tile_n * kernel->tile_k /
                         tm_multiply_adds_per_clock(s->properties, kernel, recipe);
    const double arithmetic =
        terms->slowness * alone * larger(resident, kernel->threads < 256 ? terms->least_blocks : 1);
    const double sectors = step_sectors(s, plan, plan->a, s->rows) + step_sectors(s, plan, plan->b, s->cols);
    const double busy = smaller(s->work_tiles * s->per_multiprocessor, resident);
    const double waits =
        passes * terms->latency_clocks + loads * sectors * (terms->sector_clocks + terms->busy_sector_clocks * busy);
    return closely_overlapped(s->factors->arithmetic * arithmetic, s->factors->waiting * waits);
}

/* Nothing hides a block's start and its stores, except the other blocks of its multiprocessor. */
static double ends_clocks(const tm_sizes *s, const tm_plan *plan, double resident) {
    const tm_mma_terms *terms = &s->model->mma;
    const bool by_rows = s->cols < 64 || s->d_alignment < 16;
    const double fragments = whole(smaller(s->rows, plan->kernel->tile_m / 2.0) / 16);
    const double each = s->out_bytes * terms->byte_store_clocks + (by_rows ? terms->lone_store_clocks : 0);
    const double store = fragments * terms->fragment_clocks + resident * s->rows * s->cols * each;
    const double passes = plan->recipe->has_digits ? plan->recipe->products : 1;
    return s->factors->moving * (plan->recipe->groups * (terms->tile_clocks + store) + passes * terms->pass_clocks);
}

double tm_mma_seconds(const tm_sizes *s, const tm_plan *plan) {
    const tm_mma_terms *terms = &s->model->mma;
    const double turns = whole(s->work_tiles * s->per_multiprocessor),
                 waves = whole(turns / plan->kernel->resident_blocks);
    const double resident = turns / waves, steps = (double)plan->slice_k / plan->kernel->tile_k;
    const double work = waves * (steps * step_clocks(s, plan, resident) + ends_clocks(s, plan, resident));
    return 1e-6 * s->factors->start * terms->start_us +
           closely_overlapped(work * s->seconds_per_clock, s->factors->traffic * terms->streaming * s->traffic_seconds);
}
