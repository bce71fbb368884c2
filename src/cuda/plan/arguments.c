#include "cuda/plan/arguments.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/types.h"
#include "cuda/plan/operands.h"

static tm_divisor divisor(int64_t value) {
    return value <= 1 ? (tm_divisor){1, 1, 0} : tm_make_divisor((uint32_t)value);
}

static tm_meta meta_of(const tm_panel *panel) {
    const tm_meta_kind kind = panel->plan->recipe->meta;
    tm_meta meta = {.flags = kind == TM_META_NOTHING ? NULL : (uint32_t *)panel->memory};
    if (kind < TM_META_RANGE) return meta;
    const int64_t m = panel->job->m;
    meta.a = (tm_operand_meta){meta.flags + TM_FLAG_WORDS, panel->plan->a.is_shared ? 0 : m};
    meta.b = (tm_operand_meta){meta.a.words + m * (panel->plan->a.is_shared ? 1 : panel->job->batch),
                               panel->plan->b.is_shared ? 0 : panel->job->n};
    return meta;
}

/* The operand as the multiplying kernel sees it. */
static tm_operand planes_of(const tm_panel *panel, tm_operand source, tm_route route, tm_region region) {
    const tm_recipe *recipe = panel->plan->recipe;
    if (!route.packed) return source;
    return (tm_operand){.data = panel->memory + region.offset_bytes,
                        .mn_stride = route.k_major ? region.outer_stride : 1,
                        .k_stride = route.k_major ? 1 : region.outer_stride,
                        .batch_stride = route.is_shared ? 0 : region.plane_stride * recipe->planes,
                        .type = recipe->plane_type ? recipe->plane_type : source.type,
                        .flags = TM_VECTORS | (route.k_major ? TM_K_MAJOR : 0) |
                                 (recipe->plane_type ? 0 : source.flags & TILEMM_CONJUGATE)};
}

/* The pieces of work are a thread's vector, a transposing block's tile, or a surveying warp's warp tile; see pack.cu.
 */
static void share_out(tm_pack_operand *job, int parts, bool for_amax) {
    const bool k_major = (for_amax ? job->from.flags : job->to.flags) & TM_K_MAJOR;
    int64_t inner = 16 / (tm_types[job->to.type].bytes * parts), outer = 1, per_block = TM_SUPPORT_THREADS;
    if (for_amax) {
        inner = k_major ? 32 * TM_AMAX_RUN : 32;
        outer = k_major ? 1 : TM_AMAX_RUN;
        per_block = TM_SUPPORT_THREADS / 32;
    } else if ((job->from.flags ^ job->to.flags) & TM_K_MAJOR) {
        inner *= 8;
        outer = TM_TRANSPOSE_WIDTH(tm_types[job->from.type].bytes);
        per_block = 1;
    }
    job->inner = divisor(tm_divide_up(k_major ? job->k : job->mn_size, inner));
    job->outer = divisor(tm_divide_up(k_major ? job->mn_size : job->k, outer));
    job->blocks = (uint32_t)tm_divide_up(job->batch * job->inner.value * job->outer.value, per_block);
}

void tm_pack_arguments(const tm_panel *panel, bool for_amax, tm_pack *arguments) {
    const tm_job *job = panel->job;
    const tm_meta meta = meta_of(panel);
    *arguments = (tm_pack){.flags = meta.flags, .meta_words = panel->scratch.meta_words};
    for (int is_b = 0; is_b < 2; is_b++) {
        const tm_route route = is_b ? panel->plan->b : panel->plan->a;
        const tm_region region = is_b ? panel->scratch.b : panel->scratch.a;
        if (!route.packed) continue;
        const tm_operand source = is_b ? tm_operand_b(job) : tm_operand_a(job);
        arguments->operands[is_b] = (tm_pack_operand){.from = source,
                                                      .to = planes_of(panel, source, route, region),
                                                      .mn_size = is_b ? job->n : job->m,
                                                      .k = job->k,
                                                      .batch = region.batches,
                                                      .plane_stride = region.plane_stride,
                                                      .meta = is_b ? meta.b : meta.a};
        share_out(&arguments->operands[is_b], panel->plan->recipe->parts, for_amax);
    }
}

static tm_schedule schedule_of(const tm_panel *panel, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const int cluster_rows = kernel->tile_m * plan->cluster_m, cluster_cols = kernel->tile_n * plan->cluster_n;
    const int64_t down = tm_divide_up(panel->job->m, cluster_rows),
                  across = tm_divide_up(tm_tiles_across(plan, panel->job->n * plan->recipe->parts), plan->cluster_n);
    const int64_t rows = plan->rasters_along_n ? across : down, cols = plan->rasters_along_n ? down : across;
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
                                                 .meta = meta_of(panel)},
                                     .a_plane_stride = panel->scratch.a.plane_stride,
                                     .b_plane_stride = panel->scratch.b.plane_stride,
                                     .complex_columns = plan->recipe->parts > 1};
    if (job->k == 0) return;
    arguments->product.a = planes_of(panel, tm_operand_a(job), plan->a, panel->scratch.a);
    arguments->product.b = planes_of(panel, tm_operand_b(job), plan->b, panel->scratch.b);
    tm_list_passes(plan->recipe, arguments);
}

int64_t tm_persistent_clusters(const tm_panel *panel, int64_t work_tiles) {
    const tm_plan *plan = panel->plan;
    const int blocks = plan->cluster_m * plan->cluster_n;
    const int64_t most = tm_max(tm_clusters_held(panel->properties, blocks, 1) * plan->kernel->resident_blocks, 1);
    const bool all_alike = plan->recipe->groups == 1 && plan->kernel->resident_blocks == 1;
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

void tm_fix_up_arguments(const tm_panel *panel, const tm_kernel *general, tm_product *arguments) {
    const tm_job *job = panel->job;
    const tm_plan plain = {.kernel = general,
                           .recipe = tm_find_recipe(general->scheme, job->a.type),
                           .cluster_m = 1,
                           .cluster_n = 1,
                           .splits = 1,
                           .slice_k = job->k};
    *arguments = (tm_product){.m = job->m,
                              .n = job->n,
                              .k = job->k,
                              .a = tm_operand_a(job),
                              .b = tm_operand_b(job),
                              .out = tm_epilogue_of(job),
                              .schedule = schedule_of(panel, &plain),
                              .meta = meta_of(panel)};
}
