#ifndef TM_PLAIN_H
#define TM_PLAIN_H

#include "job/job.h"

/* For operands that the CPU can address. If this is true, the problem passes every check and has work to do; `job` is
 * then canonical, and lacks only the queue's options. If it is false, nothing is known. */
bool tm_read_plain_problem(const tilemm_problem *problem, tm_job *job);

#endif
