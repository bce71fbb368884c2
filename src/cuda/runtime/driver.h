/* The part of the CUDA driver API that the back end uses, opened at run time. */
#ifndef TM_CUDA_DRIVER_H
#define TM_CUDA_DRIVER_H

#include <stdbool.h>

#include "tilemm.h"

typedef int cu_result;
enum { CU_SUCCESS = 0, CU_INVALID_VALUE = 1, CU_OUT_OF_MEMORY = 2, CU_NOT_SUPPORTED = 801, CU_CAPTURE_IMPLICIT = 906 };

enum {
    CU_CLOCK_KHZ = 13,
    CU_MULTIPROCESSORS = 16,
    CU_MEMORY_CLOCK_KHZ = 36,
    CU_MEMORY_BUS_BITS = 37,
    CU_L2_BYTES = 38,
    CU_CAPABILITY_MAJOR = 75,
    CU_CAPABILITY_MINOR = 76,
    CU_READS_PAGEABLE_MEMORY = 88,
    CU_SHARED_BYTES_PER_BLOCK = 97
};
enum { CU_KERNEL_DYNAMIC_SHARED_BYTES = 8 };
enum { CU_POINTER_MEMORY_TYPE = 2 };
enum { CU_STREAM_NON_BLOCKING = 1, CU_EVENT_WITHOUT_TIMING = 2, CU_RESOURCE_MULTIPROCESSORS = 1 };
enum { CU_CAPTURE_RELAXED = 2 };
enum { CU_POOL_PINNED = 1, CU_POOL_ON_DEVICE = 1, CU_POOL_RELEASE_THRESHOLD = 4 };
enum { CU_LAUNCH_CLUSTER = 4, CU_LAUNCH_PDL = 6 };
enum { CU_MAP_UINT8 = 0, CU_MAP_UINT16 = 1, CU_MAP_UINT32 = 2, CU_MAP_TFLOAT32 = 11 };
enum { CU_MAP_NO_SWIZZLE = 0, CU_MAP_SWIZZLE_64 = 2, CU_MAP_SWIZZLE_128 = 3, CU_MAP_PROMOTE_128 = 2 };

typedef struct {
    int id, padding;
    union {
        unsigned words[16];
        void *alignment;
    } value;
} cu_launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    cu_launch_attribute *attributes;
    unsigned attribute_count;
} cu_launch_config;

typedef struct {
    int allocation_type, handle_types, location_type, device;
    void *security;
    unsigned char reserved[64];
} cu_pool_properties;

typedef struct {
    int type;
    unsigned char internal[92];
    unsigned multiprocessors, others[11];
} cu_resource;

/* Functions from after this version may be NULL. */
enum { TM_LEAST_DRIVER_VERSION = 12000 };

/* X(name without "cu", the driver version whose signature this is, parameters). Handles and device pointers are void *.
 */
