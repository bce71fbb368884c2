/* The plain product is in the narrowest type that loses nothing:
 *
 *     int8   the values as they are, if i32 holds their sums. Zero points are taken out afterwards, by way of the sums
 *            of A's rows and of B's columns, which are products with ones.
 *     bf16   holds every FP8 value, and every 8-bit integer less a zero point.
 *     f32    the values times their scales, if those vary along k.
 *
 * Where only B is quantised, it is widened to A's type, or on the CPU both may be to f32, with any scales that vary
 * along k or are E8M0. Scales that are left are applied with the epilogue. Groups pass on to the plain product. */
#include "lowering/quantised.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/scaling.h"

enum { WIDE_A, WIDE_B, PRODUCTS, ONES, ROW_SUMS, COL_SUMS };
enum { FEW_ROWS = 64 };

tilemm_status tm_check_quantised(const tilemm_queue *queue, const tm_job *job, bool needs_data) {
    const uint32_t scaling_flags =
        job->a_scaling.scale.flags | job->a_scaling.zero.flags | job->b_scaling.scale.flags | job->b_scaling.zero.flags;
    if (!queue->backend->quantised)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s takes no FP8 and no scales; use CUDA or the CPU",
                       queue->backend->name);
    if (tm_is_indirect(job))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED,
                       "a quantised product takes no TILEMM_POINTERS, alpha_pointer or beta_pointer");
    if (!tm_is_cpu(queue) && (tm_has_host_operand(job) || scaling_flags & TILEMM_HOST))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED,
                       "an operand has TILEMM_HOST, but a quantised product on a GPU needs all of them there");
    return tm_check_scaling_places(job, needs_data);
}

/* ---- Planning ---- */

static int largest_magnitude(const tilemm_matrix *values, const tm_scaling *scaling) {
    return values->type == TILEMM_U8 || scaling->zero.type ? 255 : 128;
}

/* On the CPU, rounding B to 16 bits takes longer than multiplying it by a few rows. */
static bool skips_rounding(const tm_lowering *run) {
    return tm_is_cpu(run->queue) && (run->job->whole_m <= FEW_ROWS || run->job->batch_invariant);
}

/* Of the plain product's inputs; absent if they are the values. */
static int32_t wide_type_of(const tm_lowering *run) {
    const tm_job *job = run->job;
    if (job->k == 0) return TILEMM_ABSENT;
    if (tm_is_weights_only(job)) return skips_rounding(run) ? TILEMM_F32 : job->a.type;
    if (tm_scales_vary_along_k(&job->a_scaling) || tm_scales_vary_along_k(&job->b_scaling)) return TILEMM_F32;
    const bool fits_i32 =
        job->k * largest_magnitude(&job->a, &job->a_scaling) * largest_magnitude(&job->b, &job->b_scaling) <= INT32_MAX;
    const bool zeros_vary =
        job->a_scaling.zero.col_stride || job->b_scaling.zero.col_stride || (job->groups.along_k && tm_has_zeros(job));
    return tm_is_byte(job->a.type) && fits_i32 && !zeros_vary && !tm_has_nibbles(&job->b) ? TILEMM_ABSENT : TILEMM_BF16;
}

/* Those of an operand that go into its wide copy. */
static tm_scaling folded_in(tm_scaling scaling) {
    if (!tm_scales_apply_first(&scaling)) scaling.scale = (tilemm_matrix){0};
    return scaling;
}

static tm_scaling left_over(const tm_lowering *run, tm_scaling scaling) {
    if (tm_scales_apply_first(&scaling)) scaling.scale = (tilemm_matrix){0};
    if (wide_type_of(run)) scaling.zero = (tilemm_matrix){0};
    return scaling;
}

/* B's columns are then summed by the main product, with a row of ones below a copy of A, so B is read only once. */
static bool appends_ones(const tm_lowering *run) {
    const tm_job *job = run->job;
    return !wide_type_of(run) && job->k && job->a_scaling.zero.type && job->batch == 1 && !job->groups.ends &&
           job->m <= FEW_ROWS;
}

/* `values` has k as its columns. The copy runs the same way. */
static tilemm_matrix reserve_wide(tm_lowering *run, tilemm_matrix values, tm_scaling scaling, int64_t rows) {
    scaling = folded_in(scaling);
    const bool is_shared = !values.batch_stride && !scaling.scale.batch_stride && !scaling.zero.batch_stride;
    const int64_t batch = is_shared ? 0 : run->panels.step[TM_ALONG_BATCH], k = run->job->k;
    return tm_is_by_columns(&values) && !tm_has_nibbles(&values)
               ? tilemm_transposed(tm_reserve(run, wide_type_of(run), (tm_shape){k, rows, batch}))
               : tm_reserve(run, wide_type_of(run), (tm_shape){rows, k, batch});
}

