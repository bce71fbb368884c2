#include "core/staging.h"

#include "core/error.h"

tilemm_status tm_run_staged(tilemm_queue *queue, const tm_job *job, bool finish_on_cpu) {
    (void)finish_on_cpu;
    return tm_describe_staged(queue, job, NULL);
}

tilemm_status tm_describe_staged(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info) {
    (void)job, (void)info;
    return tm_fail(TILEMM_ERROR_UNSUPPORTED, "a %s queue does not take TILEMM_HOST operands", queue->backend->name);
}

void tm_release_staging(tilemm_queue *queue) { (void)queue; }
