/* Finds races: two accesses to one place, one of them a store, that nothing puts in order.
 *
 * Order is kept in vector clocks, with an entry for each warp, for each of its queues of asynchronous work, and for
 * each mbarrier. A copy is thus unordered, even with the thread that started it, until a wait retires it. Each word's
 * shadow keeps its last store and two of the loads since: the oldest that is still unordered, and the newest. */
#include <stdio.h>

#include "explain/machine/machine.h"

enum { ATOMIC_BIT = 0x8000 }; /* in a stamp's site */

static uint32_t now, cluster_start;
static int warp_count, agent_count;
static explain_clock clocks[EXPLAIN_MOST_RANKS / EXPLAIN_WARP];

/* When two lanes of a warp last met in a __syncwarp, and when all of them did. */
static uint32_t met[EXPLAIN_MOST_RANKS][EXPLAIN_WARP], all_met[EXPLAIN_MOST_RANKS / EXPLAIN_WARP];

/* ---- Clocks. Time never starts again, so none needs clearing. ---- */

explain_clock explain_new_clock(void) {
    warp_count = machine.block_ranks / EXPLAIN_WARP * (int)explain_volume(machine.launch->geometry.cluster);
    if (!agent_count) agent_count = warp_count;
    return explain_reserve((size_t)(EXPLAIN_BY_MBARRIER * warp_count + EXPLAIN_MOST_MBARRIERS) * sizeof(uint32_t));
}

explain_clock explain_clock_of(int warp) { return clocks[warp] ? clocks[warp] : (clocks[warp] = explain_new_clock()); }

void explain_join(explain_clock into, const uint32_t *from) {
    for (int i = 0, count = agent_count; i < count; i++) into[i] = from[i] > into[i] ? from[i] : into[i];
    machine.work += (uint64_t)agent_count / 16;
}

uint32_t explain_mark_time(void) { return ++now; }

void explain_start_time(void) {
    cluster_start = ++now;
    explain_clock_of(0);
    for (int warp = 1; warp < warp_count; warp++) explain_clock_of(warp);
}

void explain_retire(explain_clock into, explain_agency agency, int index, uint32_t time) {
    const int agent = (int)agency * warp_count + index;
    if (agent >= agent_count) agent_count = agent + 1;
    if (time > into[agent]) into[agent] = time;
}

void explain_release(explain_clock into, int warp) {
    explain_join(into, clocks[warp]);
    into[warp] = ++now;
}

void explain_acquire(int warp, const uint32_t *from) { explain_join(clocks[warp], from); }

void explain_order_lanes(int warp, unsigned lanes) {
    now++;
    if (lanes == ~0u) all_met[warp] = now;
    for (int lane = 0; lane < EXPLAIN_WARP && lanes != ~0u; lane++)
        for (int other = 0; other < EXPLAIN_WARP && lanes >> lane & 1; other++)
            if (lanes >> other & 1) met[warp * EXPLAIN_WARP + lane][other] = now;
}

static inline explain_agency agency_of(explain_stamp stamp) { return stamp.actor >> EXPLAIN_RANK_BITS; }
static inline int rank_of(explain_stamp stamp) { return stamp.actor & (EXPLAIN_MOST_RANKS - 1); }

/* Earlier blocks had other shared memory. In global memory only a fence and atomics can order two blocks, and a
 * kernel that uses a fence is trusted with that. */
static inline bool is_ordered(explain_stamp earlier, int rank, bool is_shared) {
    if (earlier.time < cluster_start) return !earlier.time || is_shared || machine.is_fenced;
    const int agency = (int)agency_of(earlier), other = rank_of(earlier), warp = rank / EXPLAIN_WARP;
    const int agent = agency * warp_count + (agency == EXPLAIN_BY_MBARRIER ? other : other / EXPLAIN_WARP);
    if (earlier.time < clocks[warp][agent] || earlier.actor == rank) return true;
    return agent == warp && (earlier.time < all_met[warp] || earlier.time < met[rank][other % EXPLAIN_WARP]);
}

/* ---- Reports ---- */

