/* What all queues on one GPU share: its properties, its loaded kernels and its pool of scratch memory.
 * Each is set up on first use, from any thread, also under graph capture, and lasts as long as the process. */
#ifndef TM_CUDA_DEVICE_H
#define TM_CUDA_DEVICE_H

#include "cuda/plan/properties.h"
#include "cuda/plan/table.h"

typedef struct {
    int index, handle;
    tm_device_properties properties;
    bool reads_pageable_memory;
    void *primary_context;
    _Atomic(void *) pool;
    _Atomic(void *) entries[]; /* see tm_find_entry */
} tm_device;

/* TILEMM_ERROR_NO_DEVICE, with the reason, if there is no such device. Creates no context. */
tilemm_status tm_find_device(int index, tm_device **device);
tilemm_status tm_describe_device(const tm_device *device, tilemm_device_info *info);
tilemm_status tm_primary_context(tm_device *device, void **context);

/* The launchable handle of a row of tm_kernels or tm_support_kernels. */
tilemm_status tm_find_entry(tm_device *device, const tm_kernel *kernel, void **entry);

/* In stream order. Under capture the graph owns the memory. */
tilemm_status tm_pool_take(tm_device *device, void *stream, size_t bytes, void **memory);
tilemm_status tm_pool_return(void *stream, void *memory);
tilemm_status tm_pool_trim(tm_device *device);

#endif
