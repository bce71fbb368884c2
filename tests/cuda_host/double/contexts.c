/* Contexts, streams and graph capture. */
#include "inside.h"

enum { MAX_DEVICES = 4, MAX_STREAMS = 4096, MAX_DEPTH = 8, MAX_EVENTS = 64 };

static struct CUctx_st primary_contexts[MAX_DEVICES];
static struct CUstream_st streams[MAX_STREAMS], default_streams[MAX_DEVICES];
static int stream_count, captures;

static _Thread_local CUcontext context_stack[MAX_DEPTH];
static _Thread_local int depth;
static _Thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUcontext current_context(const char *function) {
    if (depth == 0) violation(function, "the thread has no current context");
    if (!context_stack[depth - 1]->id) violation(function, "the context was reset");
    return context_stack[depth - 1];
}

CUstream live_stream(const char *function, CUstream stream) {
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
        CUcontext context = current_context(function);
        default_streams[context->device].context = context;
        return &default_streams[context->device];
    }
    if (stream < streams || stream >= streams + stream_count || !stream->is_live) violation(function, "no such stream");
    return stream;
}

CUstream stream_in_context(const char *function, CUstream stream) {
    stream = live_stream(function, stream);
    if (stream->context != current_context(function)) violation(function, "the stream is of another context");
    return stream;
}

void unsafe_call(const char *function) {
    if (captures > 0 && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) violation(function, "this breaks a capture");
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER;
    RULE(device >= 0 && device < double_driver.devices && device < MAX_DEVICES, "no device %d", device);
    static unsigned long long last_id;
    const int part = double_driver.context_multiprocessors;
    *context = &primary_contexts[device];
    if (!(*context)->id)
        **context = (struct CUctx_st){device, part ? part : double_driver.multiprocessors,
                                      double_driver.most_cluster_blocks, ++last_id};
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active) {
    ENTER;
    *flags = 0;
    *is_active = primary_contexts[device].id != 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    ENTER;
    primary_contexts[device].id = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    ENTER;
    RULE(context->id, "the context was reset");
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource *resource, CUdevResourceType type) {
    ENTER;
    RULE(type == CU_DEV_RESOURCE_TYPE_SM, "resource %d is not modelled", type);
    *resource = (CUdevResource){.type = type, .sm.smCount = (unsigned)context->multiprocessors};
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
    ENTER;
    *id = (uintptr_t)live_stream(__func__, stream);
    return CUDA_SUCCESS;
}

struct CUevent_st {
    unsigned long long context_id;
    long frees; /* that came before it */
};

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER;
    static struct CUevent_st events[MAX_EVENTS];
    static int count;
    RULE(flags == CU_EVENT_DISABLE_TIMING && count < MAX_EVENTS, "wrong flags, or too many events");
    *event = &events[count++];
    (*event)->context_id = current_context(__func__)->id;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER;
    stream = stream_in_context(__func__, stream);
    RULE(event->context_id == stream->context->id && !stream->is_capturing, "another context's event, or a capture");
    event->frees = double_driver.unseen_frees;
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER;
    unsafe_call(__func__);
    RULE(event->context_id == current_context(__func__)->id, "another context's event");
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER;
    unsafe_call(__func__);
    RULE(event->context_id == current_context(__func__)->id, "another context's event");
    if (event->frees == double_driver.unseen_frees) double_driver.unseen_frees = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    ENTER;
    *context = depth > 0 ? context_stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER;
    *device = current_context(__func__)->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTER;
    RULE(context && depth < MAX_DEPTH, "no context, or too many pushes");
    context_stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    ENTER_AND_GO_ON;
    *context = current_context(__func__);
    depth--;
    return injected;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER;
    RULE(flags <= CU_STREAM_NON_BLOCKING && stream_count < MAX_STREAMS, "wrong flags, or too many streams");
    *stream = &streams[stream_count++];
    **stream = (struct CUstream_st){.context = current_context(__func__), .is_live = true};
    double_driver.streams++;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    ENTER_AND_GO_ON;
    RULE(live_stream(__func__, stream) == stream && !stream->is_capturing, "a default stream, or one under capture");
    stream->is_live = false;
    double_driver.streams--;
    return injected;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER;
    RULE(!live_stream(__func__, stream)->is_capturing, "the stream is under capture");
    unsafe_call(__func__);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    ENTER;
    *context = live_stream(__func__, stream)->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER;
    *status =
        live_stream(__func__, stream)->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER_AND_GO_ON;
    RULE(*mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "no mode %d", *mode);
    const CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return injected;
}

/* Only the rules are modelled: captured work runs at once, and no graph comes of it. */
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    ENTER;
    RULE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "only the strictest mode is modelled");
    live_stream(__func__, stream)->is_capturing = true;
    captures++;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER;
    RULE(capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL, "the thread's capture mode was not put back");
    live_stream(__func__, stream)->is_capturing = false;
    captures--;
    *graph = NULL;
    return CUDA_SUCCESS;
}
