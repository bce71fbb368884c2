/* Finds a remedy for an access that costs more than its ideal. Each candidate is tried on the recorded addresses of a
 * whole block, and is offered only if it helps this access without costing the others more than that. */
#include <stdarg.h>
#include <stdlib.h>

#include "explain/report/findings.h"

typedef struct {
    enum { AS_IT_IS, SWAP_THREADS, TRANSPOSE, PAD, SWIZZLE } kind;
    int64_t row_bytes, rows; /* the array's shape */
    int64_t unit_bytes;      /* the widest access to it, which must stay whole */
    int64_t pad_bytes;
} change;

typedef struct {
    double here;       /* transactions a request, for the access in question */
    double everywhere; /* the change in transactions, over every access that it touches */
    double harm;       /* the largest rise in any one's transactions a request */
} outcome;

__attribute__((format(printf, 2, 3))) static void say(explain_access *access, const char *format, ...) {
    const size_t length = strlen(access->remedy);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(access->remedy + length, sizeof access->remedy - length, format, arguments);
    va_end(arguments);
}

/* ---- Trying a change ---- */

static int64_t moved(int64_t offset, change with) {
    if (offset < 0 || with.kind <= SWAP_THREADS) return offset;
    const int64_t row = offset / with.row_bytes, within = offset % with.row_bytes;
    const int64_t unit = within / with.unit_bytes, rest = within % with.unit_bytes,
                  units = with.row_bytes / with.unit_bytes;
    if (with.kind == PAD) return offset + row * with.pad_bytes;
    if (with.kind == SWIZZLE) return row * with.row_bytes + (unit ^ row % units) * with.unit_bytes + rest;
    const int64_t layer = row / with.rows * with.rows * with.row_bytes;
    return layer + (unit * with.rows + row % with.rows) * with.unit_bytes + rest;
}

/* The thread whose work falls to `rank` once x and y have swapped roles, the block's two sizes with them. */
static int swapped_rank(int rank, explain_dim block) {
    const int plane = (int)(block.x * block.y), within = rank % plane;
    return rank - within + within % (int)block.y * (int)block.x + within / (int)block.y;
}

static double cost_of_site(const explain_findings *findings, const explain_site *site, change with) {
    const explain_launch *launch = findings->launch;
    const explain_request request = {findings->trace->regions[site->region].space, site->bytes, launch->banks,
                                     site->is_store};
    const int threads = (int)explain_volume(launch->block);
    int transactions = 0, requests = 0;
    for (int first = 0; first < threads; first += EXPLAIN_WARP) {
        int64_t offsets[EXPLAIN_WARP];
        bool took_part = false;
        for (int lane = 0, rank = first; lane < EXPLAIN_WARP; lane++, rank++) {
            const int source = with.kind == SWAP_THREADS && rank < threads ? swapped_rank(rank, launch->block) : rank;
            offsets[lane] = moved(site->first[source], with);
            took_part |= site->first[rank] != EXPLAIN_IDLE;
        }
        transactions += explain_count(request, offsets).transactions;
        requests += took_part;
    }
    return requests ? (double)transactions / requests * (double)site->requests : 0;
}

static outcome try_change(const explain_findings *findings, const explain_access *access, change with) {
    const explain_trace *trace = findings->trace;
    outcome result = {0};
    for (const explain_site *site = trace->sites; site < trace->sites + trace->site_count; site++) {
        if (with.kind != SWAP_THREADS && site->region != access->region) continue;
        const double cost = cost_of_site(findings, site, with);
        const double rise = cost - cost_of_site(findings, site, (change){.kind = AS_IT_IS});
        result.everywhere += rise;
        if (rise > result.harm * (double)site->requests) result.harm = rise / (double)site->requests;
        if (explain_site_is_in(site, access)) result.here += cost / (double)access->requests;
    }
    return result;
}

static bool helps(outcome result, outcome before) { return result.here < 0.9 * before.here && result.everywhere < 0; }

/* ---- Reading the pattern ---- */

