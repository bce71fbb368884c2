/* Finds the cheapest plan. The panels of what it gives are not yet set. */
#ifndef TM_CUDA_SEARCH_H
#define TM_CUDA_SEARCH_H

#include "cuda/plan/rules.h"

/* Among all kernels, in a few microseconds. k is not 0. */
tm_plan tm_search(const tm_query *query, const tm_device_properties *properties);

typedef struct {
    void (*see)(void *context, const tm_plan *plan);
    void *context;
} tm_witness;

/* Among all plausible plans of one kernel, against which there is no objection. A witness is shown each, priced. */
tm_plan tm_search_kernel(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced,
                         const tm_witness *witness);

#endif
