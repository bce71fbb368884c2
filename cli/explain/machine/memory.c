/* Global and shared memory. Each region lies in the middle of its own wide slot of one reservation, so that an address
 * tells its region, and a stray one still tells which region it strayed from. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "explain/machine/machine.h"
#include "explain/model/cost.h"

enum { WIDEST_SLOT_SHIFT = 38, NARROWEST_SLOT_SHIFT = 24, SITE_BUCKETS = 2 * EXPLAIN_MOST_SITES };
enum { MOST_SHARED_BYTES = 1 << 20, MOST_STRAY_PAGES = 16384 };

typedef struct {
    uint64_t key, first_block;
    unsigned sampled_warps;
    int worst_excess;
    bool has_strayed, was_misaligned;
} site_notes;

static int slot_shift;
static uintptr_t page_bytes;
static site_notes *notes;
static uint16_t buckets[SITE_BUCKETS]; /* 1 + a site */

/* ---- Regions ---- */

static bool open_pages(uintptr_t address, size_t bytes) {
    const uintptr_t start = address & -page_bytes;
    return mprotect((void *)start, address + bytes - start, PROT_READ | PROT_WRITE) == 0;
}

int explain_add_region(explain_region region) {
    const int index = machine.trace->region_count;
    if (index == EXPLAIN_MOST_REGIONS) explain_refuse("the kernel has more than %d buffers and arrays", index);
    if (region.space == EXPLAIN_SHARED && region.bytes > MOST_SHARED_BYTES)
        explain_refuse("%s takes %lld bytes of shared memory; an H100 gives a block 232448 at most", region.name,
                       (long long)region.bytes);
    explain_memory *memory = &machine.memories[index];
    memory->data = (char *)explain_the_port.arena + ((2 * (size_t)index + 1) << (slot_shift - 1));
    if (region.bytes >> (slot_shift - 1) || !open_pages((uintptr_t)memory->data, (size_t)region.bytes))
        explain_refuse("there is no memory for the %lld bytes of %s", (long long)region.bytes, region.name);
    memory->shadow_shift = __builtin_ctz((unsigned)region.element_bytes | 4);
    memory->shadow = explain_reserve(((size_t)region.bytes + 4) * sizeof(explain_shadow) >> memory->shadow_shift);
    if (region.space == EXPLAIN_SHARED) memset(memory->data, 0xff, (size_t)region.bytes);
    machine.trace->regions[machine.trace->region_count++] = region;
    return index;
}

static void *on_declare(const void *tag, const char *name, const char *signature, int space, size_t bytes,
                        int element_bytes, size_t columns) {
    if (!bytes) tag = &machine; /* every dynamic array starts at the same place */
    for (int index = 0; index < machine.trace->region_count; index++)
        if (machine.memories[index].tag == tag) return machine.memories[index].data;
    explain_region region = {.space = space,
                             .role = EXPLAIN_BUFFER,
                             .is_dynamic = !bytes,
                             .element_bytes = element_bytes,
                             .bytes = bytes ? (int64_t)bytes : machine.launch->shared_bytes,
                             .columns = (int64_t)columns};
    snprintf(region.name, sizeof region.name, "%s", name);
    explain_memory *memory = &machine.memories[explain_add_region(region)];
    memory->tag = tag;
    memory->signature = signature;
    return memory->data;
}

/* Kernels do run on past a row of a shared array on purpose, so an array that could be part of one is left to the
 * check of its whole region. */
static void on_bad_index(const char *array_type, long index) {
    const char *extents = strchr(array_type, '[');
    char ending[64];
    if (!extents || !machine.current) return;
    snprintf(ending, sizeof ending, "%.*s]", (int)strcspn(extents, "'"), extents);
    for (int region = 0; region < machine.trace->region_count; region++)
        if (machine.memories[region].signature && strstr(machine.memories[region].signature, ending)) return;
    explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, explain_where_is(machine.current, explain_the_port.last_access), NULL,
                      "%s uses index %ld in an array of type %s", explain_thread_words(machine.current->rank).text,
                      index, array_type);
    explain_stop_early();
}

/* All ones is NaN in every floating type, so a product that uses a word which nothing wrote comes out wrong. */
void explain_clear_shared(void) {
    for (int index = 0; index < machine.trace->region_count; index++) {
        const explain_region *region = &machine.trace->regions[index];
        if (region->space != EXPLAIN_SHARED) continue;
        memset(machine.memories[index].data, 0xff, (size_t)region->bytes);
        machine.work += (uint64_t)region->bytes / 128;
    }
}

