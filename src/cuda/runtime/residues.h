/* Queues a product by residues on a stream, whose context is current. */
#ifndef TM_CUDA_RUNTIME_RESIDUES_H
#define TM_CUDA_RUNTIME_RESIDUES_H

#include "cuda/runtime/launch.h"

/* `memory` is the plan's scratch, aligned. */
tilemm_status tm_launch_residues(tm_target to, const tm_job *job, const tm_query *query, const tm_plan *plan,
                                 char *memory);

#endif
