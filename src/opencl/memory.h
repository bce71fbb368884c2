/* The memory slots of the back-end table, and the queue's pool of scratch. */
#ifndef TM_OPENCL_MEMORY_H
#define TM_OPENCL_MEMORY_H

#include "job/backend.h"
#include "opencl/queue.h"

tilemm_status tm_cl_alloc(void *state, tm_memory_kind kind, size_t bytes, void **memory);
tilemm_status tm_cl_release(void *state, tm_memory_kind kind, void *memory);
tilemm_status tm_cl_copy(void *state, tilemm_direction direction, void *to, size_t to_offset, const void *from,
                         size_t from_offset, size_t bytes);

/* Makes queue->scratch at least this large. */
tilemm_status tm_cl_reserve_scratch(tm_cl_queue *queue, size_t bytes);

/* Work already queued keeps the buffer alive. */
void tm_cl_drop_scratch(tm_cl_queue *queue);

#endif
