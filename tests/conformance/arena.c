#include "arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "numbers.h"

enum { FENCE_BYTES = 1 << 16, FIRST_BYTES = 1 << 21 };

static size_t grown(size_t bytes) { return (size_t)round_up((int64_t)(bytes + bytes / 2 + 1), FIRST_BYTES); }

void release_host(arena *host) {
    if (host->memory) munmap(host->memory, host->capacity + FENCE_BYTES);
    *host = (arena){0};
}

char *reserve_host(arena *host, size_t bytes) {
    if (!host->memory || bytes > host->capacity) {
        release_host(host);
        host->capacity = 8 * grown(bytes); /* only the pages that are touched cost anything */
        host->memory = mmap(NULL, host->capacity + FENCE_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (host->memory == MAP_FAILED || mprotect(host->memory + host->capacity, FENCE_BYTES, PROT_NONE) != 0) {
            perror("cannot map host memory");
            exit(1);
        }
    }
    return host->memory + host->capacity - bytes;
}

tilemm_status reserve_device(tilemm_queue *queue, arena *device, size_t bytes, bool exact) {
    if (device->memory && (exact ? bytes == device->capacity : bytes <= device->capacity)) return TILEMM_OK;
    tilemm_status status = tilemm_free(queue, device->memory);
    *device = (arena){0};
    const size_t capacity = exact ? bytes : grown(bytes);
    void *memory = NULL;
    if (status == TILEMM_OK) status = tilemm_alloc(queue, capacity, &memory);
    if (status == TILEMM_OK) *device = (arena){memory, capacity};
    return status;
}
