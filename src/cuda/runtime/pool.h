/* Scratch memory, in stream order. Under capture the graph owns it. These need the context to be current. */
#ifndef TM_CUDA_POOL_H
#define TM_CUDA_POOL_H

#include "cuda/runtime/context.h"

tilemm_status tm_pool_take(tm_context *context, void *stream, size_t bytes, void **memory);
tilemm_status tm_pool_return(tm_context *context, void *stream, void *memory);

/* Waits for the products that have scratch, on any of the context's streams, and gives it all back to the system. */
tilemm_status tm_pool_trim(tm_context *context);

#endif
