/* Finds a remedy for an access that costs more than its ideal. Each is an edit in the kernel's own terms, and is
 * offered only if a trial shows that it helps this access without costing the others more than that. */
#include <stdlib.h>

#include "explain/report/trial.h"

#define SAY(...) explain_append(access->remedy, sizeof access->remedy, __VA_ARGS__)

enum { BANK_TURN_BYTES = EXPLAIN_WARP * EXPLAIN_BANK_BYTES, HIGHEST_ROW_BIT = 14 };

/* The part of an array that an access shares with others, as the user would count it. */
typedef struct {
    char name[3 * EXPLAIN_NAME_BYTES];
    bool has_rows;                   /* else `row_bytes` is only the period of the conflict */
    bool is_declared;                /* with those rows and elements; else its accesses tell them */
    int64_t element_bytes;           /* 1 if the elements are not known, and bytes are counted */
    const explain_site *matrix_site; /* one that knows the rows */
    int64_t widest_bytes;
    bool uses_wmma, uses_tma, uses_wgmma;
    explain_change change;
} array;

static bool helps(explain_outcome result) { return result.gain > 0.1 && result.everywhere < 0; }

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

/* The smallest distance between two lanes in one bank. */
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

static void include_access(array *part, const explain_access *other) {
    if (other->lowest < part->change.lowest) part->change.lowest = other->lowest;
    if (other->highest > part->change.highest) part->change.highest = other->highest;
    if (other->request.bytes > part->widest_bytes) part->widest_bytes = other->request.bytes;
    if (!part->matrix_site && other->worst->row_bytes) part->matrix_site = other->worst;
    part->uses_wmma |= other->request.instruction == EXPLAIN_WMMA;
    part->uses_tma |= other->request.instruction == EXPLAIN_TMA;
    part->uses_wgmma |= other->request.instruction == EXPLAIN_WGMMA;
}

/* Dynamic shared memory and structs hold several arrays, which only their accesses tell apart. */
static array find_array(const explain_findings *findings, const explain_access *access) {
    const explain_region *region = &findings->trace->regions[access->region];
    const bool is_typed = region->element_bytes > 1 && region->element_bytes <= 16;
    const bool is_one = region->columns || (is_typed && !region->is_dynamic);
    array part = {
        .has_rows = region->columns,
        .is_declared = is_typed || region->columns,
        .element_bytes = is_typed || region->columns ? region->element_bytes : 1,
        .change = {.lowest = is_one ? 0 : access->lowest, .highest = is_one ? region->bytes : access->highest}};
    bool is_whole = true;
    for (int pass = 0; pass < 4; pass++) {
        is_whole = true;
        for (const explain_access *other = findings->accesses; other < findings->accesses + findings->access_count;
             other++) {
            const bool overlaps = other->highest >= part.change.lowest && other->lowest <= part.change.highest;
            if (other->region == access->region && overlaps) include_access(&part, other);
            is_whole &= other->region != access->region || overlaps;
        }
    }
    snprintf(part.name, sizeof part.name, is_whole ? "%s" : "this line's part of %s", region->name);
    const int64_t stride = usual_stride(access->worst->worst);
    const explain_site *matrix = access->worst->row_bytes ? access->worst : part.matrix_site;
    const int written_bytes = findings->trace->sites[access->worst->written].bytes;
    if (part.has_rows) {
        part.change.row_bytes = region->columns * region->element_bytes;
    } else if (matrix) {
        part.has_rows = true;
        part.change.row_bytes = matrix->row_bytes;
        part.element_bytes = matrix->element_bytes;
    } else {
        part.change.row_bytes = stride > 2 * access->request.bytes ? stride : conflict_distance(access);
        if (!part.is_declared && written_bytes <= 8) part.element_bytes = written_bytes;
    }
    if (part.change.row_bytes % part.element_bytes) part.element_bytes = 1;
    if (!part.is_declared && part.element_bytes > 1)
        explain_append(part.name, sizeof part.name, " (as %d-byte elements)", (int)part.element_bytes);
    return part;
}

