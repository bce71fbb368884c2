/* The planner's model of time. Each launch costs a latency, plus the longest of its arithmetic, its traffic through L2
 * and its traffic to memory. The constants were fitted on an H100; other chips scale them by their facts. */
#include <math.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/plan.h"

static const double support_launch_seconds = 1.8e-6; /* a short kernel that waits for the one before it */
static const double memory_efficiency = 0.88;

static double larger(double a, double b) { return a > b ? a : b; }
static double smaller(double a, double b) { return a < b ? a : b; }
static double whole(double x) { return x < 1e15 ? (double)(int64_t)(x + 0.999999) : x; } /* rounds up */

static double memory_seconds(const tm_facts *facts, double bytes) {
    return bytes / (memory_efficiency * facts->memory_bytes_per_second);
}

/* Multiply-adds in a clock of one multiprocessor, from the data sheets. `mma` is for 16-bit inputs. */
typedef struct {
    int capability;
    double f32, i32, f64, f64_mma, mma, int8_mma;
} chip_rates;

static const chip_rates *rates_of(const tm_facts *facts) {
    static const chip_rates chips[] = {{75, 64, 64, 2, 2, 512, 1024},      {80, 64, 64, 32, 64, 1024, 2048},
                                       {86, 128, 64, 2, 2, 256, 1024},     {90, 128, 64, 64, 128, 1280, 2560},
                                       {100, 128, 64, 64, 64, 1024, 2048}, {103, 128, 64, 2, 2, 1024, 256},
                                       {120, 128, 64, 2, 2, 256, 1024}};
    int i = TM_COUNT(chips) - 1;
    while (i > 0 && chips[i].capability > facts->capability) i--;
    return &chips[i];
}

/* The whole job as the multiplying kernel sees it. */
typedef struct {
    double m, n, k, batch, a_batch, b_batch;
    double plane_bytes, out_bytes; /* of one element */
    double units;                  /* tiles of all batches and runs of k, clusters filled up */
} sizes;

static sizes sizes_of(const tm_job *job, const tm_plan *plan) {
    const tm_recipe *recipe = plan->recipe;
    sizes s = {.m = (double)job->whole_m,
               .n = (double)job->whole_n * recipe->parts,
               .k = (double)job->k * recipe->parts,
               .batch = (double)job->whole_batch,
               .plane_bytes = tm_types[recipe->plane_type ? recipe->plane_type : recipe->type].bytes,
               .out_bytes =
                   (double)tm_types[plan->combines ? recipe->partial_type : job->d.type].bytes / recipe->parts};
    s.a_batch = plan->a.is_shared ? 1 : s.batch;
    s.b_batch = plan->b.is_shared ? 1 : s.batch;
    s.units = whole(s.m / (plan->kernel->tile_m * plan->cluster_m)) * plan->cluster_m *
              whole(s.n / (plan->kernel->tile_n * plan->cluster_n)) * plan->cluster_n * s.batch * plan->splits;
    return s;
}

/* What was just written, or is about to be read again, partly stays in L2. */
static double scratch_seconds(const tm_facts *facts, double bytes) {
    const double cached = smaller(bytes, 0.3 * (double)facts->l2_bytes);
    return memory_seconds(facts, bytes - 0.4 * cached);
}

static double prepare_seconds(const tm_job *job, const tm_facts *facts, const tm_plan *plan, const sizes *s) {
    const tm_recipe *recipe = plan->recipe;
    if (!plan->a.prepared && !plan->b.prepared) return 0;
    const double a_lines = plan->a.prepared ? s->m * s->a_batch : 0, b_lines = plan->b.prepared ? s->n * s->b_batch : 0;
    const double read = (a_lines + b_lines / recipe->parts) * (double)job->k * tm_types[recipe->type].bytes;
    const double written = (a_lines + b_lines) * s->k * s->plane_bytes * recipe->planes;
    static const double launches[] = {
        [TM_RECORD_NOTHING] = 1, [TM_RECORD_DIGITS] = 1.6, [TM_RECORD_UNSPLIT] = 2.3, [TM_RECORD_SCALES] = 3.5};
    return launches[recipe->record] * support_launch_seconds +
           memory_seconds(facts, recipe->record == TM_RECORD_SCALES ? 2 * read : read) +
           scratch_seconds(facts, written);
}