void explain_connect_memory(explain_port *port) {
    void *arena = MAP_FAILED;
    for (slot_shift = WIDEST_SLOT_SHIFT; slot_shift >= NARROWEST_SLOT_SHIFT; slot_shift--) {
        port->arena_bytes = (uintptr_t)EXPLAIN_MOST_REGIONS << slot_shift;
        arena = mmap(NULL, port->arena_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (arena != MAP_FAILED) break;
    }
    if (arena == MAP_FAILED) explain_refuse("cannot reserve address space: %s", strerror(errno));
    page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    notes = explain_reserve(EXPLAIN_MOST_SITES * sizeof *notes);
    port->arena = (uintptr_t)arena;
    port->declare = on_declare;
    port->bad_index = on_bad_index;
}

explain_words explain_element_words(int index, uintptr_t address) {
    const explain_region *region = &machine.trace->regions[index];
    const int64_t offset = (int64_t)(address - (uintptr_t)machine.memories[index].data);
    const long long element = (offset - (offset < 0 ? region->element_bytes - 1 : 0)) / region->element_bytes;
    explain_words words;
    if (region->columns && element >= 0)
        snprintf(words.text, sizeof words.text, "%s[%lld][%lld]", region->name, element / region->columns,
                 element % region->columns);
    else
        snprintf(words.text, sizeof words.text, "%s[%lld]", region->name, element);
    return words;
}

/* ---- Faults ---- */

static void report_stray(const explain_thread *thread, int site) {
    const explain_region *region = &machine.trace->regions[thread->region];
    const long long elements = region->bytes / region->element_bytes;
    char size[96];
    if (region->is_dynamic)
        snprintf(size, sizeof size, "the %lld bytes of dynamic shared memory that --shared gives",
                 (long long)region->bytes);
    else if (region->columns)
        snprintf(size, sizeof size, "its %lld x %lld elements", elements / region->columns, (long long)region->columns);
    else
        snprintf(size, sizeof size, "its %lld elements", elements);
    explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, machine.trace->sites[site].where, NULL, "%s %s %d bytes at %s, outside %s",
                      explain_thread_words(thread->rank).text, thread->flags & EXPLAIN_STORE ? "writes" : "reads",
                      thread->bytes, explain_element_words(thread->region, thread->address).text, size);
}

/* The access goes ahead, on a page of zeros, so that the rest of the kernel is still counted and checked. */
static void let_stray(explain_thread *thread, int site) {
    static uintptr_t opened[2 * MOST_STRAY_PAGES];
    static int opened_count;
    if (!notes[site].has_strayed) report_stray(thread, site);
    notes[site].has_strayed = true;
    thread->site = -1;
    const uintptr_t page = thread->address / page_bytes;
    uintptr_t *known = &opened[(page * 0x9e3779b97f4a7c15u >> 32) % CLI_COUNT(opened)];
    if (*known == page) return;
    *known = page;
    if (++opened_count > MOST_STRAY_PAGES || !open_pages(page * page_bytes, page_bytes + 16)) explain_stop_early();
}

static void report_misaligned(const explain_thread *thread, int site, int64_t offset) {
    notes[site].was_misaligned = true;
    explain_add_fault(
        EXPLAIN_MISALIGNED, machine.trace->sites[site].where, NULL,
        "%s %s %d bytes at %s, which is %d bytes past a multiple of %d; keep the index and the row length "
        "multiples of the vector's, or use scalars there",
        explain_thread_words(thread->rank).text, thread->flags & EXPLAIN_STORE ? "writes" : "reads", thread->bytes,
        explain_element_words(thread->region, thread->address).text, (int)(offset & (thread->bytes - 1)),
        thread->bytes);
}

/* ---- The tiles that a block touches ---- */

static void widen(explain_box *box, const explain_region *region, int64_t offset, int bytes) {
    const int64_t element = offset / region->element_bytes, last = (offset + bytes - 1) / region->element_bytes;
    const int64_t row = element / region->columns, left = element % region->columns;
    const int64_t right = left + last - element < region->columns ? left + last - element : region->columns - 1;
    if (!box->is_touched) *box = (explain_box){true, element, last, row, row, left, right};
    if (element < box->first) box->first = element;
    if (last > box->last) box->last = last;
    if (row < box->top) box->top = row;
    if (row > box->bottom) box->bottom = row;
    if (left < box->left) box->left = left;
    if (right > box->right) box->right = right;
}

void explain_end_phase(void) {
    const explain_box *boxes = machine.phase.boxes;
    if (boxes[EXPLAIN_A].is_touched || boxes[EXPLAIN_B].is_touched || boxes[EXPLAIN_C].is_touched) {
        explain_walk *walk = &machine.trace->walks[machine.trace->walk_count - 1];
        walk->phases[walk->phase_count < EXPLAIN_MOST_PHASES ? walk->phase_count : EXPLAIN_MOST_PHASES - 1] =
            machine.phase;
        walk->phase_count++;
    }
    machine.phase = (explain_phase){.barriers = machine.phase.barriers + 1};
}

