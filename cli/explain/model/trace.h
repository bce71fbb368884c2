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
    EXPLAIN_CALLERS = 8
};

#define EXPLAIN_IDLE INT64_MIN /* in place of the offset of a lane that takes no part */

/* Return addresses in the kernel's object, innermost first and ended by 0, and the user's line that they come to. */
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
    int element_bytes;
    int64_t bytes;
    int64_t columns; /* the last dimension; 0 if there is only one */
} explain_region;

/* One load or store of the compiled kernel, reached by one chain of calls, into one region. */
typedef struct {
    explain_where where;
    int region, bytes;
    bool is_store;
    uint64_t requests, transactions, ideal;
    int64_t worst[EXPLAIN_WARP];         /* each lane's byte offset in the request furthest above its ideal */
    int64_t first[EXPLAIN_MOST_THREADS]; /* each thread's in its warp's first request, in the first block to make one */
} explain_site;

typedef enum {
    EXPLAIN_RACE,
    EXPLAIN_DIVERGENT_BARRIER,
    EXPLAIN_OUT_OF_BOUNDS,
    EXPLAIN_MISALIGNED,
    EXPLAIN_WRONG_RESULT,
    EXPLAIN_ENDLESS_LOOP,
    EXPLAIN_TRAP
} explain_fault_kind;

typedef struct {
    explain_fault_kind kind;
    explain_where where, other;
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
        EXPLAIN_REFUSED,
        EXPLAIN_MISUSED
    } state;
    char refusal[512];
    enum { EXPLAIN_UNCHECKED, EXPLAIN_PASSED, EXPLAIN_WRONG } product_status;
    char product[256]; /* how far the product was checked; empty without a C */

    uint64_t block_count; /* traced */
    int sample_count;     /* 0 if that was all of them */
    uint64_t samples[EXPLAIN_MOST_SAMPLES];

    int region_count, site_count, fault_count, walk_count;
    explain_region regions[EXPLAIN_MOST_REGIONS];
    explain_fault faults[EXPLAIN_MOST_FAULTS];
    explain_walk walks[EXPLAIN_MOST_WALKS];
    explain_site sites[EXPLAIN_MOST_SITES];
} explain_trace;

#endif
