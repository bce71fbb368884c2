#include "cuda/arguments.h"

#include <math.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/operands.h"

static tm_divisor divisor(int64_t value) {
    return value <= 1 ? (tm_divisor){1, 1, 0} : tm_make_divisor((uint32_t)value);
}

static tm_record record_of(const tm_panel *panel) {
    const tm_record_kind kind = panel->plan->recipe->record;
    tm_record record = {.summary = kind == TM_RECORD_NOTHING ? NULL : (uint32_t *)panel->memory};
    if (kind < TM_RECORD_UNSPLIT) return record;
    const int64_t m = panel->job->m;
    record.a = (tm_line_record){record.summary + TM_SUMMARY_WORDS, panel->plan->a.is_shared ? 0 : m};
    record.b = (tm_line_record){record.a.words + m * (panel->plan->a.is_shared ? 1 : panel->job->batch),
                                panel->plan->b.is_shared ? 0 : panel->job->n};
    return record;
}

/* The operand as the multiplying kernel sees it. */
static tm_operand planes_of(const tm_panel *panel, tm_operand source, tm_route route, tm_region region) {
    const tm_recipe *recipe = panel->plan->recipe;
    if (!route.prepared) return source;
    return (tm_operand){.data = panel->memory + region.offset_bytes,
                        .line_stride = route.along_k ? region.outer_stride : 1,
                        .k_stride = route.along_k ? 1 : region.outer_stride,
                        .batch_stride = route.is_shared ? 0 : region.plane_stride * recipe->planes,
                        .type = recipe->plane_type ? recipe->plane_type : source.type,
                        .flags = TM_VECTORS | (route.along_k ? TM_ALONG_K : 0) |
                                 (recipe->plane_type ? 0 : source.flags & TILEMM_CONJUGATE)};
}

/* The pieces of work are a thread's vector, a transposing block's tile, or a surveying warp's patch; see prepare.cu. */
static void share_out(tm_preparation *job, int parts, bool surveying) {
    const bool along_k = (surveying ? job->from.flags : job->to.flags) & TM_ALONG_K;
    int64_t inner = 16 / (tm_types[job->to.type].bytes * parts), outer = 1, per_block = TM_SUPPORT_THREADS;
    if (surveying) {
        inner = along_k ? 32 * TM_SURVEY_RUN : 32;
        outer = along_k ? 1 : TM_SURVEY_RUN;
        per_block = TM_SUPPORT_THREADS / 32;
    } else if ((job->from.flags ^ job->to.flags) & TM_ALONG_K) {
        inner *= 8;
        outer = TM_TRANSPOSED_LINES(tm_types[job->from.type].bytes);
        per_block = 1;
    }
    job->inner = divisor(tm_divide_up(along_k ? job->k : job->lines, inner));
    job->outer = divisor(tm_divide_up(along_k ? job->lines : job->k, outer));
    job->blocks = (uint32_t)tm_divide_up(job->batch * job->inner.value * job->outer.value, per_block);
}

void tm_prepare_arguments(const tm_panel *panel, bool surveying, tm_prepare *arguments) {
    const tm_job *job = panel->job;
    const tm_record record = record_of(panel);
    *arguments = (tm_prepare){.summary = record.summary, .record_words = panel->scratch.record_words};
    for (int is_b = 0; is_b < 2; is_b++) {
        const tm_route route = is_b ? panel->plan->b : panel->plan->a;
        const tm_region region = is_b ? panel->scratch.b : panel->scratch.a;
        if (!route.prepared) continue;
        const tm_operand source = is_b ? tm_operand_b(job) : tm_operand_a(job);
        arguments->operands[is_b] = (tm_preparation){.from = source,
                                                     .to = planes_of(panel, source, route, region),
                                                     .lines = is_b ? job->n : job->m,
                                                     .k = job->k,
                                                     .batch = region.batches,
                                                     .plane_stride = region.plane_stride,
                                                     .record = is_b ? record.b : record.a};
        share_out(&arguments->operands[is_b], panel->plan->recipe->parts, surveying);
    }
}

