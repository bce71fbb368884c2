/* A last wave of tiles that is thin, or a last row of them that is nearly empty, takes as long as a full one. So D may
 * be cut in two pieces: a head of full waves, and a tail that has a plan of its own, with smaller tiles or split-K. */
#ifndef TM_CUDA_TAIL_H
#define TM_CUDA_TAIL_H

#include "cuda/plan/plan.h"

/* If two pieces beat the plan, sets its `head` and its `seconds`, and returns true. */
bool tm_consider_tail(const tm_query *query, const tm_device_properties *properties, tm_plan *plan);

/* The head or the tail, as a whole job that is not cut again. */
tm_job tm_piece_of(const tm_job *job, tm_extent head, bool is_tail);

#endif
