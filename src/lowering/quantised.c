/* The plain product is in the narrowest type that loses nothing:
 *
 *     int8   the values as they are, if i32 holds their sums. Zero points are taken out afterwards, by way of the sums
 *            of A's rows and of B's columns, which are products with ones.
 *     bf16   holds every FP8 value, and every 8-bit integer less a zero point.
 *     f32    the values times their scales, if those vary along k.
 *
 * Where only B is quantised, it is widened to A's type, with any scales that vary along k.
 * Scales that are left are applied with the epilogue. D is made in panels, whose size does not show in the bits. */
#include "lowering/quantised.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/canonical.h"
#include "job/scaling.h"
#include "staging/plan.h"

enum { ALIGNMENT = 256, LEAST_PANEL_SIDE = 16 };
enum { CPU_THREAD_BYTES = 1 << 20, CPU_MOST_BYTES = 64 << 20, GPU_MOST_BYTES = 256 << 20 };
enum { WIDE_A, WIDE_B, PRODUCTS, ONES, ROW_SUMS, COL_SUMS, REGIONS };

typedef struct {
    const tilemm_queue *queue;
    const tm_job *job;
    int32_t wide_type; /* of the plain product's inputs; absent if they are the values */
    tm_grid panels;
    tilemm_matrix regions[REGIONS]; /* of scratch; each `offset` counts bytes from its start */
    int64_t bytes;
    char *memory;
} lowering;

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

bool tm_needs_lowering(const tilemm_queue *queue, const tm_job *job) {
    const tm_quantised_steps *steps = queue->backend->quantised;
    return !steps->takes || !steps->takes(queue->state, job);
}

/* ---- Planning ---- */

static int largest_magnitude(const tilemm_matrix *values, const tm_scaling *scaling) {
    return values->type == TILEMM_U8 || scaling->zero.type ? 255 : 128;
}

static int32_t wide_type_of(const tm_job *job) {
    if (job->k == 0) return TILEMM_ABSENT;
    if (tm_is_weights_only(job)) return job->a.type;
    if (tm_scales_vary_along_k(&job->a_scaling) || tm_scales_vary_along_k(&job->b_scaling)) return TILEMM_F32;
    const bool fits_i32 =
        job->k * largest_magnitude(&job->a, &job->a_scaling) * largest_magnitude(&job->b, &job->b_scaling) <= INT32_MAX;
    const bool zeros_vary = job->a_scaling.zero.col_stride || job->b_scaling.zero.col_stride;
    return tm_is_byte(job->a.type) && fits_i32 && !zeros_vary && !tm_has_nibbles(&job->b) ? TILEMM_ABSENT : TILEMM_BF16;
}

/* Those of an operand that go into its wide copy. */
static tm_scaling folded_in(tm_scaling scaling) {
    if (!tm_scales_vary_along_k(&scaling)) scaling.scale = (tilemm_matrix){0};
    return scaling;
}

static tm_scaling left_over(const lowering *run, tm_scaling scaling) {
    if (tm_scales_vary_along_k(&scaling)) scaling.scale = (tilemm_matrix){0};
    if (run->wide_type) scaling.zero = (tilemm_matrix){0};
    return scaling;
}

/* Rows are padded to 16 elements. A batch of 0 is one matrix for all. Sizes stop growing far above any limit. */
static tilemm_matrix reserve(lowering *run, int32_t type, tm_shape shape) {
    const int64_t bytes = tm_types[type].bytes, stride = tm_round_up(shape.cols, 16);
    const tilemm_matrix region = {NULL, run->bytes, stride, 1, shape.batch ? stride * shape.rows : 0, type, 0};
    const double all = (double)(stride * bytes) * (double)shape.rows * (double)tm_max(shape.batch, 1);
    run->bytes += tm_round_up((int64_t)(all < 0x1p52 ? all : 0x1p52), ALIGNMENT);
    return region;
}

