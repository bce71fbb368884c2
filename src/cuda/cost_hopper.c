/* The modelled time of the Hopper engine. */
#include "cuda/cost.h"

/* A step is 128 bytes of k. Under a full load of wgmma the chip slows to about 0.8 of its clock. */
double tm_hopper_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double clock = 0.8 * facts->clock_hz, area = (double)kernel->tile_m * kernel->tile_n;
    const double waves = whole(s->units / facts->multiprocessors), busy = smaller(s->units, facts->multiprocessors);
    const double loads = recipe->record == TM_RECORD_DIGITS ? recipe->products : recipe->planes;
    const double a_lines = smaller(kernel->tile_m, s->m), b_lines = smaller(kernel->tile_n, s->n);
    const double arithmetic = recipe->products * (area / 32 + 16);
    const double delivery = loads * (kernel->tile_m + kernel->tile_n) * 128 / 70;
    const double from_l2 =
        loads * (a_lines / plan->cluster_n + b_lines / plan->cluster_m) * 128 * busy / (facts->multiprocessors * 38);
    const double step = larger(arithmetic, larger(delivery, from_l2)) + 0.15 * from_l2;
    const double store = recipe->groups * a_lines * b_lines * s->out_bytes / 40;
    const double loop = step * (double)plan->run_k / kernel->tile_k;
    const double tile = 300 + (recipe->record >= TM_RECORD_UNSPLIT ? loop + store : larger(loop, store));
    const double start = 2e-6 + (plan->gathers ? 0.7e-6 : 0) + (plan->cluster_m * plan->cluster_n > 1 ? 0.4e-6 : 0);
    const double work = waves * tile / clock, traffic = tm_traffic_seconds(facts, plan, s);
    return start + larger(work, traffic) + 0.1 * smaller(work, traffic) + store / clock;
}
