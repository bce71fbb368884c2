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
    const double box = 128 / s->plane_bytes;
    const bool is_padded = route.prepared && inner_bytes >= 1024;
    const bool starts_on_lines =
        (is_padded || inner_bytes <= 128 || (int64_t)inner_bytes % 128 == 0) && (route.along_k || tile_lines % 64 == 0);
    const double rows =
        route.along_k ? smaller(tile_lines, lines) : whole(smaller(tile_lines, lines) / box) * smaller(box, s->k);
    return rows * (starts_on_lines ? 1 : P(10, 1.25));
}

static double step_clocks(const tm_plan *plan, const tm_sizes *s, double load, double resident) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double loads = recipe->record == TM_RECORD_DIGITS ? recipe->products : recipe->planes;
    const double a = cache_lines(s, plan->a, s->m, kernel->tile_m), b = cache_lines(s, plan->b, s->n, kernel->tile_n);
    const int stages = kernel->shared_bytes / TM_HOPPER_STAGE_BYTES(kernel->tile_m, kernel->tile_n) - 1;
    const double throttle = 1 + P(12, 0.046) * load * load; /* a busy chip lowers its clock */
    const double arithmetic = resident * recipe->products * throttle *
                              (kernel->tile_m * kernel->tile_n / 32.0 + (kernel->tile_m == 64 ? P(13, 23) : P(14, 32)));
    const double delivery =
        resident * loads * (P(15, 0.8) * (kernel->tile_m + kernel->tile_n) + P(16, 1.03) * (a + b));
    const double from_l2 = resident * loads * P(17, 2.9) * load * (a / plan->cluster_n + b / plan->cluster_m);
    const double latency = loads * P(19, 360) / stages;
    if (recipe->scheme ==
        TM_SCHEME_f32) { /* half the k of other steps, and the splitters share shared memory with wgmma */
        const double boxes = whole(smaller(kernel->tile_m, s->m) / 32) + whole(smaller(kernel->tile_n, s->n) / 32);
        return overlapped(P(41, 0.42) * arithmetic + P(42, 190) * boxes, P(43, 640) + P(44, 150) * boxes, delivery,
                          from_l2);
    }
    return overlapped(arithmetic, delivery, from_l2, latency);
}

/* Operands that outgrow L2 come from memory again: for later waves, and for each pass over a plane of digits. */
static double rereading_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s, double waves) {
    const tm_recipe *recipe = plan->recipe;
    const double line_bytes = s->k * s->plane_bytes * recipe->planes, l2_bytes = (double)facts->l2_bytes;
    const double bytes = (s->m + s->n) * s->batch * line_bytes;
    double times = smaller(s->m, s->n) * line_bytes > l2_bytes / 2 ? P(20, 0.33) * (waves - 1) / waves : 0;
    if (recipe->record == TM_RECORD_DIGITS && bytes / waves > l2_bytes)
        times += P(37, 1.18) * ((double)recipe->products / recipe->planes - 1);
    return times * bytes / facts->memory_bytes_per_second;
}

/* The multiprocessors that can work at once. A cluster lies within a group of up to 18, and a chip's groups vary. */
static double places_for(const tm_facts *facts, const tm_plan *plan) {
    if (!plan->gathers || plan->splits == 2) return facts->multiprocessors;
    const int clusters = facts->multiprocessors / 18 * (16 / plan->splits) + 8 / plan->splits;
    return clusters * plan->splits;
}

double tm_hopper_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double turns = whole(s->units / places_for(facts, plan)), waves = whole(turns / kernel->resident_blocks);
    const double resident = larger(turns / waves, kernel->resident_blocks > 1 ? P(21, 1.41) : 1);
    const double load = s->units / turns / facts->multiprocessors;

    const double rows = smaller(kernel->tile_m, s->m), cols = smaller(kernel->tile_n, s->n);
    const bool by_hand = !plan->combines && (int64_t)(s->n * s->out_bytes) % 16 != 0;
    const double chunks = recipe->groups * whole(cols * s->out_bytes / 128);
    const double store = plan->gathers ? P(22, 1600) + P(24, 0.38) * rows * kernel->tile_n
                                       : chunks * (by_hand ? P(25, 64) * smaller(rows, 16) + P(26, 7.2) * rows
                                                           : P(27, 370) + P(28, 3.6) * rows);
    const double steps = (double)plan->run_k / kernel->tile_k, loop = steps * step_clocks(plan, s, load, resident);
    const double exposed = recipe->record >= TM_RECORD_UNSPLIT || plan->gathers ? 1 : P(30, 0.67);
    const double tile = P(31, 450) + exposed * store + overlapped(loop, (1 - exposed) * store, 0, 0);
    const double work = (waves * tile + (1 - exposed) * store) / facts->clock_hz;
    const double traffic = P(32, 1.05) * tm_traffic_seconds(facts, plan, s) + rereading_seconds(facts, plan, s, waves);
    const double start = 1e-6 * (P(33, 1.48) + P(35, 0.74) * load + (plan->gathers ? P(36, 1.92) * (waves - 1) : 0));
    return start + overlapped(work, traffic, 0, 0);
}
