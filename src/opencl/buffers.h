/* Checks of the caller's cl_mem objects, made before anything is queued. */
#ifndef TM_OPENCL_BUFFERS_H
#define TM_OPENCL_BUFFERS_H

#include "opencl/context.h"

/* That `memory` is a buffer of this context, with `bytes` bytes from `start_bytes` on. `name` is for the message. */
tilemm_status tm_cl_check_range(const tm_cl_context *context, const char *name, const void *memory, size_t start_bytes,
                                size_t bytes);

/* That every operand lies inside its buffer, which kernels may use as they need to, and that no sub-buffer hides an
 * overlap from the core. */
tilemm_status tm_cl_check_buffers(const tm_cl_context *context, const tm_job *job);

#endif
