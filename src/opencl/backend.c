/* The OpenCL back end as the core sees it. A product goes: check the buffers, plan, build, reserve scratch, launch. */
#include "job/backend.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "opencl/buffers.h"
#include "opencl/launch.h"
#include "opencl/memory.h"

static tilemm_status gemm(void *state, const tm_job *given) {
    tm_cl_queue *queue = state;
    tm_job job = *given;
    tm_cl_plan plan;
    tm_cl_kernels kernels;
    TM_TRY(tm_cl_check_process());
    TM_TRY(tm_cl_check_buffers(queue->context, &job));
    /* A plan that the built kernel or the free memory rules out is made again, smaller. */
    for (;;) {
        const tilemm_status planned = tm_cl_make_plan(&queue->properties, &job, &plan);
        if (planned == TILEMM_ERROR_MEMORY && job.scratch_limit_bytes < given->scratch_limit_bytes)
            return tm_fail(planned, "out of device memory for the scratch of even one tile");
        TM_TRY(planned);
        if (plan.variant->method == TM_CL_OWN) break;
        TM_TRY(tm_cl_build(queue, &job, &plan, &kernels));
        if (kernels.group_items < plan.group_items) {
            queue->properties.group_items = kernels.group_items;
            continue;
        }
        const tilemm_status status =
            job.workspace ? TILEMM_OK : tm_cl_reserve_scratch(queue, (size_t)plan.scratch_bytes);
        if (status == TILEMM_OK) break;
        if (status != TILEMM_ERROR_MEMORY) return status;
        job.scratch_limit_bytes = (size_t)plan.scratch_bytes / 2;
    }
    TM_TRY(plan.variant->method == TM_CL_OWN
               ? plan.variant->run(plan.variant, queue, &job)
               : tm_cl_launch(queue, &job, &plan, &kernels, job.workspace ? job.workspace : queue->scratch));
    return tm_cl_check(tm_cl_flush(queue), "start the product");
}

static tilemm_status describe(void *state, const tm_job *job, tilemm_plan_info *info) {
    const tm_cl_queue *queue = state;
    tm_cl_plan plan;
    TM_TRY(tm_cl_make_plan(&queue->properties, job, &plan));
    const tm_cl_shape *shape = &plan.shape;
    double panels = 1;
    if (plan.variant->method != TM_CL_OWN)
        panels = (double)tm_divide_up(job->m, plan.panel_m) * (double)tm_divide_up(job->n, plan.panel_n) *
                 (double)tm_divide_up(job->batch, plan.panel_batch);
    info->workspace_bytes = (uint64_t)plan.scratch_bytes;
    snprintf(info->kernel, sizeof info->kernel, "%s", plan.variant->name);
    snprintf(info->description, sizeof info->description,
             "%s: tiles of %dx%dx%d, %dx%d for each of %d work-items, %.0f panel%s", plan.variant->name, shape->tile_m,
             shape->tile_n, shape->tile_k, shape->item_m, shape->item_n, plan.group_items, panels,
             panels > 1 ? "s" : "");
    return TILEMM_OK;
}

/* The tile that is reported is the one for the first type of f32, f64, ... that the kernel takes. */
static bool get_kernel(void *state, int index, tilemm_kernel_info *info) {
    const tm_cl_properties *properties = &((const tm_cl_queue *)state)->properties;
    const tm_cl_variant *variant;
    for (int row = 0; (variant = tm_cl_get_variant(row)); row++) {
        const uint32_t types = tm_cl_device_types(properties) & (variant->types ? variant->types : ~0U);
        tm_cl_plan plan;
        tm_cl_shape shape = {0};
        uint32_t fitting = 0;
        for (tilemm_type type = TILEMM_F64; tm_is_type(type); type++) {
            if (!(types >> type & 1) || !tm_cl_fit(variant, properties, type, &plan)) continue;
            if (!fitting || type == TILEMM_F32) shape = plan.shape;
            fitting |= 1U << type;
        }
        if (!fitting || index-- > 0) continue;
        info->types = fitting;
        info->accuracies = (2U << TILEMM_ACCURACY_TF32) - 1;
        info->tile_m = shape.tile_m;
        info->tile_n = shape.tile_n;
        info->tile_k = shape.tile_k;
        snprintf(info->name, sizeof info->name, "%s", variant->name);
        return true;
    }
    return false;
}

