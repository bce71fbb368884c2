/* The inside of the source engine.
 *
 *     start.c    loads the kernel, and turns its crashes into faults     warps.c   one block: lockstep and barriers
 *     arrays.c   shared and private arrays, and accesses outside them    fibre.c   the switch between stacks */
#ifndef EXPLAIN_THREADS_H
#define EXPLAIN_THREADS_H

#include "explain/fibres/fibre.h"
#include "explain/machine/machine.h"

enum { EXPLAIN_PATH_STEPS = 128, EXPLAIN_DEEPEST_CALL = 256 };

typedef enum {
    EXPLAIN_AT_NOTHING,
    EXPLAIN_AT_ACCESS,
    EXPLAIN_AT_EXCHANGE,
    EXPLAIN_AT_BARRIER,
    EXPLAIN_AT_END
} explain_stop;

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
    int bytes, flags, site;
    unsigned mask;
    uint64_t value;
    explain_suspect suspect;

    /* The calls and backward jumps since its last stop, then that stop. See warps.c. */
    int depth, path_next, path_length;
    uint64_t path_hash, path[EXPLAIN_PATH_STEPS + 1];
    explain_frame frames[EXPLAIN_DEEPEST_CALL];
} explain_thread;

extern explain_thread *explain_current; /* NULL outside the kernel */
extern uintptr_t explain_object_start;

/* start.c */
explain_where explain_where_is(const explain_thread *thread, uintptr_t pc);

/* warps.c */
void explain_connect_warps(explain_port *port);

/* arrays.c */
void explain_connect_arrays(explain_port *port);
void explain_check_private(const explain_thread *thread);
void explain_let_stray(uintptr_t address);

#endif
