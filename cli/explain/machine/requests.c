/* Counts each warp-wide access at its site, and checks its bounds and alignment. */
#include <stdio.h>

#include "explain/machine/machine.h"
#include "explain/model/cost.h"

enum { SITE_BUCKETS = 2 * EXPLAIN_MOST_SITES };

typedef struct {
    uint64_t key, first_cluster;
    uint8_t rounds[EXPLAIN_MOST_THREADS / EXPLAIN_WARP]; /* recorded, of each warp */
    uint64_t run_request, run_bytes;
    bool has_strayed, was_misaligned;
} site_notes;

static site_notes notes[EXPLAIN_MOST_SITES];
static uint16_t buckets[SITE_BUCKETS]; /* 1 + a site */

/* ---- Sites ---- */

/* A new site has no bytes. */
static explain_site *site_for(uint64_t key) {
    size_t bucket = (key ^ key >> 40) % SITE_BUCKETS;
    for (; buckets[bucket]; bucket = (bucket + 1) % SITE_BUCKETS)
        if (notes[buckets[bucket] - 1].key == key) return &machine.trace->sites[buckets[bucket] - 1];
    const int index = machine.trace->site_count;
    if (index == EXPLAIN_MOST_SITES) explain_refuse("the kernel has more than %d loads and stores", index);
    notes[index] = (site_notes){.key = key, .first_cluster = machine.cluster};
    buckets[bucket] = (uint16_t)++machine.trace->site_count;
    return &machine.trace->sites[index];
}

int explain_find_site(uint64_t key, int region, int bytes, int flags, explain_instruction instruction) {
    const bool is_store = flags & EXPLAIN_STORE;
    explain_site *site =
        site_for(key * 0x9e3779b97f4a7c15u + ((uint64_t)bytes << 8 | (uint64_t)region << 1 | is_store));
    const int index = (int)(site - machine.trace->sites);
    if (!site->bytes)
        *site = (explain_site){
            machine.locate(),   region, bytes, is_store, instruction, index, bytes, bytes, flags & EXPLAIN_BYPASSES_L1,
            .lowest = INT64_MAX};
    return index;
}

int explain_merged_site(int written, int bytes, int merge_bytes) {
    const explain_site *from = &machine.trace->sites[written];
    explain_site *site = site_for((notes[written].key + (uint64_t)(bytes << 8 | merge_bytes)) * 0xbf58476d1ce4e5b9u);
    if (!site->bytes)
        *site = (explain_site){from->where,   from->region, bytes,       from->is_store,
                               EXPLAIN_PLAIN, written,      merge_bytes, .lowest = INT64_MAX};
    return (int)(site - machine.trace->sites);
}

/* Half of the pool is kept for first rounds. */
static void record_round(explain_site *site, site_notes *note, int first_rank, const int64_t *offsets,
                         const int64_t *partners) {
    explain_trace *trace = machine.trace;
    const int round = note->rounds[first_rank / EXPLAIN_WARP];
    if (round == EXPLAIN_ROUNDS) return;
    if (round == site->round_count) {
        const int count = machine.block_ranks * (partners ? 2 : 1);
        if (trace->pool_count + count > EXPLAIN_POOL_OFFSETS / (round ? 2 : 1)) return;
        site->rounds[site->round_count++] = trace->pool_count;
        for (int i = 0; i < count; i++) trace->pool[trace->pool_count++] = EXPLAIN_IDLE;
    }
    memcpy(&trace->pool[site->rounds[round] + first_rank], offsets, sizeof site->worst);
    if (partners)
        memcpy(&trace->pool[site->rounds[round] + machine.block_ranks + first_rank], partners, sizeof site->worst);
    note->rounds[first_rank / EXPLAIN_WARP]++;
}

