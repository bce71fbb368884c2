#include "opencl/context.h"

#include <stdlib.h>

#include "base/error.h"
#include "opencl/program.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static tm_cl_context *contexts;

static const void *find_buffer_dispatch(const tm_cl_context *context) {
    cl_mem probe = NULL;
    if (context->device.uses_dispatch) probe = tm_cl.CreateBuffer(context->handle, CL_MEM_READ_WRITE, 1, NULL, NULL);
    if (!probe) return NULL;
    const void *dispatch = *(const void **)probe;
    tm_cl.ReleaseMemObject(probe);
    return dispatch;
}

static tilemm_status start_context(tm_cl_context *context, cl_context handle, cl_device_id device) {
    TM_TRY(tm_cl_read_device(device, &context->device));
    cl_int code = CL_SUCCESS;
    const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)context->device.platform, 0};
    context->is_ours = !handle;
    context->handle = handle ? handle : tm_cl.CreateContext(properties, 1, &device, NULL, NULL, &code);
    TM_TRY(tm_cl_check(handle ? tm_cl.RetainContext(handle) : code, "open a context"));
    context->buffer_dispatch = find_buffer_dispatch(context);
    pthread_mutex_init(&context->lock, NULL);
    return TILEMM_OK;
}

static tilemm_status find_or_add(cl_context handle, cl_device_id device, tm_cl_context **found) {
    for (tm_cl_context *context = contexts; context; context = context->next) {
        *found = context;
        if (context->device.id == device && (handle ? context->handle == handle : context->is_ours)) return TILEMM_OK;
    }
    tm_cl_context *context = calloc(1, sizeof *context);
    if (!context) return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for an OpenCL context");
    const tilemm_status status = start_context(context, handle, device);
    if (status != TILEMM_OK) {
        free(context);
        return status;
    }
    context->next = contexts;
    *found = contexts = context;
    return TILEMM_OK;
}

tilemm_status tm_cl_enter_context(cl_context handle, cl_device_id device, tm_cl_context **context) {
    pthread_mutex_lock(&list_lock);
    const tilemm_status status = find_or_add(handle, device, context);
    if (status == TILEMM_OK) (*context)->users++;
    pthread_mutex_unlock(&list_lock);
    return status;
}

void tm_cl_leave_context(tm_cl_context *context) {
    pthread_mutex_lock(&list_lock);
    const bool is_unused = --context->users == 0 && !context->is_ours;
    if (is_unused) {
        tm_cl_context **link = &contexts;
        while (*link != context) link = &(*link)->next;
        *link = context->next;
    }
    pthread_mutex_unlock(&list_lock);
    if (!is_unused) return;
    tm_cl_release_programs(context);
    tm_cl.ReleaseContext(context->handle);
    pthread_mutex_destroy(&context->lock);
    free(context);
}