/* ---- The remedies ---- */

static const char *or_else(const explain_access *access) { return access->remedy[0] ? "; or " : ""; }
static const char *units_of(const array *part) {
    return part->element_bytes > 1 || part->has_rows ? "elements" : "bytes";
}
static const char *index_of(const array *part) { return part->element_bytes > 1 ? "index" : "byte offset"; }

/* This only renames the threads, unless the kernel relies on which of them form a warp. */
static bool offer_thread_swap(const explain_findings *findings, explain_access *access) {
    const explain_launch *launch = findings->launch;
    const explain_dim block = launch->geometry.block;
    if (block.y == 1 || findings->trace->uses_whole_warps) return false;
    const explain_outcome after = explain_try(findings, access, (explain_change){.kind = EXPLAIN_SWAP_THREADS});
    if (!helps(after) || after.harm > 3) return false; /* it would only move the trouble */
    if (launch->is_opencl)
        SAY("swap dimensions 0 and 1 of get_local_id, get_global_id, get_group_id and their sizes throughout");
    else
        SAY("swap threadIdx.x and threadIdx.y%s throughout",
            block.x == block.y ? "" : ", and blockDim.x and blockDim.y,");
    const explain_dim grid = launch->geometry.grid;
    const bool turns_grid = launch->is_opencl && grid.x != grid.y;
    if (block.x != block.y || turns_grid) SAY(", and launch with");
    if (block.x != block.y) SAY(" --block %s", explain_size_label((explain_dim){block.y, block.x, block.z}).text);
    if (turns_grid) SAY(" --grid %s", explain_size_label((explain_dim){grid.y, grid.x, grid.z}).text);
    SAY(" (gives %.3g)", after.here);
    return true;
}

static void offer_transposition(const explain_findings *findings, explain_access *access, array part) {
    part.change.kind = EXPLAIN_TRANSPOSE;
    part.change.unit_bytes = part.element_bytes;
    part.change.rows = findings->trace->regions[access->region].bytes / part.change.row_bytes;
    if (!part.has_rows || !part.is_declared || part.change.rows < 2) return;
    const explain_outcome after = explain_try(findings, access, part.change);
    if (helps(after))
        SAY("%sswap the row and column indices of %s wherever it is used (gives %.3g)", or_else(access), part.name,
            after.here);
}

static void offer_padding(const explain_findings *findings, explain_access *access, array part) {
    const int64_t step = part.uses_wmma ? 16 : part.element_bytes > 1 ? part.element_bytes : 2;
    explain_outcome best = {0}, least = {0};
    int64_t best_bytes = 0;
    part.change.kind = EXPLAIN_PAD;
    for (int64_t bytes = step; bytes < access->request.banks * EXPLAIN_BANK_BYTES;
         bytes += bytes < 16 || step > 16 ? step : 16) {
        part.change.pad_bytes = bytes;
        const explain_outcome after = explain_try(findings, access, part.change);
        if (bytes == step) least = after;
        if (helps(after) && after.everywhere < 1.001 * best.everywhere) best = after, best_bytes = bytes;
    }
    if (!best_bytes) return;
    const long long length = part.change.row_bytes / part.element_bytes, extra = best_bytes / part.element_bytes;
    if (part.has_rows)
        SAY("%spad the rows of %s from %lld to %lld %s%s", or_else(access), part.name, length, length + extra,
            units_of(&part),
            part.is_declared && !findings->trace->regions[access->region].is_flat
                ? ""
                : ", in its size and wherever it is indexed");
    else
        SAY("%spad %s by %lld %s after every %lld, so that %s i becomes i + i / %lld * %lld", or_else(access),
            part.name, extra, units_of(&part), length, index_of(&part), length, extra);
    SAY(" (gives %.3g", best.here);
    if (best_bytes != step && part.has_rows && helps(least) && least.here > best.here)
        SAY("; %lld gives %.3g", length + 1, least.here);
    SAY(")");
}

