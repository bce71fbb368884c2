/* Memory that grows as needed and serves case after case, because allocating is slow on a GPU. */
#ifndef ARENA_H
#define ARENA_H

#include <stdbool.h>

#include "tilemm.h"

typedef struct {
    char *memory;
    size_t capacity;
} arena;

/* `bytes` of host memory that end at an unmapped page. Ends the program if there is none. */
char *reserve_host(arena *host, size_t bytes);
void release_host(arena *host);

/* With `exact` the allocation ends after `bytes`, so that a memory checker sees any read past them. */
tilemm_status reserve_device(tilemm_queue *queue, arena *device, size_t bytes, bool exact);

#endif
