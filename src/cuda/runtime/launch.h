/* Queues a plan's kernels on a stream. */
#ifndef TM_CUDA_LAUNCH_H
#define TM_CUDA_LAUNCH_H

#include "cuda/plan/plan.h"
#include "cuda/runtime/device.h"

/* Needs the stream's context to be current. Short of memory, it gives the plan smaller panels. */
tilemm_status tm_launch_plan(tm_device *device, void *stream, const tm_job *job, tm_plan *plan);

#endif