static void describe_swizzle(explain_access *access, const array *part, explain_change with) {
    const long long unit = with.mask & -with.mask, count = with.mask / unit + 1, period = unit << with.shift;
    const long long elements = unit / part->element_bytes;
    SAY("%s", or_else(access));
    if (with.pad_bytes)
        SAY("drop the padding of %s, from rows of %lld elements to %lld, and swizzle it: ", part->name,
            (long long)(with.row_bytes / part->element_bytes),
            (long long)((with.row_bytes + with.pad_bytes) / part->element_bytes));
    else
        SAY("swizzle %s: ", part->name);
    with.row_bytes += with.pad_bytes;
    if (!part->has_rows || period % with.row_bytes || with.row_bytes % (unit * count)) {
        SAY("%s i becomes i ^ (i >> %d & %lld)", index_of(part), with.shift,
            (long long)(with.mask / part->element_bytes));
        return;
    }
    SAY("keep column c of row r at c ^ (r");
    if (period > with.row_bytes) SAY(" / %lld", period / with.row_bytes);
    SAY(elements > 1 ? " %% %lld * %lld)" : " %% %lld)", count, elements);
}

/* Some bits of the offset, from a unit's size on, are flipped by as many higher ones. TMA has three such swizzles. */
static void offer_swizzle(const explain_findings *findings, explain_access *access, array part) {
    const int64_t size = findings->trace->regions[access->region].bytes;
    explain_outcome best = {0};
    explain_change chosen = {0};
    part.change.kind = EXPLAIN_SWIZZLE;
    for (int64_t unit = part.uses_tma ? 16 : part.widest_bytes;
         unit >= part.element_bytes && unit >= (part.uses_tma ? 16 : 4); unit /= 2) {
        for (int bits = 1; unit << bits <= BANK_TURN_BYTES && size % (unit << bits) == 0; bits++) {
            for (int shift = bits; unit << shift <= 1 << HIGHEST_ROW_BIT && unit << shift < size; shift++) {
                if (unit << shift < BANK_TURN_BYTES / 2 ||
                    (part.uses_tma && (shift != 3 || part.change.row_bytes != unit << bits)))
                    continue;
                part.change.shift = shift, part.change.mask = (unit << bits) - unit;
                const explain_outcome after = explain_try(findings, access, part.change);
                if (helps(after) && after.everywhere < 1.001 * best.everywhere) best = after, chosen = part.change;
            }
        }
        if (chosen.mask) break;
    }
    if (!chosen.mask) return;
    describe_swizzle(access, &part, chosen);
    if (part.uses_tma) SAY(", with CU_TENSOR_MAP_SWIZZLE_%lldB in its tensor map", (long long)chosen.mask + 16);
    SAY(" (gives %.3g)", best.here);
}

/* For lanes that each take a run of neighbouring elements. */
static void offer_dealing(const explain_findings *findings, explain_access *access) {
    const int64_t stride = usual_stride(access->worst->worst);
    if (stride <= access->request.bytes || stride > 16 * access->request.bytes || stride > BANK_TURN_BYTES / 2) return;
    if (access->request.instruction != EXPLAIN_PLAIN && access->request.instruction != EXPLAIN_CP_ASYNC) return;
    const explain_outcome after = explain_try_dealing(findings, access, EXPLAIN_WARP);
    if (helps(after))
        SAY("%sgive neighbouring lanes neighbouring %d-byte pieces: a lane's i-th is lane + i * lanes, not lane * %lld "
            "+ i (gives %.3g)",
            or_else(access), access->request.bytes, (long long)(stride / access->request.bytes), after.here);
}

/* Padding that suits ldmatrix costs cp.async, and a swizzle suits both. */
static void offer_swizzle_for_padding(const explain_findings *findings, explain_access *access, array part) {
    const int64_t row_bytes = part.change.row_bytes;
    part.change.pad_bytes = ((int64_t)1 << (63 - __builtin_clzll((uint64_t)row_bytes))) - row_bytes;
    if (part.has_rows && part.change.pad_bytes) offer_swizzle(findings, access, part);
}

