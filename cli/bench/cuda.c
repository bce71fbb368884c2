#include "cuda.h"

#include <stdlib.h>
#include <time.h>

#include "device.h"
#include "loader.h"

enum { CAPTURE_MODE_RELAXED = 2, HOLD_NANOSECONDS = 500000 };

struct bench_cuda {
    int (*init)(unsigned flags);
    int (*error_name)(int error, const char **name);
    int (*get_device)(int *device, int ordinal);
    int (*retain_primary_context)(void **context, int device);
    int (*stream_context)(void *stream, void **context);
    int (*set_context)(void *context);
    int (*create_event)(void **event, unsigned flags);
    int (*destroy_event)(void *event);
    int (*record_event)(void *event, void *stream);
    int (*wait_for_event)(void *event);
    int (*elapsed_ms)(float *ms, void *start, void *stop);
    int (*call_host)(void *stream, void (*function)(void *), void *argument);
    int (*copy)(void *to, const void *from, size_t bytes, void *stream);
    int (*begin_capture)(void *stream, int mode);
    int (*end_capture)(void *stream, void **graph);
    int (*instantiate)(void **executable, void *graph, unsigned long long flags);
    int (*destroy_graph)(void *graph);
    int (*launch_executable)(void *executable, void *stream);
    int (*destroy_executable)(void *executable);
    void *stream, *start, *stop;
};

static const bench_symbol symbols[] = {
    {"cuInit", offsetof(bench_cuda, init)},
    {"cuGetErrorName", offsetof(bench_cuda, error_name)},
    {"cuDeviceGet", offsetof(bench_cuda, get_device)},
    {"cuDevicePrimaryCtxRetain", offsetof(bench_cuda, retain_primary_context)},
    {"cuStreamGetCtx", offsetof(bench_cuda, stream_context)},
    {"cuCtxSetCurrent", offsetof(bench_cuda, set_context)},
    {"cuEventCreate", offsetof(bench_cuda, create_event)},
    {"cuEventDestroy_v2", offsetof(bench_cuda, destroy_event)},
    {"cuEventRecord", offsetof(bench_cuda, record_event)},
    {"cuEventSynchronize", offsetof(bench_cuda, wait_for_event)},
    {"cuEventElapsedTime", offsetof(bench_cuda, elapsed_ms)},
    {"cuLaunchHostFunc", offsetof(bench_cuda, call_host)},
    {"cuMemcpyDtoDAsync_v2", offsetof(bench_cuda, copy)},
    {"cuStreamBeginCapture_v2", offsetof(bench_cuda, begin_capture)},
    {"cuStreamEndCapture", offsetof(bench_cuda, end_capture)},
    {"cuGraphInstantiateWithFlags", offsetof(bench_cuda, instantiate)},
    {"cuGraphDestroy", offsetof(bench_cuda, destroy_graph)},
    {"cuGraphLaunch", offsetof(bench_cuda, launch_executable)},
    {"cuGraphExecDestroy", offsetof(bench_cuda, destroy_executable)},
    {NULL, 0},
};

static tilemm_status checked(const bench_cuda *cuda, int error, const char *action) {
    if (error == 0) return TILEMM_OK;
    const char *name = NULL;
    cuda->error_name(error, &name);
    return bench_fail(TILEMM_ERROR_DEVICE, "%s: %s (%d)", action, name ? name : "CUDA error", error);
}

int bench_cuda_ordinal(const char *device_id) {
    const char *colon = strchr(device_id, ':');
    return colon ? (int)strtol(colon + 1, NULL, 10) : 0;
}

static int enter_context(bench_cuda *cuda, int ordinal) {
    void *context = NULL;
    int device = 0, error = cuda->init(0);
    if (error) return error;
    if (cuda->stream && cuda->stream_context(cuda->stream, &context) == 0) return cuda->set_context(context);
    error = cuda->get_device(&device, ordinal);
    if (!error) error = cuda->retain_primary_context(&context, device);
    return error ? error : cuda->set_context(context);
}

bench_cuda *bench_cuda_open(int ordinal, void *stream) {
    static const char *const names[] = {"libcuda.so.1", NULL};
    bench_cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda) bench_fail(TILEMM_ERROR_MEMORY, "out of memory");
    void *library = cuda ? bench_load_library(NULL, names) : NULL;
    if (library && bench_load_symbols(library, symbols, cuda)) {
        cuda->stream = stream;
        int error = enter_context(cuda, ordinal);
        if (!error) error = cuda->create_event(&cuda->start, 0);
        if (!error) error = cuda->create_event(&cuda->stop, 0);
        if (checked(cuda, error, "starting CUDA") == TILEMM_OK) return cuda;
    }
    bench_cuda_close(cuda);
    return NULL;
}

void bench_cuda_close(bench_cuda *cuda) {
    if (!cuda) return;
    if (cuda->start) cuda->destroy_event(cuda->start);
    if (cuda->stop) cuda->destroy_event(cuda->stop);
    free(cuda);
}

static void doze(void *unused) {
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = HOLD_NANOSECONDS}, NULL);
}

tilemm_status bench_cuda_hold(bench_cuda *cuda) {
    return checked(cuda, cuda->call_host(cuda->stream, doze, NULL), "holding the stream");
}

tilemm_status bench_cuda_copy(bench_cuda *cuda, void *to, const void *from, size_t bytes) {
    return checked(cuda, cuda->copy(to, from, bytes, cuda->stream), "copying");
}

tilemm_status bench_cuda_start_clock(bench_cuda *cuda) {
    return checked(cuda, cuda->record_event(cuda->start, cuda->stream), "recording an event");
}

tilemm_status bench_cuda_stop_clock(bench_cuda *cuda, double *seconds) {
    float ms = 0;
    int error = cuda->record_event(cuda->stop, cuda->stream);
    if (!error) error = cuda->wait_for_event(cuda->stop);
    if (!error) error = cuda->elapsed_ms(&ms, cuda->start, cuda->stop);
    *seconds = 1e-3 * ms;
    return checked(cuda, error, "waiting for the device");
}

tilemm_status bench_cuda_begin_capture(bench_cuda *cuda) {
    return checked(cuda, cuda->begin_capture(cuda->stream, CAPTURE_MODE_RELAXED), "starting a capture");
}

void *bench_cuda_end_capture(bench_cuda *cuda) {
    void *graph = NULL, *executable = NULL;
    int error = cuda->end_capture(cuda->stream, &graph);
    if (!error) error = cuda->instantiate(&executable, graph, 0);
    if (graph) cuda->destroy_graph(graph);
    return checked(cuda, error, "capturing a graph") == TILEMM_OK ? executable : NULL;
}

tilemm_status bench_cuda_replay(bench_cuda *cuda, void *graph) {
    return checked(cuda, cuda->launch_executable(graph, cuda->stream), "replaying a graph");
}

void bench_cuda_free_graph(bench_cuda *cuda, void *graph) {
    if (graph) cuda->destroy_executable(graph);
}
