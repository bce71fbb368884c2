#include "opencl/queue.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "opencl/program.h"

struct tm_cl_kernel_entry {
    tm_cl_kernel_entry *next;
    const char *const *sources;
    char options[TM_CL_OPTIONS_BYTES], entry[64];
    cl_kernel kernel;
};

tilemm_status tm_cl_get_kernel(tm_cl_queue *queue, const char *const *sources, const char *options, const char *entry,
                               cl_kernel *kernel) {
    for (const tm_cl_kernel_entry *known = queue->kernels; known; known = known->next) {
        *kernel = known->kernel;
        if (known->sources == sources && strcmp(known->entry, entry) == 0 && strcmp(known->options, options) == 0)
            return TILEMM_OK;
    }
    cl_program program;
    cl_int code = CL_SUCCESS;
    TM_TRY(tm_cl_get_program(queue->context, sources, options, &program));
    *kernel = tm_cl.CreateKernel(program, entry, &code);
    TM_TRY(tm_cl_check(code, "create a kernel"));

    tm_cl_kernel_entry *added = malloc(sizeof *added);
    if (!added) {
        tm_cl.ReleaseKernel(*kernel);
        return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for an OpenCL kernel");
    }
    *added = (tm_cl_kernel_entry){.next = queue->kernels, .sources = sources, .kernel = *kernel};
    snprintf(added->options, sizeof added->options, "%s", options);
    snprintf(added->entry, sizeof added->entry, "%s", entry);
    queue->kernels = added;
    return TILEMM_OK;
}

tilemm_status tm_cl_enqueue(tm_cl_queue *queue, cl_kernel kernel, const tm_cl_argument *arguments, int argument_count,
                            const size_t groups[3], const size_t items[3]) {
    for (int i = 0; i < argument_count; i++)
        TM_TRY(tm_cl_check(tm_cl.SetKernelArg(kernel, (cl_uint)i, arguments[i].bytes, arguments[i].value),
                           "set a kernel's argument"));
    const size_t total[3] = {groups[0] * items[0], groups[1] * items[1], groups[2] * items[2]};
    return tm_cl_check(tm_cl.EnqueueNDRangeKernel(queue->commands, kernel, 3, NULL, total, items, 0, NULL, NULL),
                       "launch a kernel");
}

/* A marker is a command that has not been flushed and that follows all the others. */
static cl_int mark_end(const tm_cl_queue *queue) {
    return queue->context->device.needs_markers ? tm_cl.EnqueueMarkerWithWaitList(queue->commands, 0, NULL, NULL)
                                                : CL_SUCCESS;
}

/* The marker is for the caller's own clFinish. */
cl_int tm_cl_flush(const tm_cl_queue *queue) {
    const cl_int code = tm_cl.Flush(queue->commands);
    return code == CL_SUCCESS ? mark_end(queue) : code;
}

/* The marker is for work that the caller has flushed. */
cl_int tm_cl_finish(const tm_cl_queue *queue) {
    const cl_int marked = mark_end(queue), finished = tm_cl.Finish(queue->commands);
    return marked == CL_SUCCESS ? finished : marked;
}

void tm_cl_release_kernels(tm_cl_queue *queue) {
    while (queue->kernels) {
        tm_cl_kernel_entry *known = queue->kernels;
        queue->kernels = known->next;
        tm_cl.ReleaseKernel(known->kernel);
        free(known);
    }
}
