/* Runs one block. Each thread is a fibre that stops before every access to global or shared memory, and the lanes of
 * a warp that stop at the same instruction make one request. Warps run one after another from barrier to barrier.
 *
 * Lanes that have diverged must meet again as they do in hardware. Each notes the calls and backward jumps that it
 * passes, and the warp replays these paths, always advancing the lanes that are deepest in calls and earliest in the
 * code. A lane that skips a guarded load thus waits at the loop's end, and does not join with its next iteration's. */
#include <sys/mman.h>

#include "explain/fibres/threads.h"

enum { STACK_BYTES = 1 << 20, STACK_GUARD_BYTES = 1 << 16 };
enum { WORK_OF_STOP = 6, WORK_OF_STEP = 2, WORK_OF_THREAD = 20 };

explain_thread *explain_current;

static void (*kernel)(void *), *kernel_arguments;
static explain_thread *threads;
static char *stacks;
static int thread_count;

static explain_fibre scheduler;
static explain_thread *running_warp;
static unsigned lanes_to_run; /* of the running warp, after the current lane */

static uint64_t exchanged[EXPLAIN_WARP];
static unsigned exchanging_lanes;
static int votes;

static explain_clock barrier_clock;
static const explain_thread *counted; /* the first lane of the request that is being counted */

/* ---- In a fibre ---- */

/* Lanes hand over to each other directly, which keeps the processor's return predictions right. */
static void switch_onward(explain_fibre *from) {
    explain_fibre *to = &scheduler;
    explain_current = NULL;
    if (lanes_to_run) {
        explain_thread *next = explain_current = &running_warp[__builtin_ctz(lanes_to_run)];
        lanes_to_run &= lanes_to_run - 1;
        next->path_next = next->path_length = 0;
        next->path_hash = 0;
        explain_the_port.thread = next->place;
        explain_the_port.last_block = next->last_block;
        to = &next->fibre;
    }
    explain_fibre_switch(from, to);
}

/* The smallest step of all the lanes goes first. */
static inline uint64_t step_at(const explain_thread *thread, uintptr_t pc) {
    return (uint64_t)(EXPLAIN_DEEPEST_CALL - thread->depth) << 32 | (uint32_t)(pc - explain_object_start);
}

static inline void note_step(explain_thread *thread, uint64_t step) {
    thread->path[thread->path_length++] = step;
    thread->path_hash = (thread->path_hash + step + 1) * 0x9e3779b97f4a7c15u;
}

static void stop_at(explain_thread *thread, explain_stop stop, uint64_t step) {
    if (thread->suspect.stops_left) explain_settle_suspect(&thread->suspect);
    thread->stop = stop;
    thread->last_block = explain_the_port.last_block;
    note_step(thread, step);
    machine.work += WORK_OF_STOP;
    switch_onward(&thread->fibre);
    if (thread->suspect.stops_left)
        memcpy(thread->suspect.before, machine.memories[thread->suspect.region].data + thread->suspect.offset,
               (size_t)thread->suspect.bytes);
}

static inline void pass(explain_thread *thread, uintptr_t pc) {
    note_step(thread, step_at(thread, pc));
    machine.work += WORK_OF_STEP;
    if (thread->path_length == EXPLAIN_PATH_STEPS) stop_at(thread, EXPLAIN_AT_NOTHING, 0);
}

static void on_loop(uintptr_t pc) {
    explain_thread *thread = explain_current;
    if (!thread) return;
    thread->pc = pc;
    if (machine.work > machine.watch_from) explain_watch_loop(thread->rank, step_at(thread, pc));
    pass(thread, pc);
}

