/* Merges a thread's neighbouring loads, or stores, into the vector that the compiler makes of them.
 *
 * The compiler must know where in its vector each one falls. So an access merges up to the width at which that place is
 * the same in all lanes and warps, and at which the engine says that its alignment can be known. Stores must fill their
 * vector; for loads, more than half is enough. */
#include "explain/machine/machine.h"

enum { NARROWEST_SHIFT = 1, WIDEST_SHIFT = 4, WIDEST = 1 << WIDEST_SHIFT, MOST_OPEN = 64 };

/* The accesses so far to one aligned vector in each lane. */
typedef struct {
    int region, first_rank;
    bool is_store;
    unsigned covered;                   /* a bit for each byte */
    int sites[WIDEST], repeats[WIDEST]; /* of the access that starts at each byte */
    int64_t starts[EXPLAIN_WARP];
} vector;

/* The latest vectors of one width. `tags` has each one's first start, to search by. */
typedef struct {
    int count, oldest;
    int64_t tags[MOST_OPEN];
    vector vectors[MOST_OPEN];
} window;

static window windows[WIDEST_SHIFT + 1];

/* For each site: where in 16 bytes its first request fell, and the warps that have made one. */
static struct {
    bool is_known;
    int place;
    uint32_t warps_seen;
} history[EXPLAIN_MOST_SITES];

static void count_part(const vector *whole, int site, int at, int bytes, int width, int repeats) {
    int64_t offsets[EXPLAIN_WARP];
    for (int lane = 0; lane < EXPLAIN_WARP; lane++)
        offsets[lane] = whole->starts[lane] == EXPLAIN_IDLE ? EXPLAIN_IDLE : whole->starts[lane] + at;
    for (site = explain_merged_site(site, bytes, width); repeats--;)
        explain_add_request(site, whole->first_rank, offsets, NULL);
}

/* Counts `bytes` of a vector from `at` on, whole or by halves. */
static void count_vector(const vector *whole, int at, int bytes, int width) {
    const int covered = __builtin_popcount(whole->covered >> at & ((1u << bytes) - 1));
    int first = at, members = 0;
    for (int i = at + bytes - 1; i >= at; i--)
        if (whole->repeats[i]) first = i, members++;
    if (members == 1) {
        const int site = whole->sites[first];
        count_part(whole, site, first, machine.trace->sites[site].bytes, width, whole->repeats[first]);
    } else if (members && (whole->is_store ? covered == bytes : 2 * covered > bytes)) {
        count_part(whole, whole->sites[first], at, bytes, width, 1);
    } else if (members) {
        count_vector(whole, at, bytes / 2, width);
        count_vector(whole, at + bytes / 2, bytes / 2, width);
    }
}

static void close_vector(window *open, int index) {
    vector *closing = &open->vectors[index];
    if (closing->covered) count_vector(closing, 0, 1 << (open - windows), 1 << (open - windows));
    closing->covered = 0;
    open->tags[index] = EXPLAIN_IDLE;
}

static bool has_starts(const vector *candidate, const int64_t *starts) {
    return !memcmp(candidate->starts, starts, sizeof candidate->starts);
}

static void join_vector(window *open, int site, int first_rank, int first_lane, const int64_t *offsets) {
    const explain_site *access = &machine.trace->sites[site];
    const int width = 1 << (open - windows), at = (int)(offsets[first_lane] & (width - 1));
    const unsigned bits = ((1u << access->bytes) - 1) << at;
    int64_t starts[EXPLAIN_WARP];
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) starts[lane] = offsets[lane] & -width;
    const int64_t tag = (starts[first_lane] * EXPLAIN_MOST_REGIONS + access->region) * 2 + access->is_store;
    int index = open->count - 1;
    while (index >= 0 && !(open->tags[index] == tag && has_starts(&open->vectors[index], starts))) index--;
    vector *joined = &open->vectors[index < 0 ? 0 : index];
    const bool reloads =
        !access->is_store && joined->repeats[at] && machine.trace->sites[joined->sites[at]].bytes == access->bytes;
    if (index >= 0 && joined->covered & bits && !reloads) close_vector(open, index);
    if (index < 0) {
        index = open->count < MOST_OPEN ? open->count++ : open->oldest++ % MOST_OPEN;
        close_vector(open, index);
        joined = &open->vectors[index];
    }
    if (!joined->covered) {
        *joined = (vector){.region = access->region, .first_rank = first_rank, .is_store = access->is_store};
        memcpy(joined->starts, starts, sizeof starts);
        open->tags[index] = tag;
    }
    if (!joined->repeats[at]++) joined->sites[at] = site;
    joined->covered |= bits;
}

/* No load moves past a store to its array, nor the other way round, unless they are plainly of one vector. */
static void keep_order(const explain_site *access, int first_lane, const int64_t *offsets) {
    static bool last_was_store[EXPLAIN_MOST_REGIONS];
    if (last_was_store[access->region] == access->is_store) return;
    last_was_store[access->region] = access->is_store;
    for (window *open = windows + NARROWEST_SHIFT; open <= windows + WIDEST_SHIFT; open++) {
        for (int index = 0; index < open->count; index++) {
            const vector *other = &open->vectors[index];
            if (other->region == access->region && other->is_store != access->is_store &&
                (other->starts[first_lane] ^ offsets[first_lane]) & -WIDEST)
                close_vector(open, index);
        }
    }
}

/* Lowers the site's provable width to what this request allows. Only a warp's first request is compared with other
 * warps', for a site may be in a loop that the compiler unrolls. */
static void learn_alignment(int site, int first_rank, int first_lane, int alignment, const int64_t *offsets) {
    explain_site *access = &machine.trace->sites[site];
    const uint32_t warp_bit = 1u << first_rank / EXPLAIN_WARP % 32;
    int64_t differences = alignment | WIDEST | (offsets[first_lane] & (access->bytes - 1));
    if (!history[site].is_known) history[site].place = (int)(offsets[first_lane] & (WIDEST - 1));
    if (history[site].is_known) differences |= access->provable_bytes;
    if (!(history[site].warps_seen & warp_bit)) differences |= offsets[first_lane] ^ history[site].place;
    for (int lane = first_lane; lane < EXPLAIN_WARP; lane++)
        if (offsets[lane] != EXPLAIN_IDLE) differences |= offsets[lane] ^ offsets[first_lane];
    history[site].is_known = true;
    history[site].warps_seen |= warp_bit;
    const int provable = (int)(differences & -differences);
    access->provable_bytes = provable > access->bytes ? provable : access->bytes;
}

void explain_merge_request(int site, int first_rank, int alignment, const int64_t *offsets) {
    const explain_site *access = &machine.trace->sites[site];
    int first_lane = 0;
    while (offsets[first_lane] == EXPLAIN_IDLE) first_lane++;
    keep_order(access, first_lane, offsets);
    learn_alignment(site, first_rank, first_lane, alignment, offsets);
    explain_add_request(site, first_rank, offsets, NULL);
    for (int shift = NARROWEST_SHIFT; 1 << shift <= access->provable_bytes; shift++)
        if (1 << shift > access->bytes) join_vector(&windows[shift], site, first_rank, first_lane, offsets);
}

void explain_end_merging(void) {
    for (window *open = windows + NARROWEST_SHIFT; open <= windows + WIDEST_SHIFT; open++) {
        for (int i = 0; i < open->count; i++) close_vector(open, (open->oldest + i) % open->count);
        open->count = open->oldest = 0;
    }
}
