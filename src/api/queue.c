/* A queue's life, its options, and the questions that it answers. */
#include "job/queue.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/threads.h"
#include "base/types.h"
#include "staging/staging.h"

enum { MOST_THREADS = 4096 };

const tilemm_queue tm_null_queue = {.backend = &tm_cpu_backend, .scratch_limit_bytes = TM_DEFAULT_SCRATCH_BYTES};

tilemm_status tm_open_queue(const tm_backend *backend, tm_open_mode mode, int index, void *handle,
                            tilemm_queue **queue) {
    tilemm_queue *opened = malloc(sizeof *opened);
    if (!opened) return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for a queue");
    *opened = tm_null_queue;
    opened->backend = backend;
    const tilemm_status status = tm_is_cpu(opened) ? TILEMM_OK : backend->open(mode, index, handle, &opened->state);
    if (status == TILEMM_OK)
        *queue = opened;
    else
        free(opened);
    return status;
}

void tilemm_close(tilemm_queue *queue) {
    if (!tm_is_cpu(queue)) {
        tm_release_staging(queue);
        queue->backend->close(queue->state);
    }
    free(queue);
}

tilemm_status tilemm_wait(tilemm_queue *queue) {
    return tm_is_cpu(queue) ? TILEMM_OK : queue->backend->wait(queue->state);
}

tilemm_status tilemm_trim(tilemm_queue *queue) {
    if (tm_is_cpu(queue)) return tm_cpu_backend.trim(NULL);
    TM_TRY(tilemm_wait(queue));
    tm_release_staging(queue);
    return queue->backend->trim(queue->state);
}

tilemm_status tilemm_preload(tilemm_queue *queue, int32_t type) {
    if (!tm_is_type(type)) return tm_fail(TILEMM_ERROR_ARGUMENT, "type is %d, which is not a tilemm_type", type);
    return queue && queue->backend->preload ? queue->backend->preload(queue->state, type) : TILEMM_OK;
}

/* ---- Options ---- */

int tm_queue_threads(const tilemm_queue *queue) { return queue->threads ? queue->threads : tm_default_threads(); }

static tilemm_status refuse_option(tilemm_option option) {
    return tm_fail(TILEMM_ERROR_ARGUMENT, "option is %d, which is not a tilemm_option", (int)option);
}

tilemm_status tilemm_set_option(tilemm_queue *queue, tilemm_option option, int64_t value) {
    if (!queue) return tm_fail(TILEMM_ERROR_ARGUMENT, "queue is NULL, whose options are fixed; open a \"cpu\" queue");
    if (value < 0) return tm_fail(TILEMM_ERROR_ARGUMENT, "value is %" PRId64 "; it cannot be negative", value);
    switch (option) {
    case TILEMM_OPTION_THREADS:
        if (value > MOST_THREADS)
            return tm_fail(TILEMM_ERROR_ARGUMENT, "value is %" PRId64 "; the most threads is %d", value, MOST_THREADS);
        queue->threads = (int)value;
        return TILEMM_OK;
    case TILEMM_OPTION_SCRATCH_LIMIT:
        queue->scratch_limit_bytes = value ? value : TM_DEFAULT_SCRATCH_BYTES;
        return TILEMM_OK;
    case TILEMM_OPTION_STAGING_LIMIT: queue->staging_limit_bytes = value; return TILEMM_OK;
    default: return refuse_option(option);
    }
}

tilemm_status tilemm_get_option(tilemm_queue *queue, tilemm_option option, int64_t *value) {
    const tilemm_queue *asked = tm_queue_or_cpu(queue);
    if (!value) return tm_fail(TILEMM_ERROR_ARGUMENT, "value is NULL");
    switch (option) {
    case TILEMM_OPTION_THREADS: *value = tm_queue_threads(asked); return TILEMM_OK;
    case TILEMM_OPTION_SCRATCH_LIMIT: *value = asked->scratch_limit_bytes; return TILEMM_OK;
    case TILEMM_OPTION_STAGING_LIMIT: *value = asked->staging_limit_bytes; return TILEMM_OK;
    default: return refuse_option(option);
    }
}

tilemm_status tilemm_set_num_threads(int threads) {
    if (threads < 0 || threads > MOST_THREADS)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "threads is %d; it must be from 0 to %d", threads, MOST_THREADS);
    tm_set_default_threads(threads);
    return TILEMM_OK;
}

int tilemm_get_num_threads(void) { return tm_default_threads(); }

void tilemm_set_parallel_for(tilemm_parallel_for *parallel_for) { tm_set_parallel_for(parallel_for); }

/* ---- Questions ---- */

tilemm_status tilemm_get_queue(tilemm_queue *queue, tilemm_device_info *info) {
    tilemm_device_info found = {.size = sizeof found};
    TM_TRY(tm_check_sized_output("info", info, TM_SIZES(tilemm_device_info, native)));
    TM_TRY(tm_is_cpu(queue) ? tm_cpu_backend.get_device(0, &found) : queue->backend->get_queue(queue->state, &found));
    tm_fill_sized_output(info, &found, sizeof found);
    return TILEMM_OK;
}

tilemm_status tilemm_get_kernel(tilemm_queue *queue, int index, tilemm_kernel_info *info) {
    const tilemm_queue *asked = tm_queue_or_cpu(queue);
    tilemm_kernel_info found = {.size = sizeof found};
    TM_TRY(tm_check_sized_output("info", info, TM_SIZES(tilemm_kernel_info, name)));
    if (index < 0 || !asked->backend->get_kernel(asked->state, index, &found))
        return tm_fail(TILEMM_ERROR_ARGUMENT, "index is %d, and this %s device has no such kernel", index,
                       asked->backend->name);
    tm_fill_sized_output(info, &found, sizeof found);
    return TILEMM_OK;
}
