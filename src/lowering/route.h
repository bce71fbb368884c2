/* Hands a canonical job, or a panel of one, to its back end: as it is if the back end takes it, and else *lowered* to
 * simpler jobs, which come back here. Its operands are in the queue's memory. */
#ifndef TM_ROUTE_H
#define TM_ROUTE_H

#include "job/queue.h"

tilemm_status tm_route_gemm(const tilemm_queue *queue, const tm_job *job);
tilemm_status tm_route_describe(const tilemm_queue *queue, const tm_job *job, tilemm_plan_info *info);

#endif
