/* What the queues in one CUDA context share. A context may own only a part of its device (a green context), and a
 * device's primary context is a new one after each reset. */
#ifndef TM_CUDA_CONTEXT_H
#define TM_CUDA_CONTEXT_H

#include "cuda/runtime/device.h"

typedef struct tm_last_use tm_last_use;

typedef struct tm_context {
    tm_device *device;
    unsigned long long id;           /* the driver's, which it never gives again */
    tm_device_properties properties; /* of its part of the device */
    tm_last_use *uses;               /* of the pool; see pool.c */
    struct tm_context *next;
} tm_context;

/* The driver's handle, made active if it was not. */
tilemm_status tm_primary_context(tm_device *device, void **handle);

/* The record of the current context, whose handle this is. It lasts as long as the process. */
tilemm_status tm_find_context(tm_device *device, void *handle, tm_context **context);

#endif
