/* Runs one cluster. Warps take turns, each until all its lanes stall or end. Within a warp, the lanes that are earliest
 * in the code go first, so that lanes which have parted meet again. */
#include "explain/ptx/warps.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

enum { WORK_OF_INSTRUCTION = 12, MOST_IDLE_ROUNDS = 200 };

uint64_t ptx_events;
ptx_warp *ptx_warps;

static int warp_count;
static const ptx_instruction *running;

explain_where ptx_locate(void) {
    const ptx_instruction *in = running ? running : &ptx.code[ptx.kernel.first];
    return (explain_where){{(uint32_t)(in - ptx.code) + 1}, in->file, in->line};
}

void ptx_stop(explain_fault_kind kind, const ptx_warp *warp, unsigned lane, const char *format, ...) {
    explain_words words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    explain_add_fault(kind, ptx_locate(), NULL, "%s %s", explain_thread_words(ptx_rank(warp, lane)).text, words.text);
    explain_stop_early();
}

void ptx_refuse(const ptx_instruction *in) {
    machine.trace->refused_at = ptx_locate();
    explain_refuse("cannot run %s: the PTX engine lacks it", in->opcode);
}

bool ptx_gather(ptx_warp *warp, unsigned lanes, unsigned mask) {
    machine.trace->uses_whole_warps |= strncmp(running->opcode, "bar", 3) != 0;
    if (mask & warp->alive & ~warp->group) warp->stalled |= lanes;
    return !(warp->stalled & lanes);
}

/* ---- Jumps. The lanes' counters already point past the instruction. ---- */

static void set_clock(ptx_warp *warp) {
    for (int lane = 0; lane < EXPLAIN_WARP && ptx.reads_clock; lane++)
        warp->registers[PTX_CLOCK][lane] = machine.work / 16;
}

PTX_HANDLER(branch) {
    EACH_LANE(lanes) { warp->pcs[lane] = in->target; }
    if (in->target > in - ptx.code) return;
    if (machine.work > machine.watch_from)
        explain_watch_loop(ptx_rank(warp, (unsigned)__builtin_ctz(lanes)), (uint64_t)(in - ptx.code));
    if (warp->has_polled) warp->stalled |= lanes;
    warp->has_polled = false;
    set_clock(warp);
}

static void copy_parameters(const ptx_warp *warp, const ptx_instruction *in, unsigned lane, bool are_results) {
    const ptx_variable *own = in->function->parameters + (are_results ? 0 : in->function->result_count);
    for (int i = 0; i < in->operands[!are_results].count; i++) {
        char *callers = ptx_find_place(warp, lane, ITEM(!are_results, i)[lane], (int)own[i].bytes).data;
        char *callees = ptx_find_place(warp, lane, own[i].address, (int)own[i].bytes).data;
        memmove(are_results ? callers : callees, are_results ? callees : callers, (size_t)own[i].bytes);
    }
}

/* A function has one set of registers, so it cannot call itself. */
PTX_HANDLER(call) {
    uint64_t *returns = warp->registers[in->function->return_slot];
    EACH_LANE(lanes) {
        if (returns[lane] <= (uint64_t)ptx.count)
            explain_refuse("the PTX engine cannot run a function that calls itself");
        copy_parameters(warp, in, lane, false);
        returns[lane] = (uint64_t)warp->pcs[lane];
        warp->pcs[lane] = in->function->first;
    }
}

PTX_HANDLER(leave) {
    (void)in;
    if (warp->wgmma_time)
        explain_add_fault(EXPLAIN_RACE, warp->wgmma_where, NULL,
                          "%s ends with this wgmma in flight; commit it, and wait with wgmma.wait_group 0 before its "
                          "accumulators are read",
                          explain_thread_words(ptx_rank(warp, (unsigned)__builtin_ctz(lanes))).text);
    warp->alive &= ~lanes;
    ptx_events++;
}

PTX_HANDLER(go_back) {
    if (in->function == &ptx.kernel) return leave(warp, in, lanes);
    uint64_t *returns = warp->registers[in->function->return_slot];
    EACH_LANE(lanes) {
        warp->pcs[lane] = (int)returns[lane];
        returns[lane] = UINT64_MAX;
        copy_parameters(warp, &ptx.code[warp->pcs[lane] - 1], lane, true);
    }
}

