/* From a caller's problem to a job that is known to make sense. Each refusal names the field and its value. */
#ifndef TM_VALIDATE_H
#define TM_VALIDATE_H

#include "job/job.h"

/* Checks sizes, types, flags and scalars, and fills `job` but for the queue's options. What is not to be read (C at
 * beta = 0, A and B at alpha = 0) is dropped. */
tilemm_status tm_read_problem(const tilemm_problem *problem, tm_job *job);

/* Leaves only the epilogue: k and alpha become 0, and A and B are not read. */
void tm_drop_factors(tm_job *job);

/* For a job that is not empty: every operand in use has data. */
tilemm_status tm_check_data(const tm_job *job);

/* For TILEMM_FINISH_ON_CPU on a GPU queue: every operand in use is on the host. */
tilemm_status tm_check_cpu_can_finish(const tm_job *job);

#endif