static void lay_out(tm_lowering *run) {
    const tm_job *job = run->job;
    const int64_t *step = run->panels.step, m = step[TM_ALONG_M], n = step[TM_ALONG_N], batch = step[TM_ALONG_BATCH];
    tilemm_matrix *regions = run->regions;
    const int32_t wide_type = wide_type_of(run);
    const int64_t results = tm_results_of_panel(run);
    if (job->k == 0) return;
    regions[PRODUCTS] =
        tm_reserve(run, wide_type ? TILEMM_F32 : TILEMM_I32, (tm_shape){m + appends_ones(run), n, results});
    if (wide_type) {
        if (job->a.type != wide_type) regions[WIDE_A] = reserve_wide(run, job->a, job->a_scaling, m);
        regions[WIDE_B] = reserve_wide(run, tilemm_transposed(job->b), job->b_scaling, n);
    } else if (tm_has_zeros(job)) {
        if (appends_ones(run))
            regions[WIDE_A] = tm_reserve(run, job->a.type, (tm_shape){m + 1, job->k, 0});
        else if (job->a_scaling.zero.type)
            regions[COL_SUMS] = tm_reserve(run, TILEMM_I32, (tm_shape){1, n, batch});
        if (job->b_scaling.zero.type) regions[ROW_SUMS] = tm_reserve(run, TILEMM_I32, (tm_shape){1, m, results});
        if (regions[ROW_SUMS].type || regions[COL_SUMS].type)
            regions[ONES] = tm_reserve(run, TILEMM_I8, (tm_shape){1, job->k, 0});
    }
}

/* ---- One panel ---- */

/* D = A B, with the panel's options. */
static tm_job plain_product(const tm_lowering *run, const tm_job *panel, tilemm_matrix a, tilemm_matrix b, int region) {
    const bool is_strict = panel->accuracy == TILEMM_ACCURACY_STRICT;
    tm_job plain = {panel->m,          panel->n, panel->k, panel->batch, a, b, .d = tm_region_of(run, region),
                    .alpha = {1, 0, 1}};
    plain.accuracy = is_strict ? TILEMM_ACCURACY_STRICT : TILEMM_ACCURACY_DEFAULT;
    plain.batch_invariant = panel->batch_invariant;
    plain.any_bits = panel->any_bits;
    plain.is_turned = panel->is_turned;
    plain.whole_m = panel->whole_m, plain.whole_n = panel->whole_n, plain.whole_batch = panel->whole_batch;
    plain.threads = panel->threads;
    return plain;
}

static tm_job main_product(const tm_lowering *run, const tm_job *panel) {
    tilemm_matrix a = panel->a, b = panel->b;
    if (run->regions[WIDE_A].type) a = tm_region_of(run, WIDE_A);
    if (run->regions[WIDE_B].type) b = tilemm_transposed(tm_region_of(run, WIDE_B));
    tm_job plain = plain_product(run, panel, a, b, PRODUCTS);
    plain.m += appends_ones(run), plain.whole_m += appends_ones(run);
    plain.kernel = panel->kernel;
    plain.groups = panel->groups;
    tm_nest_job(run, &plain);
    return plain;
}

/* The sums of the rows of A, or of the columns of B. */
static tm_job summing_product(const tm_lowering *run, const tm_job *panel, int region) {
    const bool of_a = region == ROW_SUMS;
    tm_job plain =
        plain_product(run, panel, tm_region_of(run, ONES), of_a ? tilemm_transposed(panel->a) : panel->b, region);
    plain.n = of_a ? panel->m : panel->n;
    plain.m = plain.whole_m = 1;
    plain.whole_n = of_a ? panel->whole_m : panel->whole_n;
    if (of_a && panel->groups.ends) plain.batch = plain.whole_batch = 1;
    tm_nest_job(run, &plain);
    return plain;
}

