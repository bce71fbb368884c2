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
    return rows * (starts_on_lines ? 1 : 1.22);
}

static bool shares_loads(const tm_plan *plan) { return plan->cluster_m * plan->cluster_n > 1; }

/* `load` is the part of the chip that is busy; `resident` the blocks that share a multiprocessor. */
static double step_clocks(const tm_plan *plan, const tm_sizes *s, double load, double resident) {
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double loads = recipe->record == TM_RECORD_DIGITS ? recipe->products : recipe->planes;
    const double a = cache_lines(s, plan->a, s->m, kernel->tile_m), b = cache_lines(s, plan->b, s->n, kernel->tile_n);
    const double throttle = 1 + 0.069 * load * load; /* a busy chip lowers its clock */
    const double multicast = 0.63;                   /* it saves less than half */
    const double requests = a * (plan->cluster_n > 1 ? multicast : 1) + b * (plan->cluster_m > 1 ? multicast : 1);

    const double arithmetic = resident * recipe->products * throttle * (kernel->tile_m * kernel->tile_n / 32.0 + 8);
    const double delivery = resident * loads * (0.69 * (kernel->tile_m + kernel->tile_n) + 1.05 * (a + b));
    const double request_clocks = kernel->tile_m == 64 && kernel->resident_blocks == 1 ? 4 : 3;
    const double from_l2 = resident * loads * request_clocks * load * requests;
    if (recipe->scheme == TM_SCHEME_f32) { /* the splitters compete with wgmma for shared memory */
        const double boxes = whole(smaller(kernel->tile_m, s->m) / 32) + whole(smaller(kernel->tile_n, s->n) / 32);
        return overlapped(0.35 * arithmetic + 160 * boxes, 810 + 97 * boxes, delivery, from_l2);
    }
    const int stages_in_flight = kernel->shared_bytes / TM_HOPPER_STAGE_BYTES(kernel->tile_m, kernel->tile_n) - 1;
    const double latency = loads * (740 + 580 * load) / stages_in_flight;
    return overlapped(arithmetic, delivery, from_l2, latency) + (shares_loads(plan) ? 6.5 : 0);
}

static double store_clocks(const tm_plan *plan, const tm_sizes *s, double resident) {
    const double rows = smaller(plan->kernel->tile_m, s->m), cols = smaller(plan->kernel->tile_n, s->n);
    if (plan->gathers) return 1400 + 0.33 * rows * plan->kernel->tile_n;
    const double chunks = plan->recipe->groups * whole(cols * s->out_bytes / 128);
    const bool by_hand = !plan->combines && (int64_t)(s->n * s->out_bytes) % 16 != 0;
    return chunks * (by_hand ? resident * (51 * smaller(rows, 16) + 5.5 * rows) : 340 + 3.2 * rows);
}

/* Operands that outgrow L2 come from memory again: for later waves, and for each pass over a plane of digits. */
static double rereading_seconds(const tm_facts *facts, const tm_plan *plan, const tm_sizes *s, double waves) {
    const tm_recipe *recipe = plan->recipe;
    const double line_bytes = s->k * s->plane_bytes * recipe->planes, l2_bytes = (double)facts->l2_bytes;
    const double bytes = (s->m + s->n) * s->batch * line_bytes;
    double times = smaller(s->m, s->n) * line_bytes > l2_bytes / 2 ? 0.34 * (waves - 1) / waves : 0;
    if (recipe->record == TM_RECORD_DIGITS && bytes / whole(waves / plan->splits) > l2_bytes)
        times += 1.08 * ((double)recipe->products / recipe->planes - 1);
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
    const double turns = whole(s->units / places_for(facts, plan)), waves = whole(turns / kernel->resident_blocks);
    const double resident = larger(turns / waves, kernel->resident_blocks > 1 ? 1.41 : 1);
    const double load = s->units / turns / facts->multiprocessors;

    const double loop = (double)plan->run_k / kernel->tile_k * step_clocks(plan, s, load, resident);
    const double store = store_clocks(plan, s, resident);
    const double exposed = plan->recipe->record >= TM_RECORD_UNSPLIT || plan->gathers ? store : 0.7 * store;
    const double unscaling = plan->recipe->record == TM_RECORD_SCALES ? 18 * kernel->tile_n : 0;
    const double tile = 620 + unscaling + exposed + overlapped(loop, store - exposed, 0, 0);
    const double work_seconds = (waves * tile - exposed) / facts->clock_hz;

    /* Few blocks, or blocks out of step, use memory less well. */
    const double waste = (shares_loads(plan) ? 1 : 1.015) + 0.1 * (1 - load);
    const double traffic_seconds =
        waste * (tm_traffic_seconds(facts, plan, s) + rereading_seconds(facts, plan, s, waves));
    const double start_seconds = 1.44e-6 + 0.46e-6 * load + (plan->gathers ? 2e-6 * (waves - 1) : 0);
    return start_seconds + overlapped(work_seconds, traffic_seconds, 0, 0) + 1.12 * store / facts->clock_hz;
}
