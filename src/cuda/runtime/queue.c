/* The CUDA back end's table. A queue is a stream and its context, which is made current for each call.
 * A product goes from here to product.c. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "cuda/plan/grouped.h"
#include "cuda/plan/prepacked.h"
#include "cuda/plan/quantised.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/experts.h"
#include "cuda/runtime/pieces.h"
#include "cuda/runtime/pool.h"
#include "cuda/runtime/product.h"
#include "cuda/runtime/quantised.h"
#include "cuda/runtime/unfused.h"
#include "job/backend.h"

typedef struct {
    tm_device *device;
    void *context, *stream;
    bool owns_stream;
    tm_context *shared; /* with the context's other queues */
} cuda_queue;

/* `pushed` is for leave, which passes a status through. */
static tilemm_status enter(void *context, bool *pushed) {
    void *current = NULL;
    TM_TRY(TM_CU(CtxGetCurrent, &current));
    *pushed = current != context;
    return *pushed ? TM_CU(CtxPushCurrent, context) : TILEMM_OK;
}

static tilemm_status leave(bool pushed, tilemm_status status) {
    void *context = NULL;
    if (!pushed) return status;
    if (status == TILEMM_OK) return TM_CU(CtxPopCurrent, &context);
    tm_cu.CtxPopCurrent(&context);
    return status;
}

static tilemm_status get_device(int index, tilemm_device_info *info) {
    tm_device *device = NULL;
    TM_TRY(tm_find_device(index, &device));
    return tm_describe_device(device, info);
}

static tilemm_status use_primary_context(cuda_queue *queue, int index) {
    TM_TRY(tm_find_device(index < 0 ? 0 : index, &queue->device));
    return tm_primary_context(queue->device, &queue->context);
}

/* The default streams, NULL, 1 and 2, mean those of the current context if it is on the right device. */
static tilemm_status find_context(cuda_queue *queue, int index) {
    const bool is_default = (uintptr_t)queue->stream <= 2;
    int found = 0;
    bool pushed = false;
    TM_TRY(is_default ? TM_CU(CtxGetCurrent, &queue->context) : TM_CU(StreamGetCtx, queue->stream, &queue->context));
    if (!queue->context) return use_primary_context(queue, index);
    TM_TRY(enter(queue->context, &pushed));
    TM_TRY(leave(pushed, TM_CU(CtxGetDevice, &found)));
    if (index < 0 || index == found) return tm_find_device(found, &queue->device);
    if (is_default) return use_primary_context(queue, index);
    return tm_fail(TILEMM_ERROR_ARGUMENT, "device is cuda:%d, but the stream belongs to cuda:%d", index, found);
}

static tilemm_status set_up(cuda_queue *queue, tm_open_mode mode, int index, void *handle) {
    bool pushed = false;
    TM_TRY(tm_open_driver());
    if (mode == TM_OPEN_WRAP) {
        queue->stream = handle;
        TM_TRY(find_context(queue, index));
    } else if (mode == TM_OPEN_SIBLING) {
        *queue = (cuda_queue){.device = ((cuda_queue *)handle)->device, .context = ((cuda_queue *)handle)->context};
    } else {
        TM_TRY(use_primary_context(queue, index));
    }
    TM_TRY(tm_check_device(queue->device));
    TM_TRY(enter(queue->context, &pushed));
    tilemm_status status = tm_find_context(queue->device, queue->context, &queue->shared);
    if (status == TILEMM_OK && mode != TM_OPEN_WRAP) {
        status = TM_CU(StreamCreate, &queue->stream, CU_STREAM_NON_BLOCKING);
        queue->owns_stream = status == TILEMM_OK;
    }
    return leave(pushed, status);
}

static void close_queue(void *state) {
    cuda_queue *queue = state;
    if (queue->owns_stream) tm_cu.StreamDestroy(queue->stream);
    free(queue);
}

