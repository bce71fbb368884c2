/* Products whose matrices are reached through arrays of pointers, or whose alpha or beta lies in the queue's memory. */
#ifndef TM_INDIRECT_H
#define TM_INDIRECT_H

#include "job/job.h"

/* For a job as it was read, and not empty. `flags` are its problem's. */
tilemm_status tm_run_indirect(tilemm_queue *queue, const tm_job *job, uint32_t flags);

/* The product at the heart of such a job, for describing it. */
void tm_make_direct(tm_job *job);

/* The back end's `combine`, along D's rows or columns, whichever are dense. */
tilemm_status tm_run_combine(tilemm_queue *queue, tm_job job);

#endif
