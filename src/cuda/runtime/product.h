/* Plans a job, finds scratch memory for it, and queues it a panel at a time. */
#ifndef TM_CUDA_PRODUCT_H
#define TM_CUDA_PRODUCT_H

#include "cuda/runtime/launch.h"

tilemm_status tm_plan_job(const tm_context *context, const tm_job *job, const tm_query *query, tm_plan *plan);

/* The job itself or, if its transpose runs faster, that in `turned`. */
const tm_job *tm_best_way_round(const tm_context *context, const tm_job *job, tm_job *turned);

/* Needs the stream's context to be current. */
tilemm_status tm_run_job(tm_target to, const tm_job *job);

#endif
