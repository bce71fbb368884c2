/* A queue's recent plans. Planning takes longer than launching, and programs repeat their shapes. */
#ifndef TM_CUDA_PLAN_CACHE_H
#define TM_CUDA_PLAN_CACHE_H

#include "cuda/plan/plan.h"

enum { TM_CACHED_PLANS = 32, TM_PLAN_KEY_WORDS = 31 };

/* Empty when zeroed. */
typedef struct {
    struct {
        int64_t key[TM_PLAN_KEY_WORDS];
        tm_plan plan;
    } entries[TM_CACHED_PLANS];
    int used, next;
} tm_plan_cache;

/* Gives what tm_make_plan would. */
tilemm_status tm_cached_plan(tm_plan_cache *cache, const tm_job *job, const tm_device_properties *properties,
                             tm_plan *plan);

#endif
