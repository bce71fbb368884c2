/* The model of a GPU that both engines (../fibres/ and ../ptx/) report to. It lives in a child process that runs one
 * launch and exits, so its state is global and its memory is never freed.
 *
 *     process.c    the process, and faults            arguments.c  binds --args
 *     blocks.c     the launch's limits; which blocks to trace
 *     memory.c     regions                            requests.c   sites, bounds and counts
 *     merges.c     accesses that become one vector    races.c      who last touched each word, and in what order
 *     data.c       the operands                       product.c    the check of C
 *     coverage.c   what a sample leaves unwritten     diagnosis.c  which terms a wrong sum lacks */
#ifndef EXPLAIN_MACHINE_H
#define EXPLAIN_MACHINE_H

#include <signal.h>

#include "explain/model/trace.h"

/* A thread's rank counts through its whole cluster, each block starting at a multiple of the warp size. */
enum { EXPLAIN_RANK_BITS = 13, EXPLAIN_MOST_RANKS = 1 << EXPLAIN_RANK_BITS, EXPLAIN_MOST_MBARRIERS = 512 };

/* Repeats a statement with `lane` set to each bit of `lanes` in turn. */
#define EACH_LANE(lanes)                                                                                               \
    for (unsigned rest = (lanes), lane = 0; rest && (lane = (unsigned)__builtin_ctz(rest), true); rest &= rest - 1)

/* Who makes an access: a thread, one of a warp's queues of asynchronous work, or TMA on behalf of an mbarrier. */
typedef enum {
    EXPLAIN_BY_THREAD,
    EXPLAIN_BY_COPY,
    EXPLAIN_BY_WGMMA,
    EXPLAIN_BY_BULK_STORE,
    EXPLAIN_BY_MBARRIER
} explain_agency;

/* One access, as races.c remembers it. Time 0 is never. */
typedef struct {
    uint32_t time;
    uint16_t actor; /* an agency, above the thread's rank or the mbarrier's number */
    uint16_t site;
} explain_stamp;

typedef struct {
    explain_stamp write, reads[2];
} explain_shadow;

typedef struct {
    char *data;
    int64_t stride; /* from one block's copy of a shared array to the next block's */
    explain_shadow *shadow;
    int shadow_shift; /* each shadow covers 1 << shadow_shift bytes */
    bool is_touched;
    bool *is_filled; /* of each page of a matrix; see explain_fill_pages */
    explain_type type;
} explain_memory;

typedef struct {
    explain_launch *launch;
    explain_trace *trace;
    explain_memory memories[EXPLAIN_MOST_REGIONS];
    int matrices[4]; /* the region of each role up to the addend, or -1 */

    /* From the engine. */
    explain_where (*locate)(void); /* of the instruction that is running */
    void (*run_cluster)(void);

    uint64_t cluster;
    int block_ranks;           /* the threads of a block, rounded up to whole warps */
    uint64_t work;             /* so far, in units of about 5 ns; counted, so that every run traces the same blocks */
    uint64_t work_at_new_word; /* when a word of global memory was last touched for the first time */
    uint64_t watch_from;       /* past this much work, explain_watch_loop must be told of each backward jump */
    uint32_t proxy_fence_time; /* of the latest fence.proxy.async, by any thread */
    bool is_fenced, has_atomic_c, has_just_stored_c;
    bool may_use_unset_variable;
    bool records_phases;
    explain_phase phase;
    explain_box written;                       /* of C, by this cluster */
    explain_box sampled[EXPLAIN_MOST_SAMPLES]; /* the same, of each cluster of a sample */
    int unset_read;                            /* 1 + the first site to read shared memory that nothing had written */
    int stale_read;                            /* 1 + the first to read a word again after a barrier, unchanged */
    int64_t stale_offset;
} explain_machine;

extern explain_machine machine;
extern explain_port explain_the_port;

/* ---- process.c ---- */

/* Calls `engine` in a child process, and again if the layout turns out to be another. `launch` and `trace` are memory
 * that stays shared across a fork, `signals` is the child's mask, and `paths` are the user's files. A kernel with
 * faults is still CLI_DONE. */
int explain_run(explain_launch *launch, explain_trace *trace, const sigset_t *signals, char *const *paths,
                void (*engine)(const void *), const void *program);

/* Loads an object, and returns its explain_start. */
typedef void explain_starter(void);
explain_starter *explain_load(const char *object);

__attribute__((format(printf, 4, 5))) void explain_add_fault(explain_fault_kind kind, explain_where where,
                                                             const explain_where *other, const char *format, ...);
__attribute__((noreturn)) void explain_stop_early(void); /* after a fault that the kernel cannot go on from */
__attribute__((noreturn, format(printf, 1, 2))) void explain_refuse(const char *format, ...);
#define explain_misuse(...) (machine.trace->state = EXPLAIN_MISUSED, explain_refuse(__VA_ARGS__))
void *explain_reserve(size_t bytes);          /* zeroed as it is touched */
explain_words explain_thread_words(int rank); /* "thread (3,1) of block (0,2)" */

/* ---- arguments.c ---- */

void explain_bind(int index, explain_type type, void *value);

/* ---- blocks.c ---- */

/* Each ends the run with a fault if a GPU would refuse the launch. */
void explain_bound_block(unsigned most_threads, explain_dim required);
void explain_check_shared(void);
void explain_set_geometry(explain_geometry geometry);

