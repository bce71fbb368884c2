/* Device memory for callers with none of their own. On a CPU queue it is ordinary memory. */
#include <stdlib.h>

#include "base/error.h"
#include "job/queue.h"

enum { HOST_ALIGNMENT_BYTES = 256 };

tilemm_status tilemm_alloc(tilemm_queue *queue, size_t bytes, void **memory) {
    if (!memory) return tm_fail(TILEMM_ERROR_ARGUMENT, "memory is NULL");
    *memory = NULL;
    if (bytes == 0) bytes = 1; /* drivers refuse 0, and an empty matrix is no error */
    if (bytes > PTRDIFF_MAX) return tm_fail(TILEMM_ERROR_MEMORY, "bytes is %zu, more than any memory holds", bytes);
    if (!tm_is_cpu(queue)) return queue->backend->alloc(queue->state, TM_MEMORY_DEVICE, bytes, memory);
    if (posix_memalign(memory, HOST_ALIGNMENT_BYTES, bytes) == 0) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for %zu bytes", bytes);
}

tilemm_status tilemm_free(tilemm_queue *queue, void *memory) {
    if (!memory) return TILEMM_OK;
    if (tm_is_cpu(queue)) {
        free(memory);
        return TILEMM_OK;
    }
    TM_TRY(tilemm_wait(queue));
    return queue->backend->release(queue->state, TM_MEMORY_DEVICE, memory);
}

static tilemm_status check_range(const char *name, const void *memory, size_t offset, size_t bytes) {
    if (!memory) return tm_fail(TILEMM_ERROR_ARGUMENT, "%s is NULL", name);
    if (offset > PTRDIFF_MAX || bytes > PTRDIFF_MAX - offset)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "%s_offset is %zu and bytes is %zu, which overflows the address space",
                       name, offset, bytes);
    return TILEMM_OK;
}

tilemm_status tilemm_copy(tilemm_queue *queue, tilemm_direction direction, void *to, size_t to_offset, const void *from,
                          size_t from_offset, size_t bytes) {
    if (direction < TILEMM_TO_DEVICE || direction > TILEMM_WITHIN_DEVICE)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "direction is %d, which is not a tilemm_direction", (int)direction);
    if (bytes == 0) return tilemm_wait(queue);
    TM_TRY(check_range("to", to, to_offset, bytes));
    TM_TRY(check_range("from", from, from_offset, bytes));
    if (tm_is_cpu(queue)) {
        memmove((char *)to + to_offset, (const char *)from + from_offset, bytes);
        return TILEMM_OK;
    }
    TM_TRY(tilemm_wait(queue)); /* under graph capture this refuses, before the copy can join the graph */
    TM_TRY(queue->backend->copy(queue->state, direction, to, to_offset, from, from_offset, bytes));
    return tilemm_wait(queue);
}
