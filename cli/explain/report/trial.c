#include "explain/report/trial.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TRIED_SITES = 8, MOST_TRIED_ROUNDS = 4, MOST_DEALT = 1 << 16 };

typedef struct {
    double transactions, requests;
} tally;

static int64_t moved(int64_t offset, const explain_change *with) {
    if (offset < 0 || with->kind <= EXPLAIN_SWAP_THREADS) return offset;
    if (with->kind == EXPLAIN_SWIZZLE) {
        if (with->pad_bytes) offset -= with->lowest, offset += offset / with->row_bytes * with->pad_bytes;
        return offset ^ (offset >> with->shift & with->mask);
    }
    const int64_t row = offset / with->row_bytes, within = offset % with->row_bytes;
    if (with->kind == EXPLAIN_PAD) return offset + row * with->pad_bytes;
    const int64_t layer = row / with->rows * with->rows * with->row_bytes;
    return layer + (within / with->unit_bytes * with->rows + row % with->rows) * with->unit_bytes +
           within % with->unit_bytes;
}

/* The thread whose work falls to `rank` once x and y have swapped roles, the block's two sizes with them. */
static int swapped_rank(int rank, explain_dim block) {
    const int plane = (int)(block.x * block.y), within = rank % plane;
    return rank - within + within % (int)block.y * (int)block.x + within / (int)block.y;
}

/* The widest pieces of the site's accesses that stay whole and aligned. */
static int surviving_bytes(const explain_findings *findings, const explain_site *site, const explain_change *with) {
    const int64_t *offsets = &findings->trace->pool[site->rounds[0]];
    int bytes = site->bytes;
    for (uint64_t rank = 0;
         with->kind > EXPLAIN_SWAP_THREADS && rank < explain_volume(findings->launch->geometry.block); rank++)
        while (offsets[rank] >= 0 && bytes > 1 &&
               (moved(offsets[rank], with) % bytes ||
                moved(offsets[rank] + bytes - 1, with) != moved(offsets[rank], with) + bytes - 1))
            bytes /= 2;
    return bytes;
}

static bool touches_dropped_padding(const explain_change *with, int64_t offset) {
    return with->pad_bytes < 0 && offset >= 0 &&
           (offset - with->lowest) % with->row_bytes >= with->row_bytes + with->pad_bytes;
}

/* An access that the compiler merged may fall apart again, but not one that is written as a vector. */
static tally cost_of_site(const explain_findings *findings, const explain_access *access, const explain_site *site,
                          const explain_change *with) {
    const explain_dim block = findings->launch->geometry.block;
    const int threads = (int)explain_volume(block);
    const int ranks = (threads + EXPLAIN_WARP - 1) & -EXPLAIN_WARP;
    int64_t partners[EXPLAIN_WARP];
    explain_request request = access->request;
    if (request.instruction == EXPLAIN_CP_ASYNC) request.partners = partners;
    request.bytes = surviving_bytes(findings, site, with);
    if (request.bytes < findings->trace->sites[site->written].bytes) return (tally){INFINITY, 1};
    tally after = {0, 0};
    int recorded = 0;
    for (int round = 0; round < site->round_count && round < MOST_TRIED_ROUNDS; round++) {
        const int64_t *all = &findings->trace->pool[site->rounds[round]];
        for (int first = 0; first < threads; first += EXPLAIN_WARP) {
            bool took_part = false;
            for (int at = 0; at < site->bytes; at += request.bytes) {
                int64_t offsets[EXPLAIN_WARP];
                for (int lane = 0, rank = first; lane < EXPLAIN_WARP; lane++, rank++) {
                    const int worker =
                        with->kind == EXPLAIN_SWAP_THREADS && rank < threads ? swapped_rank(rank, block) : rank;
                    const int64_t own = all[worker];
                    if (touches_dropped_padding(with, own)) return (tally){INFINITY, 1};
                    if (request.partners)
                        partners[lane] =
                            with->kind == EXPLAIN_WHOLE_LINES && own != EXPLAIN_IDLE ? own : all[ranks + worker];
                    offsets[lane] = own == EXPLAIN_IDLE ? own : moved(own + at, with);
                    took_part |= all[rank] != EXPLAIN_IDLE;
                }
                const int transactions = explain_count(request, offsets).transactions;
                after.transactions += transactions;
                after.requests += transactions > 0;
            }
            recorded += took_part;
        }
    }
    const double scale = recorded ? (double)site->requests / recorded : 0;
    return (tally){after.transactions * scale, after.requests * scale};
}

