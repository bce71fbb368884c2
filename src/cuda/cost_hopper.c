/* The modelled time of the Hopper engine, in clocks unless named otherwise. A step is 128 bytes of k. */
#include <math.h>

#include "cuda/cost.h"
#include "cuda/kernels/variants.h"

/* The longest of some things that overlap, though not perfectly. */
static double overlapped(double a, double b, double c, double d) {
    return sqrt(sqrt(a * a * a * a + b * b * b * b + c * c * c * c + d * d * d * d));
}

/* The cache lines that one operand's tile touches in a step. Rows that do not start on a line touch two. */
static double cache_lines(const tm_sizes *s, tm_route route, double lines, int tile_lines) {
    const double inner_bytes = (route.along_k ? s->k : lines) * s->plane_bytes;
    const bool is_padded = route.prepared && inner_bytes >= 1024;
    const bool starts_on_lines =
        (is_padded || inner_bytes <= 128 || (int64_t)inner_bytes % 128 == 0) && (route.along_k || tile_lines % 64 == 0);
    const double rows =
        route.along_k ? smaller(tile_lines, lines) : whole(smaller(tile_lines, lines) / 64) * smaller(64, s->k);
    return rows * (starts_on_lines ? 1 : P(10, 1.6));
}

static double step_clocks(const tm_plan *plan, const tm_sizes *s, double load, double resident) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double loads = recipe->record == TM_RECORD_DIGITS ? recipe->products : recipe->planes;
    const double a = cache_lines(s, plan->a, s->m, kernel->tile_m), b = cache_lines(s, plan->b, s->n, kernel->tile_n);
    const int stages = kernel->shared_bytes / TM_HOPPER_STAGE_BYTES(kernel->tile_m, kernel->tile_n) - 1;
    const double throttle = P(11, 0.96) + P(12, 0.13) * load * load; /* a busy chip lowers its clock */
    const double arithmetic = resident * recipe->products * throttle *
                              (kernel->tile_m * kernel->tile_n / 32.0 + (kernel->tile_m == 64 ? P(13, 12) : P(14, 26)));
    const double delivery =
        resident * loads * (P(15, 1.87) * (kernel->tile_m + kernel->tile_n) + P(16, 0.22) * (a + b));
    const double from_l2 = resident * loads * P(17, 2.8) * load * (a / plan->cluster_n + b / plan->cluster_m);
    const double latency = loads * (plan->cluster_m * plan->cluster_n > 1 ? P(18, 960) : P(19, 660)) / stages;
    return overlapped(arithmetic, delivery, from_l2, latency);
}

/* Tiles of a wave share what they read. With two waves or more, operands larger than L2 come from memory again. */
static double rereading_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s, double waves) {
    const double line_bytes = s->k * s->plane_bytes * plan->recipe->planes;
    const double kept = (double)facts->l2_bytes / (smaller(s->m, s->n) * line_bytes + 1);
    return kept < 2 && waves > 1 ? P(20, 0.53) * (waves - 1) / waves * (s->m + s->n) * s->batch * line_bytes /
                                       facts->memory_bytes_per_second
                                 : 0;
}

double tm_hopper_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    /* Clusters of more than two fit only about nine tenths of the multiprocessors. */
    const int places = plan->gathers && plan->splits > 2
                           ? facts->multiprocessors * 10 / 11 / plan->splits * plan->splits
                           : facts->multiprocessors;
    const double turns = whole(s->units / larger(places, 1)), waves = whole(turns / kernel->resident_blocks);
    const double resident = larger(turns / waves, kernel->resident_blocks > 1 ? P(21, 1.26) : 1);
    const double load = s->units / turns / facts->multiprocessors;

    const double rows = smaller(kernel->tile_m, s->m), cols = smaller(kernel->tile_n, s->n);
    const bool by_hand = !plan->combines && (int64_t)(s->n * s->out_bytes) % 16 != 0;
    const double chunks = recipe->groups * whole(cols * s->out_bytes / 128);
    const double store = plan->gathers ? P(22, 1500) + P(23, 12) * plan->splits + P(24, 0.4) * rows * kernel->tile_n
                                       : chunks * (by_hand ? P(25, 25) * smaller(rows, 16) + P(26, 11) * rows
                                                           : P(27, 360) + P(28, 3.8) * rows);
    const double steps = (double)plan->run_k / kernel->tile_k, loop = steps * step_clocks(plan, s, load, resident);
    const double exposed = recipe->record >= TM_RECORD_UNSPLIT || plan->gathers ? P(29, 1.09) : P(30, 0.55);
    const double tile = P(31, 530) + exposed * store + overlapped(loop, (1 - exposed) * store, 0, 0);
    const double work = (waves * tile + (1 - exposed) * store) / facts->clock_hz;
    const double traffic = P(32, 1.1) * tm_traffic_seconds(facts, plan, s) + rereading_seconds(facts, plan, s, waves);
    const double start = 1e-6 * (P(33, 1.29) + (plan->cluster_m * plan->cluster_n > 1 ? P(34, 0.0021) : 0) +
                                 P(35, 1.04) * load + (plan->gathers ? P(36, 1.41) * (waves - 1) : 0));
    return start + overlapped(work, traffic, 0, 0);
}
