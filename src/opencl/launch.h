/* Carrying out a plan: build its program, then pack and multiply one panel after another. */
#ifndef TM_OPENCL_LAUNCH_H
#define TM_OPENCL_LAUNCH_H

#include "opencl/queue.h"

typedef struct {
    cl_kernel pack, multiply; /* pack is NULL for TM_CL_DIRECT */
    int group_items;          /* the most that both allow, which their use of registers may put below the plan's */
} tm_cl_kernels;

tilemm_status tm_cl_build(tm_cl_queue *queue, const tm_job *job, const tm_cl_plan *plan, tm_cl_kernels *kernels);

tilemm_status tm_cl_launch(tm_cl_queue *queue, const tm_job *job, const tm_cl_plan *plan, const tm_cl_kernels *kernels,
                           cl_mem scratch);

#endif
