#include "cuda/plan/arguments.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/types.h"
#include "cuda/plan/grouped.h"
#include "cuda/plan/operands.h"
#include "cuda/plan/prefetch.h"
#include "cuda/plan/prepacked.h"
#include "job/scaling.h"

static tm_divisor divisor(int64_t value) {
    return value <= 1 ? (tm_divisor){1, 1, 0} : tm_make_divisor((uint32_t)value);
}

tm_job tm_part_of(const tm_job *job, tm_extent first, tm_extent most) {
    tm_job part = *job;
    part.m = tm_min(most.m, job->m - first.m);
    part.n = tm_min(most.n, job->n - first.n);
    part.batch = tm_min(most.batch, job->batch - first.batch);
    for (tm_role operand = TM_A; operand < TM_OPERANDS && (first.batch | first.m | first.n); operand++) {
        tilemm_matrix *matrix = tm_editable_matrix_of(&part, operand);
        const int64_t elements =
            first.batch * matrix->batch_stride +
            (operand == TM_B || (operand == TM_A && job->rows) ? 0 : first.m) * matrix->row_stride +
            (operand == TM_A ? 0 : first.n) * matrix->col_stride;
        if (matrix->data) matrix->data = (char *)matrix->data + elements * tm_element_bytes(matrix);
    }
    if (job->is_quantised) tm_move_scalings(&part, first.batch, job->rows ? 0 : first.m, first.n);
    if (job->rows) part.rows += first.m;
    part.groups.first_group += first.batch;
    part.groups.first_row += first.m;
    return part;
}

static double elements_of(tm_extent extent) { return (double)extent.m * (double)extent.n * (double)extent.batch; }

/* Fixing up even one row takes a pass over k, which is more than widening the planes costs a small product. */
static float most_wide_share(const tm_panel *panel) {
    if (!panel->query->sees_all_rows || panel->plan->recipe->method != TM_METHOD_ROUNDED_SPLIT) return TM_NO_LIMIT;
    return elements_of(panel->query->whole) < 0x1p23 ? 0 : 1 / 16.0F;
}

/* Being ready to skip the tensor cores delays their first load, and FMA alone needs tiles enough to fill the chip. */
static float most_fma_share(const tm_panel *panel) {
    const tm_query *query = panel->query;
    const bool is_large = elements_of(query->whole) >= 0x1p20 && elements_of(query->whole) * (double)query->k >= 0x1p32;
    const bool may_skip = panel->plan->recipe->plane_type && !panel->plan->reduces_in_cluster;
    return query->sees_all_rows && is_large && may_skip ? 1 / 4.0F : TM_NO_LIMIT;
}

static bool may_change_method(const tm_panel *panel) {
    return tm_splits_floats(panel->plan->recipe) &&
           (most_wide_share(panel) != TM_NO_LIMIT || most_fma_share(panel) != TM_NO_LIMIT);
}

tm_extent tm_verdict_extent(const tm_query *query, const tm_plan *plan) {
    if (!may_change_method(&(tm_panel){.query = query, .plan = plan})) return query->part;
    tm_plan usual = *plan;
    return tm_fit_panels(query, query->part, TM_DEFAULT_SCRATCH_BYTES, &usual) ? usual.panel : query->part;
}

bool tm_counts_rows_ahead(const tm_panel *panel) {
    return may_change_method(panel) && tm_panel_count(tm_extent_of(panel->whole), panel->plan->panel) > 1;
}

static tm_range_rules rules_of(const tm_panel *panel) {
    const tm_plan *plan = panel->plan;
    const tm_job *counted = tm_counts_rows_ahead(panel) ? panel->whole : panel->job;
    const int k_bits = 64 - __builtin_clzll((uint64_t)(counted->k * plan->recipe->parts - 1) | 1);
    return (tm_range_rules){.top = (126 - k_bits) / 2,
                            .row_shares = {1 / (float)(counted->m * (plan->a.is_shared ? 1 : counted->batch)),
                                           1 / (float)(counted->n * (plan->b.is_shared ? 1 : counted->batch))},
                            .most_wide_share = most_wide_share(panel),
                            .most_fma_share = most_fma_share(panel)};
}

static tm_meta meta_of(const tm_panel *panel) {
    const tm_plan *plan = panel->plan;
    tm_meta meta = {.summary = panel->scratch.meta_bytes ? (tm_summary *)panel->memory : NULL};
    if (!tm_splits_floats(plan->recipe)) return meta;
    const int64_t m = tm_ranges_for(panel->job->m);
    meta.a = (tm_operand_meta){(tm_row_range *)(meta.summary + 1), plan->a.is_shared ? 0 : m};
    meta.b = (tm_operand_meta){meta.a.rows + m * tm_ranged_batches(plan->a, panel->job->batch),
                               plan->b.is_shared ? 0 : tm_ranges_for(panel->job->n)};
    if (plan->a.prepacked) meta.a.rows = tm_find_prepacked(panel->job, false).rows;
    if (plan->b.prepacked) meta.b.rows = tm_find_prepacked(panel->job, true).rows;
    meta.rules = rules_of(panel);
    return meta;
}

