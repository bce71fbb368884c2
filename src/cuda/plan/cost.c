#include "cuda/plan/cost.h"

#include <float.h>

#include "cuda/plan/prefetch.h"
#include "cuda/plan/scratch.h"

/* Whatever may change the bits is priced for the default limit, not for the caller's. */
static int64_t deciding_limit(const tm_query *query) {
    return query->any_bits ? query->limit_bytes : TM_DEFAULT_SCRATCH_BYTES;
}

void tm_size_up_job(tm_sizes *s, const tm_query *query, const tm_device_properties *properties, tm_extent extent) {
    const tm_shared_terms *terms = &properties->model->shared;
    const double m = (double)extent.m, n = (double)extent.n, batch = (double)extent.batch;
    const double row_bytes = (double)query->k * tm_types[query->a_type].bytes;
    const double d_bytes = m * n * batch * tm_types[query->d_type].bytes;
    const double size = ((m + n) * row_bytes * batch + d_bytes) / (1024 * terms->cold_kilobytes);
    s->query = query;
    s->properties = properties;
    s->model = properties->model;
    s->extent = extent;
    s->batch = batch;
    s->a_batch = query->a.is_shared ? 1 : batch;
    s->b_batch = query->b.is_shared ? 1 : batch;
    s->cold = size * size * size / (1 + size * size * size);
    s->seconds_per_byte = terms->memory_slowness / properties->memory_bytes_per_second;
    s->seconds_per_clock = 1 / properties->clock_hz;
    s->per_multiprocessor = 1.0 / properties->multiprocessors;
    const double input_bytes = (m * s->a_batch + n * s->b_batch) * row_bytes;
    s->roomy_bytes =
        smaller(larger(2 * (input_bytes + d_bytes), TM_SMALL_JOB_SCRATCH_BYTES), (double)deciding_limit(query));
    s->recipe = NULL;
}

/* What was just written, or is about to be read again, partly stays in L2. */
static double scratch_seconds(const tm_sizes *s, double bytes) {
    const tm_shared_terms *terms = &s->model->shared;
    const double cached = smaller(bytes, terms->cached_share_of_l2 * (double)s->properties->l2_bytes);
    return s->seconds_per_byte * (bytes - smaller(terms->cached_saving, 0.9) * cached);
}

/* A transposing block works on a whole tile, and an unaligned operand is read an element at a time. */
static double bytes_read(const tm_sizes *s, tm_source source, tm_route route, double mn_size, double batch) {
    if (!route.packed) return 0;
    const tm_shared_terms *terms = &s->model->shared;
    const int bytes = tm_types[s->query->a_type].bytes;
    const double k = (double)s->query->k, side = TM_TRANSPOSE_WIDTH(bytes);
    const double lone = source.has_vectors ? 0 : bytes == 1 ? terms->lone_byte_bytes : terms->lone_element_bytes;
    if (route.k_major == source.k_major) return mn_size * k * batch * (bytes + lone);
    return larger(mn_size, side) * larger(k, side) * batch * (bytes * (1 + terms->transposing_read) + lone);
}

static double launches_us(const tm_shared_terms *terms, const tm_recipe *recipe) {
    switch (recipe->method) {
    case TM_METHOD_SPLIT: return terms->split_us;
    case TM_METHOD_SPLIT_IN_KERNEL: return terms->split_in_kernel_us;
    case TM_METHOD_ROUNDED_SPLIT: return terms->rounded_split_us;
    case TM_METHOD_NATIVE: break;
    }
    return recipe->has_digits ? terms->digits_us : 0;
}

static bool transposes_lone_bytes(const tm_sizes *s, tm_source source, tm_route route) {
    return tm_is_byte(s->query->a_type) && !source.has_vectors && route.k_major != source.k_major;
}

static double pack_seconds(const tm_sizes *s) {
    const tm_shared_terms *terms = &s->model->shared;
    const tm_query *query = s->query;
    const tm_recipe *recipe = s->recipe;
    if (!s->a.packed && !s->b.packed) return 1e-6 * launches_us(terms, recipe);
    const bool transposes = s->a.k_major != query->a.k_major || s->b.k_major != query->b.k_major;
    const double start_us =
        launches_us(terms, recipe) + terms->pack_us +
        (transposes && s->plane_bytes == 1 ? terms->byte_transpose_us : 0) +
        (transposes_lone_bytes(s, query->a, s->a) || transposes_lone_bytes(s, query->b, s->b) ? terms->lone_byte_us
                                                                                              : 0);
    const double read = bytes_read(s, query->a, s->a, s->m, s->a_batch) +
                        bytes_read(s, query->b, s->b, (double)s->extent.n, s->b_batch);
    const double reading = terms->pack_read + (recipe->method == TM_METHOD_ROUNDED_SPLIT ? terms->amax_read : 0);
    const double writing = recipe->has_digits   ? terms->digits_write
                           : recipe->plane_type ? terms->planes_write
                                                : terms->copy_write;
    return 1e-6 * start_us + reading * read * s->seconds_per_byte + writing * scratch_seconds(s, s->packed_bytes);
}

