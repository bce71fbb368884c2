/* Planning takes as long as a small product does, and programs multiply a few shapes many times. So each thread keeps
 * its last plans. Each is made from a copy of the job that holds only what is compared, so it cannot depend on more. */
#include "base/error.h"
#include "cpu/plan.h"

enum { KEPT_PLANS = 4 };

static uintptr_t misalignment(const tilemm_matrix *matrix) { return (uintptr_t)matrix->data % TM_MAX_VECTOR_BYTES; }

static bool lie_alike(const tilemm_matrix *x, const tilemm_matrix *y) {
    return x->row_stride == y->row_stride && x->col_stride == y->col_stride && x->batch_stride == y->batch_stride &&
           x->type == y->type && x->flags == y->flags;
}

static bool plan_alike(const tm_job *x, const tm_job *y) {
    return x->m == y->m && x->n == y->n && x->k == y->k && x->batch == y->batch && x->whole_m == y->whole_m &&
           x->whole_n == y->whole_n && lie_alike(&x->a, &y->a) && lie_alike(&x->b, &y->b) && lie_alike(&x->d, &y->d) &&
           misalignment(&x->a) == misalignment(&y->a) && misalignment(&x->b) == misalignment(&y->b) &&
           x->modulus == y->modulus && x->accuracy == y->accuracy && x->batch_invariant == y->batch_invariant &&
           x->threads == y->threads;
}

typedef struct {
    tm_job job; /* m is 0 if there is no plan */
    tm_cpu_plan plan;
} kept_plan;

static tilemm_status renew(kept_plan *kept, const tm_job *job) {
    const tm_job compared = {job->m,
                             job->n,
                             job->k,
                             job->batch,
                             .a = job->a,
                             .b = job->b,
                             .d = job->d,
                             .modulus = job->modulus,
                             .accuracy = job->accuracy,
                             .batch_invariant = job->batch_invariant,
                             .whole_m = job->whole_m,
                             .whole_n = job->whole_n,
                             .threads = job->threads};
    kept->job.m = 0;
    TM_TRY(tm_cpu_make_plan(job->kernel ? job : &compared, NULL, tm_this_machine(), false, &kept->plan));
    if (!job->kernel) kept->job = compared;
    return TILEMM_OK;
}

tilemm_status tm_cpu_usual_plan(const tm_job *job, const tm_cpu_plan **plan) {
    static _Thread_local struct {
        kept_plan plans[KEPT_PLANS];
        unsigned made;
    } own;
    kept_plan *kept = own.plans, *const end = kept + KEPT_PLANS;
    while (kept < end && !plan_alike(job, &kept->job)) kept++;
    if (kept == end || job->kernel) TM_TRY(renew(kept = &own.plans[own.made++ % KEPT_PLANS], job));
    *plan = &kept->plan;
    return TILEMM_OK;
}
