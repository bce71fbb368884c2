/* The planner's model of time. Each launch costs a latency, plus the longest of its arithmetic, its traffic through L2
 * and its traffic to memory. The constants were fitted on an H100; other chips scale them by their properties. */
#include "cuda/plan/cost.h"

#include "base/types.h"
#include "cuda/abi/params.h"

static const double memory_efficiency = 0.88;

static double memory_seconds(const tm_device_properties *properties, double bytes) {
    return bytes / (memory_efficiency * properties->memory_bytes_per_second);
}

static tm_sizes sizes_of(const tm_job *job, const tm_plan *plan) {
    const tm_recipe *recipe = plan->recipe;
    tm_sizes s = {.m = (double)job->whole_m,
                  .n = (double)job->whole_n * recipe->parts,
                  .k = (double)job->k * recipe->parts,
                  .batch = (double)job->whole_batch,
                  .plane_bytes = tm_types[recipe->plane_type ? recipe->plane_type : recipe->type].bytes,
                  .out_bytes = (double)tm_types[plan->writes_partials ? recipe->partial_type : job->d.type].bytes /
                               recipe->parts};
    s.a_batch = plan->a.is_shared ? 1 : s.batch;
    s.b_batch = plan->b.is_shared ? 1 : s.batch;
    s.rows = smaller(plan->kernel->tile_m, s.m);
    s.cols = smaller(plan->kernel->tile_n, s.n);
    const double across = (double)tm_tiles_across(plan, job->whole_n * recipe->parts);
    s.work_tiles = whole(s.m / (plan->kernel->tile_m * plan->cluster_m)) * plan->cluster_m *
                   whole(across / plan->cluster_n) * plan->cluster_n * s.batch * plan->splits;
    const int64_t row_bytes = plan->overlap_cols ? TM_SECTOR_BYTES : (int64_t)smaller(s.n * s.out_bytes, 1e15);
    s.d_alignment = plan->writes_partials || s.m == 1 ? 128 : (int)tm_min(row_bytes & -row_bytes, 128);
    const double bytes = ((double)job->whole_m + (double)job->whole_n) * (double)job->k * tm_types[job->a.type].bytes +
                         (double)job->whole_m * (double)job->whole_n * tm_types[job->d.type].bytes;
    const double size = bytes * s.batch / 1024 / 378;
    s.cold = size * size * size / (1 + size * size * size);
    return s;
}

/* What was just written, or is about to be read again, partly stays in L2. */
static double scratch_seconds(const tm_device_properties *properties, double bytes) {
    const double cached = smaller(bytes, 0.360 * (double)properties->l2_bytes);
    return memory_seconds(properties, bytes - 0.354 * cached);
}

/* A transposing block works on a whole tile, and an unaligned operand is read an element at a time. */
static double bytes_read(const tm_job *job, tm_route route, double mn_size, double batch) {
    const double bytes = tm_types[job->a.type].bytes, across = TM_TRANSPOSE_WIDTH(tm_types[job->a.type].bytes);
    double k = (double)job->k;
    if (!route.packed) return 0;
    if (route.k_major != route.source_k_major) mn_size = larger(mn_size, across), k = larger(k, across);
    return mn_size * k * batch * (bytes + (route.source_vectors ? 0 : bytes == 1 ? 14.4 : 1.46));
}

/* The launches of `clear`, `amax`, `pack` and the fix-up kernel, as far as the plan has them. */
static double support_seconds(const tm_plan *plan, const tm_sizes *s) {
    static const double by_meta[] = {
        [TM_META_NOTHING] = 0, [TM_META_DIGITS] = 0.080e-6, [TM_META_RANGE] = 2e-6, [TM_META_SCALES] = 6.42e-6};
    const bool transposes = plan->a.k_major != plan->a.source_k_major || plan->b.k_major != plan->b.source_k_major;
    const double pack = !plan->a.packed && !plan->b.packed ? 0 : transposes && s->plane_bytes == 1 ? 4.26e-6 : 1.39e-6;
    return pack + (plan->recipe->scheme == TM_SCHEME_f32 ? 3.85e-6 : by_meta[plan->recipe->meta]);
}

static double pack_seconds(const tm_job *job, const tm_device_properties *properties, const tm_plan *plan,
                           const tm_sizes *s) {
    const tm_recipe *recipe = plan->recipe;
    const double mn_size = (plan->a.packed ? s->m * s->a_batch : 0) + (plan->b.packed ? s->n * s->b_batch : 0);
    const double read =
        bytes_read(job, plan->a, s->m, s->a_batch) + bytes_read(job, plan->b, s->n / recipe->parts, s->b_batch);
    return (recipe->meta == TM_META_SCALES ? 1.90 : 0.932) * memory_seconds(properties, read) +
           1.36 * scratch_seconds(properties, mn_size * s->k * s->plane_bytes * recipe->planes);
}

static double reduce_seconds(const tm_job *job, const tm_device_properties *properties, const tm_plan *plan,
                             const tm_sizes *s) {
    if (!plan->writes_partials) return 0;
    const double elements = s->m * s->n * s->batch, slices = (double)plan->splits * plan->recipe->groups;
    const double output = elements / plan->recipe->parts * (double)tm_element_bytes(&job->d);
    const double partials = elements * slices * s->out_bytes;
    const double uncached = larger(partials - (double)properties->l2_bytes / 4, 0);
    return 1.34e-6 + slices * 0.069e-6 +
           memory_seconds(properties, 0.835 * partials + 0.527 * uncached + 1.131 * output);
}

/* Each operand is read from memory once, and each result written once. */
double tm_traffic_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s) {
    const double k_bytes = s->k * s->plane_bytes * plan->recipe->planes;
    const double a = s->m * s->a_batch * k_bytes, b = s->n * s->b_batch * k_bytes;
    const double out =
        s->m * s->n * s->batch * s->out_bytes * (plan->writes_partials ? plan->splits * plan->recipe->groups : 1);
    const double scratch = (plan->a.packed ? a : 0) + (plan->b.packed ? b : 0) + (plan->writes_partials ? out : 0);
    /* A store to a part of a sector makes L2 read the rest. */
    const double partial = s->d_alignment < 16 ? 0.506 : s->d_alignment < 32 ? 0.344 : s->d_alignment < 128 ? 0.003 : 0;
    const double streaming =
        memory_seconds(properties, a + b + out + partial * out - scratch) + scratch_seconds(properties, scratch);
    return streaming + s->cold * smaller(0.012 * streaming, 0.007e-6); /* memory takes a while to reach its speed */
}

double tm_plan_seconds(const tm_job *job, const tm_device_properties *properties, const tm_plan *plan) {
    const tm_sizes s = sizes_of(job, plan);
    const double multiply = plan->kernel->pipe == TM_PIPE_WGMMA ? tm_hopper_seconds(properties, plan, &s)
                                                                : tm_tiled_seconds(properties, plan, &s);
    return support_seconds(plan, &s) + pack_seconds(job, properties, plan, &s) + multiply +
           reduce_seconds(job, properties, plan, &s);
}