static void size_up_operands(tm_sizes *s, const tm_plan *plan) {
    const tm_recipe *recipe = plan->recipe;
    s->recipe = recipe;
    s->a = plan->a;
    s->b = plan->b;
    s->m = (double)s->extent.m;
    s->n = (double)s->extent.n * recipe->parts;
    s->k = (double)s->query->k * recipe->parts;
    s->plane_bytes = tm_types[recipe->plane_type ? recipe->plane_type : recipe->type].bytes;
    const double row_bytes = s->k * s->plane_bytes * recipe->planes;
    const double a = s->m * s->a_batch * row_bytes, b = s->n * s->b_batch * row_bytes;
    s->packed_bytes = (plan->a.packed ? a : 0) + (plan->b.packed ? b : 0);
    s->in_place_bytes = a + b - s->packed_bytes;
    s->pack_seconds = pack_seconds(s);
}

void tm_size_up_kernel(tm_sizes *s, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    if (!s->recipe || s->recipe != plan->recipe || memcmp(&s->a, &plan->a, sizeof s->a) != 0 ||
        memcmp(&s->b, &plan->b, sizeof s->b) != 0)
        size_up_operands(s, plan);
    s->factors = &s->model->kernels[kernel - tm_kernels];
    s->rows = smaller(kernel->tile_m, s->m);
    s->cols = smaller(kernel->tile_n, s->n);
    s->down = whole(s->m / kernel->tile_m);
    s->across = whole(s->n / kernel->tile_n);
    const double a = s->m * s->a_batch * s->k * s->plane_bytes, b = s->n * s->b_batch * s->k * s->plane_bytes;
    s->prefetched = ((plan->a.packed ? 0 : tm_prefetched_bytes(kernel, a)) +
                     (plan->b.packed ? 0 : tm_prefetched_bytes(kernel, b))) /
                    larger(a + b, 1);
}

double tm_tiles_of(const tm_sizes *s, const tm_plan *plan) {
    const tm_fold fold = s->query->triangle ? tm_fold_of(s->query, plan, s->extent) : (tm_fold){0};
    if (fold.rows) return s->batch * tm_folded_rows(fold) * tm_folded_cols(fold) * plan->cluster_m * plan->cluster_n;
    const double across = plan->overlap_cols ? (double)tm_tiles_across(plan, (int64_t)s->n) : s->across;
    return rounded_up(s->down, plan->cluster_m) * rounded_up(across, plan->cluster_n) * s->batch;
}

/* Each operand is read from memory once, and each result written once. Returns the bytes of the partial sums. */
static double size_up_plan(tm_sizes *s, const tm_plan *plan) {
    const tm_shared_terms *terms = &s->model->shared;
    const tm_recipe *recipe = plan->recipe;
    const int bytes = tm_types[plan->writes_partials ? recipe->partial_type : s->query->d_type].bytes;
    s->work_tiles = tm_tiles_of(s, plan) * plan->splits;
    s->out_bytes = recipe->parts > 1 ? 0.5 * bytes : bytes;
    const int64_t row =
        tm_stores_by_columns(s->query, plan) ? s->extent.m + s->query->other_m : s->extent.n + s->query->other_n;
    const int64_t row_bytes = plan->overlap_cols ? TM_SECTOR_BYTES : (row % 128 * bytes | 128);
    s->d_alignment = plan->writes_partials || s->extent.m == 1 ? 128 : (int)(row_bytes & -row_bytes);

    const double out = s->m * s->n * s->batch * s->out_bytes;
    const double partials = plan->writes_partials ? out * plan->splits * recipe->groups : 0;
    const double waste = s->d_alignment < 16   ? terms->unaligned_store
                         : s->d_alignment < 32 ? terms->half_sector_store
                                               : 0;
    s->traffic_seconds = s->seconds_per_byte * (s->in_place_bytes + (plan->writes_partials ? 0 : out * (1 + waste))) +
                         scratch_seconds(s, s->packed_bytes + partials);
    return partials;
}

static double reduce_seconds(const tm_sizes *s, const tm_plan *plan, double partial_bytes) {
    const tm_shared_terms *terms = &s->model->shared;
    const double output = s->m * (double)s->extent.n * s->batch * tm_types[s->query->d_type].bytes;
    const double uncached = larger(partial_bytes - (double)s->properties->l2_bytes / 4, 0);
    return 1e-6 * (terms->reduce_us + terms->reduce_slice_us * plan->splits * plan->recipe->groups) +
           s->seconds_per_byte * (terms->reduce_read * partial_bytes + terms->reduce_uncached_read * uncached +
                                  terms->reduce_write * output);
}

