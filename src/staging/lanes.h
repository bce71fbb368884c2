/* What a queue keeps for host operands, and the transfers that use it. A lane is a sibling queue with one chunk of
 * pinned memory: the host fills or empties one lane's chunk while the others' cross the bus. */
#ifndef TM_STAGING_LANES_H
#define TM_STAGING_LANES_H

#include "job/queue.h"
#include "staging/plan.h"

enum { TM_LANES = 4 };

typedef struct {
    void *memory;
    int64_t bytes;
} tm_buffer;

typedef struct {
    void *state;
    bool is_busy;
} tm_lane;

struct tm_staging {
    const tm_backend *backend;
    void *owner; /* the state of the queue, which runs the products */
    tm_lane lanes[TM_LANES];
    int next_lane;
    tm_buffer pinned;
    int64_t chunk_bytes;
    tm_buffer slots[TM_OPERANDS][TM_SLOTS];
};

/* Gets every lane and buffer that the plan needs, and keeps no more than `limit_bytes` on the device. */
tilemm_status tm_reserve_staging(tilemm_queue *queue, const tm_staging_plan *plan, int64_t limit_bytes);

/* Gives the device buffers back, if they come to more than `kept_bytes`. */
void tm_shrink_staging(tm_staging *staging, int64_t kept_bytes);

/* Returns once the host operand has been read. Its copy is complete after tm_wait_for_lanes. */
tilemm_status tm_upload(tm_staging *staging, const tm_mirror *mirror, void *device, int threads);

tilemm_status tm_wait_for_lanes(tm_staging *staging);

/* Writes the host operand chunk by chunk, in order. After a failure, exactly `chunks_written` of them have changed. */
tilemm_status tm_download(tm_staging *staging, const tm_mirror *mirror, void *device, int threads,
                          int64_t *chunks_written);

#endif
