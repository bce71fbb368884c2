/* TMA: copies of a run of bytes, or of a box of a tensor, that one thread starts. */
#include "explain/ptx/warps.h"

enum { MOST_AXES = 5, PIECE_BYTES = 16, MAP_MARK = 0x7e450a };

/* What stands in a CUtensorMap here. Some libraries flip bits in the second word of the driver's, so that is spare. */
typedef struct {
    uint64_t address, spare, strides[MOST_AXES];
    uint32_t mark, last_indices[MOST_AXES];
    uint16_t box[MOST_AXES];
    uint8_t rank, span, steps[MOST_AXES];
    bool fills_with_nan;
    ptx_type type;
} tensor_map;

_Static_assert(sizeof(tensor_map) <= 128, "a CUtensorMap has 128 bytes");

bool ptx_encode_tensor_map(void *to, const explain_tensor *tensor) {
    /* In the order of CUtensorMapDataType. */
    static const uint8_t types[][2] = {{EXPLAIN_UNSIGNED, 8}, {EXPLAIN_UNSIGNED, 16}, {EXPLAIN_UNSIGNED, 32},
                                       {EXPLAIN_SIGNED, 32},  {EXPLAIN_UNSIGNED, 64}, {EXPLAIN_SIGNED, 64},
                                       {EXPLAIN_FLOAT, 16},   {EXPLAIN_FLOAT, 32},    {EXPLAIN_FLOAT, 64},
                                       {EXPLAIN_BFLOAT, 16},  {EXPLAIN_FLOAT, 32},    {EXPLAIN_FLOAT, 32},
                                       {EXPLAIN_FLOAT, 32}};
    if (tensor->interleave || (unsigned)tensor->swizzle > 3 || (size_t)tensor->data_type >= CLI_COUNT(types))
        explain_refuse("the PTX engine lacks tensor maps that are interleaved, or have Blackwell's types or swizzles");
    tensor_map map = {(uintptr_t)tensor->address,
                      .mark = MAP_MARK,
                      .rank = (uint8_t)tensor->rank,
                      .span = (uint8_t)(PIECE_BYTES << tensor->swizzle),
                      .fills_with_nan = tensor->fills_with_nan,
                      .type = {types[tensor->data_type][0], types[tensor->data_type][1], false, false}};
    const uint32_t row_bytes = tensor->box[0] * map.type.bits / 8;
    bool is_valid = tensor->rank >= 1 && tensor->rank <= MOST_AXES && !(map.address % PIECE_BYTES) &&
                    !(row_bytes % PIECE_BYTES) && (!tensor->swizzle || row_bytes <= map.span);
    for (int axis = 0; axis < MOST_AXES; axis++) {
        const bool is_used = axis < tensor->rank;
        map.strides[axis] = !is_used ? 0 : axis ? tensor->strides[axis - 1] : map.type.bits / 8u;
        map.last_indices[axis] = is_used ? (uint32_t)(tensor->sizes[axis] - 1) : 0;
        map.box[axis] = is_used ? (uint16_t)tensor->box[axis] : 1;
        map.steps[axis] = is_used && axis ? (uint8_t)tensor->steps[axis] : 1;
        is_valid &= !is_used ||
                    (!((tensor->sizes[axis] - 1) >> 32) && tensor->box[axis] - 1 < 256 && tensor->steps[axis] - 1 < 8);
        is_valid &= !axis || !(map.strides[axis] % PIECE_BYTES);
    }
    map.mark *= is_valid;
    memcpy(to, &map, sizeof map);
    return is_valid;
}

/* One copy by one lane, into one block. */
typedef struct {
    const ptx_warp *warp;
    const ptx_instruction *in;
    explain_touch touch;
    ptx_type type; /* in which it reduces */
} transfer;

static char *reach(const transfer *by, uint64_t address, int64_t bytes, int flags) {
    explain_touch touch = by->touch;
    touch.bytes = (int)bytes;
    touch.flags = flags | (flags && PTX_HAS(by->in, reduce) ? EXPLAIN_ATOMIC : 0);
    return bytes > 0 ? ptx_touch_run(by->warp, by->in, address, touch, EXPLAIN_TMA) : NULL;
}

static void deliver(const transfer *by, char *to, const char *from, int64_t bytes) {
    if (!to || !from) return;
    if (!PTX_HAS(by->in, reduce)) return (void)memmove(to, from, (size_t)bytes);
    for (size_t at = 0, step = by->type.bits / 8u; step && at < (size_t)bytes; at += step) {
        uint64_t old = 0, value = 0;
        memcpy(&old, to + at, step);
        memcpy(&value, from + at, step);
        value = ptx_combine(by->in, by->type, old, value);
        memcpy(to + at, &value, step);
    }
}

/* Moves one row of a box, of which the bytes [first, end) lie inside the tensor. */
static void move_row(const transfer *by, const tensor_map *map, uint64_t global, uint64_t shared, int64_t first,
                     int64_t end) {
    char row[256 * sizeof(uint64_t)];
    const int64_t bytes = map->box[0] * map->type.bits / 8;
    const bool loads = by->in->spaces[0] == PTX_SHARED;
    char *inside = reach(by, global + (uint64_t)first, end - first, loads ? EXPLAIN_LOAD : EXPLAIN_STORE);
    memset(row, map->fills_with_nan ? 0xff : 0, (size_t)bytes);
    if (loads) deliver(by, row + first, inside, end - first);
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES) {
        char *piece =
            reach(by, ptx_swizzle(shared + (uint64_t)at, map->span), PIECE_BYTES, loads ? EXPLAIN_STORE : EXPLAIN_LOAD);
        if (piece) memcpy(loads ? piece : row + at, loads ? row + at : piece, PIECE_BYTES);
    }
    if (!loads) deliver(by, inside, row + first, end - first);
}

