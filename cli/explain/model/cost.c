#include "explain/model/cost.h"

enum { LINE_BYTES = EXPLAIN_WARP * EXPLAIN_BANK_BYTES };

/* A set of at most 64 numbers. Lanes mostly ascend, and then nothing is searched. */
typedef struct {
    int count;
    int64_t largest, items[2 * EXPLAIN_WARP];
} number_set;

static inline bool add_new(number_set *set, int64_t number) {
    if (set->count && number <= set->largest) {
        for (int i = set->count; i--;)
            if (set->items[i] == number) return false;
    } else {
        set->largest = number;
    }
    set->items[set->count++] = number;
    return true;
}

static explain_cost count_sectors(int bytes, const int64_t *offsets) {
    number_set sectors, starts;
    sectors.largest = starts.largest = sectors.count = starts.count = 0;
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        if (offsets[lane] == EXPLAIN_IDLE || !add_new(&starts, offsets[lane])) continue;
        add_new(&sectors, offsets[lane] & -EXPLAIN_SECTOR_BYTES);
        add_new(&sectors, (offsets[lane] + bytes - 1) & -EXPLAIN_SECTOR_BYTES);
    }
    const int packed = (starts.count * bytes + EXPLAIN_SECTOR_BYTES - 1) / EXPLAIN_SECTOR_BYTES;
    return (explain_cost){sectors.count, packed < sectors.count ? packed : sectors.count};
}

static bool pairs_agree(const int64_t *offsets, int flip) {
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        const int64_t mine = offsets[lane], other = offsets[lane ^ flip];
        if (mine != other && mine != EXPLAIN_IDLE && other != EXPLAIN_IDLE) return false;
    }
    return true;
}

int explain_group_lanes(explain_request request, const int64_t *offsets) {
    if (request.bytes <= EXPLAIN_BANK_BYTES) return request.banks;
    const bool is_plain_load = !request.is_store && request.instruction == EXPLAIN_PLAIN;
    const bool doubles =
        is_plain_load && request.banks == EXPLAIN_WARP && (pairs_agree(offsets, 1) || pairs_agree(offsets, 2));
    return request.banks * EXPLAIN_BANK_BYTES / request.bytes * (doubles ? 2 : 1);
}

/* A group takes as many wavefronts as its busiest bank has different words. A wide access is aligned, so its
 * neighbouring banks all behave as one. */
static explain_cost count_wavefronts(explain_request request, const int64_t *offsets) {
    const int lanes = explain_group_lanes(request, offsets);
    const int shift = request.bytes <= EXPLAIN_BANK_BYTES ? 2 : __builtin_ctz((unsigned)request.bytes);
    const int64_t last_bank = (request.banks * EXPLAIN_BANK_BYTES >> shift) - 1;
    explain_cost cost = {0, 0};
    for (int first = 0; first < EXPLAIN_WARP; first += lanes) {
        uint8_t words_in_bank[EXPLAIN_WARP] = {0};
        number_set words;
        words.largest = words.count = 0;
        int busiest = 0;
        for (int lane = first; lane < first + lanes; lane++) {
            if (offsets[lane] == EXPLAIN_IDLE || !add_new(&words, offsets[lane] >> shift)) continue;
            const int count = ++words_in_bank[offsets[lane] >> shift & last_bank];
            if (count > busiest) busiest = count;
        }
        cost.transactions += busiest;
        cost.ideal += busiest > 0;
    }
    return cost;
}

/* ---- cp.async. `to` is in shared memory and `from` in global; a lane that only writes zeros has no `from`. ---- */

static int bank_of(int64_t offset) { return (int)(offset & (LINE_BYTES - 1)) / EXPLAIN_BANK_BYTES; }

/* cp.async.ca reads the L1 cache, which has the same banks as shared memory, and shares no word between lanes. Nsight
 * Compute charges a group the most lanes that share a bank with any one of them, at either end. */
static int count_cached_wavefronts(int bytes, const int64_t *to, const int64_t *from) {
    int wavefronts = 0;
    for (int first = 0, count = LINE_BYTES / bytes; first < EXPLAIN_WARP; first += count) {
        unsigned writers[EXPLAIN_WARP] = {0}, readers[EXPLAIN_WARP] = {0};
        int most = 0;
        for (int lane = first; lane < first + count; lane++) {
            if (to[lane] != EXPLAIN_IDLE) writers[bank_of(to[lane])] |= 1u << lane;
            if (from[lane] != EXPLAIN_IDLE) readers[bank_of(from[lane])] |= 1u << lane;
        }
        for (int lane = first; lane < first + count; lane++) {
            if (to[lane] == EXPLAIN_IDLE) continue;
            const int rivals = __builtin_popcount(writers[bank_of(to[lane])] |
                                                  (from[lane] == EXPLAIN_IDLE ? 0 : readers[bank_of(from[lane])]));
            if (rivals > most) most = rivals;
        }
        wavefronts += most;
    }
    return wavefronts;
}

/* cp.async.cg fetches a sector once for each sector of shared memory that it goes to. A wavefront takes sectors from
 * one line to one line, if they use the same halves and their addresses differ alike in bits 4 and 5. */
static int count_bypassing(int space, const int64_t *to, const int64_t *from) {
    struct {
        int64_t to, from; /* the sector */
        int twist, halves;
    } fetches[EXPLAIN_WARP];
    int count = 0, wavefronts = 0;
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        if ((space == EXPLAIN_SHARED ? to : from)[lane] == EXPLAIN_IDLE) continue;
        const int64_t source = from[lane] == EXPLAIN_IDLE ? to[lane] : from[lane];
        int i = 0;
        fetches[count].to = to[lane] & -EXPLAIN_SECTOR_BYTES;
        fetches[count].from = source & -EXPLAIN_SECTOR_BYTES;
        fetches[count].twist = (int)(to[lane] ^ source) & 0x30;
        fetches[count].halves = 0;
        while (fetches[i].to != fetches[count].to || fetches[i].from != fetches[count].from ||
               fetches[i].twist != fetches[count].twist)
            i++;
        fetches[i].halves |= source & 0x10 ? 2 : 1;
        count += i == count;
    }
    if (space == EXPLAIN_GLOBAL) return count;
    for (int i = 0; i < count; i++) {
        int j = 0;
        while (((fetches[j].to ^ fetches[i].to) | (fetches[j].from ^ fetches[i].from)) & -LINE_BYTES ||
               fetches[j].twist != fetches[i].twist || fetches[j].halves != fetches[i].halves)
            j++;
        wavefronts += j == i;
    }
    return wavefronts;
}

explain_cost explain_count(explain_request request, const int64_t *offsets) {
    const bool is_shared = request.space == EXPLAIN_SHARED;
    explain_cost cost = is_shared ? count_wavefronts(request, offsets) : count_sectors(request.bytes, offsets);
    if (!request.partners || request.banks < EXPLAIN_WARP) return cost;
    const int64_t *to = is_shared ? offsets : request.partners, *from = is_shared ? request.partners : offsets;
    if (request.bypasses_l1)
        cost.transactions = count_bypassing(request.space, to, from);
    else if (is_shared)
        cost.transactions = count_cached_wavefronts(request.bytes, to, from);
    if (cost.transactions < cost.ideal) cost.ideal = cost.transactions;
    return cost;
}
