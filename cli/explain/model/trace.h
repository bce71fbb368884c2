/* All that a run of the kernel found. The machine fills it in a child process, through shared memory, so it survives
 * whatever the kernel does. It holds no pointers. */
#ifndef EXPLAIN_TRACE_H
#define EXPLAIN_TRACE_H

#include "explain/model/launch.h"

enum {
    EXPLAIN_MOST_REGIONS = 96,
    EXPLAIN_MOST_SITES = 16384,
    EXPLAIN_MOST_FAULTS = 256,
    EXPLAIN_MOST_PHASES = 1024,
    EXPLAIN_MOST_WALKS = 3,
    EXPLAIN_MOST_SAMPLES = 32,
    EXPLAIN_CALLERS = 8,
    EXPLAIN_ROUNDS = 16,
    EXPLAIN_POOL_OFFSETS = 8 << 20
};

#define EXPLAIN_IDLE INT64_MIN /* in place of the offset of a lane that takes no part */

/* Return addresses in the kernel's object, innermost first and ended by 0, and the user's line that they come to. In
 * PTX there is only one, which counts instructions. */
typedef struct {
    uint32_t pcs[EXPLAIN_CALLERS];
    int file, line;
} explain_where;

/* A buffer or a shared array. */
typedef struct {
    char name[EXPLAIN_NAME_BYTES];
    int space;
    explain_role role;
    bool is_dynamic;
    bool is_flat;    /* indexed by one number, though it may have rows */
    bool is_untyped; /* PTX declares only bytes */
    int element_bytes;
    int64_t bytes;
    int64_t columns; /* the length of its rows; 0 if that is not known */
} explain_region;

typedef enum {
    EXPLAIN_PLAIN,
    EXPLAIN_LDMATRIX,
    EXPLAIN_STMATRIX,
    EXPLAIN_CP_ASYNC,
    EXPLAIN_WMMA,
    EXPLAIN_TMA, /* these two have no lanes */
    EXPLAIN_WGMMA
} explain_instruction;

/* One load or store of the compiled kernel, reached by one chain of calls, into one region.
 *
 * How far the compiler can merge an access with its neighbours is known only once every warp has made it. So it is
 * reckoned for each width that it may reach, in sites of their own, and explain_site_counts chooses among them. */
typedef struct {
    explain_where where;
    int region, bytes;
    bool is_store;
    explain_instruction instruction;
    int written;        /* the site of the access as it is written, which may be this one */
    int merge_bytes;    /* the widest vector that this reckoning allows */
    int provable_bytes; /* in the site as written: the widest that its addresses allow */
    bool bypasses_l1;
    int row_bytes, element_bytes; /* of the matrix, if the instruction tells them; else 0 */
    uint64_t requests, transactions, ideal;
    int64_t lowest, highest;     /* byte offsets */
    int64_t worst[EXPLAIN_WARP]; /* each lane's byte offset in the request furthest above its ideal */
    int worst_excess;            /* 1 + how far that is */

    /* Round r has each thread's offset in its warp's r-th request, in the first block to make one. For cp.async,
     * as many offsets follow for the other ends of the copies. */
    int round_count, rounds[EXPLAIN_ROUNDS]; /* where each starts in the trace's pool */
} explain_site;

typedef enum {
    EXPLAIN_RACE,
    EXPLAIN_DIVERGENT_BARRIER,
    EXPLAIN_OUT_OF_BOUNDS,
    EXPLAIN_MISALIGNED,
    EXPLAIN_WRONG_RESULT,
    EXPLAIN_ENDLESS_LOOP,
    EXPLAIN_TRAP,
    EXPLAIN_BAD_LAUNCH,
    EXPLAIN_DEADLOCK
} explain_fault_kind;

typedef struct {
    explain_fault_kind kind;
    explain_where where, other;
    bool may_be_unset_variable;
    char message[512]; /* an @ stands for the line of `other` */
} explain_fault;

/* The elements of one buffer that were touched: by index, by row and by column, inclusive. */
typedef struct {
    bool is_touched;
    int64_t first, last, top, bottom, left, right;
} explain_box;

/* What one block touches of A, B and C between two barriers. Phases that touch none of them are left out. */
typedef struct {
    uint64_t barriers; /* passed before it */
    explain_box boxes[3];
} explain_phase;

typedef struct {
    uint64_t block;
    uint64_t phase_count; /* may exceed what `phases` holds; the last slot then has the last phase */
    explain_phase phases[EXPLAIN_MOST_PHASES];
} explain_walk;

typedef struct {
    enum {
        EXPLAIN_RUNNING,
        EXPLAIN_FINISHED,
        EXPLAIN_CUT_SHORT,
        EXPLAIN_STOPPED,
        EXPLAIN_AGAIN, /* the matrices have another layout, which the launch now holds */
        EXPLAIN_REFUSED,
        EXPLAIN_MISUSED
    } state;
    char refusal[512];
    explain_where refused_at;
    enum { EXPLAIN_UNCHECKED, EXPLAIN_PASSED, EXPLAIN_WRONG } product_status;
    char product[448];     /* how far the product was checked; empty without a C */
    bool uses_whole_warps; /* in shuffles or tensor cores, so that it matters which threads form a warp */
    char entry[16384];     /* the kernel's name in PTX */
    bool has_other_launches, has_guessed_shared, reads_c, uses_tf32;
    int64_t static_shared_bytes;
    explain_type types[3]; /* of A, B and C */

    uint64_t block_count;                   /* traced */
    int sample_count;                       /* 0 if that was all of them */
    uint64_t samples[EXPLAIN_MOST_SAMPLES]; /* ranks of clusters */

    int region_count, site_count, fault_count, walk_count;
    explain_region regions[EXPLAIN_MOST_REGIONS];
    explain_fault faults[EXPLAIN_MOST_FAULTS];
    explain_walk walks[EXPLAIN_MOST_WALKS];
    explain_site sites[EXPLAIN_MOST_SITES];
    int pool_count;
    int64_t pool[EXPLAIN_POOL_OFFSETS];
} explain_trace;

/* Whether the site is one of the reckoning that holds for its access. */
static inline bool explain_site_counts(const explain_trace *trace, const explain_site *site) {
    return site->requests && site->merge_bytes == trace->sites[site->written].provable_bytes;
}

#endif
