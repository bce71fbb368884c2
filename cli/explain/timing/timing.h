/* `--time`: runs the kernel on a GPU, in a race with tilemm and cuBLAS that `tilemm bench`'s core times and checks. */
#ifndef EXPLAIN_TIMING_H
#define EXPLAIN_TIMING_H

#include "bench/peer.h"
#include "explain/source/compile.h"

typedef struct {
    char name[32], note[BENCH_NOTE_BYTES];
    const char *status;
    double seconds, tops, ratio; /* NaN if it did not run; `ratio` is the kernel's speed over this one's */
} explain_time;

typedef struct {
    int count; /* the kernel, tilemm, and the peers; 0 if there was no race */
    explain_time rows[2 + BENCH_MAX_PEERS];
    char device[128];
    bool clears_c, has_passed;
} explain_timing;

/* After the kernel has been traced, which tells its types and layout. If it cannot be timed, this says why. */
void explain_time_kernel(const explain_build *build, const explain_unit *unit, const explain_launch *launch,
                         const explain_trace *trace, explain_port *port, explain_timing *timing);

#endif
