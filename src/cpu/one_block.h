#ifndef TM_CPU_ONE_BLOCK_H
#define TM_CPU_ONE_BLOCK_H

#include "cpu/finish.h"
#include "cpu/plan.h"

static inline bool tm_runs_as_one_block(const tm_job *job, const tm_cpu_plan *plan) {
    return plan->is_one_block && !tm_changes_sums(job) &&
           (job->c.type == TILEMM_ABSENT || tm_lies_like_sums(&job->c, plan->sum_type));
}

/* As tm_cpu_run, with the same bits. */
void tm_run_one_block(const tm_job *job, const tm_cpu_plan *plan, char *scratch);

#endif