static tm_region region_of(const tm_panel *panel, bool is_b) {
    if ((is_b ? panel->plan->b : panel->plan->a).prepacked) return tm_find_prepacked(panel->job, is_b).region;
    return is_b ? panel->scratch.b : panel->scratch.a;
}

/* The operand as the multiplying kernel sees it. */
static tm_operand planes_of(const tm_panel *panel, bool is_b) {
    const tm_recipe *recipe = panel->plan->recipe;
    const tm_route route = is_b ? panel->plan->b : panel->plan->a;
    const tm_operand source = is_b ? tm_operand_b(panel->job) : tm_operand_a(panel->job);
    if (!route.packed && !route.prepacked) return source;
    const tm_region region = region_of(panel, is_b);
    return (tm_operand){.data = route.packed ? panel->memory + region.offset_bytes
                                             : tm_find_prepacked(panel->job, is_b).planes,
                        .mn_stride = route.k_major ? region.outer_stride : 1,
                        .k_stride = route.k_major ? 1 : region.outer_stride,
                        .batch_stride = route.is_shared ? 0 : region.plane_stride * recipe->room,
                        .type = recipe->plane_type ? recipe->plane_type : source.type,
                        .flags = TM_VECTORS | (route.k_major ? TM_K_MAJOR : 0) |
                                 (recipe->plane_type ? 0 : source.flags & TILEMM_CONJUGATE)};
}

/* Pieces of `inner` by `outer` elements, where inner is k if `k_major`. */
static tm_pieces pieces_of(const tm_pack_operand *job, bool k_major, int64_t inner, int64_t outer, int per_block) {
    tm_pieces pieces = {.inner = divisor(tm_divide_up(k_major ? job->k : job->mn_size, inner)),
                        .outer = divisor(tm_divide_up(k_major ? job->mn_size : job->k, outer))};
    pieces.blocks = (uint32_t)tm_divide_up(job->batch * pieces.inner.value * pieces.outer.value, per_block);
    return pieces;
}

/* A piece is a thread's vector, or a transposing block's tile; see kernels/pack/convert.cuh. */
static tm_pieces pieces_to_pack(const tm_pack_operand *job, int parts) {
    const int64_t width = 16 / (tm_types[job->to.type].bytes * parts);
    const bool k_major = job->to.flags & TM_K_MAJOR;
    if (!((job->from.flags ^ job->to.flags) & TM_K_MAJOR)) return pieces_of(job, k_major, width, 1, TM_SUPPORT_THREADS);
    return pieces_of(job, k_major, 8 * width, TM_TRANSPOSE_WIDTH(tm_types[job->from.type].bytes), 1);
}

/* A piece is a warp's if the operand is K-major, or else a block's; see kernels/pack/ranges.cuh. */
static tm_pieces pieces_to_scan(const tm_pack_operand *job) {
    const int warps = TM_SUPPORT_THREADS / 32;
    return job->from.flags & TM_K_MAJOR ? pieces_of(job, true, 32 * (int64_t)TM_AMAX_RUN, 1, warps)
                                        : pieces_of(job, false, 32, (int64_t)warps * TM_AMAX_RUN, 1);
}

void tm_pack_arguments(const tm_panel *panel, tm_pack *arguments) {
    const tm_job *job = panel->job;
    const bool were_counted = tm_counts_rows_ahead(panel);
    *arguments =
        (tm_pack){.meta = meta_of(panel),
                  .meta_words = panel->scratch.meta_bytes / 4,
                  .first_word = (were_counted ? offsetof(tm_summary, top_digit) : offsetof(tm_summary, counts)) / 4,
                  .counts_rows = !were_counted};
    for (int is_b = 0; is_b < 2; is_b++) {
        const tm_route route = is_b ? panel->plan->b : panel->plan->a;
        const tm_region region = is_b ? panel->scratch.b : panel->scratch.a;
        if (route.prepacked) arguments->operands[is_b] = tm_prepacked_operand(job, is_b);
        if (!route.packed) continue;
        const tm_operand source = is_b ? tm_operand_b(job) : tm_operand_a(job);
        tm_pack_operand *operand = &arguments->operands[is_b];
        *operand = (tm_pack_operand){.from = source,
                                     .to = planes_of(panel, is_b),
                                     .mn_size = is_b ? job->n : job->m,
                                     .k = job->k,
                                     .batch = region.batches,
                                     .plane_stride = region.plane_stride};
        operand->to_pack = pieces_to_pack(operand, panel->plan->recipe->parts);
        if (tm_splits_floats(panel->plan->recipe)) operand->to_scan = pieces_to_scan(operand);
    }
}