/* Of a long unrolled line, some sites stand for all. The step is odd, as their patterns repeat in powers of two. */
static tally cost_of_access(const explain_findings *findings, const explain_access *access,
                            const explain_change *with) {
    tally sum = {0, 0};
    double tried = 0;
    for (int i = 0; i < access->site_count; i += access->site_count / MOST_TRIED_SITES | 1) {
        if (!access->sites[i]->round_count) continue;
        const tally cost = cost_of_site(findings, access, access->sites[i], with);
        sum.transactions += cost.transactions, sum.requests += cost.requests;
        tried += (double)access->sites[i]->requests;
    }
    const double scale = tried ? (double)access->requests / tried : 0;
    return (tally){sum.transactions * scale, sum.requests * scale};
}

explain_outcome explain_try(const explain_findings *findings, const explain_access *access, explain_change with) {
    explain_outcome result = {0};
    for (const explain_access *other = findings->accesses; other < findings->accesses + findings->access_count;
         other++) {
        const bool is_apart =
            other->region != access->region || other->highest < with.lowest || other->lowest > with.highest;
        if (with.kind != EXPLAIN_SWAP_THREADS && is_apart) continue;
        const tally before = cost_of_access(findings, other, &(explain_change){0}),
                    after = cost_of_access(findings, other, &with);
        const double rise = after.transactions - before.transactions;
        result.everywhere += rise;
        result.harm = fmax(result.harm, rise / (double)other->requests);
        if (other == access && after.requests)
            result.here = after.transactions / after.requests, result.gain = -rise / before.transactions;
    }
    return result;
}

static int compare_offsets(const void *left, const void *right) {
    return (*(const int64_t *)left > *(const int64_t *)right) - (*(const int64_t *)left < *(const int64_t *)right);
}

explain_outcome explain_try_dealing(const explain_findings *findings, const explain_access *access, int threads) {
    static int64_t offsets[MOST_DEALT + EXPLAIN_WARP];
    const int ranks = (threads + EXPLAIN_WARP - 1) & -EXPLAIN_WARP;
    int count = 0, distinct = 0, before = 0, after = 0, requests = 0;
    for (int i = 0; i < access->site_count; i++) {
        for (int round = 0; round < access->sites[i]->round_count && count + ranks <= MOST_DEALT;
             round++, count += ranks)
            memcpy(&offsets[count], &findings->trace->pool[access->sites[i]->rounds[round]],
                   (size_t)ranks * sizeof *offsets);
    }
    for (int first = 0; first < count; first += EXPLAIN_WARP)
        before += explain_count(access->request, &offsets[first]).transactions;
    qsort(offsets, (size_t)count, sizeof *offsets, compare_offsets);
    for (int i = 0; i < count; i++)
        if (offsets[i] != EXPLAIN_IDLE && (!distinct || offsets[i] != offsets[distinct - 1]))
            offsets[distinct++] = offsets[i];
    for (int i = distinct; i % EXPLAIN_WARP; i++) offsets[i] = EXPLAIN_IDLE;
    for (int first = 0; first < distinct; first += EXPLAIN_WARP, requests++)
        after += explain_count(access->request, &offsets[first]).transactions;
    return requests ? (explain_outcome){(double)after / requests, 1 - (double)after / before, after - before, 0}
                    : (explain_outcome){0};
}