/* The commonest distance in bytes from one lane to the next that differs from it. */
static int64_t usual_stride(const int64_t *offsets) {
    int64_t strides[EXPLAIN_WARP], best = 0, previous = EXPLAIN_IDLE;
    int count = 0, best_votes = 0;
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        if (offsets[lane] == EXPLAIN_IDLE) continue;
        if (previous != EXPLAIN_IDLE && previous != offsets[lane]) strides[count++] = llabs(offsets[lane] - previous);
        previous = offsets[lane];
    }
    for (int i = 0; i < count; i++) {
        int votes = 0;
        for (int j = 0; j < count; j++) votes += strides[j] == strides[i];
        if (votes > best_votes) best = strides[i], best_votes = votes;
    }
    return best;
}

/* The smallest distance between two lanes in one bank: a flat array's rows are that long, or a divisor of it. */
static int64_t conflict_distance(const explain_access *access) {
    const int64_t *offsets = access->worst->worst, period = (int64_t)access->request.banks * EXPLAIN_BANK_BYTES;
    int64_t least = 0;
    for (int a = 0; a < EXPLAIN_WARP; a++)
        for (int b = 0; b < EXPLAIN_WARP && offsets[a] != EXPLAIN_IDLE; b++)
            if (offsets[b] > offsets[a] && (offsets[b] - offsets[a]) % period == 0 &&
                (!least || offsets[b] - offsets[a] < least))
                least = offsets[b] - offsets[a];
    return least;
}

static int64_t widest_access(const explain_trace *trace, int region) {
    int64_t widest = 1;
    for (const explain_site *site = trace->sites; site < trace->sites + trace->site_count; site++)
        if (site->region == region && site->bytes > widest) widest = site->bytes;
    return widest;
}

/* Shared memory that is declared as bytes, or as a struct of arrays, is counted in the elements that it is used as. */
static int64_t element_bytes_of(const explain_region *region, const explain_access *access) {
    return (region->element_bytes == 1 || region->element_bytes > 16) && !region->columns ? access->request.bytes
                                                                                          : region->element_bytes;
}

/* ---- The remedies ---- */

static const char *or_else(const explain_access *access) { return access->remedy[0] ? "; or " : ""; }

static bool offer_thread_swap(const explain_findings *findings, explain_access *access, outcome before) {
    const explain_launch *launch = findings->launch;
    if (launch->block.y == 1) return false;
    const outcome after = try_change(findings, access, (change){.kind = SWAP_THREADS});
    if (!helps(after, before) || after.harm > 3) return false; /* it would only move the trouble */
    say(access, "swap %s%s, so that neighbouring lanes touch neighbouring elements (gives %.3g)",
        launch->is_opencl ? "dimensions 0 and 1 of get_local_id and get_global_id" : "threadIdx.x and threadIdx.y",
        launch->block.x == launch->block.y ? "" : " and the block's two sizes", after.here);
    return true;
}

static void offer_padding(const explain_findings *findings, explain_access *access, change with, outcome before) {
    const explain_region *region = &findings->trace->regions[access->region];
    const int64_t element_bytes = element_bytes_of(region, access), columns = with.row_bytes / element_bytes;
    const int64_t step = with.unit_bytes > element_bytes ? with.unit_bytes : element_bytes;
    outcome best = {0}, least = {0};
    int64_t best_bytes = 0;
    with.kind = PAD;
    for (with.pad_bytes = step; with.pad_bytes < access->request.banks * EXPLAIN_BANK_BYTES; with.pad_bytes += step) {
        const outcome after = try_change(findings, access, with);
        if (with.pad_bytes == step) least = after;
        if (helps(after, before) && after.everywhere < 1.001 * best.everywhere)
            best = after, best_bytes = with.pad_bytes;
    }
    if (!best_bytes) return;
    say(access, "%spad the rows of %s from %lld to %lld elements (gives %.3g", or_else(access), region->name,
        (long long)columns, (long long)columns + best_bytes / element_bytes, best.here);
    if (best_bytes != step && helps(least, before) && least.here > best.here)
        say(access, "; %lld gives %.3g", (long long)columns + step / element_bytes, least.here);
    say(access, ")");
}

