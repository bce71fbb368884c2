/* The back end's `gather` and `apply_gate`. */
#ifndef TM_CPU_UNFUSED_H
#define TM_CPU_UNFUSED_H

#include "job/backend.h"

tilemm_status tm_cpu_gather(void *state, const tm_gather *gather);
tilemm_status tm_cpu_apply_gate(void *state, const tm_job *job, const tilemm_matrix *parts);

#endif