/* `values` has k as its columns. The copy runs the same way. */
static tilemm_matrix reserve_wide(lowering *run, tilemm_matrix values, tm_scaling scaling, int64_t rows) {
    scaling = folded_in(scaling);
    const bool is_shared = !values.batch_stride && !scaling.scale.batch_stride && !scaling.zero.batch_stride;
    const int64_t batch = is_shared ? 0 : run->panels.step[TM_ALONG_BATCH], k = run->job->k;
    return tm_is_by_columns(&values) && !tm_has_nibbles(&values)
               ? tilemm_transposed(reserve(run, run->wide_type, (tm_shape){k, rows, batch}))
               : reserve(run, run->wide_type, (tm_shape){rows, k, batch});
}

static void lay_out(lowering *run) {
    const tm_job *job = run->job;
    const int64_t *step = run->panels.step, m = step[TM_ALONG_M], n = step[TM_ALONG_N], batch = step[TM_ALONG_BATCH];
    tilemm_matrix *regions = run->regions;
    run->bytes = 0;
    if (job->k == 0) return;
    regions[PRODUCTS] = reserve(run, run->wide_type ? TILEMM_F32 : TILEMM_I32, (tm_shape){m, n, batch});
    if (run->wide_type) {
        if (!tm_is_weights_only(job)) regions[WIDE_A] = reserve_wide(run, job->a, job->a_scaling, m);
        regions[WIDE_B] = reserve_wide(run, tilemm_transposed(job->b), job->b_scaling, n);
    } else if (tm_has_zeros(job)) {
        regions[ONES] = reserve(run, TILEMM_I8, (tm_shape){1, job->k, 0});
        if (job->b_scaling.zero.type) regions[ROW_SUMS] = reserve(run, TILEMM_I32, (tm_shape){1, m, batch});
        if (job->a_scaling.zero.type) regions[COL_SUMS] = reserve(run, TILEMM_I32, (tm_shape){1, n, batch});
    }
    run->bytes += ALIGNMENT; /* a caller's workspace may start anywhere */
}

/* Panels start on multiples of 16 rows, so they are aligned as the whole is. */
static bool shrink(tm_grid *panels) {
    int64_t *step = panels->step;
    int64_t *longer = &step[step[TM_ALONG_M] > step[TM_ALONG_N] ? TM_ALONG_M : TM_ALONG_N];
    if (step[TM_ALONG_BATCH] > 1) {
        step[TM_ALONG_BATCH] = tm_divide_up(step[TM_ALONG_BATCH], 2);
        return true;
    }
    if (*longer <= LEAST_PANEL_SIDE) return false;
    *longer = tm_round_up(tm_divide_up(*longer, 2), *longer > 512 ? 256 : LEAST_PANEL_SIDE);
    return true;
}

static int64_t limit_of(const lowering *run) {
    const size_t limit = run->job->workspace ? run->job->workspace_bytes : run->job->scratch_limit_bytes;
    return tm_is_cpu(run->queue) || limit > INT64_MAX ? INT64_MAX : (int64_t)limit;
}

/* On the CPU, the wide copy of B should stay in cache unless many rows of A use it. On a GPU, half of the limit is left
 * to the plain product. */
static int64_t wanted_bytes(const lowering *run) {
    const tm_job *job = run->job;
    if (!tm_is_cpu(run->queue)) return tm_min(limit_of(run) / 2, GPU_MOST_BYTES);
    return tm_min(job->threads * (int64_t)CPU_THREAD_BYTES + 8 * job->m * job->k, CPU_MOST_BYTES);
}

static tilemm_status plan(const tilemm_queue *queue, const tm_job *job, lowering *run) {
    const tm_grid whole = {{job->batch, job->n, job->m}, {job->batch, job->n, job->m}};
    *run = (lowering){.queue = queue, .job = job, .wide_type = wide_type_of(job), .panels = whole};
    lay_out(run);
    while (run->bytes > wanted_bytes(run) && shrink(&run->panels)) lay_out(run);
    if (run->bytes <= limit_of(run)) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY,
                   "%s is %" PRId64 ", but the smallest panel of this product needs %" PRId64 " bytes",
                   job->workspace ? "workspace_bytes" : "the scratch limit", limit_of(run), run->bytes);
}

/* ---- One panel ---- */

static tilemm_matrix region_of(const lowering *run, int index) {
    tilemm_matrix region = run->regions[index];
    if (run->memory && region.type) region.data = run->memory + -(uintptr_t)run->memory % ALIGNMENT + region.offset;
    region.offset = 0;
    return region;
}