static void offer_layouts(const explain_findings *findings, explain_access *access, int64_t row_bytes, outcome before) {
    const explain_region *region = &findings->trace->regions[access->region];
    change with = {TRANSPOSE, row_bytes, 0, widest_access(findings->trace, access->region), 0};
    if (row_bytes < 2 * with.unit_bytes || row_bytes % with.unit_bytes) return;
    with.rows = region->bytes / row_bytes;
    const int64_t units = row_bytes / with.unit_bytes, per_unit = with.unit_bytes / element_bytes_of(region, access);
    if (with.rows >= (region->columns ? 2 : 8) && per_unit == 1 && !region->is_dynamic) {
        const outcome after = try_change(findings, access, with);
        if (helps(after, before))
            say(access, "%sswap the row and column indices of %s wherever it is used (gives %.3g)", or_else(access),
                region->name, after.here);
    }
    offer_padding(findings, access, with, before);
    with.kind = SWIZZLE;
    if (units & (units - 1)) return;
    const outcome after = try_change(findings, access, with);
    if (!helps(after, before)) return;
    say(access, "%sswizzle %s: keep column c of row r at c ^ (r %% %lld", or_else(access), region->name,
        (long long)units);
    if (per_unit > 1) say(access, " * %lld", (long long)per_unit);
    say(access, ") (gives %.3g)", after.here);
}

static void prescribe_for_shared(const explain_findings *findings, explain_access *access, outcome before) {
    const explain_region *region = &findings->trace->regions[access->region];
    const int64_t stride = usual_stride(access->worst->worst), element_bytes = element_bytes_of(region, access);
    const int64_t flat_row = stride > 2 * access->request.bytes ? stride : conflict_distance(access);
    offer_layouts(findings, access, region->columns ? region->columns * region->element_bytes : flat_row, before);
    const bool within_row = stride < (region->columns ? region->columns * region->element_bytes : 64);
    if (stride > access->request.bytes && within_row)
        say(access,
            "%slanes are %lld elements apart, give neighbouring lanes neighbouring %d-byte pieces "
            "(index by lane + i * lanes, not lane * count + i)%s",
            access->remedy[0] ? "; or, as " : "as ", (long long)(stride / element_bytes), access->request.bytes,
            access->request.bytes < 16 ? ", or move each lane's run in 16-byte vectors" : "");
    else if (!access->remedy[0])
        say(access,
            "lanes in different rows of %s share banks, and no padding of it helps without hurting its other accesses "
            "more; let a warp's lanes touch consecutive words, or swizzle it",
            region->name);
}

static void prescribe_for_global(const explain_findings *findings, explain_access *access) {
    const explain_region *region = &findings->trace->regions[access->region];
    const int64_t stride = usual_stride(access->worst->worst), bytes = access->request.bytes;
    const int64_t row_bytes = region->columns * region->element_bytes, apart = stride / region->element_bytes;
    const int64_t per_sector = EXPLAIN_SECTOR_BYTES / region->element_bytes;
    if (stride <= bytes && row_bytes % EXPLAIN_SECTOR_BYTES)
        say(access, "the rows of %s do not start on 32-byte boundaries: pad them from %lld to %lld elements",
            region->name, (long long)region->columns,
            ((long long)region->columns + per_sector - 1) / per_sector * per_sector);
    else if (stride <= bytes)
        say(access,
            "runs of lanes do not fill whole sectors: start each at a multiple of %lld elements, and make it that long",
            (long long)per_sector);
    else if (access->transactions <= 4 * access->requests && stride >= EXPLAIN_SECTOR_BYTES)
        say(access, "a few elements, %lld apart, are shared by many lanes: stage a tile of %s in shared memory",
            (long long)apart, region->name);
    else if (row_bytes && stride % row_bytes == 0)
        say(access,
            "neighbouring lanes are in different rows of %s: swap the indices so that lanes run along a row, through a "
            "shared tile if each thread needs a column",
            region->name);
    else
        say(access,
            "lanes are %lld elements apart: swap the indices so that neighbouring lanes touch neighbouring elements%s",
            (long long)apart,
            bytes < 16 && stride <= 64 ? ", or move each lane's run in vectors of up to 16 bytes" : "");
}

void explain_prescribe(const explain_findings *findings, explain_access *access) {
    if (access->transactions * 20 <= access->ideal * 21) return;
    const outcome before = try_change(findings, access, (change){.kind = AS_IT_IS});
    if (offer_thread_swap(findings, access, before)) return;
    if (access->request.space == EXPLAIN_SHARED)
        prescribe_for_shared(findings, access, before);
    else
        prescribe_for_global(findings, access);
}