/* ---- Requests ---- */

static int find_site(const explain_thread *thread) {
    const uint64_t key = (thread->frames[thread->depth].chain + thread->pc) * 0x9e3779b97f4a7c15u +
                         (uint64_t)(thread->region << 8 | thread->bytes);
    size_t bucket = (key ^ key >> 40) % SITE_BUCKETS;
    for (; buckets[bucket]; bucket = (bucket + 1) % SITE_BUCKETS)
        if (notes[buckets[bucket] - 1].key == key) return buckets[bucket] - 1;
    const int index = machine.trace->site_count;
    if (index == EXPLAIN_MOST_SITES) explain_refuse("the kernel has more than %d loads and stores", index);
    explain_site *site = &machine.trace->sites[index];
    site->where = explain_where_is(thread, thread->pc);
    site->region = thread->region;
    site->bytes = thread->bytes;
    site->is_store = thread->flags & EXPLAIN_STORE;
    for (int rank = 0; rank < EXPLAIN_MOST_THREADS; rank++) site->first[rank] = EXPLAIN_IDLE;
    notes[index] = (site_notes){.key = key, .first_block = machine.block, .worst_excess = -1};
    buckets[bucket] = (uint16_t)++machine.trace->site_count;
    return index;
}

static void add_request(int index, int first_rank, const int64_t *offsets) {
    explain_site *site = &machine.trace->sites[index];
    site_notes *note = &notes[index];
    const explain_request request = {machine.trace->regions[site->region].space, site->bytes, machine.launch->banks,
                                     site->is_store};
    const explain_cost cost = explain_count(request, offsets);
    site->requests++;
    site->transactions += (uint64_t)cost.transactions;
    site->ideal += (uint64_t)cost.ideal;
    if (cost.transactions - cost.ideal > note->worst_excess) {
        note->worst_excess = cost.transactions - cost.ideal;
        memcpy(site->worst, offsets, sizeof site->worst);
    }
    const unsigned warp_bit = 1u << first_rank / EXPLAIN_WARP;
    if (note->first_block == machine.block && !(note->sampled_warps & warp_bit)) {
        note->sampled_warps |= warp_bit;
        memcpy(site->first + first_rank, offsets, sizeof site->worst);
    }
}

static void check_access(explain_thread *thread, int site, const explain_region *region, int64_t offset) {
    thread->site = site;
    if (offset & (thread->bytes - 1) && !notes[site].was_misaligned) report_misaligned(thread, site, offset);
    if (offset < 0 || offset + thread->bytes > region->bytes) {
        let_stray(thread, site);
    } else if (region->role <= EXPLAIN_C) {
        if (machine.records_phases) widen(&machine.phase.boxes[region->role], region, offset, thread->bytes);
        if (region->role != EXPLAIN_C || !(thread->flags & EXPLAIN_STORE)) return;
        widen(&machine.written, region, offset, thread->bytes);
        machine.has_atomic_c |= (thread->flags & EXPLAIN_ATOMIC) != 0;
    }
}

static int region_of(const explain_thread *thread) {
    const int index = (int)((thread->address - explain_the_port.arena) >> slot_shift);
    if (index < machine.trace->region_count) return index;
    explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, explain_where_is(thread, thread->pc), NULL,
                      "%s touches an address far from any buffer or array", explain_thread_words(thread->rank).text);
    explain_stop_early();
}

/* Lanes may point into different regions. Those in one space make one request, charged to the first lane's region. */
void explain_count_request(explain_thread *warp, unsigned lanes) {
    while (lanes) {
        explain_thread *first = &warp[__builtin_ctz(lanes)];
        first->region = region_of(first);
        const int site = find_site(first), space = machine.trace->regions[first->region].space;
        const uintptr_t base = (uintptr_t)machine.memories[first->region].data;
        int64_t offsets[EXPLAIN_WARP];
        for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
            explain_thread *thread = &warp[lane];
            offsets[lane] = EXPLAIN_IDLE;
            if (!(lanes >> lane & 1)) continue;
            const explain_region *region = &machine.trace->regions[thread->region = region_of(thread)];
            if (region->space != space) continue;
            lanes &= ~(1u << lane);
            offsets[lane] = (int64_t)(thread->address - base);
            check_access(thread, site, region,
                         (int64_t)(thread->address - (uintptr_t)machine.memories[thread->region].data));
        }
        add_request(site, warp->rank, offsets);
    }
}