void explain_add_request(int site, int first_rank, const int64_t *offsets, const int64_t *partners) {
    explain_site *at = &machine.trace->sites[site];
    site_notes *note = &notes[site];
    const explain_request request = {machine.trace->regions[at->region].space,
                                     at->bytes,
                                     machine.launch->banks,
                                     at->is_store,
                                     at->instruction,
                                     at->bypasses_l1,
                                     partners};
    const explain_cost cost = explain_count(request, offsets);
    at->requests++;
    at->transactions += (uint64_t)cost.transactions;
    at->ideal += (uint64_t)cost.ideal;
    if (cost.transactions - cost.ideal >= at->worst_excess) {
        at->worst_excess = 1 + cost.transactions - cost.ideal;
        memcpy(at->worst, offsets, sizeof at->worst);
    }
    if (note->first_cluster != machine.cluster || first_rank >= machine.block_ranks) return;
    record_round(at, note, first_rank, offsets, partners);
    for (int lane = 0; lane < EXPLAIN_WARP; lane++) {
        if (offsets[lane] != EXPLAIN_IDLE && offsets[lane] < at->lowest) at->lowest = offsets[lane];
        if (offsets[lane] > at->highest) at->highest = offsets[lane];
    }
}

static uint64_t run_request = 1;

void explain_add_run(int site, int64_t offset, int bytes) {
    explain_site *at = &machine.trace->sites[site];
    site_notes *note = &notes[site];
    const bool is_shared = machine.trace->regions[at->region].space == EXPLAIN_SHARED;
    const uint64_t unit = is_shared ? EXPLAIN_WARP * EXPLAIN_BANK_BYTES : EXPLAIN_SECTOR_BYTES;
    if (note->run_request != run_request)
        note->run_request = run_request, note->run_bytes = 0,
        at->requests += at->instruction >= EXPLAIN_TMA || !at->requests;
    const uint64_t before = is_shared ? note->run_bytes : (uint64_t)offset, after = before + (uint64_t)bytes;
    const uint64_t units = (after + unit - 1) / unit - (before + (is_shared ? unit - 1 : 0)) / unit;
    note->run_bytes += (uint64_t)bytes;
    at->transactions += units;
    at->ideal += units;
    if (offset < at->lowest) at->lowest = offset;
    if (offset > at->highest) at->highest = offset;
}

void explain_end_runs(void) { run_request++; }

/* ---- Faults ---- */

static void report_stray(int rank, int site, int index, int64_t offset, int bytes) {
    const explain_region *region = &machine.trace->regions[index];
    const explain_site *at = &machine.trace->sites[site];
    const long long elements = region->bytes / region->element_bytes;
    char size[96];
    if (region->is_dynamic)
        snprintf(size, sizeof size, "the %lld bytes of dynamic shared memory that %s gives", (long long)region->bytes,
                 machine.launch->host[0] ? "the launch" : "--shared");
    else if (region->columns && !region->is_flat)
        snprintf(size, sizeof size, "its %lld x %lld elements", elements / region->columns, (long long)region->columns);
    else
        snprintf(size, sizeof size, "its %lld %s", elements, region->is_untyped ? "bytes" : "elements");
    explain_add_fault(EXPLAIN_OUT_OF_BOUNDS, at->where, NULL, "%s %s %d bytes at %s, outside %s",
                      explain_thread_words(rank).text, at->is_store ? "writes" : "reads", bytes,
                      explain_element_words(index, offset).text, size);
}

static void report_misaligned(int rank, int site, int region, int64_t offset) {
    const explain_site *at = &machine.trace->sites[site];
    notes[site].was_misaligned = true;
    explain_add_fault(
        EXPLAIN_MISALIGNED, at->where, NULL,
        "%s %s %d bytes at %s, which is %d bytes past a multiple of %d; keep the index and the row length "
        "multiples of the vector's, or use scalars there",
        explain_thread_words(rank).text, at->is_store ? "writes" : "reads", at->bytes,
        explain_element_words(region, offset).text, (int)(offset & (at->bytes - 1)), at->bytes);
}

/* ---- The tiles that a block touches ---- */

