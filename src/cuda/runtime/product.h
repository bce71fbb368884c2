/* Plans a job, finds scratch memory for it, and queues it a panel at a time. */
#ifndef TM_CUDA_PRODUCT_H
#define TM_CUDA_PRODUCT_H

#include "cuda/runtime/launch.h"

/* Needs the stream's context to be current. */
tilemm_status tm_run_job(tm_target to, const tm_job *job);

#endif