static tm_schedule schedule_of(const tm_panel *panel, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const int cluster_rows = kernel->tile_m * plan->cluster_m, cluster_cols = kernel->tile_n * plan->cluster_n;
    const int64_t down = tm_divide_up(panel->job->m, cluster_rows),
                  across = tm_divide_up(tm_tiles_across(plan, panel->job->n * plan->recipe->parts), plan->cluster_n);
    const int64_t rows = plan->walks_across ? across : down, cols = plan->walks_across ? down : across;
    const int height = plan->walks_across ? cluster_cols : cluster_rows;
    const double wave_area =
        (double)panel->facts->multiprocessors * kernel->resident_blocks * kernel->tile_m * kernel->tile_n;
    const int64_t band =
        tm_min(plan->band_rows ? plan->band_rows : tm_max((int64_t)(sqrt(wave_area) / height), 1), rows);
    return (tm_schedule){.run_k = plan->run_k,
                         .units = (uint32_t)(rows * cols * panel->job->batch * plan->splits * plan->recipe->groups),
                         .tile_cols = (uint32_t)cols,
                         .full_bands = (uint32_t)(rows / band),
                         .gathers = plan->gathers,
                         .tiles = divisor(rows * cols),
                         .batch = divisor(panel->job->batch),
                         .splits = divisor(plan->splits),
                         .band_tiles = divisor(band * cols),
                         .band_rows = divisor(band),
                         .last_band_rows = divisor(tm_max(rows % band, 1))};
}

static tm_view partials_of(const tm_panel *panel) {
    const tm_region region = panel->scratch.partials;
    return (tm_view){panel->memory + region.offset_bytes, region.outer_stride, 1, region.plane_stride,
                     panel->plan->recipe->partial_type,   TM_VECTORS};
}

static tm_epilogue kernel_epilogue(const tm_panel *panel) {
    tm_epilogue out;
    if (panel->plan->combines) {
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
                                                 .record = record_of(panel)},
                                     .a_plane_stride = panel->scratch.a.plane_stride,
                                     .b_plane_stride = panel->scratch.b.plane_stride,
                                     .complex_columns = plan->recipe->parts > 1};
    if (job->k == 0) return;
    arguments->product.a = planes_of(panel, tm_operand_a(job), plan->a, panel->scratch.a);
    arguments->product.b = planes_of(panel, tm_operand_b(job), plan->b, panel->scratch.b);
    tm_list_passes(plan->recipe, arguments);
}

int64_t tm_persistent_clusters(const tm_panel *panel, int64_t units) {
    const tm_plan *plan = panel->plan;
    const int blocks = plan->cluster_m * plan->cluster_n;
    const int64_t most = tm_max(tm_clusters_held(panel->facts, blocks, 1) * plan->kernel->resident_blocks, 1);
    const bool all_alike = plan->recipe->groups == 1 && plan->kernel->resident_blocks == 1;
    return all_alike ? tm_divide_up(units, tm_divide_up(units, most)) : tm_min(units, most);
}

void tm_combine_arguments(const tm_panel *panel, tm_combine *arguments) {
    const tm_job *job = panel->job;
    *arguments = (tm_combine){.m = job->m,
                              .n = job->n,
                              .batch = job->batch,
                              .partials = partials_of(panel),
                              .out = tm_epilogue_of(job),
                              .record = record_of(panel),
                              .splits = panel->plan->splits,
                              .row_vectors =
                                  divisor(tm_divide_up(job->n * tm_types[panel->plan->recipe->partial_type].bytes, 16)),
                              .rows = divisor(job->m)};
}

void tm_redo_arguments(const tm_panel *panel, const tm_kernel *general, tm_product *arguments) {
    const tm_job *job = panel->job;
    const tm_plan plain = {.kernel = general,
                           .recipe = tm_find_recipe(general->scheme, job->a.type),
                           .cluster_m = 1,
                           .cluster_n = 1,
                           .splits = 1,
                           .run_k = job->k};
    *arguments = (tm_product){.m = job->m,
                              .n = job->n,
                              .k = job->k,
                              .a = tm_operand_a(job),
                              .b = tm_operand_b(job),
                              .out = tm_epilogue_of(job),
                              .schedule = schedule_of(panel, &plain),
                              .record = record_of(panel)};
}
