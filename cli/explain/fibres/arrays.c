#include <stdio.h>
#include <unistd.h>

#include "explain/fibres/threads.h"

enum { MOST_STRAY_PAGES = 16384 };

/* ---- Shared arrays ---- */

static struct {
    const void *tag;
    const char *signature;
} declared[EXPLAIN_MOST_REGIONS];

static void *on_declare(const void *tag, const char *name, const char *signature, int space, size_t bytes,
                        int element_bytes, size_t columns) {
    if (!bytes) tag = &machine; /* every dynamic array starts at the same place */
    for (int index = 0; index < machine.trace->region_count; index++)
        if (declared[index].tag == tag) return machine.memories[index].data;
    explain_region region = {.space = space,
                             .role = EXPLAIN_BUFFER,
                             .is_dynamic = !bytes,
                             .element_bytes = element_bytes,
                             .bytes = bytes ? (int64_t)bytes : machine.launch->geometry.shared_bytes,
                             .is_flat = !strstr(signature, "]["),
                             .columns = (int64_t)columns};
    snprintf(region.name, sizeof region.name, "%s", name);
    if (explain_current) explain_current->pc = (uintptr_t)__builtin_return_address(0);
    const int index = explain_add_region(region);
    declared[index].tag = tag;
    declared[index].signature = signature;
    return machine.memories[index].data;
}

/* Kernels do run on past a row of a shared array on purpose, so an array that could be part of one is left to the
 * check of its whole region. */
static void on_bad_index(const char *array_type, long index) {
    const char *extents = strchr(array_type, '[');
    char ending[64];
    if (!extents || !explain_current) return;
    snprintf(ending, sizeof ending, "%.*s]", (int)strcspn(extents, "'"), extents);
    for (int region = 0; region < machine.trace->region_count; region++)
        if (declared[region].signature && strstr(declared[region].signature, ending)) return;
    explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, explain_where_is(explain_current, explain_the_port.last_access), NULL,
                      "%s uses index %ld in an array of type %s", explain_thread_words(explain_current->rank).text,
                      index, array_type);
    explain_stop_early();
}

/* The access goes ahead, on a page of zeros, so that the rest of the kernel is still counted and checked. */
void explain_let_stray(uintptr_t address) {
    static uintptr_t opened[2 * MOST_STRAY_PAGES];
    static int opened_count;
    const uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE), page = address / page_bytes;
    uintptr_t *known = &opened[(page * 0x9e3779b97f4a7c15u >> 32) % CLI_COUNT(opened)];
    if (*known == page) return;
    *known = page;
    if (++opened_count > MOST_STRAY_PAGES || !explain_open_pages(page * page_bytes, page_bytes + 16))
        explain_stop_early();
}

/* ---- Private arrays whose address is taken. Each moves to the middle of a cell in the arena's last slot. ---- */

enum { CELL_SHIFT = 16, CELL_BYTES = 1 << CELL_SHIFT, CELLS_OF_THREAD = 32 };

typedef struct {
    const void *on_stack;
    const char *name;
    int bytes, element_bytes;
} cell;

static cell cells[EXPLAIN_MOST_THREADS * CELLS_OF_THREAD];

static uintptr_t first_cell(void) {
    return explain_the_port.arena + ((uintptr_t)EXPLAIN_MOST_REGIONS << explain_slot_shift);
}

/* Staggered, or all the arrays would share a few cache sets. */
static uintptr_t array_in(size_t index) {
    return first_cell() + (index << CELL_SHIFT) + CELL_BYTES / 2 + index % 61 * 64;
}

static void *on_guard(void *array, size_t bytes, int element_bytes, const char *name) {
    static bool is_open;
    if (!explain_current || bytes > CELL_BYTES / 4 || CLI_COUNT(cells) << CELL_SHIFT >> explain_slot_shift)
        return array;
    if (!is_open && !(is_open = explain_open_pages(first_cell(), CLI_COUNT(cells) << CELL_SHIFT))) return array;
    for (size_t index = (size_t)explain_current->rank * CELLS_OF_THREAD, end = index + CELLS_OF_THREAD; index < end;
         index++) {
        if (cells[index].on_stack && cells[index].on_stack != array) continue;
        cells[index] = (cell){array, name, (int)bytes, element_bytes};
        return memcpy((void *)array_in(index), array, bytes);
    }
    return array;
}

void explain_check_private(const explain_thread *thread) {
    const size_t index = (thread->address - first_cell()) >> CELL_SHIFT;
    const cell *own = index < CLI_COUNT(cells) && cells[index].name ? &cells[index] : NULL;
    const long offset = (long)(thread->address - array_in(index));
    if (own && offset >= 0 && offset + thread->bytes <= own->bytes) return;
    char place[160] = "an address far from any array";
    if (own && own->bytes == own->element_bytes)
        snprintf(place, sizeof place, "%d bytes at byte %ld of %s, outside the %d of that private variable",
                 thread->bytes, offset, own->name, own->bytes);
    else if (own)
        snprintf(place, sizeof place, "%d bytes at %s[%ld], outside the %d elements of that private array",
                 thread->bytes, own->name, offset / own->element_bytes, own->bytes / own->element_bytes);
    explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, explain_where_is(thread, thread->pc), NULL, "%s %s %s",
                      explain_thread_words(thread->rank).text, thread->flags & EXPLAIN_STORE ? "writes" : "reads",
                      place);
    explain_stop_early();
}

void explain_connect_arrays(explain_port *port) {
    port->declare = on_declare;
    port->bad_index = on_bad_index;
    port->guard = on_guard;
}