static void on_enter(uintptr_t caller) {
    explain_thread *thread = explain_current;
    if (!thread) return;
    if (thread->depth + 1 == EXPLAIN_DEEPEST_CALL) {
        explain_add_fault(EXPLAIN_ENDLESS_LOOP, explain_where_is(thread, caller), NULL,
                          "%s is %d calls deep: an endless recursion?", explain_thread_words(thread->rank).text,
                          EXPLAIN_DEEPEST_CALL);
        explain_stop_early();
    }
    pass(thread, caller);
    explain_frame *frame = &thread->frames[++thread->depth];
    *frame = (explain_frame){caller, explain_the_port.last_block, (frame[-1].chain + caller) * 0x9e3779b97f4a7c15u};
    explain_the_port.last_block = 0;
}

static void on_leave(void) {
    explain_thread *thread = explain_current;
    if (thread) explain_the_port.last_block = thread->frames[thread->depth--].last_block;
}

static void on_access(uintptr_t address, int bytes, int flags, uintptr_t pc) {
    explain_thread *thread = explain_current;
    if (!thread || address - explain_the_port.arena >= explain_the_port.arena_bytes) return;
    thread->pc = pc;
    thread->address = address;
    thread->bytes = bytes;
    thread->flags = flags;
    const int region = (int)explain_slot_of(address);
    if (region == EXPLAIN_MOST_REGIONS) {
        explain_check_private(thread);
        return;
    }
    if (region >= machine.trace->region_count) {
        explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, explain_where_is(thread, pc), NULL,
                          "%s touches an address far from any buffer or array",
                          explain_thread_words(thread->rank).text);
        explain_stop_early();
    }
    stop_at(thread, EXPLAIN_AT_ACCESS, step_at(thread, pc));
    if (thread->site < 0)
        explain_let_stray(address);
    else
        explain_check_race(&(explain_touch){thread->rank, thread->site, region, bytes, flags,
                                            (char *)address - machine.memories[region].data,
                                            .suspect = &thread->suspect});
}

static int on_barrier(bool vote) {
    explain_thread *thread = explain_current;
    thread->pc = (uintptr_t)__builtin_return_address(0);
    thread->value = vote;
    stop_at(thread, EXPLAIN_AT_BARRIER, step_at(thread, thread->pc));
    return votes;
}

static unsigned on_exchange(unsigned mask, uint64_t value, uint64_t *values, bool orders_memory) {
    explain_thread *thread = explain_current;
    thread->pc = (uintptr_t)__builtin_return_address(0);
    machine.trace->uses_whole_warps = true;
    thread->mask = mask;
    thread->value = value;
    thread->flags = orders_memory;
    stop_at(thread, EXPLAIN_AT_EXCHANGE, step_at(thread, thread->pc));
    if (values) memcpy(values, exchanged, sizeof exchanged);
    return exchanging_lanes;
}

static void on_fence(void) { machine.is_fenced = true; }

static void on_bound_block(unsigned most_threads, explain_dim required) {
    explain_current->pc = (uintptr_t)__builtin_return_address(0);
    explain_bound_block(most_threads, required);
}

static explain_where locate(void) {
    const explain_thread *thread = explain_current ? explain_current : counted;
    return thread ? explain_where_is(thread, thread->pc) : (explain_where){0};
}

static void run_thread(void) {
    kernel(kernel_arguments);
    stop_at(explain_current, EXPLAIN_AT_END, UINT64_MAX);
}

/* ---- In the scheduler ---- */

static void advance(explain_thread *warp, unsigned lanes) {
    running_warp = warp;
    lanes_to_run = lanes;
    switch_onward(&scheduler);
}

static bool took_one_path(const explain_thread *warp, unsigned lanes) {
    const explain_thread *first = &warp[__builtin_ctz(lanes)];
    EACH_LANE(lanes) {
        if (warp[lane].path_hash != first->path_hash || warp[lane].path_next != first->path_next) return false;
    }
    return true;
}

