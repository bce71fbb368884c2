/* One in-order command queue, with what only its thread may use: kernel objects and scratch. */
#ifndef TM_OPENCL_QUEUE_H
#define TM_OPENCL_QUEUE_H

#include "opencl/context.h"

typedef struct tm_cl_kernel_entry tm_cl_kernel_entry;

struct tm_cl_queue {
    tm_cl_context *context;
    cl_command_queue commands;
    tm_cl_properties
        properties; /* the device's, with group_items lowered if a built kernel turned out to allow fewer */
    tm_cl_kernel_entry *kernels;
    cl_mem scratch;
    size_t scratch_bytes;
};

typedef struct {
    size_t bytes;
    const void *value;
} tm_cl_argument;

#define TM_CL_ARGUMENT(variable)                                                                                       \
    { sizeof(__typeof__(variable)), &(variable) }

/* The kernel `entry` of the program that `sources` (a static, NULL-ended list) and `options` make. It is built once,
 * or taken from the disk cache, and belongs to the queue. */
tilemm_status tm_cl_get_kernel(tm_cl_queue *queue, const char *const *sources, const char *options, const char *entry,
                               cl_kernel *kernel);

/* Queues groups[0] x groups[1] x groups[2] groups of items[0] x items[1] x items[2] work-items. */
tilemm_status tm_cl_enqueue(tm_cl_queue *queue, cl_kernel kernel, const tm_cl_argument *arguments, int argument_count,
                            const size_t groups[3], const size_t items[3]);

/* clFlush and clFinish, made to work on every driver. */
cl_int tm_cl_flush(const tm_cl_queue *queue);
cl_int tm_cl_finish(const tm_cl_queue *queue);

void tm_cl_release_kernels(tm_cl_queue *queue);

#endif
