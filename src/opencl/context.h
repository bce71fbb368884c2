/* What all queues on one device of one cl_context share: built programs and pinned memory. Any thread may call. */
#ifndef TM_OPENCL_CONTEXT_H
#define TM_OPENCL_CONTEXT_H

#include <pthread.h>

#include "opencl/device.h"

typedef struct tm_cl_program_entry tm_cl_program_entry;
typedef struct tm_cl_pinned_entry tm_cl_pinned_entry;

typedef struct tm_cl_context {
    struct tm_cl_context *next;
    int users;
    bool is_ours;
    cl_context handle;
    tm_cl_device device;
    const void *buffer_dispatch; /* the first word of every cl_mem; NULL if the platform makes no such promise */

    pthread_mutex_t lock; /* guards the two lists */
    tm_cl_program_entry *programs;
    tm_cl_pinned_entry *pinned;
} tm_cl_context;

/* With a NULL `handle`, the library's own context for the device, which lasts as long as the process. A caller's
 * context is let go when its last user leaves. */
tilemm_status tm_cl_enter_context(cl_context handle, cl_device_id device, tm_cl_context **context);
void tm_cl_leave_context(tm_cl_context *context);

#endif
