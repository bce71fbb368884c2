/* How much of the machine this process may use: what its affinity, its container or job, and its variables allow. */
#ifndef TM_LIMITS_H
#define TM_LIMITS_H

#include <sched.h>
#include <stdint.h>

typedef struct {
    cpu_set_t sets[8]; /* the kernel refuses a mask that is narrower than its own */
} tm_processors;

/* The processors of the whole process, which are more than the caller's if that thread is pinned. */
tm_processors tm_allowed_processors(void);

/* TILEMM_NUM_THREADS if it is set. Otherwise the least of the allowed processors, the CPU quota, and what the variables
 * of OpenMP and of the usual BLAS libraries ask for. At least 1. */
int64_t tm_thread_limit(void);

/* The machine's memory, or the limit of the container or job if that is less. Read once. */
uint64_t tm_memory_limit_bytes(void);

#endif
