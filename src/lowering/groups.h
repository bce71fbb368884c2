/* Where the host can read the ends, each group is a job of its own. These take a whole job on the CPU. */
#ifndef TM_LOWERING_GROUPS_H
#define TM_LOWERING_GROUPS_H

#include "job/queue.h"

/* The ends have been checked. */
tilemm_status tm_run_groups(const tilemm_queue *queue, const tm_job *job);

/* Describes a group of the mean size, and does not read the ends. */
tilemm_status tm_describe_groups(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info);

#endif
