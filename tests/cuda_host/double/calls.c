/* Finding, counting and failing calls; and the devices. */
#include <cudaTypedefs.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "inside.h"

double_state double_driver = {.driver_version = CUDA_VERSION,
                              .devices = 1,
                              .capability = 90,
                              .multiprocessors = 132,
                              .most_cluster_blocks = 8,
                              .shared_bytes = 232448,
                              .memory_bytes = (size_t)80 << 30};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_started;

void violation(const char *function, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "FAILED: the driver's double, in %s: ", function);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(3);
}

CUresult enter_call(const char *function) {
    pthread_mutex_lock(&lock);
    if (!is_started && strcmp(function, "cuInit") != 0 && !strstr(function, "GetProcAddress") &&
        !strstr(function, "Version"))
        violation(function, "called before cuInit");
    if (++double_driver.calls != double_driver.failing_call) return CUDA_SUCCESS;
    double_driver.failed_function = function;
    return double_driver.failure;
}

void leave_call(const CUresult *injected) {
    (void)injected;
    pthread_mutex_unlock(&lock);
}

/* The initialisers pin each version to the toolkit's type for it. */
/* clang-format off */
#define FUNCTIONS(X) \
    X(cuInit, 2000) X(cuDriverGetVersion, 2020) X(cuGetErrorString, 6000) \
    X(cuDeviceGetCount, 2000) X(cuDeviceGet, 2000) X(cuDeviceGetName, 2000) \
    X(cuDeviceTotalMem, 3020) X(cuDeviceGetAttribute, 2000) X(cuDevicePrimaryCtxRetain, 7000) \
    X(cuCtxGetCurrent, 4000) X(cuCtxGetDevice, 2000) X(cuCtxPushCurrent, 4000) \
    X(cuCtxPopCurrent, 4000) X(cuStreamCreate, 2000) X(cuStreamDestroy, 4000) \
    X(cuStreamSynchronize, 2000) X(cuStreamGetCtx, 9020) X(cuStreamIsCapturing, 10000) \
    X(cuThreadExchangeStreamCaptureMode, 10010) X(cuPointerGetAttribute, 4000) X(cuMemAlloc, 3020) \
    X(cuMemFree, 3020) X(cuMemHostAlloc, 2020) X(cuMemFreeHost, 2000) \
    X(cuMemcpyHtoDAsync, 3020) X(cuMemcpyDtoHAsync, 3020) X(cuMemcpyDtoDAsync, 3020) \
    X(cuMemPoolCreate, 11020) X(cuMemPoolDestroy, 11020) X(cuMemPoolSetAttribute, 11020) \
    X(cuMemPoolTrimTo, 11020) X(cuMemAllocFromPoolAsync, 11020) X(cuMemFreeAsync, 11020) \
    X(cuLibraryLoadData, 12000) X(cuLibraryGetKernel, 12000) X(cuKernelSetAttribute, 12000) \
    X(cuTensorMapEncodeTiled, 12000) X(cuLaunchKernelEx, 11060) X(cuKernelGetFunction, 12000) \
    X(cuDevicePrimaryCtxGetState, 7000) X(cuDeviceGraphMemTrim, 11040) X(cuCtxGetId, 12000) \
    X(cuCtxGetDevResource, 12040) X(cuOccupancyMaxPotentialClusterSize, 11070) X(cuStreamGetId, 12000) \
    X(cuEventCreate, 2000) X(cuEventRecord, 2000) X(cuEventQuery, 2000) X(cuEventSynchronize, 2000)
/* clang-format on */

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *found) {
    ENTER;
    RULE(flags == 0 && !found, "flags and the query's result are not modelled");
    *function = NULL;
    int own_version = 0;
#define MATCH(symbol, since)                                                                                           \
    if (strcmp(name, #symbol) == 0) {                                                                                  \
        const PFN_##symbol##_v##since typed = symbol;                                                                  \
        *function = (void *)typed;                                                                                     \
        own_version = since;                                                                                           \
    }
    FUNCTIONS(MATCH)
    RULE(*function, "%s is not modelled; add it to tests/cuda_host/double", name);
    RULE(version == own_version, "%s is asked for at version %d, but its type is that of %d", name, version,
         own_version);
    if (version <= double_driver.driver_version) return CUDA_SUCCESS;
    *function = NULL;
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuInit(unsigned flags) {
    ENTER;
    RULE(flags == 0, "flags are %u", flags);
    is_started = double_driver.devices > 0;
    return is_started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
    ENTER;
    *version = double_driver.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char **text) {
    *text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
            : result == CUDA_ERROR_NO_DEVICE   ? "no device"
                                               : "injected";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER;
    *count = double_driver.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
    ENTER;
    RULE(index >= 0 && index < double_driver.devices, "no device %d", index);
    *device = index;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER;
    snprintf(name, (size_t)size, "double %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    ENTER;
    RULE(device < double_driver.devices, "no device %d", device);
    *bytes = double_driver.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER;
    RULE(device < double_driver.devices, "no device %d", device);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = double_driver.capability / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = double_driver.capability % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = double_driver.multiprocessors; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = double_driver.shared_bytes; break;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: *value = 1980000; break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: *value = 2619000; break;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: *value = 5120; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 50 << 20; break;
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: *value = 0; break;
    default: violation(__func__, "attribute %d is not modelled", attribute);
    }
    return CUDA_SUCCESS;
}