/* Returns the box's bytes. */
static int64_t move_box(transfer *by, unsigned lane, uint64_t shared) {
    const ptx_warp *warp = by->warp;
    const ptx_instruction *in = by->in;
    const int operand = in->spaces[0] == PTX_SHARED;
    tensor_map map;
    const ptx_place place = ptx_find_place(warp, lane, ptx_address(warp, in, operand, PTX_GENERIC, lane), sizeof map);
    const bool is_readable = place.region < 0 || (place.offset >= 0 && place.offset + (int64_t)sizeof map <=
                                                                           machine.trace->regions[place.region].bytes);
    if (is_readable) memcpy(&map, place.data, sizeof map);
    if (!is_readable || map.mark != MAP_MARK || map.rank != in->operands[operand].count - 1)
        ptx_stop(EXPLAIN_TRAP, warp, lane,
                 "gives TMA no tensor map of %d dimensions; the driver refuses one whose address, row stride or box "
                 "width is not a "
                 "multiple of 16 bytes, or whose box is wider than its swizzle",
                 in->operands[operand].count - 1);
    if (shared % 128)
        ptx_stop(EXPLAIN_MISALIGNED, warp, lane, "gives TMA a tile that does not start at a multiple of 128 bytes");
    by->type = map.type;
    int64_t corner[MOST_AXES] = {0}, rows = 1;
    for (int axis = 0; axis < map.rank; axis++) corner[axis] = (int32_t)ITEM(operand, axis + 1)[lane];
    for (int axis = 1; axis < MOST_AXES; axis++) rows *= (map.box[axis] + map.steps[axis] - 1) / map.steps[axis];
    const int64_t element = map.type.bits / 8, row_bytes = map.box[0] * element,
                  beyond = map.last_indices[0] + 1LL - corner[0];
    if (corner[0] * element % PIECE_BYTES)
        ptx_stop(EXPLAIN_MISALIGNED, warp, lane, "gives TMA a box whose rows do not start at multiples of 16 bytes");
    const int64_t first = corner[0] < 0 && -corner[0] < map.box[0] ? -corner[0] * element : 0;
    const int64_t end = -corner[0] >= map.box[0] ? 0 : (beyond < map.box[0] ? beyond : map.box[0]) * element;
    for (int64_t row = 0; row < rows; row++) {
        uint64_t global = map.address + (uint64_t)(corner[0] * element);
        bool is_inside = true;
        for (int64_t axis = 1, left = row; axis < MOST_AXES; axis++) {
            const int64_t count = (map.box[axis] + map.steps[axis] - 1) / map.steps[axis],
                          index = corner[axis] + left % count * map.steps[axis];
            left /= count;
            is_inside &= index >= 0 && index <= map.last_indices[axis];
            global += (uint64_t)index * map.strides[axis];
        }
        move_row(by, &map, global, shared + (uint64_t)(row * (map.span > PIECE_BYTES ? map.span : row_bytes)), first,
                 is_inside ? end : 0);
    }
    return rows * row_bytes;
}

static int64_t move_run(const transfer *by, unsigned lane, uint64_t to) {
    const ptx_warp *warp = by->warp;
    const ptx_instruction *in = by->in;
    const uint64_t from = ptx_address(warp, in, 1, in->spaces[1], lane), bytes = OPERAND(2)[lane] & INT32_MAX;
    if ((from | to | bytes) % PIECE_BYTES)
        ptx_stop(EXPLAIN_MISALIGNED, warp, lane,
                 "gives a bulk copy an address or a size that is not a multiple of 16 bytes");
    const char *source = reach(by, from, (int64_t)bytes, EXPLAIN_LOAD);
    deliver(by, reach(by, to, (int64_t)bytes, EXPLAIN_STORE), source, (int64_t)bytes);
    return (int64_t)bytes;
}

static uint64_t in_block(uint64_t address, int block) {
    return PTX_SHARED_WINDOW | (uint64_t)(block + 1) << PTX_BLOCK_SHIFT | ptx_low_bits(address, PTX_BLOCK_SHIFT);
}

/* To shared memory: to, from, [size,] mbarrier [, blocks]. To global memory, it joins the lane's group instead. */
PTX_HANDLER(copy) {
    const bool is_tensor = strstr(in->opcode, "tensor"), to_shared = in->spaces[0] == PTX_SHARED;
    const int signal = is_tensor ? 2 : 3;
    explain_end_merging();
    EACH_LANE(lanes) {
        transfer by = {warp,
                       in,
                       {ptx_rank(warp, lane), .agency = to_shared ? EXPLAIN_BY_MBARRIER : EXPLAIN_BY_BULK_STORE},
                       in->types[0]};
        for (unsigned blocks = PTX_HAS(in, multicast) ? (uint16_t)OPERAND(signal + 1)[lane] : 1; blocks;
             blocks &= blocks - 1) {
            const int operand = is_tensor && !to_shared;
            uint64_t own = ptx_address(warp, in, operand, in->spaces[operand], lane),
                     barrier = ptx_address(warp, in, signal, PTX_SHARED, lane);
            if (PTX_HAS(in, multicast))
                own = in_block(own, __builtin_ctz(blocks)), barrier = in_block(barrier, __builtin_ctz(blocks));
            if (to_shared) by.touch.mbarrier = ptx_find_mbarrier(warp, lane, barrier);
            const int64_t bytes = is_tensor ? move_box(&by, lane, own) : move_run(&by, lane, own);
            if (to_shared) ptx_complete_bytes(by.touch.mbarrier, bytes);
        }
        explain_end_runs();
    }
}

const ptx_opcode ptx_tma_opcodes[] = {{"cp.async.bulk", copy}, {"cp.reduce.async.bulk", copy}, {0}};
