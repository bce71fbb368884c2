/* A plan in words. A kernel's name, with endings such as /split=4, forces a plan; and each plan has such a name. */
#ifndef TM_CUDA_NAMES_H
#define TM_CUDA_NAMES_H

#include "cuda/plan/rules.h"

tilemm_status tm_read_forcing(const char *name, tm_forcing *forced);

/* Writes the name that forces this plan. */
void tm_name_plan(const tm_plan *plan, char *name, size_t size);

void tm_describe_plan(const tm_job *job, const tm_plan *plan, tilemm_plan_info *info);

#endif
