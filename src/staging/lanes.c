#include "staging/lanes.h"

#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "staging/pack.h"
#include "staging/staging.h"

/* ---- Keeping lanes and buffers ---- */

static void release_buffer(const tm_staging *staging, tm_memory_kind kind, tm_buffer *buffer) {
    if (buffer->bytes) (void)staging->backend->release(staging->owner, kind, buffer->memory);
    *buffer = (tm_buffer){0};
}

static tilemm_status grow_buffer(const tm_staging *staging, tm_memory_kind kind, int64_t bytes, tm_buffer *buffer) {
    if (buffer->bytes >= bytes) return TILEMM_OK;
    release_buffer(staging, kind, buffer);
    TM_TRY(staging->backend->alloc(staging->owner, kind, (size_t)bytes, &buffer->memory));
    buffer->bytes = bytes;
    return TILEMM_OK;
}

/* Releases the device buffers if, grown to suit `plan`, they would come to more than `limit_bytes`. */
static void make_room(tm_staging *staging, const tm_staging_plan *plan, int64_t limit_bytes) {
    int64_t bytes = 0;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        for (int slot = 0; slot < TM_SLOTS; slot++)
            bytes += tm_max(staging->slots[operand][slot].bytes, plan->slot_bytes[operand][slot]);
    if (bytes <= limit_bytes) return;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        for (int slot = 0; slot < TM_SLOTS; slot++)
            release_buffer(staging, TM_MEMORY_DEVICE, &staging->slots[operand][slot]);
}

void tm_shrink_staging(tm_staging *staging, int64_t kept_bytes) {
    static const tm_staging_plan no_needs;
    make_room(staging, &no_needs, kept_bytes);
}

static tilemm_status open_lanes(tm_staging *staging) {
    for (tm_lane *lane = staging->lanes; lane < staging->lanes + TM_LANES; lane++) {
        void *state = lane->state;
        if (!state) TM_TRY(staging->backend->open(TM_OPEN_SIBLING, -1, staging->owner, &state));
        lane->state = state;
    }
    return TILEMM_OK;
}

tilemm_status tm_reserve_staging(tilemm_queue *queue, const tm_staging_plan *plan, int64_t limit_bytes) {
    if (!queue->staging) queue->staging = calloc(1, sizeof *queue->staging);
    tm_staging *staging = queue->staging;
    if (!staging) return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for staging");
    staging->backend = queue->backend;
    staging->owner = queue->state;
    staging->chunk_bytes = plan->chunk_bytes;
    TM_TRY(open_lanes(staging));
    make_room(staging, plan, limit_bytes);
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        for (int slot = 0; slot < TM_SLOTS; slot++)
            TM_TRY(grow_buffer(staging, TM_MEMORY_DEVICE, plan->slot_bytes[operand][slot],
                               &staging->slots[operand][slot]));
    return grow_buffer(staging, TM_MEMORY_PINNED, TM_LANES * plan->chunk_bytes, &staging->pinned);
}

void tm_release_staging(tilemm_queue *queue) {
    tm_staging *staging = queue->staging;
    if (!staging) return;
    for (tm_lane *lane = staging->lanes; lane < staging->lanes + TM_LANES; lane++) {
        if (lane->is_busy) (void)staging->backend->wait(lane->state);
        if (lane->state) staging->backend->close(lane->state);
    }
    tm_shrink_staging(staging, 0);
    release_buffer(staging, TM_MEMORY_PINNED, &staging->pinned);
    free(staging);
    queue->staging = NULL;
}

/* ---- Transfers ---- */

static char *pinned_chunk(const tm_staging *staging, int lane) {
    return (char *)staging->pinned.memory + lane * staging->chunk_bytes;
}

static tilemm_status wait_for_lane(tm_staging *staging, int lane) {
    if (staging->lanes[lane].is_busy) TM_TRY(staging->backend->wait(staging->lanes[lane].state));
    staging->lanes[lane].is_busy = false;
    return TILEMM_OK;
}

tilemm_status tm_wait_for_lanes(tm_staging *staging) {
    for (int lane = 0; lane < TM_LANES; lane++) TM_TRY(wait_for_lane(staging, lane));
    return TILEMM_OK;
}

static tilemm_status start_copy(tm_staging *staging, int lane, tilemm_direction direction, const tm_mirror *mirror,
                                tm_box chunk, void *device) {
    size_t offset = 0, bytes = (size_t)mirror->device_stride[TM_ELEMENTS];
    for (int axis = 0; axis < TM_AXES; axis++) {
        offset += (size_t)(chunk.start[axis] * mirror->device_stride[axis]);
        bytes += (size_t)((chunk.count[axis] - 1) * mirror->device_stride[axis]);
    }
    void *state = staging->lanes[lane].state, *pinned = pinned_chunk(staging, lane);
    staging->lanes[lane].is_busy = true;
    if (direction == TILEMM_TO_DEVICE)
        return staging->backend->copy(state, direction, device, offset, pinned, 0, bytes);
    return staging->backend->copy(state, direction, pinned, 0, device, offset, bytes);
}

tilemm_status tm_upload(tm_staging *staging, const tm_mirror *mirror, void *device, int threads) {
    const tm_grid chunks = tm_chunks_of(mirror, staging->chunk_bytes);
    for (int64_t index = 0; index < tm_count_boxes(&chunks); index++) {
        const tm_box chunk = tm_nth_box(&chunks, index);
        const int lane = staging->next_lane;
        staging->next_lane = (lane + 1) % TM_LANES;
        TM_TRY(wait_for_lane(staging, lane));
        tm_pack_chunk(mirror, chunk, pinned_chunk(staging, lane), threads);
        /* OpenCL leaves a buffer undefined if two queues change it at once, even in different parts. */
        if (!staging->backend->takes_pointers) TM_TRY(tm_wait_for_lanes(staging));
        TM_TRY(start_copy(staging, lane, TILEMM_TO_DEVICE, mirror, chunk, device));
    }
    return TILEMM_OK;
}

tilemm_status tm_download(tm_staging *staging, const tm_mirror *mirror, void *device, int threads,
                          int64_t *chunks_written) {
    const tm_grid chunks = tm_chunks_of(mirror, staging->chunk_bytes);
    const int64_t count = tm_count_boxes(&chunks);
    int64_t started = 0;
    tm_fault_in(mirror, threads);
    for (*chunks_written = 0; *chunks_written < count; ++*chunks_written) {
        for (; started < tm_min(count, *chunks_written + TM_LANES); started++)
            TM_TRY(start_copy(staging, (int)(started % TM_LANES), TILEMM_TO_HOST, mirror, tm_nth_box(&chunks, started),
                              device));
        const int lane = (int)(*chunks_written % TM_LANES);
        TM_TRY(wait_for_lane(staging, lane));
        tm_unpack_chunk(mirror, tm_nth_box(&chunks, *chunks_written), pinned_chunk(staging, lane), threads);
    }
    return TILEMM_OK;
}
