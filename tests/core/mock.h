/* A GPU back end that runs on the host, holds the core to the rules of backend.h and job.h, and fails on demand.
 * A broken rule ends the program. */
#ifndef TEST_MOCK_H
#define TEST_MOCK_H

#include "job/backend.h"

typedef struct {
    /* Late work runs only when its queue is waited for, and the rest at once, which shows a missing wait either way. */
    bool copies_are_late, products_are_late;
    bool is_capturing;
    int64_t device_capacity_bytes, pinned_capacity_bytes; /* 0: ample */
    int64_t scratch_per_row_bytes;                        /* a product needs this much free memory for each row */
    int64_t failing_call;                                 /* counted from 1; 0: none */
    tilemm_status failure;
    bool stays_failed;

    int64_t calls, waits, allocations, products, bytes_sent;
    int64_t open_queues, device_bytes, pinned_bytes, most_device_bytes;
    tm_job last_job;
} mock_device;

extern mock_device mock;

/* With `takes_pointers` it is like CUDA; without, device memory is reached through handles, as in OpenCL.
 * Its one kernel, "even", refuses an odd m when forced. */
tilemm_queue *mock_open(bool takes_pointers);

/* The bytes behind device memory. */
char *mock_contents(const tilemm_queue *queue, void *memory);

#endif