/* clang-format off */
#define TM_DRIVER_FUNCTIONS(X) \
    X(Init, 2000, (unsigned flags)) \
    X(DriverGetVersion, 2020, (int *version)) \
    X(GetErrorString, 6000, (cu_result result, const char **text)) \
    X(DeviceGetCount, 2000, (int *count)) \
    X(DeviceGet, 2000, (int *device, int index)) \
    X(DeviceGetName, 2000, (char *name, int size, int device)) \
    X(DeviceTotalMem, 3020, (size_t *bytes, int device)) \
    X(DeviceGetAttribute, 2000, (int *value, int attribute, int device)) \
    X(DevicePrimaryCtxRetain, 7000, (void **context, int device)) \
    X(DevicePrimaryCtxGetState, 7000, (int device, unsigned *flags, int *is_active)) \
    X(DeviceGraphMemTrim, 11040, (int device)) \
    X(CtxGetId, 12000, (void *context, unsigned long long *id)) \
    X(CtxGetDevResource, 12040, (void *context, cu_resource *resource, int type)) \
    X(CtxGetCurrent, 4000, (void **context)) \
    X(CtxGetDevice, 2000, (int *device)) \
    X(CtxPushCurrent, 4000, (void *context)) \
    X(CtxPopCurrent, 4000, (void **context)) \
    X(StreamCreate, 2000, (void **stream, unsigned flags)) \
    X(StreamDestroy, 4000, (void *stream)) \
    X(StreamSynchronize, 2000, (void *stream)) \
    X(StreamGetCtx, 9020, (void *stream, void **context)) \
    X(StreamIsCapturing, 10000, (void *stream, int *status)) \
    X(EventCreate, 2000, (void **event, unsigned flags)) \
    X(EventRecord, 2000, (void *event, void *stream)) \
    X(EventQuery, 2000, (void *event)) \
    X(EventSynchronize, 2000, (void *event)) \
    X(StreamGetId, 12000, (void *stream, unsigned long long *id)) \
    X(ThreadExchangeStreamCaptureMode, 10010, (int *mode)) \
    X(PointerGetAttribute, 4000, (void *value, int attribute, const void *pointer)) \
    X(MemAlloc, 3020, (void **memory, size_t bytes)) \
    X(MemFree, 3020, (void *memory)) \
    X(MemHostAlloc, 2020, (void **memory, size_t bytes, unsigned flags)) \
    X(MemFreeHost, 2000, (void *memory)) \
    X(MemcpyHtoDAsync, 3020, (void *to, const void *from, size_t bytes, void *stream)) \
    X(MemcpyDtoHAsync, 3020, (void *to, const void *from, size_t bytes, void *stream)) \
    X(MemcpyDtoDAsync, 3020, (void *to, const void *from, size_t bytes, void *stream)) \
    X(MemPoolCreate, 11020, (void **pool, const cu_pool_properties *properties)) \
    X(MemPoolDestroy, 11020, (void *pool)) \
    X(MemPoolSetAttribute, 11020, (void *pool, int attribute, void *value)) \
    X(MemPoolTrimTo, 11020, (void *pool, size_t bytes_to_keep)) \
    X(MemAllocFromPoolAsync, 11020, (void **memory, size_t bytes, void *pool, void *stream)) \
    X(MemFreeAsync, 11020, (void *memory, void *stream)) \
    X(LibraryLoadData, 12000, (void **library, const void *image, int *jit_options, void **jit_values, \
                               unsigned jit_count, int *options, void **values, unsigned count)) \
    X(LibraryGetKernel, 12000, (void **kernel, void *library, const char *name)) \
    X(KernelSetAttribute, 12000, (int attribute, int value, void *kernel, int device)) \
    X(KernelGetFunction, 12000, (void **function, void *kernel)) \
    X(OccupancyMaxPotentialClusterSize, 11070, (int *blocks, void *function, const cu_launch_config *config)) \
    X(TensorMapEncodeTiled, 12000, (void *map, int type, uint32_t rank, const void *data, const uint64_t *sizes, \
                                    const uint64_t *strides, const uint32_t *box, const uint32_t *steps, \
                                    int interleave, int swizzle, int promotion, int fill)) \
    X(LaunchKernelEx, 11060, (const cu_launch_config *config, void *kernel, void **arguments, void **extra))
/* clang-format on */

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define TM_DECLARE(name, version, parameters) cu_result(*name) parameters;
    TM_DRIVER_FUNCTIONS(TM_DECLARE)
#undef TM_DECLARE
    int version; /* 13000 for CUDA 13.0 */
} tm_driver;

/* Valid once tm_open_driver has succeeded. */
extern tm_driver tm_cu;

/* TILEMM_ERROR_NO_DEVICE, with the reason, if there is no usable driver. */
tilemm_status tm_open_driver(void);

/* Turns a driver's failure into a status and a message. */
tilemm_status tm_driver_failure(cu_result result, const char *what);

static inline tilemm_status tm_driver_status(cu_result result, const char *what) {
    if (result == CU_SUCCESS) return TILEMM_OK;
    return tm_driver_failure(result, what) == TILEMM_ERROR_MEMORY ? TILEMM_ERROR_MEMORY : TILEMM_ERROR_DEVICE;
}

/* While any thread captures a graph, the driver refuses calls that it thinks unsafe, and spoils the capture, unless the
 * calling thread relaxes. */
static inline int tm_relax_capture(void) {
    int mode = CU_CAPTURE_RELAXED;
    tm_cu.ThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

static inline void tm_restore_capture(int mode) { tm_cu.ThreadExchangeStreamCaptureMode(&mode); }

/* The default stream is tied to every blocking stream, so using it would spoil the capture of one. */
static inline bool tm_is_capturing(void *stream) {
    int capture = 0;
    const cu_result result = tm_cu.StreamIsCapturing(stream, &capture);
    return result == CU_CAPTURE_IMPLICIT || (result == CU_SUCCESS && capture);
}

#define TM_CU(name, ...) tm_driver_status(tm_cu.name(__VA_ARGS__), "cu" #name)

#endif
