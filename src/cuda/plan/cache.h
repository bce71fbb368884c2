/* The plans that a device has made. Programs repeat their shapes, on any queue and from any thread. */
#ifndef TM_CUDA_PLAN_CACHE_H
#define TM_CUDA_PLAN_CACHE_H

#include "cuda/plan/plan.h"

/* A full cache starts afresh. It takes memory as it fills, up to 7 MB. */
enum { TM_CACHED_PLANS = 32768 };

typedef struct tm_plan_cache tm_plan_cache;

/* NULL if memory runs out. `free` ends it. */
tm_plan_cache *tm_new_plan_cache(void);

/* Gives what tm_choose_plan would. The properties are those of the cache's device, or of a part of it. */
tilemm_status tm_cached_plan(tm_plan_cache *cache, const tm_query *query, const tm_device_properties *properties,
                             tm_plan *plan);

#endif
