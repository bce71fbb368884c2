/* A queue is a back end, that back end's state, and the caller's options. */
#ifndef TM_QUEUE_H
#define TM_QUEUE_H

#include "job/backend.h"

typedef struct tm_staging tm_staging;

struct tilemm_queue {
    const tm_backend *backend;
    void *state;
    int threads;                 /* 0: tm_default_threads() at each call */
    int64_t scratch_limit_bytes; /* never 0 */
    int64_t staging_limit_bytes; /* 0: what fits */
    tm_staging *staging;         /* made by the first product with a host operand */
};

/* What the NULL queue stands for. */
extern const tilemm_queue tm_null_queue;

static inline const tilemm_queue *tm_queue_or_cpu(const tilemm_queue *queue) { return queue ? queue : &tm_null_queue; }
static inline bool tm_is_cpu(const tilemm_queue *queue) { return !queue || queue->backend == &tm_cpu_backend; }

tilemm_status tm_open_queue(const tm_backend *backend, tm_open_mode mode, int index, void *handle,
                            tilemm_queue **queue);

int tm_queue_threads(const tilemm_queue *queue);

#endif
