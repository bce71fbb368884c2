/* Finds races: two accesses to one place by different threads, one of them a store, with no barrier between them.
 * Each word's shadow keeps its last store and two of the loads since. Warps run in turn, so the oldest unordered load
 * and the newest are enough: if any other warp has loaded the word, the oldest is from another warp too. */
#include "explain/machine/machine.h"

enum { ATOMIC_BIT = 0x8000 }; /* in a stamp's site */

static uint32_t now, block_start, last_barrier;

/* When two lanes of a warp last met in a __syncwarp. */
static uint32_t met[EXPLAIN_MOST_THREADS][EXPLAIN_WARP];

void explain_start_block_time(void) { block_start = last_barrier = ++now; }

void explain_order_block(void) { last_barrier = ++now; }

void explain_order_lanes(int warp, unsigned lanes) {
    now++;
    for (int lane = 0; lane < EXPLAIN_WARP; lane++)
        for (int other = 0; other < EXPLAIN_WARP && lanes >> lane & 1; other++)
            if (lanes >> other & 1) met[warp * EXPLAIN_WARP + lane][other] = now;
}

/* Earlier blocks had other shared memory. In global memory only a fence and atomics can order two blocks, and a
 * kernel that uses a fence is trusted with that. */
static inline bool is_ordered(explain_stamp earlier, const explain_thread *thread, bool is_shared) {
    if (earlier.time < block_start) return !earlier.time || is_shared || machine.is_fenced;
    if (earlier.time < last_barrier || earlier.thread == thread->rank) return true;
    return earlier.thread / EXPLAIN_WARP == thread->rank / EXPLAIN_WARP &&
           earlier.time < met[thread->rank][earlier.thread % EXPLAIN_WARP];
}

static void report_race(int rank, int site, uintptr_t address, explain_stamp earlier) {
    static uint32_t reported[1024];
    const int other_site = earlier.site & ~ATOMIC_BIT;
    const uint32_t pair = 1 + (uint32_t)site * EXPLAIN_MOST_SITES + (uint32_t)other_site;
    if (reported[pair * 2654435761u >> 22] == pair) return;
    reported[pair * 2654435761u >> 22] = pair;

    const explain_site *mine = &machine.trace->sites[site], *other = &machine.trace->sites[other_site];
    const bool across_blocks = earlier.time < block_start;
    const char *remedy = across_blocks ? "; blocks run in no order, so give each its own elements or use an atomic"
                         : mine->is_store && other->is_store
                             ? " with no barrier between; give each thread its own element, or add a barrier"
                         : earlier.thread / EXPLAIN_WARP == rank / EXPLAIN_WARP
                             ? " with no barrier between; add one (lanes of one warp need it too, or __syncwarp)"
                             : " with no barrier between; add one";
    explain_add_fault(EXPLAIN_RACE, mine->where, &other->where, "%s %s %s, which thread %s%s %s on @%s",
                      explain_thread_words(rank).text, mine->is_store ? "writes" : "reads",
                      explain_element_words(mine->region, address).text,
                      explain_place_label(earlier.thread, machine.launch->block).text,
                      across_blocks ? " of another block" : "", other->is_store ? "writes" : "reads", remedy);
}

/* Two stores of the same value do no harm, but a store is announced before it happens. A struct's copy announces its
 * store and then its load, so the memory is watched for two stops. */
void explain_settle_suspect(explain_thread *thread) {
    thread->suspect.stops_left--;
    if (!memcmp(thread->suspect.before, (void *)thread->suspect.address, (size_t)thread->suspect.bytes)) return;
    thread->suspect.stops_left = 0;
    report_race(thread->rank, thread->suspect.site, thread->suspect.address, thread->suspect.other);
}

static void check_store(explain_thread *thread, explain_shadow *shadow, uintptr_t address, int bytes, bool is_shared) {
    const bool is_atomic = thread->flags & EXPLAIN_ATOMIC;
    for (int i = 0; i < 2; i++)
        if (!is_ordered(shadow->reads[i], thread, is_shared))
            report_race(thread->rank, thread->site, address, shadow->reads[i]);
    if (!is_ordered(shadow->write, thread, is_shared) && !(is_atomic && shadow->write.site & ATOMIC_BIT)) {
        if (thread->flags & EXPLAIN_PIECE) {
            report_race(thread->rank, thread->site, address, shadow->write);
        } else {
            const bool continues = thread->suspect.stops_left == 2;
            if (!continues) thread->suspect.address = address;
            thread->suspect.stops_left = 2;
            thread->suspect.bytes = (int)(address - thread->suspect.address) + bytes;
            thread->suspect.site = thread->site;
            thread->suspect.other = shadow->write;
            memcpy(thread->suspect.before, (void *)thread->suspect.address, (size_t)thread->suspect.bytes);
        }
    }
    *shadow = (explain_shadow){.write = {now, (uint16_t)thread->rank, thread->site | (is_atomic ? ATOMIC_BIT : 0)}};
}

static inline void check_load(const explain_thread *thread, explain_shadow *shadow, uintptr_t address, bool is_shared) {
    if (!is_ordered(shadow->write, thread, is_shared)) report_race(thread->rank, thread->site, address, shadow->write);
    if (is_shared && shadow->write.time < block_start && !machine.unset_read) machine.unset_read = 1 + thread->site;
    shadow->reads[!is_ordered(shadow->reads[0], thread, is_shared)] =
        (explain_stamp){now, (uint16_t)thread->rank, (uint16_t)thread->site};
}

/* An access narrower than a shadow would make neighbours seem to race, so the region gets finer shadows. */
static void refine_shadows(explain_memory *memory, int64_t bytes, int shift) {
    explain_shadow *finer = explain_reserve(((size_t)bytes + 4) * sizeof *finer >> shift);
    for (int64_t offset = 0; offset < bytes; offset += 1 << shift) {
        const explain_shadow *coarse = &memory->shadow[offset >> memory->shadow_shift];
        if (coarse->write.time || coarse->reads[0].time) finer[offset >> shift] = *coarse;
    }
    memory->shadow = finer;
    memory->shadow_shift = shift;
}

void explain_check_race(explain_thread *thread) {
    const explain_region *region = &machine.trace->regions[thread->region];
    explain_memory *memory = &machine.memories[thread->region];
    if (thread->bytes < 1 << memory->shadow_shift)
        refine_shadows(memory, region->bytes, __builtin_ctz((unsigned)thread->bytes));
    const bool is_shared = region->space == EXPLAIN_SHARED;
    const int step = 1 << memory->shadow_shift;
    explain_shadow *shadow = &memory->shadow[(thread->address - (uintptr_t)memory->data) >> memory->shadow_shift];
    if (!is_shared && !shadow->write.time && !shadow->reads[0].time) machine.work_at_new_word = machine.work;
    for (int at = 0; at < thread->bytes; at += step, shadow++) {
        if (thread->flags & EXPLAIN_STORE)
            check_store(thread, shadow, thread->address + at, step, is_shared);
        else
            check_load(thread, shadow, thread->address + at, is_shared);
    }
}
