#include "lowering/panels.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/canonical.h"

enum { ALIGNMENT = 256, LEAST_PANEL_SIDE = 16, EFFICIENT_PANEL_SIDE = 256 };
enum { CPU_THREAD_BYTES = 1 << 19, CPU_MOST_BYTES = 64 << 20, GPU_MOST_BYTES = 256 << 20 };

/* ---- Planning ---- */

/* Sizes stop growing far above any limit. */
tilemm_matrix tm_reserve(tm_lowering *run, int32_t type, tm_shape shape) {
    const int64_t bytes = tm_types[type].bytes, stride = tm_round_up(shape.cols, 16);
    const double all = (double)(stride * bytes) * (double)shape.rows * (double)tm_max(shape.batch, 1);
    const bool is_batch = shape.batch && all < 0x1p52;
    const tilemm_matrix region = {NULL, run->bytes, stride, 1, is_batch ? stride * shape.rows : 0, type, 0};
    run->bytes += tm_round_up((int64_t)(all < 0x1p52 ? all : 0x1p52), ALIGNMENT);
    return region;
}

static void lay_out(tm_lowering *run) {
    run->bytes = 0;
    run->method->lay_out(run);
    if (run->bytes) run->bytes += ALIGNMENT; /* a caller's workspace may start anywhere */
}

/* Panels start on multiples of 16 rows, so they are aligned as the whole is. False if the axis cannot be cut. */
static bool halve(tm_lowering *run, int axis, int64_t least_side) {
    int64_t *step = &run->panels.step[axis];
    if (*step <= (axis == TM_ALONG_BATCH ? 1 : least_side) || (axis == TM_ALONG_N && !run->method->cuts_columns))
        return false;
    const int64_t multiple = axis == TM_ALONG_BATCH ? 1 : *step > 512 ? EFFICIENT_PANEL_SIDE : LEAST_PANEL_SIDE;
    *step = tm_round_up(tm_divide_up(*step, 2), multiple);
    lay_out(run);
    return true;
}

/* Fewer groups of rows do not make a panel's rows fewer, so the batch is not always the axis to cut first. */
static bool halve_what_saves_most(tm_lowering *run, int64_t least_side) {
    const tm_lowering before = *run;
    for (int axis = 0; axis < TM_AXES; axis++) {
        tm_lowering tried = before;
        if (halve(&tried, axis, least_side) && tried.bytes < run->bytes) *run = tried;
    }
    return run->bytes < before.bytes;
}

static bool shrink(tm_lowering *run) {
    if (tm_has_groups_of_rows(run->job))
        return halve_what_saves_most(run, EFFICIENT_PANEL_SIDE) || halve_what_saves_most(run, LEAST_PANEL_SIDE);
    const int64_t *step = run->panels.step;
    const int longer = step[TM_ALONG_M] > step[TM_ALONG_N] || !run->method->cuts_columns ? TM_ALONG_M : TM_ALONG_N;
    return halve(run, TM_ALONG_BATCH, 1) || halve(run, longer, LEAST_PANEL_SIDE);
}

static int64_t limit_of(const tm_lowering *run) {
    const size_t limit = run->job->workspace ? run->job->workspace_bytes : run->job->scratch_limit_bytes;
    return tm_is_cpu(run->queue) || limit > INT64_MAX ? INT64_MAX : (int64_t)limit;
}

/* On the CPU, a copy of some columns of B should stay in cache unless many rows of A use it. On a GPU, half of the
 * limit is left to the jobs within. Panels of whole rows each read, and may pack, all of B, so they grow with it. */
static int64_t wanted_bytes(const tm_lowering *run) {
    const tm_job *job = run->job;
    const bool is_cpu = tm_is_cpu(run->queue);
    if (!run->method->cuts_columns) {
        const double b_elements = (double)job->k * (double)job->n * (job->b.batch_stride ? (double)job->batch : 1);
        const double twice_b = fmin(2 * b_elements * (double)tm_element_bytes(&job->b), TM_DEFAULT_SCRATCH_BYTES);
        return is_cpu ? CPU_MOST_BYTES : tm_min(limit_of(run) / 2, tm_max((int64_t)twice_b, GPU_MOST_BYTES));
    }
    if (!is_cpu) return tm_min(limit_of(run) / 2, GPU_MOST_BYTES);
    return tm_min(job->threads * (int64_t)CPU_THREAD_BYTES + 8 * job->m * job->k, CPU_MOST_BYTES);
}