static tilemm_status widen(const tm_lowering *run, const tm_job *panel, int region) {
    const bool is_a = region == WIDE_A;
    const tilemm_matrix to = tm_region_of(run, region);
    tm_recoding recoding = {{is_a ? panel->m : panel->n, panel->k, to.batch_stride ? panel->batch : 1},
                            is_a ? panel->a : tilemm_transposed(panel->b),
                            to,
                            folded_in(is_a ? panel->a_scaling : panel->b_scaling),
                            panel->threads};
    if (to.col_stride != 1) recoding = tm_transposed_recoding(recoding);
    return run->queue->backend->quantised->dequantise(run->queue->state, &recoding);
}

/* The row below the panel's own, in a region that has one. */
static tilemm_matrix appended_row(const tm_lowering *run, const tm_job *panel, int region) {
    tilemm_matrix row = tm_region_of(run, region);
    row.data = (char *)row.data + panel->m * row.row_stride * tm_element_bytes(&row);
    return row;
}

static tilemm_status copy_above_ones(const tm_lowering *run, const tm_job *panel) {
    const tm_quantised_steps *steps = run->queue->backend->quantised;
    const tm_recoding copy = {{panel->m, panel->k, 1}, panel->a, tm_region_of(run, WIDE_A), .threads = panel->threads};
    TM_TRY(steps->copy_rows(run->queue->state, &copy));
    return steps->fill_with_ones(run->queue->state, appended_row(run, panel, WIDE_A).data, panel->k);
}

/* What comes from an operand is made again only when the panel has other rows of it. */
static tilemm_status prepare_operand(const tm_lowering *run, const tm_job *panel, bool is_a) {
    const int wide = is_a ? WIDE_A : WIDE_B, sums = is_a ? ROW_SUMS : COL_SUMS;
    if (run->regions[wide].type) TM_TRY(appends_ones(run) ? copy_above_ones(run, panel) : widen(run, panel, wide));
    if (!run->regions[sums].type) return TILEMM_OK;
    const tm_job summing = summing_product(run, panel, sums);
    return run->queue->backend->gemm(run->queue->state, &summing);
}

static tilemm_status run_panel(const tm_lowering *run, tm_box box) {
    const tilemm_queue *queue = run->queue;
    const bool is_first_down = box.start[TM_ALONG_M] == 0, is_first_across = box.start[TM_ALONG_N] == 0;
    tm_job panel = tm_cut_job(run->job, box, true);
    if (run->regions[ONES].type && is_first_down && is_first_across && box.start[TM_ALONG_BATCH] == 0)
        TM_TRY(queue->backend->quantised->fill_with_ones(queue->state, tm_region_of(run, ONES).data, panel.k));
    if (is_first_across || box.count[TM_ALONG_M] < run->job->m) TM_TRY(prepare_operand(run, &panel, true));
    if (is_first_down) TM_TRY(prepare_operand(run, &panel, false));
    if (panel.k) {
        const tm_job plain = main_product(run, &panel);
        TM_TRY(queue->backend->gemm(queue->state, &plain));
    }
    tm_raw_sums sums = {tm_region_of(run, PRODUCTS), tilemm_transposed(tm_region_of(run, ROW_SUMS)),
                        appends_ones(run) ? appended_row(run, &panel, PRODUCTS) : tm_region_of(run, COL_SUMS)};
    sums.of_rows.col_stride = sums.of_cols.row_stride = 0;
    panel.a_scaling = left_over(run, panel.a_scaling);
    panel.b_scaling = left_over(run, panel.b_scaling);
    return queue->backend->quantised->rescale(queue->state, &panel, &sums);
}

static tilemm_status describe_panel(const tm_lowering *run, const tm_job *panel, tilemm_plan_info *info) {
    const int32_t wide_type = wide_type_of(run);
    uint64_t most_bytes = 0;
    *info = (tilemm_plan_info){sizeof *info, .kernel = "rescale", .description = "the epilogue alone"};
    if (panel->k == 0) return TILEMM_OK;
    for (int region = COL_SUMS; region >= PRODUCTS; region--) {
        if (region == ONES || !run->regions[region].type) continue;
        const tm_job plain = region == PRODUCTS ? main_product(run, panel) : summing_product(run, panel, region);
        TM_TRY(run->queue->backend->describe(run->queue->state, &plain, info));
        if (info->workspace_bytes > most_bytes) most_bytes = info->workspace_bytes;
    }
    info->workspace_bytes = most_bytes;
    tm_add_to_description(info, "; as %s, then rescaled", wide_type ? tm_types[wide_type].name : "integers");
    return TILEMM_OK;
}

const tm_lowering_method tm_dequantising = {lay_out, run_panel, describe_panel, .cuts_columns = true};
