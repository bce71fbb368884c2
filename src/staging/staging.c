/* Host operands are double-buffered, one level above a kernel's tiles. While the queue multiplies panel p, the host
 * brings back D of panel p - 1 and then sends the inputs of panel p + 1:
 *
 *     host    send 0 | send 1     | fetch 0, send 2 | fetch 1, send 3 | ...
 *     device         | multiply 0 | multiply 1      | multiply 2      | ...
 *
 * plan.c cuts the panels, lanes.c moves them, and pack.c does the host's share of that. */
#include "staging/staging.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "job/canonical.h"
#include "staging/lanes.h"

/* Allocating device memory takes milliseconds, so this much stays with the queue between calls. */
enum { KEPT_DEVICE_BYTES = 1 << 30 };

/* What an operand's buffers hold, and which of them the latest panel uses. */
typedef struct {
    tm_mirror mirrors[TM_SLOTS];
    int slot;
} residence;

typedef struct {
    tilemm_queue *queue;
    const tm_job *job;
    tm_staging_plan plan;
    residence operands[TM_OPERANDS];
    int64_t panels_written, chunks_written; /* of a host D: whole panels, then chunks of the next one */
    bool device_d_written;
} pipeline;

static bool has_written(const pipeline *run) {
    return run->panels_written > 0 || run->chunks_written > 0 || run->device_d_written;
}

static tm_job nth_panel(const pipeline *run, int64_t index) {
    return tm_cut_job(run->job, tm_nth_box(&run->plan.panels, index), run->queue->backend->takes_pointers);
}

/* ---- Planning ---- */

static int64_t first_limit_bytes(const tilemm_queue *queue) {
    return queue->staging_limit_bytes ? queue->staging_limit_bytes : INT64_MAX;
}

static tilemm_status plan_within(const tm_job *job, int64_t limit_bytes, tm_staging_plan *plan) {
    if (tm_plan_staging(job, limit_bytes, plan)) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY,
                   "TILEMM_OPTION_STAGING_LIMIT is %" PRId64 " bytes, but with k = %" PRId64
                   " the smallest panels need %" PRId64,
                   limit_bytes, job->k, plan->device_bytes);
}

static tilemm_status describe_panel(const tilemm_queue *queue, const tm_job *job, tm_box box, tilemm_plan_info *info) {
    tm_job panel = tm_cut_job(job, box, queue->backend->takes_pointers);
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        if (!tm_is_on_host(tm_matrix_of(job, operand))) continue;
        const tm_mirror mirror = tm_mirror_of(job, &panel, operand);
        tm_point_at_mirror(tm_editable_matrix_of(&panel, operand), &mirror, NULL);
    }
    tm_tidy_operands(&panel, queue->backend->takes_pointers);
    *info = (tilemm_plan_info){.size = sizeof *info};
    return queue->backend->describe(queue->state, &panel, info);
}

/* A forced kernel may take the first panel and refuse a ragged one. The corners of the grid have every shape. */
static tilemm_status check_corners(const tilemm_queue *queue, const tm_job *job, const tm_grid *panels) {
    const tm_box ends[2] = {tm_nth_box(panels, 0), tm_nth_box(panels, tm_count_boxes(panels) - 1)};
    for (int corner = 0; corner < 1 << TM_AXES; corner++) {
        tilemm_plan_info info;
        tm_box box;
        for (int axis = 0; axis < TM_AXES; axis++) {
            box.start[axis] = ends[corner >> axis & 1].start[axis];
            box.count[axis] = ends[corner >> axis & 1].count[axis];
        }
        TM_TRY(describe_panel(queue, job, box, &info));
    }
    return TILEMM_OK;
}

tilemm_status tm_describe_staged(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info) {
    tm_staging_plan plan;
    TM_TRY(plan_within(job, first_limit_bytes(queue), &plan));
    if (job->kernel) TM_TRY(check_corners(queue, job, &plan.panels));
    TM_TRY(describe_panel(queue, job, tm_nth_box(&plan.panels, 0), info));
    const size_t length = strlen(info->description);
    const int64_t count = tm_count_boxes(&plan.panels);
    snprintf(info->description + length, sizeof info->description - length, "; host operands in %" PRId64 " panel%s",
             count, count == 1 ? "" : "s");
    return TILEMM_OK;
}

/* ---- The pipeline ---- */

static bool is_same_mirror(const tm_mirror *x, const tm_mirror *y) {
    return x->host == y->host && memcmp(x->count, y->count, sizeof x->count) == 0;
}

/* Points one host operand of the panel at a device buffer, and sends it there unless it is there already. */
static tilemm_status place_operand(pipeline *run, tm_job *panel, tm_role operand) {
    tm_staging *staging = run->queue->staging;
    residence *held = &run->operands[operand];
    const tm_mirror mirror = tm_mirror_of(run->job, panel, operand);
    if (held->mirrors[0].host && !is_same_mirror(&mirror, &held->mirrors[held->slot])) held->slot ^= 1;
    void *device = staging->slots[operand][held->slot].memory;
    if (operand != TM_D && !is_same_mirror(&mirror, &held->mirrors[held->slot]))
        TM_TRY(tm_upload(staging, &mirror, device, run->job->threads));
    held->mirrors[held->slot] = mirror;
    tm_point_at_mirror(tm_editable_matrix_of(panel, operand), &mirror, device);
    return TILEMM_OK;
}