/* Along a diagonal. */
void tm_sample_operands(const tm_panel *panel, tm_sample samples[2]) {
    const tm_job *whole = panel->whole;
    for (int is_b = 0; is_b < 2 && panel->query->sees_all_rows; is_b++) {
        const tm_operand x = is_b ? tm_operand_b(whole) : tm_operand_a(whole);
        samples[is_b] =
            (tm_sample){x.data, ((is_b ? whole->n : whole->m) - 1) / 31 * x.mn_stride +
                                    (whole->k - 1) / 31 * x.k_stride + (whole->batch - 1) / 31 * x.batch_stride};
    }
}

static tm_schedule schedule_of(const tm_panel *panel, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const int cluster_rows = kernel->tile_m * plan->cluster_m, cluster_cols = kernel->tile_n * plan->cluster_n;
    const int64_t down = tm_divide_up(panel->job->m, cluster_rows),
                  across = tm_divide_up(tm_tiles_across(plan, panel->job->n * plan->recipe->parts), plan->cluster_n);
    const tm_fold fold = tm_fold_of(panel->query, plan, tm_extent_of(panel->job));
    const int64_t rows = fold.rows ? tm_folded_rows(fold) : plan->rasters_along_n ? across : down;
    const int64_t cols = fold.rows ? tm_folded_cols(fold) : plan->rasters_along_n ? down : across;
    const int height = plan->rasters_along_n ? cluster_cols : cluster_rows;
    const double wave_area =
        (double)panel->properties->multiprocessors * kernel->resident_blocks * kernel->tile_m * kernel->tile_n;
    const int64_t raster_group =
        tm_min(plan->raster_rows ? plan->raster_rows : tm_max((int64_t)(sqrt(wave_area) / height), 1), rows);
    return (tm_schedule){.slice_k = plan->slice_k,
                         .work_tiles =
                             (uint32_t)(rows * cols * panel->job->batch * plan->splits * plan->recipe->groups),
                         .tile_cols = (uint32_t)cols,
                         .full_raster_groups = (uint32_t)(rows / raster_group),
                         .reduces_in_cluster = plan->reduces_in_cluster,
                         .tiles = divisor(rows * cols),
                         .batch = divisor(panel->job->batch),
                         .splits = divisor(plan->splits),
                         .raster_tiles = divisor(raster_group * cols),
                         .raster_rows = divisor(raster_group),
                         .last_raster_rows = divisor(tm_max(rows % raster_group, 1))};
}

static tm_groups groups_of(const tm_panel *panel) {
    if (!panel->query->grouping) return (tm_groups){0};
    const bool has_list = panel->query->grouping == TM_GROUPS_OF_ROWS;
    return (tm_groups){(int32_t *)(panel->memory + panel->scratch.bounds_offset_bytes),
                       has_list ? (tm_listed_tile *)(panel->memory + panel->scratch.list_offset_bytes) : NULL};
}

int64_t tm_listing_arguments(const tm_panel *panel, tm_listing *arguments) {
    const tm_job *job = panel->job;
    const tm_plan *plan = panel->plan;
    const tm_groups groups = groups_of(panel);
    const tm_schedule schedule = schedule_of(panel, plan);
    const bool makes_rest = groups.list && job->groups.first_group + job->batch == job->whole_batch;
    *arguments = (tm_listing){.ends = job->groups.ends,
                              .bounds = (int32_t *)groups.bounds,
                              .list = (tm_listed_tile *)groups.list,
                              .first_row = groups.list ? job->groups.first_row : 0,
                              .first_group = (int32_t)job->groups.first_group,
                              .end_group = (int32_t)(job->groups.first_group + job->batch),
                              .size = (int32_t)(groups.list ? job->m : tm_min(job->k, INT32_MAX)),
                              .work_tiles = groups.list ? (uint32_t)tm_listed_tiles(plan, tm_extent_of(job)) : 0,
                              .tile_rows = (uint32_t)(plan->kernel->tile_m * plan->cluster_m),
                              .tile_cols = schedule.tile_cols,
                              .raster_rows = schedule.raster_rows.value,
                              .sum_type = makes_rest ? tm_accumulator_of(job->d.type) : TILEMM_ABSENT,
                              .n = job->gate ? job->n / 2 : job->n,
                              .out = tm_epilogue_of(job)};
    arguments->out.bias = (tm_view){0};
    arguments->out.alpha = (tm_factor){0};
    const int64_t for_rest = makes_rest ? tm_min(job->m * job->n >> 16, panel->properties->multiprocessors) : 0;
    return tm_max(tm_divide_up(arguments->work_tiles + 1, TM_SUPPORT_THREADS), tm_max(for_rest, 1));
}