/* D = A B, with the panel's options and the rest of its scratch. The method may not depend on the panel's data. */
static tm_job plain_product(const lowering *run, const tm_job *panel, tilemm_matrix a, tilemm_matrix b, int region) {
    const tm_job *job = run->job;
    const size_t rest_bytes = (size_t)(limit_of(run) - run->bytes);
    const bool is_strict = job->accuracy == TILEMM_ACCURACY_STRICT;
    tm_job plain = {panel->m, panel->n, panel->k, panel->batch, a, b, .d = region_of(run, region), .alpha = {1, 0, 1}};
    plain.accuracy = is_strict ? TILEMM_ACCURACY_STRICT : TILEMM_ACCURACY_DEFAULT;
    plain.batch_invariant = job->batch_invariant;
    plain.any_bits = job->any_bits;
    plain.is_staged = true;
    plain.is_turned = job->is_turned;
    plain.whole_m = job->m, plain.whole_n = job->n, plain.whole_batch = job->batch;
    plain.scratch_limit_bytes = rest_bytes;
    plain.threads = job->threads;
    if (job->workspace && !tm_is_cpu(run->queue)) {
        plain.workspace = (char *)job->workspace + run->bytes;
        plain.workspace_bytes = rest_bytes;
    }
    return plain;
}

static tm_job main_product(const lowering *run, const tm_job *panel) {
    tilemm_matrix a = panel->a, b = panel->b;
    if (run->regions[WIDE_A].type) a = region_of(run, WIDE_A);
    if (run->regions[WIDE_B].type) b = tilemm_transposed(region_of(run, WIDE_B));
    tm_job plain = plain_product(run, panel, a, b, PRODUCTS);
    plain.kernel = run->job->kernel;
    tm_tidy_operands(&plain, true);
    return plain;
}

/* The sums of the rows of A, or of the columns of B. */
static tm_job summing_product(const lowering *run, const tm_job *panel, int region) {
    const bool of_a = region == ROW_SUMS;
    tm_job plain =
        plain_product(run, panel, region_of(run, ONES), of_a ? tilemm_transposed(panel->a) : panel->b, region);
    plain.n = of_a ? panel->m : panel->n;
    plain.m = plain.whole_m = 1;
    plain.whole_n = of_a ? run->job->m : run->job->n;
    tm_tidy_operands(&plain, true);
    return plain;
}

static tilemm_status widen(const lowering *run, const tm_job *panel, int region) {
    const bool is_a = region == WIDE_A;
    const tilemm_matrix to = region_of(run, region);
    tm_recoding recoding = {{is_a ? panel->m : panel->n, panel->k, to.batch_stride ? panel->batch : 1},
                            is_a ? panel->a : tilemm_transposed(panel->b),
                            to,
                            folded_in(is_a ? panel->a_scaling : panel->b_scaling),
                            panel->threads};
    if (to.col_stride != 1) recoding = tm_transposed_recoding(recoding);
    return run->queue->backend->quantised->dequantise(run->queue->state, &recoding);
}

/* What comes from an operand is made again only when the panel has other rows of it. */
static tilemm_status prepare_operand(const lowering *run, const tm_job *panel, bool is_a) {
    const int wide = is_a ? WIDE_A : WIDE_B, sums = is_a ? ROW_SUMS : COL_SUMS;
    if (run->regions[wide].type) return widen(run, panel, wide);
    if (!run->regions[sums].type) return TILEMM_OK;
    const tm_job summing = summing_product(run, panel, sums);
    return run->queue->backend->gemm(run->queue->state, &summing);
}

