/* Runs a quantised job that its back end has no kernel for, as a plain product between two passes over memory. */
#ifndef TM_LOWERING_QUANTISED_H
#define TM_LOWERING_QUANTISED_H

#include "lowering/panels.h"

/* Refuses a quantised job, as it was read, that the queue cannot do. */
tilemm_status tm_check_quantised(const tilemm_queue *queue, const tm_job *job, bool needs_data);

extern const tm_lowering_method tm_dequantising;

#endif