static double seconds_at_once(const tm_sizes *s, const tm_plan *plan, double partial_bytes) {
    const tm_family family = plan->kernel->family;
    const double multiply = family == TM_FAMILY_hopper ? tm_hopper_seconds(s, plan)
                            : family == TM_FAMILY_mma  ? tm_mma_seconds(s, plan)
                                                       : tm_direct_seconds(s, plan);
    return s->pack_seconds + multiply + (plan->writes_partials ? reduce_seconds(s, plan, partial_bytes) : 0);
}

double tm_seconds_in_panels(const tm_query *query, const tm_device_properties *properties, tm_plan *plan,
                            tm_extent extent, int64_t limit_bytes) {
    if (!tm_fit_panels(query, extent, limit_bytes, plan)) return DBL_MAX;
    tm_sizes s;
    tm_size_up_job(&s, query, properties, plan->panel);
    tm_size_up_kernel(&s, plan);
    const double partial_bytes = size_up_plan(&s, plan);
    const double panels = whole((double)extent.m / (double)plan->panel.m) *
                          whole((double)extent.n / (double)plan->panel.n) *
                          whole((double)extent.batch / (double)plan->panel.batch);
    return panels * seconds_at_once(&s, plan, partial_bytes);
}

/* Laying out scratch takes longer than pricing, so it is left out where a rough sum shows that there is room. */
double tm_price(tm_sizes *s, tm_plan *plan) {
    const tm_recipe *recipe = plan->recipe;
    const double partial_bytes = size_up_plan(s, plan);
    const double meta_bytes = tm_splits_floats(recipe) || recipe->has_digits ? 1024 + 8 * (s->m + s->n) * s->batch : 0;
    const double planes_bytes = recipe->room > recipe->planes ? 1.5 * s->packed_bytes : s->packed_bytes;
    if (1.125 * (planes_bytes + partial_bytes) + meta_bytes <= s->roomy_bytes &&
        !(s->query->any_bits && s->roomy_bytes < 1e6))
        return seconds_at_once(s, plan, partial_bytes);
    return tm_seconds_in_panels(s->query, s->properties, plan, s->extent, deciding_limit(s->query));
}

static double tile_clocks(const tm_sizes *s, const tm_kernel *kernel, const tm_recipe *recipe) {
    const tm_model *model = s->model;
    const tm_kernel_terms *factors = &model->kernels[kernel - tm_kernels];
    const double at_peak = (double)s->query->k * recipe->parts * kernel->tile_m *
                           tm_multiplied_cols(kernel, (double)s->extent.n) /
                           tm_multiply_adds_per_clock(s->properties, kernel, recipe);
    if (kernel->family == TM_FAMILY_hopper) return factors->arithmetic * at_peak + model->hopper.tile_clocks;
    if (kernel->family == TM_FAMILY_mma) return factors->arithmetic * model->mma.slowness * at_peak;
    const tm_family_terms *terms = &model->families[kernel->family];
    const double starting = kernel->tiles_per_block ? 0 : factors->moving * terms->warp_clocks * kernel->threads / 32;
    return factors->arithmetic * terms->slowness * at_peak + starting;
}

double tm_tile_clocks(const tm_sizes *s, const tm_kernel *kernel) {
    return tile_clocks(s, kernel, tm_recipe_of(kernel->scheme, s->query->a_type));
}

/* The launches, and the tiles' own work: in whole waves, or shared evenly by splitting k. The bare number only
 * trades the search's time for its reach; tests/cuda_host/test_regret.py holds it to a full search. */
double tm_least_seconds(const tm_sizes *s, const tm_kernel *kernel) {
    const double splitting_clocks = 3500;
    const tm_model *model = s->model;
    const tm_recipe *recipe = tm_recipe_of(kernel->scheme, s->query->a_type);
    const double tiles = whole((double)s->extent.m / kernel->tile_m) *
                         whole((double)s->extent.n * recipe->parts / kernel->tile_n) * s->batch *
                         (s->query->triangle && tm_can_fold(kernel, recipe) ? 0.5 : 1);
    const double start_us = kernel->family == TM_FAMILY_hopper ? model->hopper.start_us
                            : kernel->family == TM_FAMILY_mma  ? model->mma.start_us
                                                               : model->families[kernel->family].start_us;
    const double each = tile_clocks(s, kernel, recipe), waves = tiles * s->per_multiprocessor;
    const double clocks = smaller(whole(waves) * each, waves * each + splitting_clocks);
    const double packing_us = recipe->plane_type ? model->shared.pack_us : 0;
    const double own_start = model->kernels[kernel - tm_kernels].start;
    return 1e-6 * (own_start * start_us + launches_us(&model->shared, recipe) + packing_us) +
           clocks * s->seconds_per_clock;
}
