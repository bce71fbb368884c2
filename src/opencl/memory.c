#include "opencl/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "opencl/buffers.h"

/* OpenCL's pinned memory is a buffer that stays mapped. */
struct tm_cl_pinned_entry {
    tm_cl_pinned_entry *next;
    cl_mem buffer;
    void *host;
};

static tilemm_status create_buffer(const tm_cl_queue *queue, cl_bitfield flags, size_t bytes, cl_mem *buffer) {
    if (bytes > (uint64_t)queue->properties.buffer_bytes)
        return tm_fail(TILEMM_ERROR_MEMORY, "bytes is %zu, but the device's largest buffer has %" PRId64, bytes,
                       queue->properties.buffer_bytes);
    cl_int code = CL_SUCCESS;
    *buffer = tm_cl.CreateBuffer(queue->context->handle, CL_MEM_READ_WRITE | flags, bytes, NULL, &code);
    return tm_cl_check(code, "allocate a buffer");
}

/* Drivers allocate at first use, which would be in the middle of a product. Migration makes them do it now. */
static tilemm_status alloc_device(const tm_cl_queue *queue, size_t bytes, cl_mem *memory) {
    cl_mem buffer;
    TM_TRY(create_buffer(queue, 0, bytes, &buffer));
    const cl_int code = tm_cl.EnqueueMigrateMemObjects(queue->commands, 1, &buffer,
                                                       CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES || code == CL_OUT_OF_HOST_MEMORY) {
        tm_cl.ReleaseMemObject(buffer);
        return tm_fail(TILEMM_ERROR_MEMORY, "out of device memory for %zu bytes", bytes);
    }
    *memory = buffer;
    return TILEMM_OK;
}

static tilemm_status alloc_pinned(const tm_cl_queue *queue, size_t bytes, void **memory) {
    cl_mem buffer;
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    TM_TRY(create_buffer(queue, CL_MEM_ALLOC_HOST_PTR, bytes, &buffer));
    tm_cl_pinned_entry *entry = malloc(sizeof *entry);
    void *host = entry ? tm_cl.EnqueueMapBuffer(queue->commands, buffer, true, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                                NULL, NULL, &code)
                       : NULL;
    if (!host) {
        free(entry);
        tm_cl.ReleaseMemObject(buffer);
        return tm_fail(TILEMM_ERROR_MEMORY, "OpenCL could not pin %zu bytes of host memory (%d)", bytes, code);
    }
    pthread_mutex_lock(&queue->context->lock);
    *entry = (tm_cl_pinned_entry){queue->context->pinned, buffer, host};
    queue->context->pinned = entry;
    pthread_mutex_unlock(&queue->context->lock);
    *memory = host;
    return TILEMM_OK;
}

static tilemm_status release_pinned(const tm_cl_queue *queue, void *memory) {
    pthread_mutex_lock(&queue->context->lock);
    tm_cl_pinned_entry **link = &queue->context->pinned;
    while (*link && (*link)->host != memory) link = &(*link)->next;
    tm_cl_pinned_entry *entry = *link;
    if (entry) *link = entry->next;
    pthread_mutex_unlock(&queue->context->lock);
    if (!entry) return tm_fail(TILEMM_ERROR_ARGUMENT, "%p is not pinned memory of this device", memory);

    cl_int code = tm_cl.EnqueueUnmapMemObject(queue->commands, entry->buffer, memory, 0, NULL, NULL);
    if (code == CL_SUCCESS) code = tm_cl_finish(queue);
    tm_cl.ReleaseMemObject(entry->buffer);
    free(entry);
    return tm_cl_check(code, "release pinned memory");
}

tilemm_status tm_cl_alloc(void *state, tm_memory_kind kind, size_t bytes, void **memory) {
    TM_TRY(tm_cl_check_process());
    if (kind == TM_MEMORY_PINNED) return alloc_pinned(state, bytes, memory);
    cl_mem buffer;
    TM_TRY(alloc_device(state, bytes, &buffer));
    /* The migration leaves the contents undefined, so it must be over before another queue writes them. */
    const cl_int code = tm_cl_finish(state);
    if (code == CL_SUCCESS)
        *memory = buffer;
    else
        tm_cl.ReleaseMemObject(buffer);
    return tm_cl_check(code, "allocate a buffer");
}

tilemm_status tm_cl_release(void *state, tm_memory_kind kind, void *memory) {
    const tm_cl_queue *queue = state;
    TM_TRY(tm_cl_check_process());
    if (kind == TM_MEMORY_PINNED) return release_pinned(queue, memory);
    TM_TRY(tm_cl_check_range(queue->context, "memory", memory, 0, 0));
    return tm_cl_check(tm_cl.ReleaseMemObject(memory), "release a buffer");
}

tilemm_status tm_cl_copy(void *state, tilemm_direction direction, void *to, size_t to_offset, const void *from,
                         size_t from_offset, size_t bytes) {
    const tm_cl_queue *queue = state;
    TM_TRY(tm_cl_check_process());
    if (direction != TILEMM_TO_HOST) TM_TRY(tm_cl_check_range(queue->context, "to", to, to_offset, bytes));
    if (direction != TILEMM_TO_DEVICE) TM_TRY(tm_cl_check_range(queue->context, "from", from, from_offset, bytes));
    cl_int code;
    if (direction == TILEMM_TO_DEVICE)
        code = tm_cl.EnqueueWriteBuffer(queue->commands, to, false, to_offset, bytes, (const char *)from + from_offset,
                                        0, NULL, NULL);
    else if (direction == TILEMM_TO_HOST)
        code = tm_cl.EnqueueReadBuffer(queue->commands, (cl_mem)from, false, from_offset, bytes, (char *)to + to_offset,
                                       0, NULL, NULL);
    else
        code = tm_cl.EnqueueCopyBuffer(queue->commands, (cl_mem)from, to, from_offset, to_offset, bytes, 0, NULL, NULL);
    if (code == CL_MEM_COPY_OVERLAP)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "the %zu bytes at to and from overlap", bytes);
    return tm_cl_check(code == CL_SUCCESS ? tm_cl_flush(queue) : code, "copy");
}

tilemm_status tm_cl_reserve_scratch(tm_cl_queue *queue, size_t bytes) {
    if (bytes <= queue->scratch_bytes) return TILEMM_OK;
    tm_cl_drop_scratch(queue);
    TM_TRY(alloc_device(queue, bytes, &queue->scratch));
    queue->scratch_bytes = bytes;
    return TILEMM_OK;
}

void tm_cl_drop_scratch(tm_cl_queue *queue) {
    if (queue->scratch) tm_cl.ReleaseMemObject(queue->scratch);
    queue->scratch = NULL;
    queue->scratch_bytes = 0;
}
