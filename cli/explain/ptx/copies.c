/* cp.async, and the groups in which it, bulk stores and wgmma are committed and waited for. */
#include "explain/ptx/warps.h"

enum { WIDEST_COPY = 16 };

void ptx_commit(ptx_queue *queue, unsigned lanes) {
    const uint32_t time = explain_mark_time();
    EACH_LANE(lanes) { queue->times[lane][queue->counts[lane]++ % PTX_GROUPS_IN_FLIGHT] = time; }
}

uint32_t ptx_time_of_wait(const ptx_queue *queue, unsigned lanes, uint64_t in_flight) {
    uint32_t latest = 0;
    EACH_LANE(lanes) {
        if (queue->counts[lane] <= in_flight || in_flight >= PTX_GROUPS_IN_FLIGHT) continue;
        const uint32_t time = queue->times[lane][(queue->counts[lane] - 1 - in_flight) % PTX_GROUPS_IN_FLIGHT];
        if (time > latest) latest = time;
    }
    return latest;
}

static explain_agency agency_of(const ptx_instruction *in) {
    return in->opcode[0] == 'w'         ? EXPLAIN_BY_WGMMA
           : strstr(in->opcode, "bulk") ? EXPLAIN_BY_BULK_STORE
                                        : EXPLAIN_BY_COPY;
}

PTX_HANDLER(commit) { ptx_commit(&warp->queues[agency_of(in)], lanes); }

PTX_HANDLER(wait_for_groups) {
    const explain_agency agency = agency_of(in);
    if (!in->operand_count) commit(warp, in, lanes);
    const uint32_t time = ptx_time_of_wait(&warp->queues[agency], lanes, in->operand_count ? OPERAND(0)[0] : 0);
    explain_end_merging();
    if (agency == EXPLAIN_BY_WGMMA && time > warp->wgmma_time) warp->wgmma_time = 0;
    if (agency != EXPLAIN_BY_WGMMA)
        explain_retire(explain_clock_of(warp->index), agency, warp->index, time);
    else if (ptx_gather(warp, lanes, ~0u))
        ptx_meet_warpgroup(warp, lanes, time);
}

/* A fourth operand, unless it is only a cache's policy, says how many bytes to read; the rest become zeros. As a
 * predicate, it says to read none. */
static int bytes_to_read(const ptx_warp *warp, const ptx_instruction *in, unsigned lane, int bytes) {
    if (in->operand_count < 4 + in->has_cache_hint) return bytes;
    if (in->operands[3].is_predicate) return (OPERAND(3)[lane] & 1) != in->operands[3].is_negated ? 0 : bytes;
    if ((uint32_t)OPERAND(3)[lane] > (uint32_t)bytes)
        ptx_stop(EXPLAIN_TRAP, warp, lane, "asks cp.async to read more bytes than it copies");
    return (int)(uint32_t)OPERAND(3)[lane];
}

PTX_HANDLER(copy) {
    const int bytes = (int)OPERAND(2)[0];
    uint64_t to[EXPLAIN_WARP] = {0}, from[EXPLAIN_WARP] = {0};
    unsigned whole = 0;
    if (bytes != 4 && bytes != 8 && bytes != WIDEST_COPY) ptx_refuse(in);
    EACH_LANE(lanes) {
        to[lane] = ptx_address(warp, in, 0, PTX_SHARED, lane);
        from[lane] = ptx_address(warp, in, 1, PTX_GLOBAL, lane);
        whole |= (unsigned)(bytes_to_read(warp, in, lane, bytes) == bytes) << lane;
    }
    ptx_request loads, stores;
    int64_t sources[EXPLAIN_WARP];
    const int path = PTX_HAS(in, cg) ? EXPLAIN_BYPASSES_L1 : 0;
    for (int lane = 0; lane < EXPLAIN_WARP; lane++)
        sources[lane] = whole >> lane & 1 ? (int64_t)from[lane] : EXPLAIN_IDLE;
    ptx_open_request(&loads, warp, in, whole, from, bytes, EXPLAIN_LOAD | path, EXPLAIN_CP_ASYNC, (const int64_t *)to);
    ptx_open_request(&stores, warp, in, lanes, to, bytes, EXPLAIN_STORE | path, EXPLAIN_CP_ASYNC, sources);
    EACH_LANE(lanes) {
        char data[WIDEST_COPY] = {0};
        const explain_touch part = {ptx_rank(warp, lane), .bytes = bytes_to_read(warp, in, lane, bytes),
                                    .agency = EXPLAIN_BY_COPY};
        const char *rest_of_row =
            part.bytes % bytes ? ptx_touch_run(warp, in, from[lane], part, EXPLAIN_CP_ASYNC) : NULL;
        if (part.bytes == bytes) ptx_read(&loads, lane, data);
        if (rest_of_row) memcpy(data, rest_of_row, (size_t)part.bytes);
        ptx_write(&stores, lane, data);
    }
}

// clang-format off
const ptx_opcode ptx_copy_opcodes[] = {
    {"cp.async.ca", copy}, {"cp.async.cg", copy}, {"cp.async.commit_group", commit},
    {"cp.async.wait_group", wait_for_groups}, {"cp.async.wait_all", wait_for_groups},
    {"cp.async.bulk.commit_group", commit}, {"cp.async.bulk.wait_group", wait_for_groups},
    {"wgmma.commit_group", commit}, {"wgmma.wait_group", wait_for_groups}, {0}};
// clang-format on