/* The lanes among `ready` that come to their stop first. */
static unsigned next_group(explain_thread *warp, unsigned ready) {
    if (took_one_path(warp, ready)) return ready;
    for (;;) {
        uint64_t first = UINT64_MAX;
        unsigned group = 0, stopped = 0;
        EACH_LANE(ready) {
            const uint64_t step = warp[lane].path[warp[lane].path_next];
            if (step < first) group = 0;
            if (step <= first) group |= 1u << lane, first = step;
        }
        EACH_LANE(group) {
            if (warp[lane].path_next + 1 == warp[lane].path_length)
                stopped |= 1u << lane;
            else
                warp[lane].path_next++;
        }
        if (stopped) return stopped;
    }
}

/* The compiler knows where a shared array lies. Of a buffer it knows only what its type promises. */
static void count_request(explain_thread *warp, unsigned lanes) {
    explain_warp_access access;
    counted = &warp[__builtin_ctz(lanes)];
    const int first = (int)explain_slot_of(counted->address), promised = machine.memories[first].type.alignment;
    access.key = counted->frames[counted->depth].chain + counted->pc;
    access.instruction = EXPLAIN_PLAIN;
    access.first_rank = warp->rank;
    access.bytes = counted->bytes;
    access.flags = counted->flags;
    access.alignment = machine.trace->regions[first].space == EXPLAIN_SHARED ? 16 : promised ? promised : 1;
    access.lanes = lanes;
    access.partners = NULL;
    EACH_LANE(lanes) {
        access.regions[lane] = (int)explain_slot_of(warp[lane].address);
        access.offsets[lane] = (char *)warp[lane].address - machine.memories[access.regions[lane]].data;
    }
    explain_count_access(&access);
    EACH_LANE(lanes) { warp[lane].site = access.sites[lane]; }
}

static void exchange(explain_thread *warp, unsigned lanes) {
    EACH_LANE(lanes) { exchanged[lane] = warp[lane].value; }
    exchanging_lanes = lanes;
    if (warp[__builtin_ctz(lanes)].flags) explain_end_merging();
    if (warp[__builtin_ctz(lanes)].flags) explain_order_lanes(warp->rank / EXPLAIN_WARP, lanes);
    advance(warp, lanes);
}

/* The first set of `waiting` lanes whose mask names no lane of `absent`. */
static unsigned complete_exchange(const explain_thread *warp, unsigned waiting, unsigned absent) {
    EACH_LANE(waiting) {
        if (!(warp[lane].mask & absent)) return (warp[lane].mask & waiting) | 1u << lane;
    }
    return 0;
}

static void run_warp(explain_thread *warp, unsigned ready) {
    unsigned waiting = 0, at_barrier = 0;
    advance(warp, ready);
    while (ready | waiting) {
        unsigned group = complete_exchange(warp, waiting, ready | at_barrier);
        if (!group && !ready) {
            const explain_thread *thread = &warp[__builtin_ctz(waiting)];
            explain_add_fault(EXPLAIN_DIVERGENT_BARRIER, explain_where_is(thread, thread->pc), NULL,
                              "%s waits for the lanes of mask %#x, but those of %#x wait at a barrier",
                              explain_thread_words(thread->rank).text, thread->mask, thread->mask & at_barrier);
            group = waiting;
        }
        if (group) {
            exchange(warp, group);
            waiting &= ~group;
            ready |= group;
            continue;
        }
        group = next_group(warp, ready);
        const explain_thread *first = &warp[__builtin_ctz(group)];
        if (first->stop == EXPLAIN_AT_ACCESS) count_request(warp, group);
        if (first->stop <= EXPLAIN_AT_ACCESS) {
            advance(warp, group);
        } else if (first->stop == EXPLAIN_AT_EXCHANGE && !first->mask) {
            exchange(warp, group);
        } else {
            ready &= ~group;
            if (first->stop == EXPLAIN_AT_EXCHANGE) waiting |= group;
            if (first->stop == EXPLAIN_AT_BARRIER) at_barrier |= group;
        }
    }
    explain_end_merging();
}

