/* Barriers, which count whole warps, and mbarriers, which count threads and bytes. Each gathers the clocks of those
 * that arrive, and when a phase ends hands that on to those that wait. */
#include <stdio.h>

#include "explain/ptx/warps.h"

enum {
    NAMED_BARRIERS = 16,
    MOST_BLOCKS = 16,
    MOST_WARPGROUPS = EXPLAIN_MOST_THREADS / EXPLAIN_WARP / PTX_WARPGROUP_WARPS
};

typedef struct {
    unsigned number;
    explain_clock gathering, ended;
} phase;

typedef struct {
    phase phase;
    int arrived, votes, voters, ended_votes, ended_voters;
} barrier;

typedef struct {
    phase phase;
    const char *place; /* in the host's memory */
    int64_t expected, pending, bytes;
} mbarrier;

static barrier barriers[MOST_BLOCKS][NAMED_BARRIERS + MOST_WARPGROUPS], cluster_barrier;
static mbarrier mbarriers[EXPLAIN_MOST_MBARRIERS];
static int mbarrier_count;

void ptx_reset_barriers(void) {
    for (uint64_t block = 0; block < explain_volume(machine.launch->geometry.cluster); block++)
        for (size_t i = 0; i < CLI_COUNT(barriers[0]); i++)
            barriers[block][i] = (barrier){.phase = barriers[block][i].phase};
    cluster_barrier = (barrier){.phase = cluster_barrier.phase};
    mbarrier_count = 0;
}

static explain_clock gathering(phase *own) {
    if (!own->gathering) own->gathering = explain_new_clock(), own->ended = explain_new_clock();
    ptx_events++;
    return own->gathering;
}

static void end_phase(phase *own) {
    explain_clock gathered = gathering(own);
    explain_join(own->ended, gathered);
    own->number++;
}

/* ---- Barriers ---- */

/* Warps that have ended count as arrived. */
static int live_warps(int first, int count) {
    int live = 0;
    for (int index = first; index < first + count; index++) live += ptx_warps[index].alive != 0;
    return live;
}

static int warps_of_block(void) { return machine.block_ranks / EXPLAIN_WARP; }

static bool end_if_full(barrier *own, int expected) {
    if (!own->arrived || own->arrived < expected) return false;
    end_phase(&own->phase);
    *own = (barrier){own->phase, .ended_votes = own->votes, .ended_voters = own->voters};
    return true;
}

static unsigned arrive(barrier *own, const ptx_warp *warp) {
    explain_end_merging();
    explain_release(gathering(&own->phase), warp->index);
    own->arrived++;
    return own->phase.number;
}

static bool pass(const barrier *own, ptx_warp *warp, unsigned lanes, unsigned number) {
    if (own->phase.number == number) return warp->stalled |= lanes, false;
    explain_acquire(warp->index, own->phase.ended);
    return true;
}

/* bar.sync, bar.arrive and bar.red: [result,] barrier [, threads] [, vote]. */
PTX_HANDLER(block_barrier) {
    const bool votes = in->types[0].bits, waits = !strstr(in->opcode, "arrive");
    const int first_lane = __builtin_ctz(lanes), last = in->operand_count - 1;
    if (!ptx_gather(warp, lanes, ~0u)) return;
    barrier *own = &barriers[warp->block][OPERAND(votes)[first_lane] % NAMED_BARRIERS];
    if (!warp->is_at_barrier) {
        warp->barrier_phase = arrive(own, warp);
        warp->is_at_barrier = waits;
        own->voters += __builtin_popcount(lanes);
        EACH_LANE(votes ? lanes : 0) { own->votes += (OPERAND(last)[lane] & 1) != in->operands[last].is_negated; }
    }
    const int expected = last > 2 * votes ? (int)((uint32_t)OPERAND(votes + 1)[first_lane] / EXPLAIN_WARP)
                                          : live_warps(warp->block * warps_of_block(), warps_of_block());
    if (end_if_full(own, expected) && !warp->block) explain_end_phase();
    if (!waits || !pass(own, warp, lanes, warp->barrier_phase)) return;
    warp->is_at_barrier = false;
    EACH_LANE(votes ? lanes : 0) {
        OPERAND(0)
        [lane] = PTX_HAS(in, popc)  ? (uint64_t)own->ended_votes
                 : PTX_HAS(in, and) ? own->ended_votes == own->ended_voters
                                    : own->ended_votes > 0;
    }
}

