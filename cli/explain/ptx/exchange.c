/* Instructions in which the lanes of a mask wait for each other and trade values. */
#include "explain/ptx/warps.h"

/* Lanes may also meet at different instructions. That is not looked for: they go on when nothing else can. */
static bool meet(ptx_warp *warp, const ptx_instruction *in, unsigned lanes, int operand) {
    unsigned mask = 0;
    EACH_LANE(lanes) { mask |= (unsigned)OPERAND(operand)[lane]; }
    return warp->is_impatient || ptx_gather(warp, lanes, mask);
}

/* A lane that takes no part gives all ones, where hardware gives something undefined. */
PTX_HANDLER(shuffle) {
    uint64_t values[EXPLAIN_WARP];
    if (!meet(warp, in, lanes, 4)) return;
    memcpy(values, OPERAND(1), sizeof values);
    EACH_LANE(lanes) {
        const int own = (int)lane, by = (int)OPERAND(2)[lane] & 31, segment = (int)(OPERAND(3)[lane] >> 8) & 31;
        const int bound = (own & segment) | ((int)OPERAND(3)[lane] & 31 & ~segment);
        int source = PTX_HAS(in, up)     ? own - by
                     : PTX_HAS(in, down) ? own + by
                     : PTX_HAS(in, bfly) ? own ^ by
                                         : (own & segment) | (by & ~segment);
        const bool is_inside = PTX_HAS(in, up) ? source >= bound : source <= bound;
        if (!is_inside) source = own;
        OPERAND(0)[lane] = warp->group >> source & 1 ? values[source] : UINT64_MAX;
        if (in->operands[0].count > 1) ITEM(0, 1)[lane] = is_inside;
    }
}

PTX_HANDLER(vote) {
    unsigned votes = 0;
    if (!meet(warp, in, lanes, 2)) return;
    EACH_LANE(lanes) { votes |= (unsigned)((OPERAND(1)[lane] & 1) != in->operands[1].is_negated) << lane; }
    EACH_LANE(lanes) {
        const unsigned voters = (unsigned)OPERAND(2)[lane] & lanes, ayes = votes & voters;
        OPERAND(0)
        [lane] = PTX_HAS(in, ballot) ? ayes
                 : PTX_HAS(in, any)  ? ayes != 0
                                     : ayes == voters || (PTX_HAS(in, uni) && !ayes);
    }
}

PTX_HANDLER(match) {
    uint64_t values[EXPLAIN_WARP];
    if (!meet(warp, in, lanes, 2)) return;
    memcpy(values, OPERAND(1), sizeof values);
    EACH_LANE(lanes) {
        const unsigned members = (unsigned)OPERAND(2)[lane] & lanes;
        unsigned same = 0;
        for (int other = 0; other < EXPLAIN_WARP; other++)
            same |= (unsigned)!ptx_extend(values[other] ^ values[lane], in->types[0]) << other & members;
        OPERAND(0)[lane] = PTX_HAS(in, any) || same == members ? same : 0;
        if (in->operands[0].count > 1) ITEM(0, 1)[lane] = same == members;
    }
}

PTX_HANDLER(reduce) {
    uint64_t values[EXPLAIN_WARP];
    if (!meet(warp, in, lanes, 2)) return;
    memcpy(values, OPERAND(1), sizeof values);
    EACH_LANE(lanes) {
        uint64_t total = values[lane];
        for (unsigned other = 0; other < EXPLAIN_WARP; other++)
            if (other != lane && (OPERAND(2)[lane] & lanes) >> other & 1)
                total = ptx_combine(in, in->types[0], total, values[other]);
        OPERAND(0)[lane] = total;
    }
}

PTX_HANDLER(elect) {
    if (!meet(warp, in, lanes, 1)) return;
    if (in->operands[0].count < 2) ptx_refuse(in);
    EACH_LANE(lanes) {
        const unsigned leader = (unsigned)__builtin_ctz(((unsigned)OPERAND(1)[lane] & lanes) | 1u << lane);
        OPERAND(0)[lane] = leader;
        ITEM(0, 1)[lane] = lane == leader;
    }
}

PTX_HANDLER(active_mask) {
    EACH_LANE(lanes) { OPERAND(0)[lane] = lanes; }
}

PTX_HANDLER(synchronise) {
    if (!meet(warp, in, lanes, 0)) return;
    explain_end_merging();
    explain_order_lanes(warp->index, (unsigned)OPERAND(0)[__builtin_ctz(lanes)] | lanes);
}

const ptx_opcode ptx_exchange_opcodes[] = {
    {"shfl.sync", shuffle}, {"vote.sync", vote},         {"match", match},          {"redux", reduce},
    {"elect", elect},       {"activemask", active_mask}, {"bar.warp", synchronise}, {0}};
