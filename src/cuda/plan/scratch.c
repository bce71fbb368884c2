/* Lays out a plan's scratch memory, and cuts the job into panels whose scratch fits. k is never cut here, so the size
 * of the panels does not show in the result. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "cuda/plan/plan.h"

/* Kernels count rows, blocks and vectors in 31 bits. */
static const int64_t most_mn = INT64_C(1) << 29, most_work_tiles = INT64_C(1) << 30, most_bytes = INT64_C(8) << 30;
static const int64_t small_job_bytes = 32000000;

/* A product of sizes that stops growing far above any limit, long before it overflows. */
static int64_t capped(int64_t a, int64_t b) {
    const int64_t cap = INT64_C(1) << 56;
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) || product > cap ? cap : product;
}

/* Rows start on 16 bytes, and long ones on a cache line. */
static tm_region reserve(tm_scratch *scratch, int32_t type, int64_t inner, int64_t outer, int64_t planes,
                         int64_t batches) {
    const int64_t bytes = tm_types[type].bytes, inner_bytes = capped(inner, bytes);
    const int64_t stride = tm_round_up(inner_bytes, inner_bytes < 1024 ? 16 : 128) / bytes;
    const tm_region region = {scratch->bytes, stride, capped(stride, outer), batches};
    scratch->bytes += tm_round_up(capped(capped(region.plane_stride, planes * bytes), batches), TM_SCRATCH_ALIGNMENT);
    return region;
}

static tm_region reserve_planes(tm_scratch *scratch, const tm_recipe *recipe, tm_route route, int64_t mn_size,
                                int64_t k, int64_t batch) {
    if (!route.packed) return (tm_region){0};
    return reserve(scratch, recipe->plane_type ? recipe->plane_type : recipe->type, route.k_major ? k : mn_size,
                   route.k_major ? mn_size : k, recipe->planes, route.is_shared ? 1 : batch);
}

tm_scratch tm_lay_out_scratch(const tm_job *job, const tm_plan *plan, int64_t m, int64_t n, int64_t batch) {
    const tm_recipe *recipe = plan->recipe;
    tm_scratch scratch = {0};
    if (recipe->meta != TM_META_NOTHING) scratch.meta_words = TM_FLAG_WORDS;
    if (recipe->meta >= TM_META_RANGE)
        scratch.meta_words += capped(m, plan->a.is_shared ? 1 : batch) + capped(n, plan->b.is_shared ? 1 : batch);
    scratch.bytes = tm_round_up(4 * scratch.meta_words, TM_SCRATCH_ALIGNMENT);
    scratch.a = reserve_planes(&scratch, recipe, plan->a, m, job->k * recipe->parts, batch);
    scratch.b = reserve_planes(&scratch, recipe, plan->b, n * recipe->parts, job->k * recipe->parts, batch);
    if (plan->writes_partials)
        scratch.partials =
            reserve(&scratch, recipe->partial_type, n, m, 1, capped(batch, (int64_t)plan->splits * recipe->groups));
    if (scratch.bytes) scratch.bytes += TM_SCRATCH_ALIGNMENT; /* a caller's workspace may start anywhere */
    return scratch;
}

static int64_t bytes_of(const tm_job *job, const tm_plan *plan, int64_t m, int64_t n) {
    return tm_lay_out_scratch(job, plan, m, n, plan->panel_batch).bytes;
}

/* Units are counted for the general kernel's tiles too, since it may have to fix up the panel. */
static bool is_countable(const tm_plan *plan) {
    const int64_t rows = tm_divide_up(plan->panel_m, tm_min(plan->kernel->tile_m, 64));
    const int64_t cols =
        tm_divide_up(plan->panel_n * plan->recipe->parts, tm_min(plan->kernel->tile_n - plan->overlap_cols, 64));
    const int64_t work_tiles =
        capped(capped(rows, cols), capped(plan->panel_batch, (int64_t)plan->splits * plan->recipe->groups));
    return work_tiles <= most_work_tiles && plan->panel_m <= most_mn && plan->panel_n <= most_mn;
}

/* Panels start on multiples of 16 rows, so they are aligned as the whole is. */
static int64_t half_of(int64_t mn_size) {
    return mn_size <= 16 ? mn_size : tm_round_up((mn_size + 1) / 2, mn_size > 512 ? 256 : 16);
}

static bool shrink(const tm_job *job, tm_plan *plan) {
    const int64_t m = plan->panel_m, n = plan->panel_n;
    if (plan->panel_batch > 1) {
        plan->panel_batch = (plan->panel_batch + 1) / 2;
        return true;
    }
    const int64_t gain =
        is_countable(plan) ? bytes_of(job, plan, m, half_of(n)) - bytes_of(job, plan, half_of(m), n) : 0;
    if (gain > 0 || (gain == 0 && m >= n)) {
        plan->panel_m = half_of(m);
    } else {
        plan->panel_n = half_of(n);
    }
    return plan->panel_m < m || plan->panel_n < n;
}

/* Twice the operands. */
static int64_t fair_bytes(const tm_job *job, const tm_plan *plan) {
    const int64_t inputs =
        capped(capped(job->m, plan->a.is_shared ? 1 : job->batch) + capped(job->n, plan->b.is_shared ? 1 : job->batch),
               job->k * tm_types[plan->recipe->type].bytes);
    const int64_t output = capped(capped(job->m, job->n), job->batch * tm_element_bytes(&job->d));
    return tm_max(2 * (inputs + output), small_job_bytes);
}

tilemm_status tm_fit_panels(const tm_job *job, size_t limit_bytes, tm_plan *plan) {
    const int64_t limit = limit_bytes < (size_t)most_bytes ? (int64_t)limit_bytes : most_bytes;
    const int64_t wanted = tm_min(limit, fair_bytes(job, plan));
    int64_t bytes = 0;
    plan->panel_m = job->m;
    plan->panel_n = job->n;
    plan->panel_batch = job->batch;
    do {
        bytes = bytes_of(job, plan, plan->panel_m, plan->panel_n);
    } while ((bytes > wanted || !is_countable(plan)) && shrink(job, plan));
    plan->scratch_bytes = (size_t)bytes;
    if (bytes <= limit) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY, "%s is %lld, but the smallest panel of this product needs %lld bytes",
                   job->workspace ? "workspace_bytes" : "the scratch limit", (long long)limit, (long long)bytes);
}
