/* Queues the kernels around the grouped products of a mixture of experts, on a stream whose context is current. */
#ifndef TM_CUDA_RUNTIME_EXPERTS_H
#define TM_CUDA_RUNTIME_EXPERTS_H

#include "cuda/runtime/launch.h"

tilemm_status tm_launch_sort(tm_target to, const tilemm_sorting *call);
tilemm_status tm_launch_gather_sum(tm_target to, const tilemm_gathering *call);

#endif