static tm_view partials_of(const tm_panel *panel) {
    const tm_region region = panel->scratch.partials;
    return (tm_view){panel->memory + region.offset_bytes, region.outer_stride, 1, region.plane_stride,
                     panel->plan->recipe->partial_type,   TM_VECTORS};
}

static tm_epilogue kernel_epilogue(const tm_panel *panel) {
    tm_epilogue out;
    if (panel->plan->writes_partials) {
        const tm_view partials = partials_of(panel);
        out = (tm_epilogue){.d = partials, .alpha = tm_factor_of((tm_scalar){1, 0, 1}, partials.type)};
    } else {
        out = tm_epilogue_of(panel->job);
    }
    if (panel->plan->recipe->parts > 1) {
        out.d.type = TILEMM_F32;
        out.d.row_stride *= 2;
        out.d.batch_stride *= 2;
    }
    return out;
}

void tm_multiply_arguments(const tm_panel *panel, tm_planes_product *arguments) {
    const tm_job *job = panel->job;
    const tm_plan *plan = panel->plan;
    *arguments = (tm_planes_product){.product = {.m = job->m,
                                                 .n = job->n * plan->recipe->parts,
                                                 .k = job->k * plan->recipe->parts,
                                                 .out = kernel_epilogue(panel),
                                                 .schedule = schedule_of(panel, plan),
                                                 .meta = meta_of(panel),
                                                 .groups = groups_of(panel)},
                                     .a_plane_stride = region_of(panel, false).plane_stride,
                                     .b_plane_stride = region_of(panel, true).plane_stride,
                                     .complex_columns = plan->recipe->parts > 1,
                                     .is_turned = job->is_swapped};
    if (arguments->product.groups.list)
        arguments->product.schedule.work_tiles = (uint32_t)tm_listed_tiles(plan, tm_extent_of(job));
    if (job->gate) {
        arguments->product.n /= 2;
        arguments->product.out.activation = TILEMM_ACTIVATION_NONE;
    }
    if (job->k == 0) return;
    arguments->product.a = planes_of(panel, false);
    arguments->product.b = planes_of(panel, true);
    tm_set_prefetches(panel, &arguments->product);
    tm_list_passes(plan->recipe, arguments);
}

int64_t tm_persistent_clusters(const tm_panel *panel, int64_t work_tiles) {
    const tm_plan *plan = panel->plan;
    const int blocks = plan->cluster_m * plan->cluster_n;
    const int64_t most = tm_max(tm_clusters_held(panel->properties, blocks, 1), 1) * plan->kernel->resident_blocks;
    const bool all_alike = plan->recipe->groups == 1 && plan->kernel->resident_blocks == 1 && !panel->query->grouping;
    return all_alike ? tm_divide_up(work_tiles, tm_divide_up(work_tiles, most)) : tm_min(work_tiles, most);
}

void tm_reduce_arguments(const tm_panel *panel, tm_reduce *arguments) {
    const tm_job *job = panel->job;
    *arguments = (tm_reduce){.m = job->m,
                             .n = job->n,
                             .batch = job->batch,
                             .partials = partials_of(panel),
                             .out = tm_epilogue_of(job),
                             .meta = meta_of(panel),
                             .splits = panel->plan->splits,
                             .row_vectors =
                                 divisor(tm_divide_up(job->n * tm_types[panel->plan->recipe->partial_type].bytes, 16)),
                             .rows = divisor(job->m)};
}

tm_product tm_direct_arguments(const tm_panel *panel, const tm_kernel *kernel) {
    const tm_job *job = panel->job;
    const tm_plan plain = {.kernel = kernel,
                           .recipe = tm_recipe_of(TM_SCHEME_direct, job->a.type),
                           .cluster_m = 1,
                           .cluster_n = 1,
                           .splits = 1,
                           .slice_k = job->k};
    return (tm_product){.m = job->m,
                        .n = job->n,
                        .k = job->k,
                        .a = tm_operand_a(job),
                        .b = tm_operand_b(job),
                        .out = tm_epilogue_of(job),
                        .schedule = schedule_of(panel, &plain),
                        .meta = meta_of(panel),
                        .groups = groups_of(panel)};
}

/* A small product takes one block on each multiprocessor at most, which leaves room for the next kernel to start. */
int64_t tm_fix_up_arguments(const tm_panel *panel, tm_product *arguments) {
    const tm_kernel *kernel = &tm_support_kernels[panel->plan->recipe->fix_up];
    *arguments = tm_direct_arguments(panel, kernel);
    const int resident = arguments->meta.rules.most_fma_share == TM_NO_LIMIT ? 1 : kernel->resident_blocks;
    return tm_min(4 * (int64_t)arguments->schedule.work_tiles, (int64_t)panel->properties->multiprocessors * resident);
}
