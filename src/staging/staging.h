/* Products on a GPU whose operands, or some of them, are in host memory. */
#ifndef TM_STAGING_H
#define TM_STAGING_H

#include "job/queue.h"

/* Runs a canonical job, and waits for it. */
tilemm_status tm_run_staged(tilemm_queue *queue, const tm_job *job, bool finish_on_cpu);

tilemm_status tm_describe_staged(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info);

/* Gives back the streams and buffers that the queue keeps between such products. */
void tm_release_staging(tilemm_queue *queue);

#endif