static const char *advice_for(int rank, bool both_store, explain_stamp earlier) {
    const explain_agency agency = agency_of(earlier);
    const int warp = rank_of(earlier) / EXPLAIN_WARP;
    if (earlier.time < cluster_start) return "; blocks run in no order, so give each its own elements or use an atomic";
    if (agency == EXPLAIN_BY_MBARRIER) return ", before the wait for that copy's mbarrier; wait for its phase first";
    if (agency != EXPLAIN_BY_THREAD && earlier.time < clocks[warp][(int)agency * warp_count + warp])
        return "; that thread has waited for it, but this one needs a barrier after that wait";
    if (agency == EXPLAIN_BY_COPY && warp != rank / EXPLAIN_WARP)
        return ", before the wait for that copy; that thread must wait for its group, and a barrier must follow";
    if (agency == EXPLAIN_BY_COPY)
        return ", before the wait for that copy; commit it, and leave fewer groups in flight at the wait";
    if (agency == EXPLAIN_BY_WGMMA) return ", before wgmma.wait_group has retired that product";
    if (agency == EXPLAIN_BY_BULK_STORE) return ", before cp.async.bulk.wait_group has retired that store";
    if (both_store) return " with no barrier between; give each thread its own element, or add a barrier";
    return warp == rank / EXPLAIN_WARP
               ? " with no barrier between; add one (lanes of one warp need it too, or __syncwarp)"
               : " with no barrier between; add one";
}

static void report_race(int rank, int site, int region, int64_t offset, explain_stamp earlier) {
    static uint32_t reported[1024];
    const int other_site = earlier.site & ~ATOMIC_BIT;
    const uint32_t pair = 1 + (uint32_t)site * EXPLAIN_MOST_SITES + (uint32_t)other_site;
    if (reported[pair * 2654435761u >> 22] == pair) return;
    reported[pair * 2654435761u >> 22] = pair;

    const explain_site *mine = &machine.trace->sites[site], *other = &machine.trace->sites[other_site];
    const explain_dim block = machine.launch->geometry.block;
    const bool is_elsewhere =
        earlier.time < cluster_start || rank_of(earlier) / machine.block_ranks != rank / machine.block_ranks;
    char who[96] = "TMA";
    if (agency_of(earlier) != EXPLAIN_BY_MBARRIER)
        snprintf(
            who, sizeof who, "thread %s%s",
            explain_place_label(explain_place((uint64_t)(rank_of(earlier) % machine.block_ranks), block), block).text,
            is_elsewhere ? " of another block" : "");
    explain_add_fault(EXPLAIN_RACE, mine->where, &other->where, "%s %s %s, which %s %s on @%s",
                      explain_thread_words(rank).text, mine->is_store ? "writes" : "reads",
                      explain_element_words(region, offset % machine.memories[region].stride).text, who,
                      other->is_store ? "writes" : "reads",
                      advice_for(rank, mine->is_store && other->is_store, earlier));
}

/* Two stores of the same value do no harm, but a fibre announces a store before it happens. A struct's copy announces
 * its store and then its load, so the memory is watched for two stops. */
void explain_settle_suspect(explain_suspect *suspect) {
    suspect->stops_left--;
    if (!memcmp(suspect->before, machine.memories[suspect->region].data + suspect->offset, (size_t)suspect->bytes))
        return;
    suspect->stops_left = 0;
    report_race(suspect->rank, suspect->site, suspect->region, suspect->offset, suspect->other);
}

/* ---- Accesses ---- */

static void check_store(const explain_touch *touch, explain_shadow *shadow, int64_t offset, bool is_shared) {
    for (int i = 0; i < 2; i++)
        if (!is_ordered(shadow->reads[i], touch->rank, is_shared))
            report_race(touch->rank, touch->site, touch->region, offset, shadow->reads[i]);
    if (is_ordered(shadow->write, touch->rank, is_shared) || touch->flags & EXPLAIN_SAME_VALUE) return;
    if (touch->flags & EXPLAIN_ATOMIC && shadow->write.site & ATOMIC_BIT) return;
    if (!touch->suspect || touch->flags & EXPLAIN_PIECE) {
        report_race(touch->rank, touch->site, touch->region, offset, shadow->write);
        return;
    }
    *touch->suspect =
        (explain_suspect){2, touch->bytes, touch->rank, touch->site, touch->region, touch->offset, shadow->write, ""};
    memcpy(touch->suspect->before, machine.memories[touch->region].data + touch->offset, (size_t)touch->bytes);
}

