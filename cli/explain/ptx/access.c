/* Finds what an address points to, reports accesses to the machine, and runs loads, stores and atomics. */
#include <math.h>
#include <stdio.h>

#include "explain/model/cost.h"
#include "explain/ptx/warps.h"

enum { WORK_OF_LANE = 6, WIDEST_BYTES = 16 };

static int first_shared_region;

void ptx_add_shared_regions(void) {
    first_shared_region = machine.trace->region_count;
    for (const ptx_variable *variable = ptx.shared; variable < ptx.shared + ptx.shared_count; variable++) {
        explain_region region = {.space = EXPLAIN_SHARED,
                                 .role = EXPLAIN_BUFFER,
                                 .is_dynamic = !variable->bytes,
                                 .is_untyped = true,
                                 .element_bytes = 1,
                                 .bytes = variable->bytes ? variable->bytes : machine.launch->geometry.shared_bytes};
        memcpy(region.name, variable->name, sizeof region.name);
        explain_add_region(region);
    }
}

uint64_t ptx_address(const ptx_warp *warp, const ptx_instruction *in, int operand, ptx_space space, unsigned lane) {
    const uint64_t address = OPERAND(operand)[lane] + (uint64_t)in->operands[operand].offset;
    return space == PTX_SHARED  ? (uint32_t)address | PTX_SHARED_WINDOW
           : space == PTX_LOCAL ? (uint32_t)address | PTX_LOCAL_WINDOW
                                : address;
}

/* An address belongs to the last array that starts at or before it. */
static ptx_place find_shared(const ptx_warp *warp, unsigned lane, uint32_t address) {
    const uint64_t within = ptx_low_bits(address, PTX_BLOCK_SHIFT);
    const int block = address >> PTX_BLOCK_SHIFT ? (int)(address >> PTX_BLOCK_SHIFT) - 1 : warp->block;
    if (!ptx.shared_count || (uint64_t)block >= explain_volume(machine.launch->geometry.cluster))
        ptx_stop(EXPLAIN_OUT_OF_BOUNDS, warp, lane, "touches shared address %#x, which is in no array of its cluster",
                 address);
    int best = 0;
    for (int i = 1; i < ptx.shared_count; i++)
        if (ptx.shared[best].address > within
                ? ptx.shared[i].address < ptx.shared[best].address
                : ptx.shared[i].address <= within && ptx.shared[i].address > ptx.shared[best].address)
            best = i;
    const explain_memory *memory = &machine.memories[first_shared_region + best];
    const int64_t offset = (int64_t)(within - ptx.shared[best].address);
    return (ptx_place){first_shared_region + best, block, offset, memory->data + block * memory->stride + offset};
}

ptx_place ptx_find_place(const ptx_warp *warp, unsigned lane, uint64_t address, int bytes) {
    if (address >> 32 == PTX_SHARED_WINDOW >> 32) return find_shared(warp, lane, (uint32_t)address);
    const uintptr_t region = explain_slot_of(address);
    if (region < (uintptr_t)machine.trace->region_count)
        return (ptx_place){(int)region, 0, (int64_t)(address - (uintptr_t)machine.memories[region].data),
                           (char *)(uintptr_t)address};
    const uint64_t local = address - PTX_LOCAL_WINDOW, fixed = address - (uintptr_t)ptx.statics;
    if (local < (uint64_t)ptx.local_bytes && local + (uint64_t)bytes <= (uint64_t)ptx.local_bytes)
        return (ptx_place){-1, 0, 0, warp->locals + lane * (size_t)ptx.local_bytes + local};
    if (fixed < ptx.static_bytes && fixed + (uint64_t)bytes <= ptx.static_bytes)
        return (ptx_place){-1, 0, 0, ptx.statics + fixed};
    if ((local + INT32_MAX) >> 33 == 0)
        ptx_stop(EXPLAIN_OUT_OF_BOUNDS, warp, lane, "touches memory outside its private arrays");
    ptx_stop(EXPLAIN_OUT_OF_BOUNDS, warp, lane, "touches address %#llx, which is in no buffer or array",
             (unsigned long long)address);
}

/* ---- Requests ---- */

/* ptxas knows where a shared array lies, but has lost what a buffer's type promised. */
void ptx_open_request(ptx_request *request, const ptx_warp *warp, const ptx_instruction *in, unsigned lanes,
                      const uint64_t *addresses, int bytes, int flags, explain_instruction instruction,
                      const int64_t *partners) {
    explain_warp_access *counted = &request->counted;
    request->warp = warp;
    request->agency = instruction == EXPLAIN_CP_ASYNC ? EXPLAIN_BY_COPY : EXPLAIN_BY_THREAD;
    counted->key = (uint64_t)(in - ptx.code);
    counted->instruction = instruction;
    counted->first_rank = ptx_rank(warp, 0);
    counted->bytes = bytes;
    counted->flags = flags;
    counted->alignment = in->spaces[0] == PTX_SHARED ? WIDEST_BYTES : 1;
    counted->lanes = 0;
    counted->partners = partners;
    EACH_LANE(lanes) {
        const ptx_place place = request->places[lane] = ptx_find_place(warp, lane, addresses[lane], bytes);
        counted->regions[lane] = place.region;
        counted->offsets[lane] = place.offset;
        counted->lanes |= (unsigned)(place.region >= 0) << lane;
    }
    machine.work += (uint64_t)__builtin_popcount(counted->lanes) * WORK_OF_LANE;
    ptx_events += flags & EXPLAIN_STORE && counted->lanes;
    explain_count_access(counted);
}