PTX_HANDLER(trap) { (void)in, ptx_stop(EXPLAIN_TRAP, warp, (unsigned)__builtin_ctz(lanes), "stops at a trap"); }

PTX_HANDLER(fail_assertion) {
    const unsigned lane = (unsigned)__builtin_ctz(lanes);
    uint64_t text = 0;
    memcpy(&text, ptx_find_place(warp, lane, OPERAND(1)[lane], sizeof text).data, sizeof text);
    ptx_stop(EXPLAIN_TRAP, warp, lane, "stops at %.200s", ptx_find_place(warp, lane, text, 1).data);
}

PTX_HANDLER(pass) { (void)warp, (void)in, (void)lanes; }

const ptx_opcode ptx_jump_opcodes[] = {{"bra", branch},   {"call", call},
                                       {"ret", go_back},  {"exit", leave},
                                       {"trap", trap},    {"__assertfail", fail_assertion},
                                       {"vprintf", pass}, {0}};

/* ---- Turns ---- */

static inline unsigned guarded_lanes(const ptx_warp *warp, const ptx_instruction *in) {
    if (!in->has_guard) return warp->group;
    const uint64_t *guard = ptx_slot(warp, in->guard);
    unsigned lanes = 0;
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) lanes |= (unsigned)(guard[lane] & 1) << lane;
    return warp->group & (in->is_guard_negated ? ~lanes : lanes);
}

/* Runs the group from `pc` to a jump, a stall, or `limit`, where other lanes stand. Returns whether any got on. */
static bool run_group(ptx_warp *warp, int pc, int limit) {
    const int first = pc;
    for (; pc != limit; pc++) {
        const ptx_instruction *in = running = &ptx.code[pc];
        const unsigned lanes = guarded_lanes(warp, in);
        machine.work += WORK_OF_INSTRUCTION;
        if (in->jumps) {
            EACH_LANE(warp->group) { warp->pcs[lane] = pc + 1; }
            explain_end_merging();
        }
        if (lanes) in->run(warp, in, lanes);
        if (in->jumps) return true;
        if (warp->stalled & warp->group) break;
    }
    EACH_LANE(warp->group) { warp->pcs[lane] = pc + (pc != limit && !(warp->stalled >> lane & 1)); }
    return pc > first || warp->group & ~warp->stalled;
}

static bool take_turn(ptx_warp *warp) {
    bool got_on = false;
    warp->stalled = 0;
    set_clock(warp);
    while (warp->alive & ~warp->stalled) {
        int pc = INT_MAX, limit = INT_MAX;
        EACH_LANE(warp->alive & ~warp->stalled) { pc = warp->pcs[lane] < pc ? warp->pcs[lane] : pc; }
        warp->group = 0;
        EACH_LANE(warp->alive) {
            warp->group |= (unsigned)(warp->pcs[lane] == pc) << lane;
            if (warp->pcs[lane] > pc && warp->pcs[lane] < limit) limit = warp->pcs[lane];
        }
        warp->stalled &= ~warp->group;
        got_on |= run_group(warp, pc, limit);
    }
    explain_end_merging();
    return got_on;
}

/* A wait for an mbarrier is the likelier cause, if there is one. */
static void report_deadlock(void) {
    const ptx_warp *stuck = ptx_warps;
    unsigned stuck_lane = 0;
    bool is_mbarrier = false;
    running = NULL;
    for (const ptx_warp *warp = ptx_warps; warp < ptx_warps + warp_count && !is_mbarrier; warp++) {
        EACH_LANE(warp->alive) {
            const ptx_instruction *in = &ptx.code[warp->pcs[lane]];
            if (is_mbarrier || (running && strncmp(in->opcode, "mbarrier", 8) != 0)) continue;
            running = in, stuck = warp, stuck_lane = lane, is_mbarrier = !strncmp(in->opcode, "mbarrier", 8);
        }
    }
    if (is_mbarrier)
        ptx_stop(EXPLAIN_DEADLOCK, stuck, stuck_lane, "waits for ever: %s",
                 ptx_mbarrier_words(stuck, running, stuck_lane).text);
    ptx_stop(EXPLAIN_DIVERGENT_BARRIER, stuck, stuck_lane,
             "waits for ever at %s, for threads that wait elsewhere; all that take part must reach it",
             running ? running->opcode : "");
}

