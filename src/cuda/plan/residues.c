#include "cuda/plan/residues.h"

/* Residues must promise this share of the native time, since some data adds the guard's product to it. */
static const double float_margin = 0.9;

enum { WHOLE_TILES = 256, PANEL_ALIGNMENT = 16, LEAST_CHOSEN_SLICE_K = 2048 };

static bool is_float(const tm_query *query) { return !tm_is_integer(query->a_type); }

static int planes_for(const tm_query *query, int64_t k) {
    if (is_float(query)) return tm_is_complex(query->a_type) ? TM_COMPLEX_CHANNELS : TM_F64_CHANNELS;
    const int type_bits = tm_is_byte(query->a_type) ? 8 : 8 * tm_types[query->a_type].bytes - 1;
    const int bits = query->modulus_bits ? (int)tm_min(query->modulus_bits - 1, type_bits) : type_bits;
    return tm_integer_planes((UINT64_C(1) << bits) - 1, (UINT64_C(1) << bits) - 1, k);
}

static tm_region reserve(int64_t *bytes, int64_t row_bytes, int64_t rows, int planes, int64_t batches) {
    const tm_region region = {*bytes, row_bytes, row_bytes * rows, batches};
    *bytes += tm_round_up(tm_capped_product(region.plane_stride * planes, batches), TM_SCRATCH_ALIGNMENT);
    return region;
}

tm_residue_scratch tm_lay_out_residues(const tm_query *query, const tm_plan *plan) {
    const tm_extent all = query->part, panel = plan->panel;
    tm_residue_scratch scratch = {.cleared_bytes = sizeof(tm_residue_summary)};
    int64_t profiles = 0;
    if (is_float(query)) {
        scratch.cleared_bytes +=
            4 * all.batch * tm_divide_up(all.m, TM_GUARD_TILE) * tm_divide_up(all.n, TM_GUARD_TILE);
        profiles = all.m * (plan->a.is_shared ? 1 : all.batch) + all.n * (plan->b.is_shared ? 1 : all.batch);
    }
    scratch.profiles_offset_bytes = tm_round_up(scratch.cleared_bytes, TM_SCRATCH_ALIGNMENT);
    scratch.panel.meta_bytes = scratch.profiles_offset_bytes + profiles * (int64_t)sizeof(tm_row_profile);
    int64_t bytes = tm_round_up(scratch.panel.meta_bytes, TM_SCRATCH_ALIGNMENT);
    const int planes = plan->residue_planes;
    scratch.panel.a = reserve(&bytes, plan->slice_k, panel.m, planes, plan->a.is_shared ? 1 : panel.batch);
    scratch.panel.b = reserve(&bytes, plan->slice_k, panel.n, planes, plan->b.is_shared ? 1 : panel.batch);
    scratch.panel.partials = reserve(&bytes, tm_round_up(panel.n, TM_RESIDUE_GROUP_COLS), panel.m,
                                     (int)tm_max(planes, TM_WHOLE_SUM_PLANES), panel.batch);
    scratch.panel.bytes = bytes + TM_SCRATCH_ALIGNMENT; /* a caller's workspace may start anywhere */
    return scratch;
}

static bool fits(const tm_query *query, int64_t limit_bytes, tm_plan *plan) {
    plan->scratch_bytes = tm_lay_out_residues(query, plan).panel.bytes;
    return plan->scratch_bytes <= limit_bytes;
}

/* The panels that cut `size` most evenly into as few pieces as panels of at most `most` would. */
static int64_t evened(int64_t size, int64_t most) {
    if (most >= size) return size;
    const int64_t step = most < WHOLE_TILES ? PANEL_ALIGNMENT : WHOLE_TILES;
    const int64_t pieces = tm_divide_up(size, tm_max(most / step, 1) * step);
    return tm_min(tm_round_up(tm_divide_up(size, pieces), step), size);
}

/* For the plan's height of panel, takes the widest that fits. */
static bool widen(const tm_query *query, int64_t limit_bytes, tm_plan *plan) {
    int64_t fitting = 0, too_wide = tm_divide_up(tm_min(query->part.n, TM_MOST_PANEL_SIDE), PANEL_ALIGNMENT) + 1;
    for (int64_t steps = too_wide - 1; too_wide - fitting > 1; steps = (fitting + too_wide) / 2) {
        plan->panel.n = tm_min(steps * PANEL_ALIGNMENT, query->part.n);
        *(fits(query, limit_bytes, plan) ? &fitting : &too_wide) = steps;
    }
    plan->panel.n = evened(query->part.n, fitting * PANEL_ALIGNMENT);
    return fits(query, limit_bytes, plan);
}