static tilemm_status open_queue(tm_open_mode mode, int index, void *handle, void **state) {
    cuda_queue *queue = calloc(1, sizeof *queue);
    if (!queue) return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory");
    const tilemm_status status = set_up(queue, mode, index, handle);
    if (status == TILEMM_OK) {
        *state = queue;
    } else {
        close_queue(queue);
    }
    return status;
}

static tilemm_status get_queue(void *state, tilemm_device_info *info) {
    const cuda_queue *queue = state;
    info->native = queue->stream;
    return tm_describe_device(queue->device, info);
}

static bool get_kernel(void *state, int index, tilemm_kernel_info *info) {
    const cuda_queue *queue = state;
    for (const tm_kernel *kernel = tm_kernels; kernel < tm_kernels + tm_kernel_count; kernel++) {
        if (!tm_runs_on(kernel, &queue->device->properties) || index--) continue;
        snprintf(info->name, sizeof info->name, "%s", kernel->name);
        info->types = tm_types_of(kernel);
        info->accuracies = tm_accuracies_of(kernel);
        info->tile_m = kernel->tile_m;
        info->tile_n = kernel->tile_n;
        info->tile_k = kernel->tile_k;
        return true;
    }
    return false;
}

static tilemm_status describe(void *state, const tm_job *job, tilemm_plan_info *info) {
    tm_job_pieces pieces;
    TM_TRY(tm_plan_pieces(((cuda_queue *)state)->shared, job, &pieces));
    tm_describe_pieces(&pieces, info);
    return TILEMM_OK;
}

/* A host pointer would fault, and take the context with it. Memory that a graph will allocate is not yet known. */
static tilemm_status check_pointer(const cuda_queue *queue, const char *name, const void *pointer) {
    unsigned type = 0;
    if (!pointer || queue->device->reads_pageable_memory ||
        tm_cu.PointerGetAttribute(&type, CU_POINTER_MEMORY_TYPE, pointer) != CU_INVALID_VALUE ||
        tm_is_capturing(queue->stream))
        return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT,
                   "%s is %p, which is not CUDA memory; a host operand needs the flag TILEMM_HOST", name, pointer);
}

static tilemm_status check_scaling(const cuda_queue *queue, const tm_scaling *scaling) {
    TM_TRY(check_pointer(queue, "a scaling's scale.data", scaling->scale.data));
    return check_pointer(queue, "a scaling's zero.data", scaling->zero.data);
}

static tilemm_status check_pointers(const cuda_queue *queue, const tm_job *job) {
    const void *const pointers[] = {job->a.data,      job->b.data,    job->c.data,        job->bias.data,
                                    job->d.data,      job->workspace, job->alpha_pointer, job->beta_pointer,
                                    job->groups.ends, job->rows};
    static const char *const names[] = {"a.data",    "b.data",        "c.data",       "bias.data", "d.data",
                                        "workspace", "alpha_pointer", "beta_pointer", "ends",      "rows"};
    for (int i = 0; i < TM_COUNT(names); i++)
        TM_TRY(check_pointer(queue, names[job->is_turned && i < 2 ? 1 - i : i], pointers[i]));
    if (!job->is_quantised) return TILEMM_OK;
    TM_TRY(check_scaling(queue, &job->a_scaling));
    return check_scaling(queue, &job->b_scaling);
}

static tilemm_status gemm(void *state, const tm_job *job) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    const tilemm_status status = check_pointers(queue, job);
    return leave(pushed, status == TILEMM_OK ? tm_run_job((tm_target){queue->shared, queue->stream}, job) : status);
}

static tilemm_status combine(void *state, const tm_job *job) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    const tilemm_status status = check_pointers(queue, job);
    return leave(pushed,
                 status == TILEMM_OK ? tm_launch_combine((tm_target){queue->shared, queue->stream}, job) : status);
}

static bool walks_triangles(void *state, int32_t type, tilemm_accuracy accuracy) {
    const cuda_queue *queue = state;
    return queue->device->properties.has_wgmma && tm_scheme_takes(TM_SCHEME_bf16x3, type) &&
           tm_schemes[TM_SCHEME_bf16x3].accuracies >> accuracy & 1 &&
           !(tm_scheme_takes(TM_SCHEME_tf32, type) && accuracy == TILEMM_ACCURACY_TF32);
}

