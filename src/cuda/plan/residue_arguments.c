#include "cuda/plan/residue_arguments.h"

#include "cuda/plan/operands.h"

static void skip(tilemm_matrix *matrix, int64_t elements) {
    matrix->data = (char *)matrix->data + elements * tm_element_bytes(matrix);
}

tm_job tm_slice_of(const tm_job *job, const tm_plan *plan, int slice) {
    const int64_t first_k = slice * plan->slice_k;
    tm_job part = *job;
    part.k = tm_min(plan->slice_k, job->k - first_k);
    skip(&part.a, first_k * job->a.col_stride);
    skip(&part.b, first_k * job->b.row_stride);
    if (slice + 1 < plan->splits) part.activation = TILEMM_ACTIVATION_NONE;
    if (slice == 0) return part;
    part.c = job->d;
    part.beta = (tm_scalar){1, 0, 1};
    part.bias = (tilemm_matrix){0};
    return part;
}

static tm_wide_multiplier wide_multiplier(uint64_t residue, uint64_t modulus) {
    return (tm_wide_multiplier){tm_make_multiplier(residue, modulus),
                                tm_make_multiplier((uint64_t)(((tm_u128)residue << 64) % modulus), modulus)};
}

tm_modulus tm_modulus_of(const tm_job *job) {
    const uint64_t value = job->modulus;
    if (!value) return (tm_modulus){0};
    return (tm_modulus){value, wide_multiplier(1, value), wide_multiplier((uint64_t)job->alpha.integer, value),
                        tm_make_multiplier((uint64_t)job->beta.integer, value)};
}

static tm_pieces pieces_of(int64_t inner, int64_t outer, int64_t batch) {
    return (tm_pieces){tm_make_divisor((uint32_t)inner), tm_make_divisor((uint32_t)outer),
                       .blocks = (uint32_t)(inner * outer * batch)};
}

static tm_residue_operand operand_of(const tm_panel *panel, const tm_residue_scratch *scratch, tm_extent first,
                                     bool is_b) {
    const tm_job *job = panel->job;
    const tm_extent all = panel->query->part;
    const tm_region region = is_b ? scratch->panel.b : scratch->panel.a;
    const bool is_shared = (is_b ? panel->plan->b : panel->plan->a).is_shared;
    tm_residue_operand x = {.from = is_b ? tm_operand_b(job) : tm_operand_a(job),
                            .mn_size = is_b ? job->n : job->m,
                            .batch = is_shared ? 1 : job->batch,
                            .planes = (uint8_t *)panel->memory + region.offset_bytes,
                            .row_bytes = region.outer_stride,
                            .plane_bytes = region.plane_stride,
                            .batch_bytes = region.plane_stride * panel->plan->residue_planes};
    if (tm_is_integer(job->a.type)) return x;
    x.profiles_batch_stride = is_shared ? 0 : is_b ? all.n : all.m;
    x.profiles = (tm_row_profile *)(panel->memory + scratch->profiles_offset_bytes) +
                 (is_b ? all.m * (panel->plan->a.is_shared ? 1 : all.batch) + first.n : first.m) +
                 first.batch * x.profiles_batch_stride;
    return x;
}

tm_residue_pass tm_residue_arguments(const tm_panel *panel, const tm_residue_scratch *scratch, tm_extent first) {
    const tm_job *job = panel->job;
    const tm_region products = scratch->panel.partials;
    tm_residue_pass pass = {
        .summary = (tm_residue_summary *)panel->memory,
        .operands = {operand_of(panel, scratch, first, false), operand_of(panel, scratch, first, true)},
        .m = job->m,
        .n = job->n,
        .k = job->k,
        .batch = job->batch,
        .products = {panel->memory + products.offset_bytes, products.outer_stride, 1, products.plane_stride, TILEMM_U8,
                     TM_VECTORS},
        .out = tm_epilogue_of(job),
        .modulus = tm_modulus_of(job)};
    if (tm_panel_count(tm_extent_of(job), panel->plan->panel) == 1) {
        pass.to_recombine =
            pieces_of(tm_divide_up(job->n, TM_RECOMBINE_COLS), tm_divide_up(job->m, TM_RECOMBINE_ROWS), job->batch);
        for (tm_residue_operand *x = pass.operands; x < pass.operands + 2; x++)
            x->to_pack = pieces_of(tm_divide_up(job->k, TM_RESIDUE_PACK_K),
                                   tm_divide_up(x->mn_size, TM_RESIDUE_PACK_ROWS), x->batch);
    }
    if (tm_is_integer(job->a.type)) return pass;
    const tm_extent all = panel->query->part;
    pass.native = (tm_tile_map){(uint32_t *)(pass.summary + 1),
                                tm_divide_up(all.m, TM_GUARD_TILE),
                                tm_divide_up(all.n, TM_GUARD_TILE),
                                first.batch,
                                first.m,
                                first.n};
    pass.first_channel = tm_is_complex(job->a.type) ? TM_REAL_CHANNELS : 0;
    pass.float_planes = (uint32_t)panel->plan->residue_planes;
    pass.radius = tm_residue_radius((int)pass.first_channel, panel->plan->residue_planes);
    pass.most_native_tiles =
        (uint32_t)(panel->plan->most_native_share * (double)(all.batch * pass.native.down * pass.native.across));
    return pass;
}

/* Each plane is a group of its own, whose partial sums are bytes. */
tm_panel tm_planes_of_panel(const tm_panel *panel, int planes, tm_residue_product *storage) {
    *storage = (tm_residue_product){*panel->job, *panel->plan->recipe, *panel->plan};
    storage->job.k = storage->plan.slice_k = tm_round_up(panel->job->k, TM_RESIDUE_PACK_K);
    storage->recipe.plane_type = storage->recipe.partial_type = TILEMM_U8;
    storage->recipe.room = panel->plan->residue_planes;
    storage->recipe.groups = planes;
    storage->plan.recipe = &storage->recipe;
    storage->plan.splits = 1;
    tm_panel made = *panel;
    made.job = &storage->job;
    made.plan = &storage->plan;
    return made;
}

tm_support tm_guarded_kernel(int32_t type, const tm_device_properties *properties) {
    tm_support index = 0;
    while (!(tm_support_kernels[index].types >> type & 1) || !tm_runs_on(&tm_support_kernels[index], properties))
        index++;
    return index;
}

tm_guarded_product tm_guarded_arguments(const tm_panel *slice, const tm_residue_pass *pass) {
    const tm_kernel *kernel = &tm_support_kernels[tm_guarded_kernel(slice->job->a.type, slice->properties)];
    return (tm_guarded_product){tm_direct_arguments(slice, kernel), pass->summary, pass->native};
}
