/* The inside of the machine. It lives in a child process that runs one launch and exits, so its state is global and
 * its memory is never freed.
 *
 *     run.c       the process, the faults, and the arguments      blocks.c    which blocks to trace
 *     warps.c     one block: fibres in lockstep, and barriers     memory.c    regions, bounds, and counts
 *     races.c     who last touched each word                      product.c   the data, and the check of C */
#ifndef EXPLAIN_MACHINE_H
#define EXPLAIN_MACHINE_H

#include "explain/machine/fibre.h"
#include "explain/machine/run.h"

enum { EXPLAIN_PATH_STEPS = 128, EXPLAIN_DEEPEST_CALL = 256 };

typedef enum {
    EXPLAIN_AT_NOTHING,
    EXPLAIN_AT_ACCESS,
    EXPLAIN_AT_EXCHANGE,
    EXPLAIN_AT_BARRIER,
    EXPLAIN_AT_END
} explain_stop;

/* One access, as races.c remembers it. Time advances at each barrier and each __syncwarp; 0 is never. */
typedef struct {
    uint32_t time;
    uint16_t thread, site;
} explain_stamp;

typedef struct {
    explain_stamp write, reads[2];
} explain_shadow;

typedef struct {
    uintptr_t caller, last_block;
    uint64_t chain; /* a hash of all the callers so far */
} explain_frame;

typedef struct {
    explain_fibre fibre;
    int rank;
    explain_dim place;
    uintptr_t last_block;

    /* Where it stands, and what it is about to do. */
    explain_stop stop;
    uintptr_t pc, address;
    int bytes, flags, region, site;
    unsigned mask;
    uint64_t value;

    /* A store that races with another unless it turns out to leave the memory as it was. */
    struct {
        int stops_left, bytes, site;
        uintptr_t address;
        explain_stamp other;
        char before[16];
    } suspect;

    /* The calls and backward jumps since its last stop, then that stop. See warps.c. */
    int depth, path_next, path_length;
    uint64_t path_hash, path[EXPLAIN_PATH_STEPS + 1];
    explain_frame frames[EXPLAIN_DEEPEST_CALL];
} explain_thread;

typedef struct {
    char *data;
    explain_shadow *shadow;
    int shadow_shift; /* each shadow covers 1 << shadow_shift bytes */
    explain_type type;
    const void *tag;
    const char *signature;
} explain_memory;

typedef struct {
    const explain_launch *launch;
    explain_trace *trace;
    uintptr_t object_start;
    explain_memory memories[EXPLAIN_MOST_REGIONS];
    int matrices[3]; /* the regions of A, B and C, or -1 */

    void (*kernel)(void *);
    void *arguments;
    explain_thread *current; /* NULL outside the kernel */
    uint64_t block;
    uint64_t work;             /* so far, in units of about 5 ns; counted, so that every run traces the same blocks */
    uint64_t work_at_new_word; /* when a word of global memory was last touched for the first time */
    bool is_fenced, has_atomic_c;
    bool records_phases;
    explain_phase phase;
    explain_box written; /* of C, by this block */
    int unset_read;      /* 1 + the first site to read shared memory that nothing had written */
} explain_machine;

extern explain_machine machine;

/* run.c */
explain_where explain_where_is(const explain_thread *thread, uintptr_t pc);
__attribute__((format(printf, 4, 5))) void explain_add_fault(explain_fault_kind kind, explain_where where,
                                                             const explain_where *other, const char *format, ...);
__attribute__((noreturn)) void explain_cut_short(void);  /* a block that is too long to trace */
__attribute__((noreturn)) void explain_stop_early(void); /* after a fault that the kernel cannot go on from */
__attribute__((noreturn, format(printf, 1, 2))) void explain_refuse(const char *format, ...);
void *explain_reserve(size_t bytes); /* zeroed as it is touched */

typedef struct {
    char text[128];
} explain_words;
explain_words explain_thread_words(int rank);                      /* "thread (3,1) of block (0,2)" */
explain_words explain_element_words(int index, uintptr_t address); /* "tile[3][1]", in region `index` */

/* blocks.c */
void explain_run_grid(void (*kernel)(void *), void *arguments);

/* warps.c */
void explain_connect_warps(explain_port *port);
void explain_run_block(uint64_t block);

/* memory.c */
void explain_connect_memory(explain_port *port);
int explain_add_region(explain_region region);
void explain_clear_shared(void);
/* Counts one instruction of the `lanes` of `warp`, and sets each one's `site`: -1 for an access out of bounds. */
void explain_count_request(explain_thread *warp, unsigned lanes);
void explain_end_phase(void);

/* races.c */
void explain_start_block_time(void);
void explain_order_block(void);
void explain_order_lanes(int warp, unsigned lanes);
void explain_check_race(explain_thread *thread);
void explain_settle_suspect(explain_thread *thread);

/* product.c */
void explain_store_number(void *to, explain_type type, double real, int64_t integer);
void explain_fill(int index);
/* `written` has each traced block's box, if the blocks are a sample. */
void explain_check_product(const explain_box *written);

#endif
