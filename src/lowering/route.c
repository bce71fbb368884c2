#include "lowering/route.h"

#include "base/error.h"
#include "lowering/quantised.h"

typedef enum { DIRECT, UNSUPPORTED, QUANTISED } route;

static bool is_fused(const tilemm_queue *queue, const tm_job *job) {
    return queue->backend->fuses && queue->backend->fuses(queue->state, job);
}

static route route_of(const tilemm_queue *queue, const tm_job *job) {
    const bool needs_lowering = job->is_quantised && tm_needs_lowering(queue, job);
    if (job->groups.ends && (tm_is_cpu(queue) || needs_lowering)) return UNSUPPORTED;
    if ((job->rows || job->gate) && (needs_lowering || !is_fused(queue, job))) return UNSUPPORTED;
    return needs_lowering ? QUANTISED : DIRECT;
}

static tilemm_status refuse(void) {
    return tm_fail(TILEMM_ERROR_UNSUPPORTED, "this device has no kernel for the product's ends, rows or gate");
}

tilemm_status tm_route_gemm(const tilemm_queue *queue, const tm_job *job) {
    switch (route_of(queue, job)) {
    case UNSUPPORTED: return refuse();
    case QUANTISED: return tm_run_lowered(queue, job);
    case DIRECT: break;
    }
    return queue->backend->gemm(queue->state, job);
}

tilemm_status tm_route_describe(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info) {
    switch (route_of(queue, job)) {
    case UNSUPPORTED: return refuse();
    case QUANTISED: return tm_describe_lowered(queue, job, info);
    case DIRECT: break;
    }
    return queue->backend->describe(queue->state, job, info);
}