void explain_run_grid(void);

/* A block that makes tile after tile of C is cut short once it has taken a sample's time, if all is right so far. */
void explain_begin_next_tile(void);

/* Ends a run that has gone on too long. Of the loops that still turn, the one with the highest `order` is blamed. */
void explain_watch_loop(int rank, uint64_t order);

/* ---- memory.c ---- */

void explain_open_memory(void);
int explain_add_region(explain_region region);
void explain_clear_shared(void);
explain_words explain_element_words(int region, int64_t offset); /* "tile[3][1]" */

/* Each region lies in the middle of a slot of the arena. One more slot, the last, is the engine's own. */
extern int explain_slot_shift;
static inline uintptr_t explain_slot_of(uintptr_t address) {
    return (address - explain_the_port.arena) >> explain_slot_shift;
}
bool explain_open_pages(uintptr_t address, size_t bytes);

/* ---- requests.c ---- */

/* One instruction of one warp. */
typedef struct {
    uint64_t key; /* of the instruction, and of the calls that led to it */
    explain_instruction instruction;
    int first_rank, bytes, flags;
    int alignment; /* the most that the compiler can know of it; merging stops there */
    unsigned lanes;
    int regions[EXPLAIN_WARP];
    int64_t offsets[EXPLAIN_WARP]; /* in each lane's region */
    const int64_t *partners;       /* as in explain_request */
    int sites[EXPLAIN_WARP];       /* comes back; -1 for an access out of bounds */
} explain_warp_access;

void explain_count_access(explain_warp_access *access);

int explain_find_site(uint64_t key, int region, int bytes, int flags, explain_instruction instruction);
int explain_merged_site(int written, int bytes, int merge_bytes);
void explain_add_request(int site, int first_rank, const int64_t *offsets, const int64_t *partners);

/* Bytes that TMA or wgmma moves without conflicts. All the runs up to explain_end_runs make one request of their site.
 */
void explain_add_run(int site, int64_t offset, int bytes);
void explain_end_runs(void);

/* Checks that bytes lie within their region, and notes them in the block's tiles. */
bool explain_check_bounds(int rank, int site, int region, int64_t offset, int bytes, int flags);
void explain_end_phase(void);

/* ---- merges.c ---- */

/* In place of explain_add_request. The requests wait for neighbours until explain_end_merging. */
void explain_merge_request(int site, int first_rank, int alignment, const int64_t *offsets);
void explain_end_merging(void);

/* ---- races.c ---- */

/* For each warp, queue and mbarrier: the time before which its accesses are known to be over. */
typedef uint32_t *explain_clock;
explain_clock explain_new_clock(void);
void explain_join(explain_clock into, const uint32_t *from);

void explain_start_time(void);                        /* of a cluster */
void explain_release(explain_clock into, int warp);   /* all that the warp has done or waited for */
void explain_acquire(int warp, const uint32_t *from); /* the other half of a barrier */
void explain_order_lanes(int warp, unsigned lanes);   /* __syncwarp */
uint32_t explain_mark_time(void);                     /* later than every access so far */
void explain_retire(explain_clock into, explain_agency agency, int index, uint32_t time); /* a queue's work till then */
explain_clock explain_clock_of(int warp);

/* A store that races with another unless it turns out to leave the memory as it was. */
typedef struct {
    int stops_left, bytes, rank, site, region;
    int64_t offset;
    explain_stamp other;
    char before[16];
} explain_suspect;

typedef struct {
    int rank, site, region, bytes, flags;
    int64_t offset; /* past the region's stride for other blocks of a cluster */
    explain_agency agency;
    int mbarrier;
    explain_suspect *suspect; /* for an engine that announces a store before it knows the value */
} explain_touch;

void explain_check_race(const explain_touch *touch);
void explain_settle_suspect(explain_suspect *suspect);
explain_stamp explain_writer_of(int region, int64_t offset);

/* ---- data.c ---- */

/* Every element is a small whole number of units. */
double explain_unit_of(explain_role role);
int explain_units_at(explain_role role, int64_t index);

/* A sample touches little of a large matrix, so the PTX engine, which sees every access, fills those a page at a time.
 */
enum { EXPLAIN_PAGE_BYTES = 4096 };
void explain_fill_buffers(void);
void explain_fill_pages(int region, int64_t offset, int64_t bytes);

/* The least precision among the types of A, B and C, and at most f32's. */
int explain_least_precision(void);

/* A row of A or a column of B, if the matrices lie as the bits of `by_columns` say. */
const int8_t *explain_line_of(explain_role role, int64_t index, unsigned by_columns);

/* ---- product.c ---- */

/* Whether what has been written of C shows another layout, which the launch then holds, with rows of other lengths. */
bool explain_finds_other_layout(void);
bool explain_is_right_so_far(void);
void explain_check_product(void);

/* ---- coverage.c ---- */

/* An element of C that no block writes, to judge by the sample, or -1. */
int64_t explain_infer_gap(bool *is_regular);

/* ---- diagnosis.c ---- */

typedef struct {
    const int8_t *row, *column;
    int64_t excess; /* over the right sum, in units */
} explain_wrong_sum;

/* Says which terms all these sums lack or repeat; or nothing. `*is_stale` is set if some came from an earlier tile. */
explain_words explain_diagnose(const explain_wrong_sum *sums, int count, bool *is_stale);

#endif
