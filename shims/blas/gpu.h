/* Which of a machine's GPUs this process takes. */
#ifndef BLAS_GPU_H
#define BLAS_GPU_H

#include "tilemm.h"

/* `wanted` is "auto" or a device's name. Unless it has an index, the ranks of an MPI job take the GPUs in turn.
 * The caller closes `queue`, even after a failure. */
tilemm_status blas_open_gpu(const char *wanted, tilemm_queue **queue, tilemm_device_info *info);

#endif