static tilemm_status plan(const tm_lowering_method *method, const tilemm_queue *queue, const tm_job *job,
                          tm_lowering *run) {
    const tm_grid whole = {{job->batch, job->n, job->m}, {job->batch, job->n, job->m}};
    *run = (tm_lowering){method, queue, job, .panels = whole};
    lay_out(run);
    while (run->bytes > wanted_bytes(run) && shrink(run)) continue;
    if (run->bytes <= limit_of(run)) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY,
                   "%s is %" PRId64 ", but the smallest panel of this product needs %" PRId64 " bytes",
                   job->workspace ? "workspace_bytes" : "the scratch limit", limit_of(run), run->bytes);
}

/* ---- One panel ---- */

tilemm_matrix tm_region_of(const tm_lowering *run, int index) {
    tilemm_matrix region = run->regions[index];
    if (run->memory && region.type) region.data = run->memory + -(uintptr_t)run->memory % ALIGNMENT + region.offset;
    region.offset = 0;
    return region;
}

void tm_nest_job(const tm_lowering *run, tm_job *inner) {
    const bool has_workspace = run->job->workspace && !tm_is_cpu(run->queue);
    inner->is_staged = true;
    inner->scratch_limit_bytes = (size_t)(limit_of(run) - run->bytes);
    inner->workspace = has_workspace ? (char *)run->job->workspace + run->bytes : NULL;
    inner->workspace_bytes = has_workspace ? inner->scratch_limit_bytes : 0;
    tm_tidy_operands(inner, true);
}

/* ---- The whole job ---- */

static tilemm_status run_panels(const tm_lowering *run) {
    for (int64_t index = 0; index < tm_count_boxes(&run->panels); index++) {
        const tilemm_status status = run->method->run_panel(run, tm_nth_box(&run->panels, index));
        if (status != TILEMM_OK) return index ? TILEMM_ERROR_DEVICE : status; /* which warns of a partly written D */
    }
    return TILEMM_OK;
}

static tilemm_status try_scratch(const tm_lowering *run, void **memory) {
    if (!tm_is_cpu(run->queue)) return run->queue->backend->take_scratch(run->queue->state, (size_t)run->bytes, memory);
    *memory = malloc((size_t)run->bytes);
    return *memory ? TILEMM_OK
                   : tm_fail(TILEMM_ERROR_MEMORY, "no host memory for a panel of %" PRId64 " bytes", run->bytes);
}

static tilemm_status take_scratch(tm_lowering *run) {
    void *memory = NULL;
    tilemm_status status;
    while ((status = try_scratch(run, &memory)) == TILEMM_ERROR_MEMORY && shrink(run)) continue;
    run->memory = memory;
    return status;
}

tilemm_status tm_run_lowered(const tm_lowering_method *method, const tilemm_queue *queue, const tm_job *job) {
    tm_lowering run;
    if (queue->backend->check_memory) TM_TRY(queue->backend->check_memory(queue->state, job));
    TM_TRY(plan(method, queue, job, &run));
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

void tm_add_to_description(tilemm_plan_info *info, const char *format, ...) {
    const size_t length = strlen(info->description);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(info->description + length, sizeof info->description - length, format, arguments);
    va_end(arguments);
}

tilemm_status tm_describe_lowered(const tm_lowering_method *method, const tilemm_queue *queue, const tm_job *job,
                                  tilemm_plan_info *info) {
    tm_lowering run;
    TM_TRY(plan(method, queue, job, &run));
    const tm_job panel = tm_cut_job(job, tm_nth_box(&run.panels, 0), true);
    const int64_t count = tm_count_boxes(&run.panels);
    TM_TRY(method->describe_panel(&run, &panel, info));
    info->workspace_bytes =
        tm_is_cpu(queue) ? 0 : (uint64_t)(run.bytes + tm_max(run.bytes, (int64_t)info->workspace_bytes));
    if (run.bytes) tm_add_to_description(info, ", in %" PRId64 " panel%s", count, count == 1 ? "" : "s");
    return TILEMM_OK;
}
