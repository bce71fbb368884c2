/* k is never cut here, so the size of the panels does not show in the result. */
#include "cuda/plan/scratch.h"

#include "cuda/plan/grouped.h"

/* Kernels count blocks and vectors in 31 bits. */
static const int64_t most_work_tiles = INT64_C(1) << 30, most_bytes = INT64_C(8) << 30;

/* Rows start on 16 bytes, and long ones on a cache line. */
static tm_region reserve(tm_scratch *scratch, int32_t type, int64_t inner, int64_t outer, int64_t planes,
                         int64_t batches) {
    const int64_t bytes = tm_types[type].bytes, inner_bytes = tm_capped_product(inner, bytes);
    const int64_t stride = tm_round_up(inner_bytes, inner_bytes < 1024 ? 16 : 128) / bytes;
    const tm_region region = {scratch->bytes, stride, tm_capped_product(stride, outer), batches};
    scratch->bytes += tm_round_up(tm_capped_product(tm_capped_product(region.plane_stride, planes * bytes), batches),
                                  TM_SCRATCH_ALIGNMENT);
    return region;
}

static tm_region reserve_planes(tm_scratch *scratch, const tm_recipe *recipe, tm_route route, int64_t mn_size,
                                int64_t k, int64_t batch) {
    if (!route.packed) return (tm_region){0};
    return reserve(scratch, recipe->plane_type ? recipe->plane_type : recipe->type, route.k_major ? k : mn_size,
                   route.k_major ? mn_size : k, recipe->room, route.is_shared ? 1 : batch);
}

tm_scratch tm_lay_out_scratch(const tm_query *query, const tm_plan *plan, tm_extent panel) {
    const tm_recipe *recipe = plan->recipe;
    const int64_t a_batch = tm_ranged_batches(plan->a, panel.batch), b_batch = tm_ranged_batches(plan->b, panel.batch);
    const int64_t k = query->k * recipe->parts;
    tm_scratch scratch = {0};
    if (recipe->has_digits || tm_splits_floats(recipe)) scratch.meta_bytes = sizeof(tm_summary);
    if (tm_splits_floats(recipe))
        scratch.meta_bytes +=
            (tm_capped_product(tm_ranges_for(panel.m), a_batch) + tm_capped_product(tm_ranges_for(panel.n), b_batch)) *
            (int64_t)sizeof(tm_row_range);
    scratch.bytes = tm_round_up(scratch.meta_bytes, TM_SCRATCH_ALIGNMENT);
    scratch.a = reserve_planes(&scratch, recipe, plan->a, panel.m, k, panel.batch);
    scratch.b = reserve_planes(&scratch, recipe, plan->b, panel.n * recipe->parts, k, panel.batch);
    if (plan->writes_partials)
        scratch.partials = reserve(&scratch, recipe->partial_type, panel.n, panel.m, 1,
                                   tm_capped_product(panel.batch, (int64_t)plan->splits * recipe->groups));
    if (query->grouping)
        scratch.bounds_offset_bytes = reserve(&scratch, TILEMM_I32, panel.batch + 1, 1, 1, 1).offset_bytes;
    if (query->grouping == TM_GROUPS_OF_ROWS)
        scratch.list_offset_bytes =
            reserve(&scratch, TILEMM_I32, 4, tm_listed_tiles(plan, panel) + 1, 1, 1).offset_bytes;
    if (scratch.bytes) scratch.bytes += TM_SCRATCH_ALIGNMENT; /* a caller's workspace may start anywhere */
    return scratch;
}

/* Work tiles are counted for the fix-up kernel's tiles too. */
static bool is_countable(const tm_plan *plan) {
    const tm_extent panel = plan->panel;
    const int64_t rows = tm_divide_up(panel.m, tm_min(plan->kernel->tile_m, 64));
    const int64_t cols =
        tm_divide_up(panel.n * plan->recipe->parts, tm_min(plan->kernel->tile_n - plan->overlap_cols, 64));
    const int64_t work_tiles = tm_capped_product(
        tm_capped_product(rows, cols), tm_capped_product(panel.batch, (int64_t)plan->splits * plan->recipe->groups));
    return work_tiles <= most_work_tiles && panel.m <= TM_MOST_PANEL_SIDE && panel.n <= TM_MOST_PANEL_SIDE;
}

/* Panels start on multiples of 16 rows, so they are aligned as the whole is. */
static int64_t half_of(int64_t mn_size) {
    return mn_size <= 16 ? mn_size : tm_round_up((mn_size + 1) / 2, mn_size > 512 ? 256 : 16);
}

/* A gate's columns lie in two places, and a grouped kernel has no narrower twin for a panel that starts inside a block.
 */
static bool cuts_columns(const tm_query *query, const tm_plan *plan) {
    const bool keeps_blocks = query->scale_form != TM_SCALES_BY_PARTS || half_of(plan->panel.n) % 128 == 0;
    return !query->gate && (keeps_blocks || !(plan->kernel->flags & TM_IS_GROUPED_TWIN));
}

static bool shrink(const tm_query *query, tm_plan *plan) {
    const tm_extent was = plan->panel;
    if (was.batch > 1) {
        plan->panel.batch = (was.batch + 1) / 2;
        return true;
    }
    const tm_extent lower = {half_of(was.m), was.n, 1},
                    narrower = {was.m, cuts_columns(query, plan) ? half_of(was.n) : was.n, 1};
    const int64_t gain = is_countable(plan) ? tm_lay_out_scratch(query, plan, narrower).bytes -
                                                  tm_lay_out_scratch(query, plan, lower).bytes
                                            : 0;
    plan->panel = gain > 0 || (gain == 0 && was.m >= was.n) || narrower.n == was.n ? lower : narrower;
    return plan->panel.m < was.m || plan->panel.n < was.n;
}

int64_t tm_wanted_scratch_bytes(const tm_query *query, tm_extent all, int64_t limit_bytes) {
    const int64_t rows = tm_capped_product(all.m, query->a.is_shared ? 1 : all.batch) +
                         tm_capped_product(all.n, query->b.is_shared ? 1 : all.batch);
    const int64_t inputs = tm_capped_product(rows, query->k * tm_types[query->a_type].bytes);
    const int64_t output =
        tm_capped_product(tm_capped_product(all.m, all.n), all.batch * tm_types[query->d_type].bytes);
    return tm_min(tm_max(2 * (inputs + output), TM_SMALL_JOB_SCRATCH_BYTES), tm_min(limit_bytes, most_bytes));
}

bool tm_fit_panels(const tm_query *query, tm_extent all, int64_t limit_bytes, tm_plan *plan) {
    const int64_t limit = tm_min(limit_bytes, most_bytes), wanted = tm_wanted_scratch_bytes(query, all, limit);
    plan->panel = all;
    do {
        plan->scratch_bytes = tm_lay_out_scratch(query, plan, plan->panel).bytes;
    } while ((plan->scratch_bytes > wanted || !is_countable(plan)) && shrink(query, plan));
    return plan->scratch_bytes <= limit;
}
