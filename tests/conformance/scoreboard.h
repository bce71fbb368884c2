/* What outlives a worker process: the tallies, the finished cases, and what each thread is doing. */
#ifndef SCOREBOARD_H
#define SCOREBOARD_H

#include <stdatomic.h>

#include "cases.h"

enum { MAX_KERNELS = 1024, MAX_CASES = 1 << 22, MAX_JOBS = 64, LINE_BYTES = 768 };
enum { EXIT_SKIPPED = 77, EXIT_FAULT = 70 };

typedef struct {
    const char *device, *kernel_glob, *type_name, *case_glob;
    effort level;
    int jobs, random_count;
    uint64_t seed;
    double watchdog_seconds, time_limit_seconds; /* 0: none */
    bool in_process, verbose;
} options;

typedef struct {
    char name[64];
    atomic_int passed, refused, failed;
    atomic_bool stopped; /* it faulted or hung, and runs no more */
    int failures_shown;
    char failed_cases[160];
} kernel_score;

typedef struct {
    _Atomic double call_started; /* 0 outside a call */
    int kernel;
    char problem[LINE_BYTES];
} thread_state;

typedef struct {
    tilemm_device_info device;
    kernel_score kernels[MAX_KERNELS]; /* the last in use is the unforced choice */
    int kernel_count, case_count;
    bool one_call_at_a_time; /* so that a fault has one suspect */
    double started;
    _Atomic double last_progress;
    char fault[256];
    thread_state threads[MAX_JOBS];
    bool case_done[MAX_CASES];
} scoreboard;

double seconds_now(void);

/* Shared with child processes. */
scoreboard *new_scoreboard(void);

/* Prints the first failure in each of a kernel's first three failing families, and counts all. */
void record_failure(scoreboard *board, int kernel, const char *problem, const char *reason);

/* Gives the exit status. */
int print_summary(const scoreboard *board, const options *given);

#endif
