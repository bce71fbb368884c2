#include "job/indices.h"

#include <inttypes.h>

#include "base/error.h"
#include "job/overlap.h"
#include "job/scaling.h"

#define refuse(...) tm_fail(TILEMM_ERROR_ARGUMENT, __VA_ARGS__)

static const char *cut_name(const tm_job *job) { return job->groups.along_k ? "k" : "m"; }
static int64_t cut_size(const tm_job *job) { return job->groups.along_k ? job->k : job->m; }

tilemm_status tm_read_indices(const tilemm_problem *problem, tm_job *job) {
    job->groups = (tm_grouping){.ends = problem->ends, .along_k = problem->flags & TILEMM_GROUPS_ALONG_K};
    job->rows = problem->rows;
    job->a_rows = problem->a_rows;
    if (job->groups.along_k && !job->groups.ends && job->batch > 0)
        return refuse("flags has TILEMM_GROUPS_ALONG_K, but ends is NULL");
    if (job->groups.ends && cut_size(job) > INT32_MAX)
        return refuse("%s is %" PRId64 ", but ends has 32 bits, and reaches only 2^31 - 1", cut_name(job),
                      cut_size(job));
    if (!job->rows)
        return job->a_rows && job->m ? refuse("a_rows is %" PRId64 ", but rows is NULL", job->a_rows) : TILEMM_OK;
    if (job->groups.along_k) return refuse("rows is set, but groups along k take none");
    if (job->a_rows < (job->m > 0) || job->a_rows > INT32_MAX)
        return refuse("a_rows is %" PRId64 "; with rows it counts the rows of a, from 1 to 2^31 - 1", job->a_rows);
    return TILEMM_OK;
}

static tilemm_status check_shared(const tm_job *job, const char *name, const tilemm_matrix *matrix) {
    if (!matrix->type || !matrix->batch_stride) return TILEMM_OK;
    return refuse("%s.batch_stride is %" PRId64 ", but groups %s share one %s, so it must be 0", name,
                  matrix->batch_stride, job->groups.along_k ? "along k" : "of rows", name);
}

tilemm_status tm_check_shared_by_groups(const tm_job *job) {
    const tm_scaling *a = &job->a_scaling, *b = &job->b_scaling;
    const bool along_k = job->groups.along_k;
    if (along_k && job->b.flags & TILEMM_PACKED) return refuse("b has TILEMM_PACKED, but groups along k cannot cut it");
    if (job->batch <= 1) return TILEMM_OK;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        if (tm_groups_share(job, operand))
            TM_TRY(check_shared(job, tm_operand_name(operand), tm_matrix_of(job, operand)));
    /* Along k, a group may have F32 scales of its own for all of its terms. */
    if (!along_k || tm_scales_vary_along_k(a)) TM_TRY(check_shared(job, "a_scaling.scale", &a->scale));
    if (along_k && tm_scales_apply_first(b)) TM_TRY(check_shared(job, "b_scaling.scale", &b->scale));
    if (along_k) TM_TRY(check_shared(job, "b_scaling.zero", &b->zero));
    return check_shared(job, "a_scaling.zero", &a->zero);
}

static tilemm_status check_place(const tm_job *job, const char *name, const int32_t *numbers, int64_t count) {
    const tilemm_matrix array = tilemm_by_rows(numbers, TILEMM_I32, 0);
    if ((uintptr_t)numbers % sizeof *numbers)
        return refuse("%s is %p, but it must be aligned to 4 bytes", name, (const void *)numbers);
    return numbers ? tm_check_never_written(job, (tm_array){name, &array, {1, count, 1}}) : TILEMM_OK;
}

tilemm_status tm_check_index_places(const tm_job *job) {
    TM_TRY(check_place(job, "ends", job->groups.ends, job->batch));
    return check_place(job, "rows", job->rows, job->m);
}

tilemm_status tm_check_index_values(const tm_job *job) {
    const int32_t *ends = job->groups.ends;
    for (int64_t group = 0; ends && group < job->batch; group++) {
        if (ends[group] < 0) return refuse("ends[%" PRId64 "] is %d; it cannot be negative", group, ends[group]);
        if (group > 0 && ends[group] < ends[group - 1])
            return refuse("ends[%" PRId64 "] is %d, below ends[%" PRId64 "], which is %d; ends cannot decrease", group,
                          ends[group], group - 1, ends[group - 1]);
        if (ends[group] > cut_size(job))
            return refuse("ends[%" PRId64 "] is %d, but %s is %" PRId64, group, ends[group], cut_name(job),
                          cut_size(job));
    }
    for (int64_t row = 0; job->rows && row < job->m; row++)
        if (job->rows[row] < 0 || job->rows[row] >= job->a_rows)
            return refuse("rows[%" PRId64 "] is %d, but a has rows 0 to %" PRId64, row, job->rows[row],
                          job->a_rows - 1);
    return TILEMM_OK;
}
