/* Global and shared memory. Each region lies in the middle of its own wide slot of one reservation, so that an address
 * tells its region, and a stray one still tells which region it strayed from. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "explain/machine/machine.h"

enum { WIDEST_SLOT_SHIFT = 38, NARROWEST_SLOT_SHIFT = 24, COARSEST_SHADOW_SHIFT = 4 };

int explain_slot_shift;

bool explain_open_pages(uintptr_t address, size_t bytes) {
    const uintptr_t start = address & -(uintptr_t)sysconf(_SC_PAGESIZE);
    return mprotect((void *)start, address + bytes - start, PROT_READ | PROT_WRITE) == 0;
}

static int64_t bytes_of_all_copies(const explain_region *region, const explain_memory *memory) {
    const uint64_t blocks = region->space == EXPLAIN_SHARED ? explain_volume(machine.launch->geometry.cluster) : 1;
    return (int64_t)(blocks ? blocks - 1 : 0) * memory->stride + region->bytes;
}

int explain_add_region(explain_region region) {
    const int index = machine.trace->region_count;
    if (index == EXPLAIN_MOST_REGIONS) explain_refuse("the kernel has more than %d buffers and arrays", index);
    explain_memory *memory = &machine.memories[index];
    memory->data = (char *)explain_the_port.arena + ((2 * (size_t)index + 1) << (explain_slot_shift - 1));
    memory->stride = (region.bytes + 1024) & -1024;
    const int64_t bytes = bytes_of_all_copies(&region, memory);
    if (bytes >> (explain_slot_shift - 1) || !explain_open_pages((uintptr_t)memory->data, (size_t)bytes))
        explain_refuse("there is no memory for the %lld bytes of %s", (long long)region.bytes, region.name);
    memory->shadow_shift = COARSEST_SHADOW_SHIFT;
    memory->shadow = explain_reserve((((size_t)bytes >> COARSEST_SHADOW_SHIFT) + 1) * sizeof(explain_shadow));
    machine.trace->regions[machine.trace->region_count++] = region;
    if (region.space == EXPLAIN_GLOBAL) return index;
    if (!region.is_dynamic) machine.trace->static_shared_bytes += region.bytes;
    if (machine.block_ranks) explain_check_shared();
    memset(memory->data, 0xff, (size_t)bytes);
    return index;
}

/* All ones is NaN in every floating type, so a product that uses a word which nothing wrote comes out wrong. */
void explain_clear_shared(void) {
    for (int index = 0; index < machine.trace->region_count; index++) {
        const explain_region *region = &machine.trace->regions[index];
        if (region->space != EXPLAIN_SHARED) continue;
        const int64_t bytes = bytes_of_all_copies(region, &machine.memories[index]);
        memset(machine.memories[index].data, 0xff, (size_t)bytes);
        machine.work += (uint64_t)bytes / 128;
    }
}

void explain_open_memory(void) {
    explain_port *port = &explain_the_port;
    for (explain_slot_shift = WIDEST_SLOT_SHIFT; explain_slot_shift >= NARROWEST_SLOT_SHIFT; explain_slot_shift--) {
        port->arena_bytes = (uintptr_t)(EXPLAIN_MOST_REGIONS + 1) << explain_slot_shift;
        void *arena = mmap(NULL, port->arena_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        port->arena = (uintptr_t)arena;
        if (arena != MAP_FAILED) return;
    }
    explain_refuse("cannot reserve address space: %s", strerror(errno));
}

explain_words explain_element_words(int region, int64_t offset) {
    const explain_region *about = &machine.trace->regions[region];
    const long long element = (offset - (offset < 0 ? about->element_bytes - 1 : 0)) / about->element_bytes;
    explain_words words;
    if (about->is_untyped)
        snprintf(words.text, sizeof words.text, "byte %lld of %s", (long long)offset, about->name);
    else if (about->columns && !about->is_flat && element >= 0)
        snprintf(words.text, sizeof words.text, "%s[%lld][%lld]", about->name, element / about->columns,
                 element % about->columns);
    else if (about->element_bytes > 16)
        snprintf(words.text, sizeof words.text, "byte %lld of %s[%lld]", offset - element * about->element_bytes,
                 about->name, element);
    else
        snprintf(words.text, sizeof words.text, "%s[%lld]", about->name, element);
    return words;
}