/* Sends a panel while the one before is multiplied, waits for that one, and queues the product. */
static tilemm_status start_panel(pipeline *run, int64_t index) {
    const tilemm_queue *queue = run->queue;
    tm_job panel = nth_panel(run, index);
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        if (tm_is_on_host(tm_matrix_of(&panel, operand))) TM_TRY(place_operand(run, &panel, operand));
    tm_tidy_operands(&panel, queue->backend->takes_pointers);
    TM_TRY(tm_wait_for_lanes(queue->staging));
    if (index > 0) TM_TRY(queue->backend->wait(queue->state));
    TM_TRY(queue->backend->gemm(queue->state, &panel));
    run->device_d_written = !tm_is_on_host(&run->job->d);
    return TILEMM_OK;
}

/* Brings back the next panel of D. Panels take the two slots in turn. */
static tilemm_status fetch_panel(pipeline *run) {
    if (!tm_is_on_host(&run->job->d)) return TILEMM_OK;
    tm_staging *staging = run->queue->staging;
    const int64_t slot = run->panels_written % TM_SLOTS;
    TM_TRY(tm_download(staging, &run->operands[TM_D].mirrors[slot], staging->slots[TM_D][slot].memory,
                       run->job->threads, &run->chunks_written));
    run->panels_written++;
    run->chunks_written = 0;
    return TILEMM_OK;
}

static tilemm_status run_panels(pipeline *run, int64_t limit_bytes) {
    if (run->job->kernel) TM_TRY(check_corners(run->queue, run->job, &run->plan.panels));
    TM_TRY(tm_reserve_staging(run->queue, &run->plan, limit_bytes));
    memset(run->operands, 0, sizeof run->operands);
    for (int64_t index = 0; index < tm_count_boxes(&run->plan.panels); index++) {
        TM_TRY(start_panel(run, index));
        if (index > 0) TM_TRY(fetch_panel(run));
    }
    TM_TRY(run->queue->backend->wait(run->queue->state));
    return fetch_panel(run);
}

/* ---- When it fails ---- */

/* Leaves nothing in flight and nothing held. The first error's message stays. */
static void abandon(tilemm_queue *queue) {
    char cause[TM_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", tilemm_last_error());
    (void)queue->backend->wait(queue->state);
    tm_release_staging(queue);
    tm_set_error("%s", cause);
}

/* Only the device knows what fits beside other programs' memory and the product's own scratch, so ask and halve. */
static tilemm_status run_in_what_fits(pipeline *run) {
    int64_t limit_bytes = first_limit_bytes(run->queue);
    TM_TRY(plan_within(run->job, limit_bytes, &run->plan));
    for (;;) {
        const tilemm_status status = run_panels(run, limit_bytes);
        if (status == TILEMM_OK) return TILEMM_OK;
        abandon(run->queue);
        if (status != TILEMM_ERROR_MEMORY || has_written(run)) return status;
        const int64_t failed_bytes = run->plan.device_bytes;
        (void)tm_plan_staging(run->job, failed_bytes / 2, &run->plan);
        if (run->plan.device_bytes >= failed_bytes) return status;
        limit_bytes = run->plan.device_bytes;
    }
}

static tilemm_status run_on_cpu(const tm_job *job, tm_box box) {
    tm_job part = tm_cut_job(job, box, true);
    tm_clear_host_flags(&part);
    part.kernel = NULL;
    part.workspace = NULL;
    part.workspace_bytes = 0;
    return tm_cpu_backend.gemm(NULL, &part);
}

/* C may be D, so what has been written must not be computed again. */
static tilemm_status finish_unwritten(const pipeline *run) {
    const tm_job *job = run->job;
    if (!has_written(run)) return run_on_cpu(job, (tm_box){.count = {job->batch, job->n, job->m}});

    const tm_job panel = nth_panel(run, run->panels_written);
    const tm_mirror d = tm_mirror_of(job, &panel, TM_D);
    const tm_grid chunks = tm_chunks_of(&d, run->plan.chunk_bytes);
    for (int64_t index = run->chunks_written; index < tm_count_boxes(&chunks); index++)
        TM_TRY(run_on_cpu(&panel, tm_chunk_in_job(&d, tm_nth_box(&chunks, index))));
    for (int64_t index = run->panels_written + 1; index < tm_count_boxes(&run->plan.panels); index++)
        TM_TRY(run_on_cpu(job, tm_nth_box(&run->plan.panels, index)));
    return TILEMM_OK;
}

tilemm_status tm_run_staged(tilemm_queue *queue, const tm_job *job, bool finish_on_cpu) {
    pipeline run = {.queue = queue, .job = job};
    tilemm_status status = queue->backend->wait(queue->state); /* earlier work may still be writing the operands */
    if (status == TILEMM_ERROR_UNSUPPORTED)
        return tm_fail(status, "an operand has TILEMM_HOST, so the call would block: %s", tilemm_last_error());
    if (status == TILEMM_OK) status = run_in_what_fits(&run);
    if (status == TILEMM_OK) {
        tm_shrink_staging(queue->staging, KEPT_DEVICE_BYTES);
        return TILEMM_OK;
    }
    if (has_written(&run)) status = TILEMM_ERROR_DEVICE; /* the one status that warns of a partly written D */
    if (!finish_on_cpu || status == TILEMM_ERROR_ARGUMENT || status == TILEMM_ERROR_UNSUPPORTED) return status;
    if (finish_unwritten(&run) == TILEMM_OK) return TILEMM_FINISHED_ON_CPU;
    return tm_fail(TILEMM_ERROR_DEVICE, "the device failed, and then so did the CPU: %s", tilemm_last_error());
}
