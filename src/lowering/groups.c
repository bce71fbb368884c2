/* A large group has all the threads. The small ones have one each, and the threads take them in turn. The rows past the
 * last end count as one more group, which has no product. */
#include "lowering/groups.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/error.h"
#include "base/threads.h"
#include "job/canonical.h"
#include "job/validate.h"
#include "lowering/panels.h"
#include "lowering/route.h"

/* Work is counted in multiply-adds. */
enum {
    MOVING_WORK = 8,      /* of reading or writing an element */
    CALL_WORK = 10000,    /* of planning a group */
    THREAD_WORK = 500000, /* the least that repays a thread */
    LEAST_GROUPS_EACH = 4 /* for the threads to end at nearly the same time */
};

typedef struct {
    const tilemm_queue *queue;
    const tm_job *job;
    int64_t count;
    double most_small_work;
    _Atomic int64_t next;
    atomic_bool has_written;
    _Atomic tilemm_status status;
    char error[TM_MESSAGE_BYTES]; /* from the thread that set `status` */
} sharing;

typedef struct {
    int64_t first, count; /* of the rows, or of k */
} range;

static range range_of(const tm_job *job, int64_t group) {
    const int64_t first = group ? job->groups.ends[group - 1] : 0;
    return (range){first, (group < job->batch ? job->groups.ends[group] : job->m) - first};
}

static double work_of(const tm_job *job, int64_t group) {
    const double size = (double)range_of(job, group).count, n = (double)job->n;
    const double m = job->groups.along_k ? (double)job->m : size;
    const double k = job->groups.along_k ? size : group < job->batch ? (double)job->k : 0;
    return m == 0 ? 0 : CALL_WORK + m * n * k + MOVING_WORK * (m * k + k * n + m * n);
}

static void keep_terms(tm_job *job, range terms) {
    job->k = terms.count;
    job->a.offset = terms.first * job->a.col_stride;
    job->b.offset = terms.first * job->b.row_stride;
    job->a_scaling.first_col = job->b_scaling.first_col = terms.first;
}

static tm_job job_of(const tm_job *job, int64_t group, range of_group, int threads) {
    const bool is_past_end = group == job->batch;
    const range rows = job->groups.along_k ? (range){0, job->m} : of_group;
    const tm_box box = {{is_past_end ? 0 : group, 0, rows.first}, {1, job->n, rows.count}};
    tm_job part = tm_cut_job(job, box, true);
    if (job->groups.along_k) keep_terms(&part, of_group);
    if (is_past_end) part.bias = (tilemm_matrix){0};
    if (is_past_end || part.k == 0) tm_drop_factors(&part);
    part.groups = (tm_grouping){0};
    part.whole_m = part.m;
    part.whole_batch = 1;
    part.threads = threads;
    tm_tidy_operands(&part, true);
    return part;
}

static void run_group(sharing *all, int64_t group, int threads) {
    const tm_job part = job_of(all->job, group, range_of(all->job, group), threads);
    const tilemm_status status = tm_route_gemm(all->queue, &part);
    tilemm_status none = TILEMM_OK;
    if (status == TILEMM_OK)
        all->has_written = true;
    else if (atomic_compare_exchange_strong(&all->status, &none, status))
        snprintf(all->error, sizeof all->error, "%s", tilemm_last_error());
}

static void run_small_groups(void *context, int worker, int workers) {
    (void)worker, (void)workers;
    sharing *all = context;
    for (int64_t group; all->status == TILEMM_OK && (group = all->next++) < all->count;) {
        const double work = work_of(all->job, group);
        if (work > 0 && work <= all->most_small_work) run_group(all, group, 1);
    }
}

/* A kernel that is asked for by name may refuse a group, which must happen before any is written. */
static tilemm_status check_kernel(const sharing *all) {
    for (int64_t group = 0; group < all->count; group++) {
        if (work_of(all->job, group) == 0) continue;
        const tm_job part = job_of(all->job, group, range_of(all->job, group), 1);
        TM_TRY(tm_route_describe(all->queue, &part, &(tilemm_plan_info){0}));
    }
    return TILEMM_OK;
}

tilemm_status tm_run_groups(const tilemm_queue *queue, const tm_job *job) {
    sharing all = {queue, job, .count = job->batch + !job->groups.along_k};
    double small_work = 0;
    if (job->kernel) TM_TRY(check_kernel(&all));
    for (int64_t group = 0; group < all.count; group++)
        all.most_small_work += work_of(job, group) / (LEAST_GROUPS_EACH * job->threads);
    for (int64_t group = 0; group < all.count && all.status == TILEMM_OK; group++) {
        const double work = work_of(job, group);
        if (work > all.most_small_work)
            run_group(&all, group, job->threads);
        else
            small_work += work;
    }
    const double useful_threads = small_work / THREAD_WORK;
    tm_share(useful_threads < job->threads ? (int)useful_threads : job->threads, run_small_groups, &all);
    if (all.status == TILEMM_OK) return TILEMM_OK;
    return tm_fail(all.has_written ? TILEMM_ERROR_DEVICE : all.status, "%s", all.error); /* D may be partly written */
}

tilemm_status tm_describe_groups(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info) {
    const range mean = {0, tm_divide_up(job->groups.along_k ? job->k : job->m, job->batch)};
    const tm_job part = job_of(job, 0, mean, job->batch < LEAST_GROUPS_EACH * job->threads ? job->threads : 1);
    TM_TRY(tm_route_describe(queue, &part, info));
    tm_add_to_description(info, "; for each of %" PRId64 " group%s", job->batch, job->batch == 1 ? "" : "s");
    return TILEMM_OK;
}