static bool fuses(void *state, const tm_job *job) { return tm_fuses(job, &((cuda_queue *)state)->shared->properties); }

static int64_t most_substituted_rows(int32_t type) { return TM_SUBSTITUTE_ROWS(tilemm_type_size(type)); }

static tilemm_status substitute(void *state, const tm_substitution *leaf) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    const tilemm_status status = check_pointers(queue, &(tm_job){.a = leaf->triangle, .d = leaf->x});
    return leave(pushed,
                 status == TILEMM_OK ? tm_launch_substitute((tm_target){queue->shared, queue->stream}, leaf) : status);
}

static bool takes_quantised(void *state, const tm_job *job) {
    return tm_takes_quantised(job, &((cuda_queue *)state)->shared->properties);
}

static tilemm_status check_memory(void *state, const tm_job *job) {
    bool pushed = false;
    TM_TRY(enter(((cuda_queue *)state)->context, &pushed));
    return leave(pushed, check_pointers(state, job));
}

static tilemm_status gather(void *state, const tm_gather *rows) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_launch_gather((tm_target){queue->shared, queue->stream}, rows));
}

static tilemm_status apply_gate(void *state, const tm_job *job, const tilemm_matrix *parts) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_launch_gate((tm_target){queue->shared, queue->stream}, job, parts));
}

static tilemm_status dequantise(void *state, const tm_recoding *recoding) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_launch_dequantise((tm_target){queue->shared, queue->stream}, recoding));
}

static tilemm_status fill_with_ones(void *state, int8_t *bytes, int64_t count) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_launch_fill_with_ones((tm_target){queue->shared, queue->stream}, bytes, count));
}

static tilemm_status rescale(void *state, const tm_job *job, const tm_raw_sums *sums) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_launch_rescale((tm_target){queue->shared, queue->stream}, job, sums));
}

static tilemm_status check_and_quantise(const cuda_queue *queue, const tm_recoding *recoding) {
    TM_TRY(check_pointer(queue, "x.data", recoding->from.data));
    TM_TRY(check_pointer(queue, "values.data", recoding->to.data));
    TM_TRY(check_scaling(queue, &recoding->scaling));
    return tm_launch_quantise((tm_target){queue->shared, queue->stream}, recoding);
}

static tilemm_status quantise(void *state, const tm_recoding *recoding) {
    bool pushed = false;
    TM_TRY(enter(((cuda_queue *)state)->context, &pushed));
    return leave(pushed, check_and_quantise(state, recoding));
}

static tilemm_matrix part_of_complex(tilemm_matrix matrix, int part) {
    const int32_t type = matrix.type == TILEMM_C64 ? TILEMM_F32 : TILEMM_F64;
    return (tilemm_matrix){(char *)matrix.data + part * tm_types[type].bytes,
                           0,
                           2 * matrix.row_stride,
                           2 * matrix.col_stride,
                           2 * matrix.batch_stride,
                           type,
                           0};
}

/* `combine` moves integers as they are, whatever their sign. It takes the parts of a complex number one by one, since
 * an infinity times 1 + 0i would have a NaN. */
static tilemm_status copy_rows(void *state, const tm_recoding *recoding) {
    tm_job job = {recoding->shape.rows, recoding->shape.cols, 0, 1, .a = recoding->from,
                  .d = recoding->to,    .alpha = {1, 0, 1}};
    if (tm_is_fp8(job.a.type)) job.a.type = job.d.type = TILEMM_U8;
    if (!tm_is_complex(job.a.type)) return combine(state, &job);
    for (int part = 0; part < 2; part++) {
        job.a = part_of_complex(recoding->from, part);
        job.d = part_of_complex(recoding->to, part);
        job.alpha.real = part && recoding->from.flags & TILEMM_CONJUGATE ? -1 : 1;
        TM_TRY(combine(state, &job));
    }
    return TILEMM_OK;
}