PTX_HANDLER(arrive_at_cluster) {
    (void)in;
    if (ptx_gather(warp, lanes, ~0u)) warp->cluster_phase = arrive(&cluster_barrier, warp);
}

PTX_HANDLER(wait_for_cluster) {
    (void)in;
    end_if_full(&cluster_barrier,
                live_warps(0, warps_of_block() * (int)explain_volume(machine.launch->geometry.cluster)));
    pass(&cluster_barrier, warp, lanes, warp->cluster_phase);
}

void ptx_meet_warpgroup(ptx_warp *warp, unsigned lanes, uint32_t time) {
    const int within = warp->index % warps_of_block(), first = within - within % PTX_WARPGROUP_WARPS;
    barrier *own = &barriers[warp->block][NAMED_BARRIERS + within / PTX_WARPGROUP_WARPS];
    if (first + PTX_WARPGROUP_WARPS > warps_of_block())
        ptx_stop(EXPLAIN_DIVERGENT_BARRIER, warp, 0, "uses wgmma, but is not in a whole warpgroup of 128 threads");
    if (!warp->is_at_barrier) {
        explain_retire(gathering(&own->phase), EXPLAIN_BY_WGMMA, warp->index, time);
        own->arrived++;
        warp->barrier_phase = own->phase.number;
    }
    end_if_full(own, PTX_WARPGROUP_WARPS);
    warp->is_at_barrier = !pass(own, warp, lanes, warp->barrier_phase);
}

/* ---- Mbarriers ---- */

static int look_up(const char *place) {
    int index = 0;
    while (index < mbarrier_count && mbarriers[index].place != place) index++;
    return index;
}

int ptx_find_mbarrier(const ptx_warp *warp, unsigned lane, uint64_t address) {
    const int index = look_up(ptx_find_place(warp, lane, address, sizeof(uint64_t)).data);
    if (index == mbarrier_count)
        ptx_stop(EXPLAIN_RACE, warp, lane,
                 "uses an mbarrier that is not initialised; a barrier must follow mbarrier.init");
    return index;
}

static mbarrier *mbarrier_in(const ptx_warp *warp, const ptx_instruction *in, int operand, unsigned lane) {
    return &mbarriers[ptx_find_mbarrier(warp, lane, ptx_address(warp, in, operand, in->spaces[0], lane))];
}

static bool end_if_complete(mbarrier *own) {
    if (own->pending || own->bytes) return false;
    explain_retire(gathering(&own->phase), EXPLAIN_BY_MBARRIER, (int)(own - mbarriers), explain_mark_time());
    end_phase(&own->phase);
    own->pending = own->expected;
    return true;
}

void ptx_complete_bytes(int index, int64_t bytes) {
    mbarriers[index].bytes -= bytes;
    if (end_if_complete(&mbarriers[index])) explain_end_phase();
}

static void count_arrivals(mbarrier *own, const ptx_warp *warp, unsigned lane, int64_t count) {
    if ((own->pending -= count) < 0)
        ptx_stop(EXPLAIN_DEADLOCK, warp, lane,
                 "arrives at an mbarrier whose %lld arrivals have all come, while it still expects %lld bytes",
                 (long long)own->expected, (long long)own->bytes);
    end_if_complete(own);
}

PTX_HANDLER(initialise) {
    EACH_LANE(lanes) {
        const ptx_place place =
            ptx_find_place(warp, lane, ptx_address(warp, in, 0, in->spaces[0], lane), sizeof(uint64_t));
        if (place.region < 0 || place.offset < 0 || place.offset + 8 > machine.trace->regions[place.region].bytes)
            ptx_stop(EXPLAIN_OUT_OF_BOUNDS, warp, lane, "makes an mbarrier outside its shared memory");
        const int index = look_up(place.data);
        if (index == EXPLAIN_MOST_MBARRIERS) explain_refuse("a cluster has more than %d mbarriers", index);
        mbarrier_count += index == mbarrier_count;
        mbarrier *own = &mbarriers[index];
        *own = (mbarrier){{0, own->phase.gathering, own->phase.ended},
                          place.data,
                          (uint32_t)OPERAND(1)[lane],
                          (uint32_t)OPERAND(1)[lane],
                          0};
    }
}

