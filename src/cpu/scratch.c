#include "cpu/scratch.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LINE_BYTES = 64, HUGE_PAGE_BYTES = 2 << 20 };

typedef struct {
    size_t bytes;
    _Alignas(LINE_BYTES) char data[];
} block;

static _Atomic(block *) kept;

/* A large block asks for huge pages: small ones land anywhere, and crowd some sets of the cache while others idle. */
static block *allocate(size_t bytes) {
    const size_t alignment = bytes > HUGE_PAGE_BYTES / 8 ? HUGE_PAGE_BYTES : LINE_BYTES;
    const size_t total_bytes = (sizeof(block) + bytes + alignment - 1) / alignment * alignment;
    block *made = aligned_alloc(alignment, total_bytes);
    if (!made) return NULL;
#ifdef MADV_HUGEPAGE
    if (alignment == HUGE_PAGE_BYTES) madvise(made, total_bytes, MADV_HUGEPAGE);
#endif
    made->bytes = total_bytes - sizeof(block);
    return made;
}

char *tm_take_scratch(size_t bytes) {
    block *taken = atomic_exchange(&kept, NULL);
    if (!taken || taken->bytes < bytes) {
        free(taken);
        taken = allocate(bytes);
    }
    return taken ? taken->data : NULL;
}

void tm_return_scratch(char *scratch) {
    block *returned = (block *)(scratch - offsetof(block, data));
    free(atomic_exchange(&kept, returned));
}

__attribute__((destructor)) void tm_trim_scratch(void) { free(atomic_exchange(&kept, NULL)); }