static tilemm_status pack_nibbles(void *state, const tm_recoding *recoding, int32_t *stray) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    const tilemm_status status = check_pointer(queue, "b.data", recoding->from.data);
    return leave(pushed, status == TILEMM_OK
                             ? tm_launch_pack_nibbles((tm_target){queue->shared, queue->stream}, recoding, stray)
                             : status);
}

static int64_t planes_bytes(void *state, const tilemm_packing *packing) {
    const tm_recipe *recipe = tm_prepacked_recipe(packing->b.type, packing->k, packing->n);
    const bool is_read = recipe && ((cuda_queue *)state)->device->properties.capability >= 80 &&
                         tm_schemes[recipe->scheme].accuracies >> packing->accuracy & 1 &&
                         !(recipe->type == TILEMM_F32 && packing->accuracy == TILEMM_ACCURACY_TF32);
    return is_read ? tm_lay_out_prepacked(recipe->type, packing->k, packing->n).bytes : 0;
}

static tilemm_status pack_planes(void *state, const tm_recoding *recoding) {
    cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_launch_prepacking((tm_target){queue->shared, queue->stream}, recoding));
}

static const tm_quantised_steps quantised_steps = {takes_quantised, dequantise,   fill_with_ones, rescale,    quantise,
                                                   copy_rows,       pack_nibbles, planes_bytes,   pack_planes};

static tilemm_status check_and_sort(const cuda_queue *queue, const tilemm_sorting *call) {
    const bool has_choices = call->tokens && call->choices;
    TM_TRY(check_pointer(queue, "ends", call->ends));
    TM_TRY(check_pointer(queue, "chosen", has_choices ? call->chosen : NULL));
    TM_TRY(check_pointer(queue, "rows", has_choices ? call->rows : NULL));
    TM_TRY(check_pointer(queue, "places", has_choices ? call->places : NULL));
    return tm_launch_sort((tm_target){queue->shared, queue->stream}, call);
}

static tilemm_status sort_choices(void *state, const tilemm_sorting *call) {
    bool pushed = false;
    TM_TRY(enter(((cuda_queue *)state)->context, &pushed));
    return leave(pushed, check_and_sort(state, call));
}

static tilemm_status check_and_gather(const cuda_queue *queue, const tilemm_gathering *call) {
    TM_TRY(check_pointer(queue, "x.data", call->x.data));
    TM_TRY(check_pointer(queue, "places", call->terms ? call->places : NULL));
    TM_TRY(check_pointer(queue, "weights.data", call->weights.data));
    TM_TRY(check_pointer(queue, "d.data", call->d.data));
    return tm_launch_gather_sum((tm_target){queue->shared, queue->stream}, call);
}

static tilemm_status gather_sum(void *state, const tilemm_gathering *call, int threads) {
    (void)threads;
    bool pushed = false;
    TM_TRY(enter(((cuda_queue *)state)->context, &pushed));
    return leave(pushed, check_and_gather(state, call));
}

static tilemm_status wait_for(void *state) {
    const cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    if (tm_is_capturing(queue->stream))
        return leave(
            pushed, tm_fail(TILEMM_ERROR_UNSUPPORTED, "the stream is under graph capture, so it cannot be waited for"));
    const int mode = tm_relax_capture();
    const tilemm_status status = TM_CU(StreamSynchronize, queue->stream);
    tm_restore_capture(mode);
    return leave(pushed, status);
}

static tilemm_status trim(void *state) {
    const cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_pool_trim(queue->shared));
}

static tilemm_status load_functions(tm_device *device, int32_t type) {
    void *function = NULL;
    for (const tm_kernel *kernel = tm_kernels; !tm_is_rung(kernel); kernel++)
        if (tm_takes_type(kernel, type) && tm_runs_on(kernel, &device->properties))
            TM_TRY(tm_load_function(device, kernel, &function));
    if ((TM_FP8_TYPES | TM_MXFP4_TYPES) >> type & 1) { /* which may run as either */
        TM_TRY(load_functions(device, TILEMM_BF16));
        return load_functions(device, TILEMM_F32);
    }
    for (int i = 0; i < TM_SUPPORT_COUNT; i++)
        if (tm_runs_on(&tm_support_kernels[i], &device->properties))
            TM_TRY(tm_load_function(device, &tm_support_kernels[i], &function));
    return TILEMM_OK;
}

