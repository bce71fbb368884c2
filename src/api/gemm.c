/* The way of every product: validate, see whether there is anything to do, canonicalise, and hand the job to the
 * queue's back end, which plans and runs it. Host operands on a GPU queue go through staging.c on their way there.
 * On the CPU, the plainest problems take the first three steps at once. */
#include "api/gemm.h"

#include "api/indirect.h"
#include "base/error.h"
#include "base/sized.h"
#include "job/canonical.h"
#include "job/indices.h"
#include "job/operand.h"
#include "job/overlap.h"
#include "job/plain.h"
#include "job/queue.h"
#include "job/validate.h"
#include "lowering/quantised.h"
#include "lowering/route.h"
#include "staging/staging.h"

typedef enum { NOTHING_TO_DO, ON_DEVICE, STAGED } route;

static bool is_empty(const tm_job *job) { return job->m == 0 || job->n == 0 || job->batch == 0; }

/* D = 1 D. */
static bool changes_nothing(const tm_job *job, bool takes_pointers) {
    return job->k == 0 && job->beta.real == 1 && job->beta.imag == 0 && job->bias.type == TILEMM_ABSENT &&
           job->activation == TILEMM_ACTIVATION_NONE && !job->modulus && !(job->c.flags & TILEMM_CONJUGATE) &&
           tm_updates_in_place(job, takes_pointers);
}

/* Refuses a job with groups, rows by index or a gate, as it was read, that the queue cannot do. */
static tilemm_status check_extended(const tilemm_queue *queue, const tm_job *job, bool needs_data) {
    const char *field = job->groups.ends ? "ends" : job->rows ? "rows" : "gate";
    if (!queue->backend->gather)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s is set, but %s takes no ends, rows or gate; use CUDA or the CPU",
                       field, queue->backend->name);
    if (tm_is_indirect(job))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED,
                       "%s is set, so the product takes no TILEMM_POINTERS, alpha_pointer or beta_pointer", field);
    if (!tm_is_cpu(queue) && tm_has_host_operand(job))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED,
                       "an operand has TILEMM_HOST, but a product with %s on a GPU needs all of them there", field);
    TM_TRY(tm_check_index_places(job));
    return needs_data && tm_is_cpu(queue) ? tm_check_index_values(job) : TILEMM_OK;
}

static void take_options(const tilemm_queue *queue, tm_job *job) {
    job->threads = tm_queue_threads(queue);
    job->scratch_limit_bytes = (size_t)queue->scratch_limit_bytes;
}

/* Makes a job that was read from a problem ready for the queue. */
static tilemm_status prepare(const tilemm_queue *queue, tm_job *job, route *way) {
    const bool takes_pointers = queue->backend->takes_pointers;
    *way = NOTHING_TO_DO;
    if (is_empty(job)) return TILEMM_OK;
    TM_TRY(tm_check_overlap(job, takes_pointers));
    if (changes_nothing(job, takes_pointers)) return TILEMM_OK;

    tm_canonicalise(job, takes_pointers);
    take_options(queue, job);
    if (tm_is_cpu(queue)) tm_clear_host_flags(job);
    job->is_staged = tm_has_host_operand(job);
    *way = job->is_staged ? STAGED : ON_DEVICE;
    return TILEMM_OK;
}

static tilemm_status gemm(tilemm_queue *queue, const tilemm_problem *problem, tm_triangle triangle) {
    const tilemm_queue *target = tm_queue_or_cpu(queue);
    tm_job job;
    route way;
    TM_TRY(tm_read_problem(problem, &job));
    job.triangle = triangle;
    if (!is_empty(&job)) TM_TRY(tm_check_data(&job));
    if (job.is_quantised && !is_empty(&job)) TM_TRY(tm_check_quantised(target, &job, true));
    if (tm_is_extended(&job) && !is_empty(&job)) TM_TRY(check_extended(target, &job, true));
    if (job.finish_on_cpu && !tm_is_cpu(queue)) TM_TRY(tm_check_cpu_can_finish(&job));
    if (tm_is_indirect(&job) && !is_empty(&job)) return tm_run_indirect(queue, &job, problem->flags);
    TM_TRY(prepare(target, &job, &way));
    if (way == ON_DEVICE) return tm_route_gemm(target, &job);
    if (way == STAGED) return tm_run_staged(queue, &job, job.finish_on_cpu);
    return TILEMM_OK;
}

tilemm_status tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem) {
    tm_job job;
    if (!tm_is_cpu(queue) || !tm_read_plain_problem(problem, &job)) return gemm(queue, problem, TM_ALL_OF_D);
    take_options(tm_queue_or_cpu(queue), &job);
    return tm_cpu_backend.gemm(NULL, &job);
}

tilemm_status tm_gemm_lower_triangle(tilemm_queue *queue, const tilemm_problem *problem) {
    return gemm(queue, problem, TM_LOWER_TRIANGLE);
}

tilemm_status tm_combine_below_diagonal(tilemm_queue *queue, const tilemm_problem *problem) {
    tm_job job;
    TM_TRY(tm_read_problem(problem, &job));
    job.triangle = TM_LOWER_TRIANGLE;
    return tm_run_combine(queue, job);
}

tilemm_status tilemm_describe(tilemm_queue *queue, const tilemm_problem *problem, tilemm_plan_info *info) {
    const tilemm_queue *target = tm_queue_or_cpu(queue);
    tilemm_plan_info plan = {.size = sizeof plan};
    tm_job job;
    route way;
    TM_TRY(tm_check_sized_output("info", info, TM_SIZES(tilemm_plan_info, description)));
    TM_TRY(tm_read_problem(problem, &job));
    if (job.is_quantised && !is_empty(&job)) TM_TRY(tm_check_quantised(target, &job, false));
    if (tm_is_extended(&job) && !is_empty(&job)) TM_TRY(check_extended(target, &job, false));
    tm_make_direct(&job);
    TM_TRY(prepare(target, &job, &way));
    if (way == ON_DEVICE) TM_TRY(tm_route_describe(target, &job, &plan));
    if (way == STAGED) TM_TRY(tm_describe_staged(target, &job, &plan));
    if (way == NOTHING_TO_DO) plan = (tilemm_plan_info){.kernel = "none", .description = "nothing to do"};
    tm_fill_sized_output(info, &plan, sizeof plan);
    return TILEMM_OK;
}