/* The trial moves only the sources, so it holds only if the rows in shared memory are whole lines already. */
static void offer_whole_lines(const explain_findings *findings, explain_access *access, array part) {
    part.change.kind = EXPLAIN_WHOLE_LINES;
    const explain_outcome after = explain_try(findings, access, part.change);
    if (helps(after) && after.here * (double)access->requests <= 1.05 * (double)access->ideal)
        SAY("%slet each %d neighbouring lanes copy one aligned line of 128 bytes to another, as tiles with rows of 128 "
            "bytes allow (gives %.3g)",
            or_else(access), BANK_TURN_BYTES / access->request.bytes, after.here);
}

static void prescribe_for_shared(const explain_findings *findings, explain_access *access) {
    const array part = find_array(findings, access);
    if (part.change.row_bytes > 0 && !part.uses_wgmma) {
        if (!part.uses_tma) offer_transposition(findings, access, part);
        if (!part.uses_tma) offer_padding(findings, access, part);
        if (!part.uses_wmma) offer_swizzle(findings, access, part);
        if (!part.uses_wmma && !part.uses_tma && access->request.instruction == EXPLAIN_CP_ASYNC)
            offer_swizzle_for_padding(findings, access, part);
    }
    if (access->request.instruction == EXPLAIN_CP_ASYNC) offer_whole_lines(findings, access, part);
    if (!access->remedy[0] || usual_stride(access->worst->worst) < part.change.row_bytes)
        offer_dealing(findings, access);
}

static void prescribe_for_global(const explain_findings *findings, explain_access *access) {
    const explain_region *region = &findings->trace->regions[access->region];
    const int64_t row_bytes = region->columns * region->element_bytes,
                  pad_bytes = -row_bytes & (EXPLAIN_SECTOR_BYTES - 1);
    if (pad_bytes) {
        const explain_outcome after =
            explain_try(findings, access,
                        (explain_change){EXPLAIN_PAD, row_bytes, .pad_bytes = pad_bytes, .highest = region->bytes});
        if (helps(after))
            SAY("pad the rows of %s from %lld to %lld elements, so that each starts a sector (gives %.3g)",
                region->name, (long long)region->columns, (long long)((row_bytes + pad_bytes) / region->element_bytes),
                after.here);
    }
    const explain_change whole_lines = {EXPLAIN_WHOLE_LINES, .highest = region->bytes};
    const explain_outcome aligned =
        access->request.bypasses_l1 ? explain_try(findings, access, whole_lines) : (explain_outcome){0};
    if (helps(aligned))
        SAY("%suse cp.async.ca, or let each sector of 32 bytes land in one of shared memory; cp.async.cg fetches it "
            "twice otherwise (gives %.3g)",
            or_else(access), aligned.here);
    const bool is_c = region->role == EXPLAIN_C || region->role == EXPLAIN_ADDEND;
    if (!is_c || !findings->trace->uses_whole_warps) offer_dealing(findings, access); /* tensor cores deal C out */
    const explain_outcome after =
        explain_try_dealing(findings, access, (int)explain_volume(findings->launch->geometry.block));
    if (access->remedy[0] || !helps(after)) return;
    SAY(access->request.is_store ? "pass %s through a shared tile: put the block's values there, add a barrier, and "
                                   "then store them with neighbouring lanes on neighbouring elements"
                                 : "pass %s through a shared tile: load it with neighbouring lanes on neighbouring "
                                   "elements, add a barrier, and then read the tile here",
        region->name);
    SAY(" (gives %.3g, and %.0f%% fewer sectors)", after.here, 100 * after.gain);
}

void explain_prescribe(const explain_findings *findings, explain_access *access) {
    if (access->transactions * 20 <= access->ideal * 21 || offer_thread_swap(findings, access)) return;
    (access->request.space == EXPLAIN_SHARED ? prescribe_for_shared : prescribe_for_global)(findings, access);
    if (!access->remedy[0]) SAY("none was found that does not cost the other accesses more");
}
