/* The teaching kernels of ladder/, as rows of the table. They take plain pointers and sizes, on a grid of two
 * dimensions, so they are launched here and not in launch.c. */
#ifndef TM_CUDA_LADDER_H
#define TM_CUDA_LADDER_H

#include "cuda/device.h"
#include "ladder/plain.h"

#define TM_LADDER_ROW(rung, side, type_name, type)                                                                     \
    {.name = (rung),                                                                                                   \
     .image = TM_IMAGE_ladder_##type_name,                                                                             \
     .types = 1U << (type),                                                                                            \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_ONLY_BY_NAME | TM_IS_RUNG,                                                                            \
     .tile_m = (side),                                                                                                 \
     .tile_n = (side),                                                                                                 \
     .tile_k = TM_LADDER_BLOCK_SIDE,                                                                                   \
     .threads = TM_LADDER_BLOCK_SIDE * TM_LADDER_BLOCK_SIDE,                                                           \
     .resident_blocks = 1,                                                                                             \
     .efficiency = 0.1F},
#define TM_LADDER_ROWS TM_LADDER_CUDA_RUNGS(TM_LADDER_ROW)

tilemm_status tm_launch_rung(tm_device *device, void *stream, const tm_job *job, const tm_kernel *rung);

#endif
