#include "cuda/runtime/context.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "cuda/runtime/driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(tm_context *) contexts; /* the newest first */

/* It is never released, which would end it for a program that holds no reference of its own. */
tilemm_status tm_primary_context(tm_device *device, void **handle) {
    unsigned flags = 0;
    int is_active = 0;
    TM_TRY(TM_CU(DevicePrimaryCtxGetState, device->handle, &flags, &is_active));
    tilemm_status status = TILEMM_OK;
    pthread_mutex_lock(&lock);
    *handle = device->primary_context;
    if (!*handle || !is_active) status = TM_CU(DevicePrimaryCtxRetain, handle, device->handle);
    if (status == TILEMM_OK) device->primary_context = *handle;
    pthread_mutex_unlock(&lock);
    return status;
}

/* Asks about a kernel that takes a whole multiprocessor. */
static tilemm_status ask_for_cluster_size(tm_context *context) {
    const tm_kernel *kernel = &tm_kernels[TM_KERNEL_hopper_bf16_128x256];
    const cu_launch_config config = {.grid = {TM_MAX_CLUSTER, 1, 1},
                                     .block = {(unsigned)kernel->threads, 1, 1},
                                     .shared_bytes = (unsigned)kernel->shared_bytes};
    void *function = NULL;
    int blocks = 0;
    TM_TRY(tm_load_function(context->device, kernel, &function));
    TM_TRY(TM_CU(OccupancyMaxPotentialClusterSize, &blocks, function, &config));
    context->properties.most_cluster_blocks = (int)tm_max(tm_min(blocks, TM_MAX_CLUSTER), 1);
    return TILEMM_OK;
}

static tilemm_status read_part(tm_context *context, void *handle) {
    tm_device_properties *properties = &context->properties;
    cu_resource part = {.multiprocessors = (unsigned)properties->multiprocessors};
    if (tm_cu.CtxGetDevResource) {
        const cu_result result = tm_cu.CtxGetDevResource(handle, &part, CU_RESOURCE_MULTIPROCESSORS);
        if (result != CU_NOT_SUPPORTED) TM_TRY(tm_driver_status(result, "cuCtxGetDevResource"));
    }
    if (part.multiprocessors == 0 || (int)part.multiprocessors >= properties->multiprocessors) return TILEMM_OK;
    properties->multiprocessors = (int)part.multiprocessors;
    return properties->most_cluster_blocks > 1 ? ask_for_cluster_size(context) : TILEMM_OK;
}

static tm_context *known_context(unsigned long long id) {
    tm_context *context = contexts;
    while (context && context->id != id) context = context->next;
    return context;
}

tilemm_status tm_find_context(tm_device *device, void *handle, tm_context **context) {
    tm_context made = {.device = device, .properties = device->properties};
    TM_TRY(TM_CU(CtxGetId, handle, &made.id));
    *context = known_context(made.id);
    if (*context) return TILEMM_OK;
    TM_TRY(read_part(&made, handle));
    pthread_mutex_lock(&lock);
    *context = known_context(made.id);
    if (!*context && (*context = malloc(sizeof made))) {
        made.next = contexts;
        **context = made;
        contexts = *context;
    }
    pthread_mutex_unlock(&lock);
    return *context ? TILEMM_OK : tm_fail(TILEMM_ERROR_MEMORY, "out of host memory");
}