static void widen(explain_box *box, const explain_region *region, int64_t offset, int bytes) {
    const int64_t element = offset / region->element_bytes, last = (offset + bytes - 1) / region->element_bytes;
    const int64_t row = element / region->columns, left = element % region->columns;
    const int64_t right = left + last - element < region->columns ? left + last - element : region->columns - 1;
    if (!box->is_touched) *box = (explain_box){true, element, last, row, row, left, right};
    if (element < box->first) box->first = element;
    if (last > box->last) box->last = last;
    if (row < box->top) box->top = row;
    if (row > box->bottom) box->bottom = row;
    if (left < box->left) box->left = left;
    if (right > box->right) box->right = right;
}

void explain_end_phase(void) {
    const explain_box *boxes = machine.phase.boxes;
    if (boxes[EXPLAIN_A].is_touched || boxes[EXPLAIN_B].is_touched || boxes[EXPLAIN_C].is_touched) {
        explain_walk *walk = &machine.trace->walks[machine.trace->walk_count - 1];
        walk->phases[walk->phase_count < EXPLAIN_MOST_PHASES ? walk->phase_count : EXPLAIN_MOST_PHASES - 1] =
            machine.phase;
        walk->phase_count++;
    }
    machine.phase = (explain_phase){.barriers = machine.phase.barriers + 1};
}

/* ---- Requests ---- */

bool explain_check_bounds(int rank, int site, int region, int64_t offset, int bytes, int flags) {
    const explain_region *about = &machine.trace->regions[region];
    if (offset < 0 || offset + bytes > about->bytes) {
        if (!notes[site].has_strayed) report_stray(rank, site, region, offset, bytes);
        notes[site].has_strayed = true;
        return false;
    }
    explain_fill_pages(region, offset, bytes);
    machine.trace->reads_c |= about->role == EXPLAIN_ADDEND ||
                              (about->role == EXPLAIN_C && (flags & (EXPLAIN_STORE | EXPLAIN_ATOMIC)) != EXPLAIN_STORE);
    if (about->role > EXPLAIN_C) return true;
    if (about->role == EXPLAIN_A && machine.has_just_stored_c) explain_begin_next_tile();
    if (machine.records_phases) widen(&machine.phase.boxes[about->role], about, offset, bytes);
    if (about->role == EXPLAIN_C && flags & EXPLAIN_STORE) {
        widen(&machine.written, about, offset, bytes);
        machine.has_just_stored_c = true;
        machine.has_atomic_c |= (flags & EXPLAIN_ATOMIC) != 0;
    }
    return true;
}

/* Lanes may point into different regions. Those in one space make one request, charged to the first lane's region. */
void explain_count_access(explain_warp_access *access) {
    const explain_region *regions = machine.trace->regions;
    for (unsigned lanes = access->lanes; lanes;) {
        const int first = access->regions[__builtin_ctz(lanes)];
        const int site = explain_find_site(access->key, first, access->bytes, access->flags, access->instruction);
        int64_t offsets[EXPLAIN_WARP];
        for (int lane = 0, rank = access->first_rank; lane < EXPLAIN_WARP; lane++, rank++) {
            offsets[lane] = EXPLAIN_IDLE;
            if (!(lanes >> lane & 1) || regions[access->regions[lane]].space != regions[first].space) continue;
            const int region = access->regions[lane];
            const int64_t offset = access->offsets[lane];
            lanes &= ~(1u << lane);
            offsets[lane] = offset + (machine.memories[region].data - machine.memories[first].data);
            if (offset & (access->bytes - 1) && !notes[site].was_misaligned)
                report_misaligned(rank, site, region, offset);
            access->sites[lane] =
                explain_check_bounds(rank, site, region, offset, access->bytes, access->flags) ? site : -1;
        }
        const bool is_fixed = access->flags & (EXPLAIN_ATOMIC | EXPLAIN_VOLATILE) || machine.launch->counts_as_written;
        if (access->instruction == EXPLAIN_PLAIN && !is_fixed)
            explain_merge_request(site, access->first_rank, access->alignment, offsets);
        else
            explain_add_request(site, access->first_rank, offsets, access->partners);
    }
}