/* A is packed once, and B once for each row of panels unless it fits whole. Lower panels leave room for wider ones. */
bool tm_fit_residues(const tm_query *query, const tm_device_properties *properties, int64_t limit_bytes,
                     tm_plan *plan) {
    const tm_extent all = query->part;
    const int64_t wanted = tm_wanted_scratch_bytes(query, all, limit_bytes);
    plan->panel = (tm_extent){tm_min(all.m, TM_MOST_PANEL_SIDE), tm_min(all.n, TM_MOST_PANEL_SIDE), all.batch};
    while (!fits(query, wanted, plan) && plan->panel.batch > 1) plan->panel.batch = (plan->panel.batch + 1) / 2;
    if (plan->scratch_bytes <= wanted) return true;
    tm_plan each = *plan;
    double least = INFINITY;
    for (;; each.panel.m = evened(all.m, each.panel.m - 1 - each.panel.m / 16)) {
        const double seconds =
            widen(query, wanted, &each) ? tm_residue_overhead_seconds(query, properties, &each) : INFINITY;
        if (seconds < least || least == INFINITY) least = seconds, *plan = each;
        if (each.panel.m <= PANEL_ALIGNMENT || seconds > 2 * least) return plan->scratch_bytes <= limit_bytes;
    }
}

static tm_plan plan_in_slices(const tm_query *query, const tm_kernel *kernel, int64_t slices) {
    tm_plan plan = {.kernel = kernel,
                    .recipe = tm_recipe_of(TM_SCHEME_int8, TILEMM_U8),
                    .a = {.packed = true, .k_major = true, .is_shared = query->a.is_shared},
                    .b = {.packed = true, .k_major = true, .is_shared = query->b.is_shared},
                    .writes_partials = true};
    slices = tm_max(slices, 1 + (query->k - 1) / TM_RESIDUE_MOST_K);
    plan.slice_k = tm_round_up(tm_divide_up(query->k, tm_max(slices, 1)), TM_RESIDUE_PACK_K);
    plan.splits = (int)tm_divide_up(query->k, plan.slice_k);
    plan.residue_planes = planes_for(query, tm_min(plan.slice_k, query->k));
    return plan;
}

/* Shorter slices make for larger panels, but each is a pass over D. Whatever may change the bits is priced for the
 * default limit. The seconds are infinite if no panel fits. */
static tm_plan cheapest_plan(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced) {
    const int64_t limit = is_float(query) && !query->any_bits ? TM_DEFAULT_SCRATCH_BYTES : query->limit_bytes;
    tm_plan best = {0};
    for (tm_plan plan = plan_in_slices(query, forced->kernel, forced->splits);;
         plan = plan_in_slices(query, forced->kernel, 2 * (int64_t)plan.splits)) {
        const bool has_room = tm_fit_residues(query, properties, limit, &plan);
        tm_price_residues(query, properties, forced, &plan);
        if (!has_room) plan.seconds = INFINITY;
        if (!best.kernel || plan.seconds < best.seconds) best = plan;
        if (forced->splits || plan.slice_k < 2 * (int64_t)LEAST_CHOSEN_SLICE_K ||
            (has_room && tm_panel_count(query->part, plan.panel) == 1))
            return best;
    }
}

/* The native kernel makes all tiles once that is faster than making some after the residues. */
static void replace(tm_plan *native, tm_plan by_residues) {
    by_residues.most_native_share = (float)fmax(1 - by_residues.seconds / native->seconds, 0.25);
    *native = by_residues;
}

void tm_consider_residues(const tm_query *query, const tm_device_properties *properties, tm_plan *plan) {
    if (plan->seconds < tm_least_residue_seconds()) return;
    const tm_kernel *kernel = &tm_kernels[properties->has_wgmma ? TM_KERNEL_hopper_residues : TM_KERNEL_mma_residues];
    if (tm_objection(query, properties, kernel)) return;
    const tm_forcing free = tm_only_kernel(kernel);
    const tm_plan by_residues = cheapest_plan(query, properties, &free);
    if (by_residues.seconds < (is_float(query) ? float_margin : 1) * plan->seconds) replace(plan, by_residues);
}

void tm_force_residues(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced,
                       tm_plan *plan) {
    replace(plan, cheapest_plan(query, properties, forced));
}

tm_plan tm_modular_plan(const tm_query *query, const tm_device_properties *properties) {
    tm_plan plan = tm_simplest_plan(query, &tm_kernels[TM_KERNEL_modular]);
    plan.seconds = tm_modular_seconds(query, properties);
    return plan;
}