static void check_race(const ptx_request *request, unsigned lane, int flags) {
    const ptx_place *place = &request->places[lane];
    explain_check_race(&(explain_touch){ptx_rank(request->warp, lane), request->counted.sites[lane], place->region,
                                        request->counted.bytes, flags,
                                        place->data - machine.memories[place->region].data, .agency = request->agency});
}

static bool strays(const ptx_request *request, unsigned lane) {
    return request->places[lane].region >= 0 && request->counted.sites[lane] < 0;
}

/* An atomic load races with nothing. */
void ptx_read(const ptx_request *request, unsigned lane, void *to) {
    const size_t bytes = (size_t)request->counted.bytes;
    if (strays(request, lane)) return (void)memset(to, 0, bytes);
    if (request->places[lane].region >= 0 && !(request->counted.flags & EXPLAIN_ATOMIC))
        check_race(request, lane, EXPLAIN_LOAD);
    memcpy(to, request->places[lane].data, bytes);
}

void ptx_write(const ptx_request *request, unsigned lane, const void *from) {
    const size_t bytes = (size_t)request->counted.bytes;
    char *data = request->places[lane].data;
    if (strays(request, lane)) return;
    if (request->places[lane].region >= 0)
        check_race(request, lane, request->counted.flags | (memcmp(data, from, bytes) ? 0 : EXPLAIN_SAME_VALUE));
    memcpy(data, from, bytes);
}

char *ptx_touch_run(const ptx_warp *warp, const ptx_instruction *in, uint64_t address, explain_touch touch,
                    explain_instruction instruction) {
    const ptx_place place = ptx_find_place(warp, (unsigned)touch.rank % EXPLAIN_WARP, address, touch.bytes);
    if (place.region < 0) return place.data;
    touch.site = explain_find_site((uint64_t)(in - ptx.code), place.region, WIDEST_BYTES, touch.flags, instruction);
    touch.region = place.region;
    touch.offset = place.data - machine.memories[place.region].data;
    explain_add_run(touch.site, place.offset, touch.bytes);
    machine.work += WORK_OF_LANE + (uint64_t)touch.bytes / 16;
    if (!explain_check_bounds(touch.rank, touch.site, place.region, place.offset, touch.bytes, touch.flags))
        return NULL;
    explain_check_race(&touch);
    return place.data;
}

/* ---- Instructions ---- */

static void open_operand(ptx_request *request, ptx_warp *warp, const ptx_instruction *in, unsigned lanes, int operand,
                         int flags) {
    const int bytes = in->vector * (in->types[0].bits << in->types[0].is_pair) / 8;
    const bool is_ordering = PTX_HAS(in, acquire) || PTX_HAS(in, release) || PTX_HAS(in, acq_rel);
    uint64_t addresses[EXPLAIN_WARP];
    if (!bytes || bytes > WIDEST_BYTES) ptx_refuse(in);
    if (PTX_HAS(in, volatile)) flags |= EXPLAIN_VOLATILE;
    if (is_ordering || PTX_HAS(in, relaxed)) flags |= EXPLAIN_ATOMIC;
    machine.is_fenced |= is_ordering && (PTX_HAS(in, gpu) || PTX_HAS(in, sys));
    warp->has_polled |= operand > 0 && flags & (EXPLAIN_ATOMIC | EXPLAIN_VOLATILE);
    EACH_LANE(lanes) { addresses[lane] = ptx_address(warp, in, operand, in->spaces[0], lane); }
    ptx_open_request(request, warp, in, lanes, addresses, bytes, flags, EXPLAIN_PLAIN, NULL);
}

static void unpack(ptx_warp *warp, const ptx_instruction *in, unsigned lane, const char *data, int bytes) {
    const int count = in->operands[0].count;
    const ptx_type type = {in->types[0].scalar, (uint8_t)(8 * bytes / count), false, false};
    for (int i = 0; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, data + i * bytes / count, sizeof value);
        ITEM(0, i)[lane] = ptx_extend(value, type);
    }
}

static void pack(const ptx_warp *warp, const ptx_instruction *in, int operand, unsigned lane, char *data, int bytes) {
    for (int i = 0, count = in->operands[operand].count; i < count; i++)
        memcpy(data + i * bytes / count, &ITEM(operand, i)[lane], sizeof(uint64_t));
}

PTX_HANDLER(load) {
    ptx_request request;
    char data[2 * WIDEST_BYTES] = {0};
    open_operand(&request, warp, in, lanes, 1, EXPLAIN_LOAD);
    EACH_LANE(lanes) {
        ptx_read(&request, lane, data);
        unpack(warp, in, lane, data, request.counted.bytes);
    }
}

