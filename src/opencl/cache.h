/* Built programs on disk. The cache only ever saves time: whatever goes wrong with it is a miss. */
#ifndef TM_OPENCL_CACHE_H
#define TM_OPENCL_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Chains: pass one result as the next `hash`, starting from 0. */
uint64_t tm_cl_hash(uint64_t hash, const void *data, size_t bytes);

/* What was stored under exactly `key`, for the caller to free; or NULL. */
void *tm_cl_cache_load(const char *key, size_t *bytes);

void tm_cl_cache_store(const char *key, const void *data, size_t bytes);

/* Whether a store could succeed. Makes the folder. */
bool tm_cl_cache_is_writable(void);

#endif
