#include "explain/model/cost.h"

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
    const bool doubles =
        !request.is_store && request.banks == EXPLAIN_WARP && (pairs_agree(offsets, 1) || pairs_agree(offsets, 2));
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

explain_cost explain_count(explain_request request, const int64_t *offsets) {
    return request.space == EXPLAIN_SHARED ? count_wavefronts(request, offsets) : count_sectors(request.bytes, offsets);
}
