/* The teaching kernels of src/ladder/ take plain pointers and sizes, on a grid of two
 * dimensions, so they are launched here and not in launch.c. */
#ifndef TM_CUDA_LADDER_H
#define TM_CUDA_LADDER_H

#include "cuda/runtime/device.h"

tilemm_status tm_launch_rung(tm_device *device, void *stream, const tm_job *job, const tm_kernel *rung);

#endif