static tilemm_status get_device(int index, tilemm_device_info *info) {
    cl_device_id id;
    tm_cl_device device;
    TM_TRY(tm_cl_find_device(index, &id));
    TM_TRY(tm_cl_read_device(id, &device));
    *info = device.info;
    return TILEMM_OK;
}

static tilemm_status get_queue(void *state, tilemm_device_info *info) {
    const tm_cl_queue *queue = state;
    *info = queue->context->device.info;
    info->native = queue->commands;
    return TILEMM_OK;
}

static tilemm_status inspect_wrapped(cl_command_queue commands, int index, cl_context *context, cl_device_id *device) {
    cl_bitfield properties = 0;
    if (!commands ||
        tm_cl.GetCommandQueueInfo(commands, CL_QUEUE_CONTEXT, sizeof(cl_context), context, NULL) != CL_SUCCESS ||
        tm_cl.GetCommandQueueInfo(commands, CL_QUEUE_DEVICE, sizeof(cl_device_id), device, NULL) != CL_SUCCESS ||
        tm_cl.GetCommandQueueInfo(commands, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL) != CL_SUCCESS)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "native is %s cl_command_queue", commands ? "not a" : "NULL, not a");
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "native is an out-of-order command queue; an in-order one is needed");
    if (index >= 0 && tm_cl_device_index(*device) != index)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "device is \"opencl:%d\", but native is a queue of another device",
                       index);
    return TILEMM_OK;
}

static tilemm_status start_queue(tm_cl_queue *queue, tm_open_mode mode, int index, void *handle) {
    cl_context context = NULL;
    cl_device_id device = NULL;
    TM_TRY(tm_cl_load());
    if (mode == TM_OPEN_NEW) TM_TRY(tm_cl_find_device(index, &device));
    if (mode == TM_OPEN_WRAP) TM_TRY(inspect_wrapped(handle, index, &context, &device));
    if (mode == TM_OPEN_SIBLING) {
        context = ((const tm_cl_queue *)handle)->context->handle;
        device = ((const tm_cl_queue *)handle)->context->device.id;
    }
    TM_TRY(tm_cl_enter_context(context, device, &queue->context));
    queue->properties = queue->context->device.properties;
    cl_int code = mode == TM_OPEN_WRAP ? tm_cl.RetainCommandQueue(handle) : CL_SUCCESS;
    queue->commands =
        mode == TM_OPEN_WRAP ? handle : tm_cl.CreateCommandQueue(queue->context->handle, device, 0, &code);
    if (code != CL_SUCCESS) tm_cl_leave_context(queue->context);
    return tm_cl_check(code, "open a command queue");
}

static tilemm_status open_queue(tm_open_mode mode, int index, void *handle, void **state) {
    tm_cl_queue *queue = calloc(1, sizeof *queue);
    if (!queue) return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for a queue");
    const tilemm_status status = start_queue(queue, mode, index, handle);
    if (status == TILEMM_OK)
        *state = queue;
    else
        free(queue);
    return status;
}

static void close_queue(void *state) {
    tm_cl_queue *queue = state;
    if (tm_cl_check_process() == TILEMM_OK) {
        tm_cl_drop_scratch(queue);
        tm_cl_release_kernels(queue);
        tm_cl.ReleaseCommandQueue(queue->commands);
        tm_cl_leave_context(queue->context);
    }
    free(queue);
}

static tilemm_status wait_for_queue(void *state) {
    TM_TRY(tm_cl_check_process());
    return tm_cl_check(tm_cl_finish(state), "finish the queue's work");
}

static tilemm_status trim(void *state) {
    TM_TRY(tm_cl_check_process());
    tm_cl_drop_scratch(state);
    return TILEMM_OK;
}

const tm_backend tm_opencl_backend = {
    .name = "opencl",
    .takes_pointers = false,
    .get_device = get_device,
    .get_kernel = get_kernel,
    .describe = describe,
    .gemm = gemm,
    .open = open_queue,
    .get_queue = get_queue,
    .close = close_queue,
    .wait = wait_for_queue,
    .trim = trim,
    .alloc = tm_cl_alloc,
    .release = tm_cl_release,
    .copy = tm_cl_copy,
};