static tilemm_status preload(void *state, int32_t type) {
    const cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, load_functions(queue->device, type));
}

static tilemm_status alloc(void *state, tm_memory_kind kind, size_t bytes, void **memory) {
    bool pushed = false;
    TM_TRY(enter(((cuda_queue *)state)->context, &pushed));
    const int mode = tm_relax_capture();
    const tilemm_status status =
        kind == TM_MEMORY_PINNED ? TM_CU(MemHostAlloc, memory, bytes, 0) : TM_CU(MemAlloc, memory, bytes);
    tm_restore_capture(mode);
    if (status != TILEMM_OK) tm_set_error("allocating %zu bytes: %s", bytes, tilemm_last_error());
    leave(pushed, status); /* the caller must get the memory even if this fails */
    return status;
}

static tilemm_status release(void *state, tm_memory_kind kind, void *memory) {
    bool pushed = false;
    void *context = ((cuda_queue *)state)->context;
    if (enter(context, &pushed) != TILEMM_OK) TM_TRY(enter(context, &pushed)); /* closing has no later chance */
    const int mode = tm_relax_capture();
    const tilemm_status status = kind == TM_MEMORY_PINNED ? TM_CU(MemFreeHost, memory) : TM_CU(MemFree, memory);
    tm_restore_capture(mode);
    return leave(pushed, status);
}

static tilemm_status copy(void *state, tilemm_direction direction, void *to, size_t to_offset, const void *from,
                          size_t from_offset, size_t bytes) {
    const cuda_queue *queue = state;
    bool pushed = false;
    to = (char *)to + to_offset;
    from = (const char *)from + from_offset;
    TM_TRY(enter(queue->context, &pushed));
    if (direction == TILEMM_TO_DEVICE) return leave(pushed, TM_CU(MemcpyHtoDAsync, to, from, bytes, queue->stream));
    if (direction == TILEMM_TO_HOST) return leave(pushed, TM_CU(MemcpyDtoHAsync, to, from, bytes, queue->stream));
    return leave(pushed, TM_CU(MemcpyDtoDAsync, to, from, bytes, queue->stream));
}

static tilemm_status take_scratch(void *state, size_t bytes, void **memory) {
    const cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    const tilemm_status status = tm_pool_take(queue->shared, queue->stream, bytes, memory);
    leave(pushed, status); /* the caller must get the memory even if this fails */
    return status;
}

static tilemm_status return_scratch(void *state, void *memory) {
    const cuda_queue *queue = state;
    bool pushed = false;
    TM_TRY(enter(queue->context, &pushed));
    return leave(pushed, tm_pool_return(queue->shared, queue->stream, memory));
}

const tm_backend tm_cuda_backend = {.name = "cuda",
                                    .takes_pointers = true,
                                    .get_device = get_device,
                                    .get_kernel = get_kernel,
                                    .describe = describe,
                                    .gemm = gemm,
                                    .open = open_queue,
                                    .get_queue = get_queue,
                                    .close = close_queue,
                                    .wait = wait_for,
                                    .trim = trim,
                                    .preload = preload,
                                    .alloc = alloc,
                                    .release = release,
                                    .copy = copy,
                                    .take_scratch = take_scratch,
                                    .return_scratch = return_scratch,
                                    .sort_choices = sort_choices,
                                    .gather_sum = gather_sum,
                                    .combine = combine,
                                    .walks_triangles = walks_triangles,
                                    .gather = gather,
                                    .apply_gate = apply_gate,
                                    .check_memory = check_memory,
                                    .fuses = fuses,
                                    .most_substituted_rows = most_substituted_rows,
                                    .substitute = substitute,
                                    .quantised = &quantised_steps};