static tilemm_status run_panel(const lowering *run, tm_box box) {
    const tilemm_queue *queue = run->queue;
    const bool is_first_down = box.start[TM_ALONG_M] == 0, is_first_across = box.start[TM_ALONG_N] == 0;
    tm_job panel = tm_cut_job(run->job, box, true);
    tm_move_scalings(&panel, box.start[TM_ALONG_BATCH], box.start[TM_ALONG_M], box.start[TM_ALONG_N]);
    if (is_first_across || box.count[TM_ALONG_M] < run->job->m) TM_TRY(prepare_operand(run, &panel, true));
    if (is_first_down) TM_TRY(prepare_operand(run, &panel, false));
    if (panel.k) {
        const tm_job plain = main_product(run, &panel);
        TM_TRY(queue->backend->gemm(queue->state, &plain));
    }
    tm_raw_sums sums = {region_of(run, PRODUCTS), tilemm_transposed(region_of(run, ROW_SUMS)),
                        region_of(run, COL_SUMS)};
    sums.of_rows.col_stride = sums.of_cols.row_stride = 0;
    panel.a_scaling = left_over(run, panel.a_scaling);
    panel.b_scaling = left_over(run, panel.b_scaling);
    return queue->backend->quantised->rescale(queue->state, &panel, &sums);
}

/* ---- The whole job ---- */

static tilemm_status run_panels(const lowering *run) {
    const tilemm_queue *queue = run->queue;
    if (run->regions[ONES].type)
        TM_TRY(queue->backend->quantised->fill_with_ones(queue->state, region_of(run, ONES).data, run->job->k));
    for (int64_t index = 0; index < tm_count_boxes(&run->panels); index++) {
        const tilemm_status status = run_panel(run, tm_nth_box(&run->panels, index));
        if (status != TILEMM_OK) return index ? TILEMM_ERROR_DEVICE : status; /* which warns of a partly written D */
    }
    return TILEMM_OK;
}

static tilemm_status try_scratch(const lowering *run, void **memory) {
    if (!tm_is_cpu(run->queue)) return run->queue->backend->take_scratch(run->queue->state, (size_t)run->bytes, memory);
    *memory = malloc((size_t)run->bytes);
    return *memory ? TILEMM_OK
                   : tm_fail(TILEMM_ERROR_MEMORY, "no host memory for a panel of %" PRId64 " bytes", run->bytes);
}

static tilemm_status take_scratch(lowering *run) {
    void *memory = NULL;
    tilemm_status status;
    while ((status = try_scratch(run, &memory)) == TILEMM_ERROR_MEMORY && shrink(&run->panels)) lay_out(run);
    run->memory = memory;
    return status;
}

tilemm_status tm_run_lowered(const tilemm_queue *queue, const tm_job *job) {
    lowering run;
    if (queue->backend->quantised->check) TM_TRY(queue->backend->quantised->check(queue->state, job));
    TM_TRY(plan(queue, job, &run));
    if (!run.bytes || (job->workspace && !tm_is_cpu(queue))) {
        run.memory = job->workspace;
        return run_panels(&run);
    }
    TM_TRY(take_scratch(&run));
    const tilemm_status status = run_panels(&run);
    if (tm_is_cpu(queue)) {
        free(run.memory);
        return status;
    }
    const tilemm_status returned = queue->backend->return_scratch(queue->state, run.memory);
    return status != TILEMM_OK ? status : returned;
}

tilemm_status tm_describe_lowered(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info) {
    lowering run;
    TM_TRY(plan(queue, job, &run));
    *info = (tilemm_plan_info){sizeof *info, .kernel = "rescale", .description = "the epilogue alone"};
    if (job->k == 0) return TILEMM_OK;
    const tm_job panel = tm_cut_job(job, tm_nth_box(&run.panels, 0), true);
    uint64_t most_bytes = (uint64_t)run.bytes;
    for (int region = COL_SUMS; region >= PRODUCTS; region--) {
        if (region == ONES || !run.regions[region].type) continue;
        const tm_job plain = region == PRODUCTS ? main_product(&run, &panel) : summing_product(&run, &panel, region);
        TM_TRY(queue->backend->describe(queue->state, &plain, info));
        if (info->workspace_bytes > most_bytes) most_bytes = info->workspace_bytes;
    }
    info->workspace_bytes = tm_is_cpu(queue) ? 0 : 2 * most_bytes;
    const size_t length = strlen(info->description);
    const int64_t count = tm_count_boxes(&run.panels);
    snprintf(info->description + length, sizeof info->description - length,
             "; as %s, then rescaled, in %" PRId64 " panel%s",
             run.wide_type ? tm_types[run.wide_type].name : "integers", count, count == 1 ? "" : "s");
    return TILEMM_OK;
}
