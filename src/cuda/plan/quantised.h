/* Plans for the quantised jobs that Hopper's kernels take as they are. The front end lowers all others. */
#ifndef TM_CUDA_PLAN_QUANTISED_H
#define TM_CUDA_PLAN_QUANTISED_H

#include "cuda/plan/rules.h"

tm_scale_form tm_scale_form_of(const tm_job *job);

/* Whether the job is one of those, or names one of their kernels. */
bool tm_takes_quantised(const tm_job *job, const tm_device_properties *properties);

/* Why the kernel cannot apply the query's scales, or NULL. */
const char *tm_objection_to_scales(const tm_query *query, const tm_kernel *kernel);

/* The cheapest plan of the forced kernel, or if `forced` is NULL, of any. */
tm_plan tm_search_quantised(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced);

/* Once the plan has its panels. */
void tm_suit_tile_to_scales(const tm_query *query, tm_plan *plan);

/* What it costs on an H100 to move sums to f32, in a large product. */
double tm_slowness_of(const tm_kernel *kernel);

#endif
