#include "lowering/route.h"

#include "lowering/groups.h"
#include "lowering/quantised.h"
#include "lowering/unfused.h"

static bool takes_quantised(const tilemm_queue *queue, const tm_job *job) {
    const tm_quantised_steps *steps = queue->backend->quantised;
    return steps->takes && steps->takes(queue->state, job);
}

static bool fuses(const tilemm_queue *queue, const tm_job *job) {
    return queue->backend->fuses && queue->backend->fuses(queue->state, job);
}

/* NULL if the back end takes the job as it is. Rows go first: their copy is aligned, which may let the gate fuse. */
static const tm_lowering_method *method_for(const tilemm_queue *queue, const tm_job *job) {
    if ((!job->is_quantised || takes_quantised(queue, job)) && ((!job->rows && !job->gate) || fuses(queue, job)))
        return NULL;
    return job->rows ? &tm_gathering : job->gate ? &tm_gating : &tm_dequantising;
}

tilemm_status tm_route_gemm(const tilemm_queue *queue, const tm_job *job) {
    if (job->groups.ends && tm_is_cpu(queue)) return tm_run_groups(queue, job);
    const tm_lowering_method *method = method_for(queue, job);
    return method ? tm_run_lowered(method, queue, job) : queue->backend->gemm(queue->state, job);
}

tilemm_status tm_route_describe(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info) {
    if (job->groups.ends && tm_is_cpu(queue)) return tm_describe_groups(queue, job, info);
    const tm_lowering_method *method = method_for(queue, job);
    return method ? tm_describe_lowered(method, queue, job, info) : queue->backend->describe(queue->state, job, info);
}