static void set_triple(ptx_warp *warp, int slot, int lane, explain_dim value) {
    warp->registers[slot][lane] = value.x, warp->registers[slot + 1][lane] = value.y,
    warp->registers[slot + 2][lane] = value.z;
}

static void start_warp(ptx_warp *warp) {
    const explain_launch *launch = machine.launch;
    const explain_geometry *geometry = &launch->geometry;
    *warp = (ptx_warp){warp->index, warp->block, .registers = warp->registers, .locals = warp->locals};
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        const uint64_t thread = (uint64_t)(ptx_rank(warp, (unsigned)lane) % machine.block_ranks),
                       bit = (uint64_t)1 << lane;
        const explain_dim triples[] = {explain_place(thread, geometry->block),
                                       geometry->block,
                                       explain_block_place(launch, machine.cluster, warp->block),
                                       geometry->grid,
                                       explain_place(machine.cluster, explain_cluster_grid(launch)),
                                       explain_cluster_grid(launch),
                                       explain_place((uint64_t)warp->block, geometry->cluster),
                                       geometry->cluster};
        const uint64_t singles[] = {(uint64_t)lane,
                                    thread / EXPLAIN_WARP,
                                    machine.cluster % EXPLAIN_MULTIPROCESSORS,
                                    (uint64_t)warp->block,
                                    explain_volume(geometry->cluster),
                                    bit,
                                    bit - 1,
                                    2 * bit - 1,
                                    -2 * bit,
                                    -bit,
                                    (uint64_t)geometry->shared_bytes};
        for (size_t i = 0; i < CLI_COUNT(triples); i++) set_triple(warp, 3 * (int)i, lane, triples[i]);
        for (size_t i = 0; i < CLI_COUNT(singles); i++) warp->registers[PTX_LANEID + i][lane] = singles[i];
        warp->alive |= (unsigned)(thread < explain_volume(geometry->block)) << lane;
        warp->pcs[lane] = ptx.kernel.first;
    }
    machine.work += 50 * WORK_OF_INSTRUCTION;
}

/* Registers and local memory start as all ones, which is NaN in every floating type. */
static void make_warps(void) {
    const size_t register_bytes = (size_t)ptx.register_count * sizeof *ptx.constants,
                 local_bytes = (size_t)ptx.local_bytes * EXPLAIN_WARP;
    warp_count = machine.block_ranks / EXPLAIN_WARP * (int)explain_volume(machine.launch->geometry.cluster);
    ptx_warps = explain_reserve((size_t)warp_count * sizeof *ptx_warps);
    for (int index = 0; index < warp_count; index++) {
        char *memory = memset(explain_reserve(register_bytes + local_bytes), 0xff, register_bytes + local_bytes);
        ptx_warps[index] = (ptx_warp){index, index * EXPLAIN_WARP / machine.block_ranks, .registers = (void *)memory,
                                      .locals = memory + register_bytes};
    }
}

void ptx_run_cluster(void) {
    if (!ptx_warps) make_warps();
    ptx_reset_barriers();
    for (ptx_warp *warp = ptx_warps; warp < ptx_warps + warp_count; warp++) start_warp(warp);
    uint64_t events_seen = ptx_events;
    for (int idle_rounds = 0, alive = 1; alive;) {
        bool got_on = false;
        alive = 0;
        for (ptx_warp *warp = ptx_warps; warp < ptx_warps + warp_count; warp++) {
            got_on |= take_turn(warp);
            warp->is_impatient = false;
            alive += warp->alive != 0;
        }
        if (events_seen != ptx_events)
            events_seen = ptx_events, idle_rounds = 0;
        else if (got_on || !alive)
            continue;
        else if (++idle_rounds == MOST_IDLE_ROUNDS)
            report_deadlock();
        else
            for (ptx_warp *warp = ptx_warps; warp < ptx_warps + warp_count; warp++) warp->is_impatient = true;
    }
    explain_end_phase();
}