PTX_HANDLER(store) {
    ptx_request request;
    char data[2 * WIDEST_BYTES];
    open_operand(&request, warp, in, lanes, 0, EXPLAIN_STORE);
    EACH_LANE(lanes) {
        pack(warp, in, 1, lane, data, request.counted.bytes);
        ptx_write(&request, lane, data);
    }
}

/* Into another block's shared memory, on behalf of an mbarrier there. */
PTX_HANDLER(store_async) {
    const int bytes = in->vector * in->types[0].bits / 8;
    char data[2 * WIDEST_BYTES];
    if (!bytes || bytes > WIDEST_BYTES) ptx_refuse(in);
    EACH_LANE(lanes) {
        const int mbarrier = ptx_find_mbarrier(warp, lane, ptx_address(warp, in, 2, in->spaces[0], lane));
        const explain_touch touch = {ptx_rank(warp, lane), .bytes = bytes, .flags = EXPLAIN_STORE,
                                     .agency = EXPLAIN_BY_MBARRIER, .mbarrier = mbarrier};
        char *to = ptx_touch_run(warp, in, ptx_address(warp, in, 0, in->spaces[0], lane), touch, EXPLAIN_TMA);
        pack(warp, in, 1, lane, data, bytes);
        if (to) memcpy(to, data, (size_t)bytes);
        ptx_complete_bytes(mbarrier, bytes);
    }
}

uint64_t ptx_combine(const ptx_instruction *in, ptx_type type, uint64_t old, uint64_t value) {
    if (type.scalar >= EXPLAIN_FLOAT) {
        const double a = ptx_real(old, type), b = ptx_real(value, type);
        return ptx_round(PTX_HAS(in, add) ? a + b : PTX_HAS(in, min) ? fmin(a, b) : fmax(a, b), type, in);
    }
    old = ptx_extend(old, type), value = ptx_extend(value, type);
    const bool is_less = type.scalar == EXPLAIN_SIGNED ? (int64_t)old < (int64_t)value : old < value;
    if (PTX_HAS(in, min) || PTX_HAS(in, max)) return is_less == PTX_HAS(in, min) ? old : value;
    if (PTX_HAS(in, inc)) return is_less ? old + 1 : 0;
    if (PTX_HAS(in, dec)) return !old || old > value ? value : old - 1;
    return PTX_HAS(in, add)   ? old + value
           : PTX_HAS(in, and) ? old & value
           : PTX_HAS(in, or)  ? old | value
           : PTX_HAS(in, xor) ? old ^ value
                              : value;
}

/* atom, and red, which has no result. */
PTX_HANDLER(update) {
    const int address = in->opcode[0] == 'a', element_bytes = in->types[0].bits / 8;
    ptx_request request;
    open_operand(&request, warp, in, lanes, address, EXPLAIN_STORE | EXPLAIN_ATOMIC);
    const int bytes = request.counted.bytes;
    EACH_LANE(lanes) {
        char old[2 * WIDEST_BYTES] = {0}, data[2 * WIDEST_BYTES] = {0};
        ptx_read(&request, lane, old);
        pack(warp, in, address + 1, lane, data, bytes);
        if (PTX_HAS(in, cas))
            memcpy(data, memcmp(old, data, (size_t)bytes) ? (void *)old : &OPERAND(3)[lane], sizeof(uint64_t));
        for (int at = 0; at < bytes && !PTX_HAS(in, cas); at += element_bytes) {
            uint64_t before = 0, value = 0;
            memcpy(&before, old + at, sizeof before);
            memcpy(&value, data + at, sizeof value);
            value = ptx_combine(in, in->types[0], before, value);
            memcpy(data + at, &value, (size_t)element_bytes);
        }
        ptx_write(&request, lane, data);
        if (address) unpack(warp, in, lane, old, bytes);
    }
}

PTX_HANDLER(fence) {
    (void)warp, (void)lanes;
    if (PTX_HAS(in, proxy) && machine.proxy_fence_time < UINT32_MAX) machine.proxy_fence_time = explain_mark_time();
    machine.is_fenced |= !PTX_HAS(in, proxy) && (PTX_HAS(in, gpu) || PTX_HAS(in, sys) || PTX_HAS(in, gl));
}

/* For what only affects speed. */
PTX_HANDLER(pass) { (void)warp, (void)in, (void)lanes; }
PTX_HANDLER(refuse) { (void)warp, (void)lanes, ptx_refuse(in); }

// clang-format off
const ptx_opcode ptx_access_opcodes[] = {
    {"ld", load}, {"ldu", load}, {"st", store}, {"st.async", store_async}, {"atom", update}, {"red", update},
    {"red.async", refuse}, {"st.bulk", refuse}, {"fence", fence}, {"membar", fence}, {"prefetch", pass},
    {"prefetchu", pass}, {"cp.async.bulk.prefetch", pass}, {"createpolicy", pass}, {"applypriority", pass},
    {"discard", pass}, {"nanosleep", pass}, {"setmaxnreg", pass}, {"griddepcontrol", pass}, {"pmevent", pass},
    {"wgmma.fence", pass}, {0}};
// clang-format on
