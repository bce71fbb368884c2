#include "cuda/runtime/pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "cuda/runtime/driver.h"

/* The driver frees only memory whose return the host has seen happen. An event after each stream's last return lets
 * tm_pool_trim see them all, though the streams may be gone; waiting for the whole context would spoil any capture. */
struct tm_last_use {
    unsigned long long stream_id;
    void *event;
    tm_last_use *next;
};

enum { USUAL_STREAMS = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A pool of our own keeps its memory until tilemm_trim, without changing how the device's default pool behaves. */
static tilemm_status create_pool(tm_device *device) {
    const cu_pool_properties properties = {
        .allocation_type = CU_POOL_PINNED, .location_type = CU_POOL_ON_DEVICE, .device = device->handle};
    uint64_t keep_bytes = UINT64_MAX;
    void *pool = NULL;
    const cu_result created = tm_cu.MemPoolCreate(&pool, &properties);
    if (created == CU_NOT_SUPPORTED)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED,
                       "workspace is NULL, but this product needs scratch, and cuda:%d has no memory pools",
                       device->index);
    TM_TRY(tm_driver_status(created, "cuMemPoolCreate"));
    const tilemm_status status = TM_CU(MemPoolSetAttribute, pool, CU_POOL_RELEASE_THRESHOLD, &keep_bytes);
    if (status == TILEMM_OK) {
        device->pool = pool;
    } else {
        tm_cu.MemPoolDestroy(pool);
    }
    return status;
}

tilemm_status tm_pool_take(tm_context *context, void *stream, size_t bytes, void **memory) {
    tm_device *device = context->device;
    tilemm_status status = TILEMM_OK;
    const int mode = tm_relax_capture();
    if (!device->pool) {
        pthread_mutex_lock(&lock);
        if (!device->pool) status = create_pool(device);
        pthread_mutex_unlock(&lock);
    }
    if (status == TILEMM_OK) status = TM_CU(MemAllocFromPoolAsync, memory, bytes, device->pool, stream);
    tm_restore_capture(mode);
    return status;
}

/* The stream's own entry; or among many, one whose work is done; or a new one. */
static tm_last_use *use_for(tm_context *context, unsigned long long stream_id) {
    int count = 0;
    for (tm_last_use *use = context->uses; use; use = use->next, count++)
        if (use->stream_id == stream_id) return use;
    for (tm_last_use *use = context->uses; use && count >= USUAL_STREAMS; use = use->next)
        if (tm_cu.EventQuery(use->event) == CU_SUCCESS) return use;
    tm_last_use *use = malloc(sizeof *use);
    if (!use || tm_cu.EventCreate(&use->event, CU_EVENT_WITHOUT_TIMING) != CU_SUCCESS) {
        free(use);
        return NULL;
    }
    use->next = context->uses;
    return context->uses = use;
}

/* A failure here only leaves memory in the pool, and is no failure of the product. */
static void note_use(tm_context *context, void *stream) {
    unsigned long long stream_id = 0;
    if (tm_is_capturing(stream) || tm_cu.StreamGetId(stream, &stream_id) != CU_SUCCESS) return;
    pthread_mutex_lock(&lock);
    tm_last_use *use = use_for(context, stream_id);
    if (use) {
        use->stream_id = stream_id;
        tm_cu.EventRecord(use->event, stream);
    }
    pthread_mutex_unlock(&lock);
}

tilemm_status tm_pool_return(tm_context *context, void *stream, void *memory) {
    const int mode = tm_relax_capture();
    const tilemm_status status = TM_CU(MemFreeAsync, memory, stream);
    if (status == TILEMM_OK) note_use(context, stream);
    tm_restore_capture(mode);
    return status;
}

/* Entries are never removed, so the list is safe to walk from where it once began. */
static tilemm_status trim(tm_context *context) {
    pthread_mutex_lock(&lock);
    const tm_last_use *use = context->uses;
    pthread_mutex_unlock(&lock);
    for (; use; use = use->next) TM_TRY(TM_CU(EventSynchronize, use->event));
    TM_TRY(TM_CU(MemPoolTrimTo, context->device->pool, 0));
    return TM_CU(DeviceGraphMemTrim, context->device->handle);
}

tilemm_status tm_pool_trim(tm_context *context) {
    if (!context->device->pool) return TILEMM_OK;
    const int mode = tm_relax_capture();
    const tilemm_status status = trim(context);
    tm_restore_capture(mode);
    return status;
}
