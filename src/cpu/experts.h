/* The CPU's steps around the grouped products of a mixture of experts. */
#ifndef TM_CPU_EXPERTS_H
#define TM_CPU_EXPERTS_H

#include "tilemm.h"

tilemm_status tm_cpu_sort_choices(void *state, const tilemm_sorting *call);
tilemm_status tm_cpu_gather_sum(void *state, const tilemm_gathering *call, int threads);

#endif
