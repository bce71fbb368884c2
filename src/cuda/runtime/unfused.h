/* Queues the back end's `gather` and `apply_gate` on a stream, whose context is current. */
#ifndef TM_CUDA_RUNTIME_UNFUSED_H
#define TM_CUDA_RUNTIME_UNFUSED_H

#include "cuda/runtime/launch.h"

tilemm_status tm_launch_gather(tm_target to, const tm_gather *gather);
tilemm_status tm_launch_gate(tm_target to, const tm_job *job, const tilemm_matrix *parts);

#endif
