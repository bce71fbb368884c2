/* The way of every product: validate, see whether there is anything to do, canonicalise, and hand the job to the
 * queue's back end, which plans and runs it. Host operands on a GPU queue go through staging.c on their way there. */
#include "api/gemm.h"

#include "api/indirect.h"
#include "base/error.h"
#include "base/sized.h"
#include "job/canonical.h"
#include "job/operand.h"
#include "job/overlap.h"
#include "job/queue.h"
#include "job/validate.h"
#include "quantised/lowering.h"
#include "staging/staging.h"

typedef enum { NOTHING_TO_DO, DIRECT, STAGED, LOWERED } route;

static bool is_empty(const tm_job *job) { return job->m == 0 || job->n == 0 || job->batch == 0; }

/* D = 1 D. */
static bool changes_nothing(const tm_job *job, bool takes_pointers) {
    return job->k == 0 && job->beta.real == 1 && job->beta.imag == 0 && job->bias.type == TILEMM_ABSENT &&
           job->activation == TILEMM_ACTIVATION_NONE && !job->modulus && !(job->c.flags & TILEMM_CONJUGATE) &&
           tm_updates_in_place(job, takes_pointers);
}

/* Makes a job that was read from a problem ready for the queue. */
static tilemm_status prepare(const tilemm_queue *queue, tm_job *job, route *way) {
    const bool takes_pointers = queue->backend->takes_pointers;
    *way = NOTHING_TO_DO;
    if (is_empty(job)) return TILEMM_OK;
    TM_TRY(tm_check_overlap(job, takes_pointers));
    if (changes_nothing(job, takes_pointers)) return TILEMM_OK;

    tm_canonicalise(job, takes_pointers);
    job->threads = tm_queue_threads(queue);
    job->scratch_limit_bytes = (size_t)queue->scratch_limit_bytes;
    if (tm_is_cpu(queue)) tm_clear_host_flags(job);
    job->is_staged = tm_has_host_operand(job);
    *way = job->is_staged ? STAGED : job->is_quantised && tm_needs_lowering(queue, job) ? LOWERED : DIRECT;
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
    if (job.finish_on_cpu && !tm_is_cpu(queue)) TM_TRY(tm_check_cpu_can_finish(&job));
    if (tm_is_indirect(&job) && !is_empty(&job)) return tm_run_indirect(queue, &job, problem->flags);
    TM_TRY(prepare(target, &job, &way));
    if (way == DIRECT) return target->backend->gemm(target->state, &job);
    if (way == STAGED) return tm_run_staged(queue, &job, job.finish_on_cpu);
    if (way == LOWERED) return tm_run_lowered(target, &job);
    return TILEMM_OK;
}

tilemm_status tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem) {
    return gemm(queue, problem, TM_ALL_OF_D);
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
    tm_make_direct(&job);
    TM_TRY(prepare(target, &job, &way));
    if (way == DIRECT) TM_TRY(target->backend->describe(target->state, &job, &plan));
    if (way == STAGED) TM_TRY(tm_describe_staged(target, &job, &plan));
    if (way == LOWERED) TM_TRY(tm_describe_lowered(target, &job, &plan));
    if (way == NOTHING_TO_DO) plan = (tilemm_plan_info){.kernel = "none", .description = "nothing to do"};
    tm_fill_sized_output(info, &plan, sizeof plan);
    return TILEMM_OK;
}
