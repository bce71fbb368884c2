/* The part of the CUDA driver API that these tests call themselves, as a user's program would. Handles and device
 * pointers are all `void *`. */
#ifndef TEST_DRIVER_H
#define TEST_DRIVER_H

#include "direct.h"

typedef struct {
    int type, handle_types, location_type, location_id;
    void *win32_attributes;
    unsigned char flags[8];
} allocation_properties;

typedef struct {
    int location_type, location_id, flags;
} access_description;

typedef struct {
    int64_t opaque[18];
} device_resource;

typedef struct {
    int64_t id, value[8];
} launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    launch_attribute *attributes;
    unsigned attribute_count;
} launch_config;

/* X(name, suffix of the symbol, parameters) */
#define DRIVER_FUNCTIONS(X)                                                                                            \
    X(cuInit, "", (unsigned))                                                                                          \
    X(cuDeviceGetAttribute, "", (int *, int, int))                                                                     \
    X(cuDevicePrimaryCtxRetain, "", (void **, int))                                                                    \
    X(cuDevicePrimaryCtxReset, "_v2", (int))                                                                           \
    X(cuDeviceGetDevResource, "", (int, device_resource *, int))                                                       \
    X(cuDevSmResourceSplitByCount, "",                                                                                 \
      (device_resource *, unsigned *, const device_resource *, device_resource *, unsigned, unsigned))                 \
    X(cuDevResourceGenerateDesc, "", (void **, device_resource *, unsigned))                                           \
    X(cuGreenCtxCreate, "", (void **, void *, int, unsigned))                                                          \
    X(cuGreenCtxStreamCreate, "", (void **, void *, unsigned, int))                                                    \
    X(cuLaunchKernelEx, "", (const launch_config *, void *, void **, void **))                                         \
    X(cuMemsetD32Async, "", (void *, unsigned, size_t, void *))                                                        \
    X(cuCtxCreate, "_v2", (void **, unsigned, int))                                                                    \
    X(cuCtxSetCurrent, "", (void *))                                                                                   \
    X(cuCtxGetCurrent, "", (void **))                                                                                  \
    X(cuCtxSynchronize, "", (void))                                                                                    \
    X(cuStreamCreate, "", (void **, unsigned))                                                                         \
    X(cuStreamQuery, "", (void *))                                                                                     \
    X(cuStreamSynchronize, "", (void *))                                                                               \
    X(cuStreamBeginCapture, "_v2", (void *, int))                                                                      \
    X(cuStreamEndCapture, "", (void *, void **))                                                                       \
    X(cuGraphInstantiateWithFlags, "", (void **, void *, unsigned long long))                                          \
    X(cuGraphLaunch, "", (void *, void *))                                                                             \
    X(cuGraphDestroy, "", (void *))                                                                                    \
    X(cuGraphExecDestroy, "", (void *))                                                                                \
    X(cuLaunchHostFunc, "", (void *, void (*)(void *), void *))                                                        \
    X(cuMemAlloc, "_v2", (void **, size_t))                                                                            \
    X(cuMemFree, "_v2", (void *))                                                                                      \
    X(cuMemHostAlloc, "", (void **, size_t, unsigned))                                                                 \
    X(cuMemGetInfo, "_v2", (size_t *, size_t *))                                                                       \
    X(cuMemsetD16, "_v2", (void *, unsigned short, size_t))                                                            \
    X(cuMemsetD32, "_v2", (void *, unsigned, size_t))                                                                  \
    X(cuMemcpyDtoDAsync, "_v2", (void *, const void *, size_t, void *))                                                \
    X(cuMemGetAllocationGranularity, "", (size_t *, const allocation_properties *, int))                               \
    X(cuMemAddressReserve, "", (void **, size_t, size_t, void *, unsigned long long))                                  \
    X(cuMemCreate, "", (void **, size_t, const allocation_properties *, unsigned long long))                           \
    X(cuMemMap, "", (void *, size_t, size_t, void *, unsigned long long))                                              \
    X(cuMemSetAccess, "", (void *, size_t, const access_description *, size_t))                                        \
    X(cuModuleLoadData, "", (void **, const void *))                                                                   \
    X(cuModuleGetFunction, "", (void **, void *, const char *))                                                        \
    X(cuFuncSetAttribute, "", (void *, int, int))                                                                      \
    X(cuLaunchKernel, "",                                                                                              \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define DECLARE_FUNCTION(name, suffix, parameters) int(*name) parameters;
typedef struct {
    DRIVER_FUNCTIONS(DECLARE_FUNCTION)
} driver_functions;

extern driver_functions driver;

/* DRIVER(cuInit(0)) ends the scenario if the call fails. */
#define DRIVER(call) (CHECK_EQUAL(driver.call, 0) ? (void)0 : exit(1))

/* Makes device 0's primary context current. False without a driver or a device. Calls nothing of tilemm. */
bool start_driver(void);

/* One that does not synchronise with the default stream. */
void *new_stream(void);

tilemm_queue *wrap_stream(void *stream);

/* With a queue of its own. */
fixture *new_fixture(void);

/* Normal data, or full-range integers. */
test_case normal_case(const char *name, const mode *how, int64_t m, int64_t n, int64_t k);

const mode *mode_of(tilemm_type type);

#endif
