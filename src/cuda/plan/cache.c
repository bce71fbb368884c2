#include "cuda/plan/cache.h"

#include "base/arithmetic.h"

/* All that a plan may depend on: everything but the addresses, beyond their alignment, and the scalars' values. */
static void write_key(const tm_job *job, int64_t *key) {
    enum { MATRICES = 5 };
    const tilemm_matrix *const matrices[MATRICES] = {&job->a, &job->b, &job->d, &job->c, &job->bias};
    const int64_t words[] = {job->m,
                             job->n,
                             job->k,
                             job->batch,
                             job->whole_m,
                             job->whole_n,
                             job->whole_batch,
                             (int64_t)(job->workspace ? job->workspace_bytes : job->scratch_limit_bytes),
                             job->accuracy,
                             job->activation,
                             job->batch_invariant + 2 * (job->alpha.imag != 0)};
    static_assert(TM_COUNT(words) + 4 * MATRICES == TM_PLAN_KEY_WORDS, "the key's length");
    memcpy(key, words, sizeof words);
    key += TM_COUNT(words);
    for (int i = 0; i < MATRICES; i++) {
        *key++ = matrices[i]->row_stride;
        *key++ = matrices[i]->col_stride;
        *key++ = matrices[i]->batch_stride;
        *key++ = (int64_t)((uintptr_t)matrices[i]->data % 16) + (int64_t)matrices[i]->type * 16;
    }
}

tilemm_status tm_cached_plan(tm_plan_cache *cache, const tm_job *job, const tm_device_properties *properties,
                             tm_plan *plan) {
    int64_t key[TM_PLAN_KEY_WORDS];
    if (job->kernel) return tm_make_plan(job, properties, plan);
    write_key(job, key);
    for (int i = 0; i < cache->used; i++) {
        if (cache->entries[i].key[0] != key[0] || memcmp(cache->entries[i].key, key, sizeof key) != 0) continue;
        *plan = cache->entries[i].plan;
        return TILEMM_OK;
    }
    const tilemm_status status = tm_make_plan(job, properties, plan);
    if (status != TILEMM_OK) return status;
    memcpy(cache->entries[cache->next].key, key, sizeof key);
    cache->entries[cache->next].plan = *plan;
    cache->next = (cache->next + 1) % TM_CACHED_PLANS;
    if (cache->used < TM_CACHED_PLANS) cache->used++;
    return TILEMM_OK;
}
