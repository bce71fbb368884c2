/* Runs a plan: the loops around the micro-kernels. */
#ifndef TM_CPU_BLOCKS_H
#define TM_CPU_BLOCKS_H

#include "cpu/plan.h"

/* `job` is already transposed if the plan says so, and its k is not 0. `scratch` is aligned to TM_MAX_VECTOR_BYTES and
 * holds tm_scratch_per_thread bytes for each of the plan's threads. */
void tm_cpu_run(const tm_job *job, const tm_cpu_plan *plan, char *scratch);

#endif