/* TMA and wgmma take another way to shared memory than threads do, and a barrier alone does not order the two. */
static void check_proxy(const explain_touch *touch, explain_stamp write, int64_t offset) {
    if (agency_of(write) != EXPLAIN_BY_THREAD || write.time < cluster_start || write.time < machine.proxy_fence_time)
        return;
    const explain_site *sites = machine.trace->sites;
    explain_add_fault(EXPLAIN_RACE, sites[touch->site].where, &sites[write.site & ~ATOMIC_BIT].where,
                      "%s reads %s, which a thread writes on @ with no fence.proxy.async between; add one after the "
                      "writes, before the barrier",
                      touch->agency == EXPLAIN_BY_WGMMA ? "wgmma" : "TMA",
                      explain_element_words(touch->region, offset % machine.memories[touch->region].stride).text);
    machine.proxy_fence_time = UINT32_MAX; /* once is enough */
}

/* Returns which of the shadow's loads this one replaces. */
static inline int check_load(const explain_touch *touch, const explain_shadow *shadow, int64_t offset, bool is_shared) {
    if (!is_ordered(shadow->write, touch->rank, is_shared))
        report_race(touch->rank, touch->site, touch->region, offset, shadow->write);
    if (is_shared && touch->agency != EXPLAIN_BY_THREAD) check_proxy(touch, shadow->write, offset);
    const explain_stamp oldest = shadow->reads[0];
    const bool is_over = is_ordered(oldest, touch->rank, is_shared);
    if (is_shared && shadow->write.time < cluster_start && !machine.unset_read) machine.unset_read = 1 + touch->site;
    const explain_stamp newest = shadow->reads[shadow->reads[1].time >= oldest.time];
    if (is_shared && is_over && newest.time >= cluster_start && !machine.stale_read &&
        rank_of(newest) / EXPLAIN_WARP != touch->rank / EXPLAIN_WARP && is_ordered(newest, touch->rank, true)) {
        machine.stale_read = 1 + touch->site;
        machine.stale_offset = offset;
    }
    return !is_over;
}

/* An access narrower than a shadow would make neighbours seem to race, so the region gets finer shadows. */
static void refine_shadows(explain_memory *memory, bool is_shared, int shift) {
    const int64_t bytes = memory->stride * (is_shared ? (int64_t)explain_volume(machine.launch->geometry.cluster) : 1);
    const int64_t parts = (int64_t)1 << (memory->shadow_shift - shift);
    const int64_t count =
        (bytes - memory->stride + machine.trace->regions[memory - machine.memories].bytes) >> memory->shadow_shift;
    explain_shadow *finer = explain_reserve((size_t)((count + 1) * parts) * sizeof *finer);
    for (int64_t i = 0; i <= count && memory->is_touched; i++) {
        const explain_shadow *coarse = &memory->shadow[i];
        for (int64_t j = 0; j < parts && (coarse->write.time || coarse->reads[0].time); j++)
            finer[i * parts + j] = *coarse;
    }
    memory->shadow = finer;
    memory->shadow_shift = shift;
}

void explain_check_race(const explain_touch *touch) {
    explain_memory *memory = &machine.memories[touch->region];
    const bool is_shared = machine.trace->regions[touch->region].space == EXPLAIN_SHARED;
    const int shift = __builtin_ctzll((uint64_t)(touch->bytes | touch->offset));
    if (shift < memory->shadow_shift) refine_shadows(memory, is_shared, shift);
    memory->is_touched = true;
    const int actor = (int)touch->agency << EXPLAIN_RANK_BITS |
                      (touch->agency == EXPLAIN_BY_MBARRIER ? touch->mbarrier : touch->rank);
    const explain_stamp stamp = {now, (uint16_t)actor,
                                 (uint16_t)(touch->site | (touch->flags & EXPLAIN_ATOMIC ? ATOMIC_BIT : 0))};
    explain_shadow *shadow = &memory->shadow[touch->offset >> memory->shadow_shift];
    if (!is_shared && !shadow->write.time && !shadow->reads[0].time) machine.work_at_new_word = machine.work;
    for (int at = 0; at < touch->bytes; at += 1 << memory->shadow_shift, shadow++) {
        if (touch->flags & EXPLAIN_STORE) {
            check_store(touch, shadow, touch->offset + at, is_shared);
            *shadow = (explain_shadow){.write = stamp};
        } else {
            shadow->reads[check_load(touch, shadow, touch->offset + at, is_shared)] = stamp;
        }
    }
}

explain_stamp explain_writer_of(int region, int64_t offset) {
    const explain_memory *memory = &machine.memories[region];
    explain_stamp stamp = memory->shadow[offset >> memory->shadow_shift].write;
    stamp.site &= ATOMIC_BIT - 1;
    return stamp;
}
