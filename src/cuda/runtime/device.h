/* What all queues on one GPU share: its properties, its plans, its loaded kernels and its pool of scratch memory.
 * Each is set up on first use, from any thread, also under graph capture, and lasts as long as the process. */
#ifndef TM_CUDA_DEVICE_H
#define TM_CUDA_DEVICE_H

#include "cuda/plan/cache.h"

typedef struct {
    int index, handle;
    tm_device_properties properties;
    bool reads_pageable_memory;
    tm_plan_cache *plans;
    void *primary_context;     /* see context.c */
    _Atomic(void *) pool;      /* see pool.c */
    _Atomic(void *) entries[]; /* see tm_find_entry */
} tm_device;

/* TILEMM_ERROR_NO_DEVICE, with the reason, if there is no such device. Creates no context. */
tilemm_status tm_find_device(int index, tm_device **device);
tilemm_status tm_describe_device(const tm_device *device, tilemm_device_info *info);

/* TILEMM_ERROR_NO_DEVICE, with the reason, unless this build has code that the device and its driver can load. */
tilemm_status tm_check_device(const tm_device *device);

/* The launchable handle of a row of tm_kernels or tm_support_kernels. */
tilemm_status tm_find_entry(tm_device *device, const tm_kernel *kernel, void **entry);

/* Loads that into the current context, which its first launch would do otherwise. */
tilemm_status tm_load_function(tm_device *device, const tm_kernel *kernel, void **function);

#endif
