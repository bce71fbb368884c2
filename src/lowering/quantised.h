/* Runs a quantised job that its back end has no kernel for, as a plain product between two passes over memory. */
#ifndef TM_LOWERING_QUANTISED_H
#define TM_LOWERING_QUANTISED_H

#include "job/queue.h"

/* Refuses a quantised job, as it was read, that the queue cannot do. */
tilemm_status tm_check_quantised(const tilemm_queue *queue, const tm_job *job, bool needs_data);

/* These take a canonical one. */
bool tm_needs_lowering(const tilemm_queue *queue, const tm_job *job);
tilemm_status tm_run_lowered(const tilemm_queue *queue, const tm_job *job);
tilemm_status tm_describe_lowered(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info);

#endif