static void report_divergence(const explain_thread *waiter, const explain_thread *other) {
    const explain_where here = explain_where_is(waiter, waiter->pc), there = explain_where_is(other, other->pc);
    const bool has_ended = other->stop == EXPLAIN_AT_END;
    explain_add_fault(
        EXPLAIN_DIVERGENT_BARRIER, here, has_ended ? NULL : &there,
        "%s waits at this barrier, but thread %s %s; every thread of a block must reach the same barrier, "
        "so guard the accesses and not the barrier",
        explain_thread_words(waiter->rank).text, explain_place_label(other->place, machine.launch->geometry.block).text,
        has_ended ? "has returned without it" : "waits at another, on @");
}

/* Returns false when every thread has ended. */
static bool pass_barrier(void) {
    const explain_thread *waiter = threads, *end = threads + thread_count, *stray = NULL;
    while (waiter < end && waiter->stop != EXPLAIN_AT_BARRIER) waiter++;
    explain_end_phase();
    if (waiter == end) return false;
    votes = 0;
    for (const explain_thread *thread = threads; thread < end; thread++) {
        const bool waits = thread->stop == EXPLAIN_AT_BARRIER;
        votes += waits && thread->value;
        if (!stray && (!waits || thread->frames[thread->depth].chain != waiter->frames[waiter->depth].chain))
            stray = thread;
    }
    if (stray) report_divergence(waiter, stray);
    for (int warp = 0; warp * EXPLAIN_WARP < thread_count; warp++) explain_release(barrier_clock, warp);
    for (int warp = 0; warp * EXPLAIN_WARP < thread_count; warp++) explain_acquire(warp, barrier_clock);
    return true;
}

static void run_block(void) {
    explain_the_port.block = explain_block_place(machine.launch, machine.cluster, 0);
    for (explain_thread *thread = threads; thread < threads + thread_count; thread++) {
        const size_t stagger = (size_t)(thread->rank % 64) * 320; /* or all stacks would share a few cache sets */
        explain_fibre_prepare(&thread->fibre, stacks + (size_t)thread->rank * STACK_BYTES,
                              STACK_BYTES - STACK_GUARD_BYTES - stagger, run_thread);
        thread->stop = EXPLAIN_AT_NOTHING;
        thread->last_block = 0;
        thread->depth = thread->suspect.stops_left = 0;
        machine.work += WORK_OF_THREAD;
    }
    do {
        for (explain_thread *warp = threads; warp < threads + thread_count; warp += EXPLAIN_WARP) {
            unsigned alive = 0;
            for (int lane = 0; lane < EXPLAIN_WARP && warp + lane < threads + thread_count; lane++)
                alive |= (unsigned)(warp[lane].stop != EXPLAIN_AT_END) << lane;
            if (alive) run_warp(warp, alive);
        }
    } while (pass_barrier());
}

static void on_start(void (*call)(void *), void *arguments) {
    kernel = call;
    kernel_arguments = arguments;
    explain_fill_buffers();
    explain_set_geometry(machine.launch->geometry);
    barrier_clock = explain_new_clock();
    thread_count = (int)explain_volume(machine.launch->geometry.block);
    threads = explain_reserve((size_t)thread_count * sizeof *threads);
    stacks = explain_reserve((size_t)thread_count * STACK_BYTES);
    for (int rank = 0; rank < thread_count; rank++) {
        threads[rank].rank = rank;
        threads[rank].place = explain_place((uint64_t)rank, machine.launch->geometry.block);
        mprotect(stacks + (size_t)(rank + 1) * STACK_BYTES - STACK_GUARD_BYTES, STACK_GUARD_BYTES, PROT_NONE);
    }
    explain_run_grid();
}

void explain_connect_warps(explain_port *port) {
    machine.locate = locate;
    machine.run_cluster = run_block;
    port->start = on_start;
    port->bound_block = on_bound_block;
    port->access = on_access;
    port->loop = on_loop;
    port->enter = on_enter;
    port->leave = on_leave;
    port->barrier = on_barrier;
    port->exchange = on_exchange;
    port->fence = on_fence;
}
