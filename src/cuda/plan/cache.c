/* Entries lie in the order of their making, behind a hash table with linear probing that is at most half full. */
#include "cuda/plan/cache.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"

enum { SLOT_BITS = 16, SLOTS = 1 << SLOT_BITS };
static_assert(2 * TM_CACHED_PLANS <= SLOTS && TM_CACHED_PLANS <= UINT16_MAX, "the table's size");

typedef struct {
    tm_query query;
    int32_t multiprocessors, most_cluster_blocks;
} cache_key;

struct tm_plan_cache {
    pthread_mutex_t lock;
    int used;
    uint16_t slots[SLOTS]; /* an entry's number, plus 1 */
    struct {
        cache_key key;
        tm_plan plan;
    } entries[TM_CACHED_PLANS];
};

tm_plan_cache *tm_new_plan_cache(void) {
    tm_plan_cache *cache = calloc(1, sizeof *cache);
    if (cache) pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

static uint32_t hash_of(const cache_key *key) {
    uint64_t words[sizeof *key / 8], hash = 0;
    memcpy(words, key, sizeof words);
    for (int i = 0; i < TM_COUNT(words); i++) hash = (hash + words[i]) * UINT64_C(0x9E3779B97F4A7C15) + (hash >> 32);
    return (uint32_t)(hash >> (64 - SLOT_BITS));
}

/* The key's slot, or the empty one where it belongs. */
static uint16_t *slot_of(tm_plan_cache *cache, const cache_key *key, uint32_t hash) {
    while (cache->slots[hash] && memcmp(&cache->entries[cache->slots[hash] - 1].key, key, sizeof *key) != 0)
        hash = (hash + 1) % SLOTS;
    return &cache->slots[hash];
}

static void remember(tm_plan_cache *cache, const cache_key *key, uint32_t hash, const tm_plan *plan) {
    if (cache->used == TM_CACHED_PLANS) {
        memset(cache->slots, 0, sizeof cache->slots);
        cache->used = 0;
    }
    cache->entries[cache->used].key = *key;
    cache->entries[cache->used].plan = *plan;
    *slot_of(cache, key, hash) = (uint16_t)(cache->used + 1);
    cache->used++;
}

tilemm_status tm_cached_plan(tm_plan_cache *cache, const tm_query *query, const tm_device_properties *properties,
                             tm_plan *plan) {
    const cache_key key = {*query, properties->multiprocessors, properties->most_cluster_blocks};
    const uint32_t hash = hash_of(&key);
    pthread_mutex_lock(&cache->lock);
    const int number = *slot_of(cache, &key, hash);
    if (number) *plan = cache->entries[number - 1].plan;
    pthread_mutex_unlock(&cache->lock);
    if (number) return TILEMM_OK;

    TM_TRY(tm_choose_plan(query, properties, plan));
    pthread_mutex_lock(&cache->lock);
    remember(cache, &key, hash, plan);
    pthread_mutex_unlock(&cache->lock);
    return TILEMM_OK;
}