/* The state that it returns is the number of the phase. */
PTX_HANDLER(arrive_at_mbarrier) {
    explain_end_merging();
    const mbarrier *released = NULL;
    EACH_LANE(lanes) {
        mbarrier *own = mbarrier_in(warp, in, 1, lane);
        const int64_t given = in->operand_count > 2 ? (uint32_t)OPERAND(2)[lane] : 1,
                      count = PTX_HAS(in, expect_tx) ? 1 : given;
        if (own != released) explain_release(gathering(&own->phase), warp->index);
        released = own;
        if (PTX_HAS(in, expect_tx)) own->bytes += given;
        if (strstr(in->opcode, "arrive_drop")) own->expected -= count;
        OPERAND(0)[lane] = own->phase.number;
        count_arrivals(own, warp, lane, count);
    }
}

PTX_HANDLER(count_bytes) {
    EACH_LANE(lanes) {
        const int64_t bytes = (uint32_t)OPERAND(1)[lane];
        ptx_complete_bytes((int)(mbarrier_in(warp, in, 0, lane) - mbarriers), PTX_HAS(in, expect_tx) ? -bytes : bytes);
    }
}

/* Without .noinc, it first adds the arrival that it makes. */
PTX_HANDLER(arrive_after_copies) {
    EACH_LANE(lanes) {
        mbarrier *own = mbarrier_in(warp, in, 0, lane);
        explain_retire(gathering(&own->phase), EXPLAIN_BY_COPY, warp->index, explain_mark_time());
        if (PTX_HAS(in, noinc)) count_arrivals(own, warp, lane, 1);
    }
}

/* A test that would fail stalls instead, which spares the turns of its loop. */
PTX_HANDLER(wait_for_mbarrier) {
    const mbarrier *acquired = NULL;
    bool has_failed = false;
    EACH_LANE(lanes) {
        const mbarrier *own = mbarrier_in(warp, in, 1, lane);
        const unsigned awaited = (unsigned)OPERAND(2)[lane];
        const bool has_ended = PTX_HAS(in, parity) ? (own->phase.number ^ awaited) & 1 : own->phase.number != awaited;
        if (has_ended && own->phase.number && own != acquired)
            explain_acquire(warp->index, (acquired = own)->phase.ended);
        if (has_ended || warp->is_impatient)
            OPERAND(0)[lane] = has_ended;
        else
            warp->stalled |= 1u << lane;
        has_failed |= !has_ended;
    }
    if (has_failed) warp->is_impatient = false;
}

explain_words ptx_mbarrier_words(const ptx_warp *warp, const ptx_instruction *in, unsigned lane) {
    const mbarrier *own = mbarrier_in(warp, in, 1, lane);
    explain_words words;
    snprintf(words.text, sizeof words.text,
             "phase %u of this mbarrier lacks %lld of its %lld arrivals, and %s %lld bytes%s", own->phase.number,
             (long long)own->pending, (long long)own->expected, own->bytes < 0 ? "has had" : "expects",
             (long long)(own->bytes < 0 ? -own->bytes : own->bytes), own->bytes < 0 ? " too many" : " more");
    return words;
}

PTX_HANDLER(invalidate) { (void)warp, (void)in, (void)lanes; }

// clang-format off
const ptx_opcode ptx_barrier_opcodes[] = {
    {"bar", block_barrier}, {"barrier", block_barrier}, {"barrier.cluster.arrive", arrive_at_cluster},
    {"barrier.cluster.wait", wait_for_cluster}, {"mbarrier.init", initialise}, {"mbarrier.inval", invalidate},
    {"mbarrier.arrive", arrive_at_mbarrier}, {"mbarrier.arrive_drop", arrive_at_mbarrier},
    {"mbarrier.expect_tx", count_bytes}, {"mbarrier.complete_tx", count_bytes},
    {"mbarrier.test_wait", wait_for_mbarrier}, {"mbarrier.try_wait", wait_for_mbarrier},
    {"cp.async.mbarrier.arrive", arrive_after_copies}, {0}};
// clang-format on
