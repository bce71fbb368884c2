/* The back ends of this build, and how a name such as "cuda:1" or "auto" leads to a queue on one of them. */
#include "api/devices.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/sized.h"
#include "job/queue.h"

typedef struct {
    const char *name;
    const tm_backend *backend; /* NULL if it was not built */
    const char *why_absent;
} family;

/* In the order of tilemm_get_device. "auto" prefers the earlier of the GPU families. */
static const family families[] = {
    {"cpu", &tm_cpu_backend, NULL},
#ifdef TM_WITH_CUDA
    {"cuda", &tm_cuda_backend, NULL},
#else
    {"cuda", NULL, "this tilemm was built without CUDA (nvcc was not found, or TILEMM_CUDA was OFF)"},
#endif
#ifdef TM_WITH_OPENCL
    {"opencl", &tm_opencl_backend, NULL},
#else
    {"opencl", NULL, "this tilemm was built without OpenCL (TILEMM_OPENCL was OFF)"},
#endif
};

enum { NO_INDEX = -1, MOST_INDEX_DIGITS = 6 };

static atomic_bool gpu_has_started;

bool tm_gpu_has_started(void) { return atomic_load_explicit(&gpu_has_started, memory_order_relaxed); }

/* `suffix` is empty, or a colon and digits. */
static bool parse_index(const char *suffix, int *index) {
    *index = NO_INDEX;
    if (!*suffix) return true;
    const size_t digits = strspn(suffix + 1, "0123456789");
    if (*suffix != ':' || digits == 0 || digits > MOST_INDEX_DIGITS || suffix[1 + digits]) return false;
    *index = (int)strtol(suffix + 1, NULL, 10);
    return true;
}

static tilemm_status parse_device(const char *device, const tm_backend **backend, int *index) {
    for (const family *each = families; each < families + TM_COUNT(families); each++) {
        const size_t length = strlen(each->name);
        if (strncmp(device, each->name, length) != 0 || !parse_index(device + length, index)) continue;
        if (!each->backend)
            return tm_fail(TILEMM_ERROR_NO_DEVICE, "device is \"%s\", but %s", device, each->why_absent);
        if (each->backend == &tm_cpu_backend && *index > 0)
            return tm_fail(TILEMM_ERROR_NO_DEVICE, "device is \"%s\", but all processors are the one \"cpu\"", device);
        *backend = each->backend;
        return TILEMM_OK;
    }
    return tm_fail(TILEMM_ERROR_ARGUMENT, "device is \"%.64s\"; expected cpu, cuda, cuda:N, opencl, opencl:N or auto",
                   device);
}

static tilemm_status open_on(const tm_backend *backend, tm_open_mode mode, int index, void *handle,
                             tilemm_queue **queue) {
    TM_TRY(tm_open_queue(backend, mode, index, handle, queue));
    if (backend != &tm_cpu_backend) atomic_store_explicit(&gpu_has_started, true, memory_order_relaxed);
    return TILEMM_OK;
}

static bool find_device(const tm_backend *backend, int index, tilemm_device_info *info) {
    *info = (tilemm_device_info){.size = sizeof *info};
    return backend && backend->get_device(index, info) == TILEMM_OK;
}

static tilemm_status open_best(tilemm_queue **queue) {
    tilemm_device_info info;
    for (const family *each = families + 1; each < families + TM_COUNT(families); each++)
        for (int index = 0; find_device(each->backend, index, &info); index++)
            if (info.is_gpu && open_on(each->backend, TM_OPEN_NEW, index, NULL, queue) == TILEMM_OK) return TILEMM_OK;
    return open_on(&tm_cpu_backend, TM_OPEN_NEW, 0, NULL, queue);
}

static tilemm_status begin_opening(const char *device, tilemm_queue **queue) {
    if (!queue) return tm_fail(TILEMM_ERROR_ARGUMENT, "queue is NULL");
    *queue = NULL;
    return device ? TILEMM_OK : tm_fail(TILEMM_ERROR_ARGUMENT, "device is NULL");
}

tilemm_status tilemm_open(const char *device, tilemm_queue **queue) {
    const tm_backend *backend;
    int index;
    TM_TRY(begin_opening(device, queue));
    if (strcmp(device, "auto") == 0) return open_best(queue);
    TM_TRY(parse_device(device, &backend, &index));
    return open_on(backend, TM_OPEN_NEW, index == NO_INDEX ? 0 : index, NULL, queue);
}

tilemm_status tilemm_wrap(const char *device, void *native, tilemm_queue **queue) {
    const tm_backend *backend = NULL;
    int index = NO_INDEX;
    TM_TRY(begin_opening(device, queue));
    if (strcmp(device, "auto") != 0) TM_TRY(parse_device(device, &backend, &index));
    if (!backend || backend == &tm_cpu_backend)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "device is \"%s\", but only cuda and opencl queues can be wrapped",
                       device);
    return open_on(backend, TM_OPEN_WRAP, index, native, queue);
}

tilemm_status tilemm_get_device(int index, tilemm_device_info *info) {
    tilemm_device_info found;
    TM_TRY(tm_check_sized_output("info", info, TM_SIZES(tilemm_device_info, native)));
    if (index < 0) return tm_fail(TILEMM_ERROR_ARGUMENT, "index is %d; it cannot be negative", index);
    int count = 0;
    for (const family *each = families; each < families + TM_COUNT(families); each++)
        for (int within = 0; find_device(each->backend, within, &found); within++)
            if (count++ == index) {
                tm_fill_sized_output(info, &found, sizeof found);
                return TILEMM_OK;
            }
    return tm_fail(TILEMM_ERROR_NO_DEVICE, "index is %d, but the last device is number %d", index, count - 1);
}