static double combine_seconds(const tm_job *job, const tm_facts *facts, const tm_plan *plan, const sizes *s) {
    if (!plan->combines) return 0;
    const double elements = s->m * s->n * s->batch, slices = (double)plan->splits * plan->recipe->groups;
    const double output = elements / plan->recipe->parts * (double)tm_element_bytes(&job->d);
    return support_launch_seconds + slices / 8 * 0.35e-6 +
           scratch_seconds(facts, elements * slices * s->out_bytes + output);
}

/* Each operand is read from memory once, and each result written once. */
static double traffic_seconds(const tm_facts *facts, const tm_plan *plan, const sizes *s) {
    const double bytes_per_line = s->k * s->plane_bytes * plan->recipe->planes;
    const double a = s->m * s->a_batch * bytes_per_line, b = s->n * s->b_batch * bytes_per_line;
    const double out = s->m * s->n * s->batch * s->out_bytes * plan->splits * plan->recipe->groups;
    const double scratch = (plan->a.prepared ? a : 0) + (plan->b.prepared ? b : 0) + (plan->combines ? out : 0);
    return memory_seconds(facts, a + b + out - scratch) + scratch_seconds(facts, scratch);
}

/* A step is 128 bytes of k. Under a full load of wgmma the chip slows to about 0.8 of its clock. */
static double hopper_seconds(const tm_facts *facts, const tm_plan *plan, const sizes *s) {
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
    const double start = 2e-6 + (plan->cluster_m * plan->cluster_n > 1 ? 0.4e-6 : 0);
    const double work = waves * tile / clock, traffic = traffic_seconds(facts, plan, s);
    return start + larger(work, traffic) + 0.1 * smaller(work, traffic) + store / clock;
}

static double multiply_adds_per_clock(const tm_facts *facts, const tm_plan *plan, const sizes *s) {
    const chip_rates *rates = rates_of(facts);
    if (plan->kernel->unit == TM_UNIT_MMA)
        return (s->plane_bytes == 1 ? rates->int8_mma : rates->mma * 2 / s->plane_bytes) / plan->recipe->products;
    const double f64 = plan->kernel->unit == TM_UNIT_F64_MMA ? rates->f64_mma : rates->f64;
    switch (plan->recipe->partial_type) {
    case TILEMM_F64: return f64;
    case TILEMM_C128: return f64 / 4;
    case TILEMM_C64: return rates->f32 / 4;
    case TILEMM_I32: return rates->i32;
    case TILEMM_I64: return rates->i32 / 5;
    default: return rates->f32;
    }
}

/* Blocks that share a multiprocessor share its arithmetic, and hide each other's waits for memory. */
static double tiled_seconds(const tm_facts *facts, const tm_plan *plan, const sizes *s) {
    const tm_kernel *kernel = plan->kernel;
    const double per_block = (double)tm_max(kernel->units_per_block, 1), run_k = (double)plan->run_k;
    const double blocks = whole(s->units / per_block / facts->multiprocessors);
    const double rate = multiply_adds_per_clock(facts, plan, s) * kernel->efficiency;
    const double arithmetic = blocks * per_block * kernel->tile_m * kernel->tile_n * (run_k + 16) / rate;
    const double waits = whole(blocks / kernel->resident_blocks) * (1500 + 400 * run_k / kernel->tile_k);
    const double work = larger(arithmetic, waits) / facts->clock_hz, traffic = traffic_seconds(facts, plan, s);
    return 1.5e-6 + larger(work, traffic) + 0.1 * smaller(work, traffic);
}

double tm_plan_seconds(const tm_job *job, const tm_facts *facts, const tm_plan *plan) {
    const sizes s = sizes_of(job, plan);
    const double multiply =
        plan->kernel->unit == TM_UNIT_WGMMA ? hopper_seconds(facts, plan, &s) : tiled_seconds(facts, plan, &s);
    return prepare_seconds(job, facts, plan, &s) + multiply + combine_seconds(job, facts, plan, &s);
}
