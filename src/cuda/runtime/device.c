#include "cuda/runtime/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "cuda/plan/model.h"
#include "cuda/runtime/driver.h"

enum { MAX_DEVICES = 64 };

#define TM_IMAGE(name) extern const char tm_image_##name[];
#include "images.def"
#undef TM_IMAGE

static const char *const images[] = {
#define TM_IMAGE(name) tm_image_##name,
#include "images.def"
#undef TM_IMAGE
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tm_device *devices[MAX_DEVICES];
static void *libraries[TM_IMAGE_COUNT];

static bool uses_only_ptx(void) {
    const char *value = getenv("CUDA_FORCE_PTX_JIT");
    return value && value[0] == '1';
}

static tilemm_status read_properties(tm_device *device) {
    int major, minor, clock_khz, memory_khz, bus_bits, l2_bytes, pageable;
    tm_device_properties *properties = &device->properties;
    const struct {
        int attribute, *value;
    } wanted[] = {{CU_CAPABILITY_MAJOR, &major},
                  {CU_CAPABILITY_MINOR, &minor},
                  {CU_MULTIPROCESSORS, &properties->multiprocessors},
                  {CU_SHARED_BYTES_PER_BLOCK, &properties->shared_bytes},
                  {CU_CLOCK_KHZ, &clock_khz},
                  {CU_MEMORY_CLOCK_KHZ, &memory_khz},
                  {CU_MEMORY_BUS_BITS, &bus_bits},
                  {CU_L2_BYTES, &l2_bytes},
                  {CU_READS_PAGEABLE_MEMORY, &pageable}};
    TM_TRY(TM_CU(DeviceGet, &device->handle, device->index));
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        TM_TRY(TM_CU(DeviceGetAttribute, wanted[i].value, wanted[i].attribute, device->handle));
    properties->capability = 10 * major + minor;
    properties->has_wgmma =
        properties->capability == 90 && !uses_only_ptx(); /* the Hopper images are machine code alone */
    properties->most_cluster_blocks = properties->has_wgmma ? TM_MAX_CLUSTER : 1;
    properties->model = &tm_fitted_model;
    properties->clock_hz = clock_khz > 0 ? 1e3 * clock_khz : 1.5e9;
    properties->memory_bytes_per_second = memory_khz > 0 && bus_bits > 0 ? 2e3 * memory_khz * bus_bits / 8 : 200e9;
    properties->l2_bytes = l2_bytes;
    device->reads_pageable_memory = pageable;
    return TILEMM_OK;
}

static tilemm_status create_device(int index) {
    tm_device *device =
        calloc(1, sizeof *device + (size_t)(tm_kernel_count + TM_SUPPORT_COUNT) * sizeof *device->entries);
    if (!device) return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory");
    device->index = index;
    device->plans = tm_new_plan_cache();
    const tilemm_status status =
        device->plans ? read_properties(device) : tm_fail(TILEMM_ERROR_MEMORY, "out of host memory");
    if (status == TILEMM_OK) {
        devices[index] = device;
    } else {
        free(device->plans);
        free(device);
    }
    return status;
}

tilemm_status tm_find_device(int index, tm_device **device) {
    int count = 0;
    TM_TRY(tm_open_driver());
    TM_TRY(TM_CU(DeviceGetCount, &count));
    if (index < 0 || index >= count || index >= MAX_DEVICES)
        return tm_fail(TILEMM_ERROR_NO_DEVICE, "there is no cuda:%d; the driver has %d device%s", index, count,
                       count == 1 ? "" : "s");
    pthread_mutex_lock(&lock);
    const tilemm_status status = devices[index] ? TILEMM_OK : create_device(index);
    *device = devices[index];
    pthread_mutex_unlock(&lock);
    return status;
}

/* Machine code serves the later chips of its generation, except that Jetson's sm_87 needs its own. */
static bool has_machine_code(int capability) {
    static const int built[] = {TM_CUDA_ARCHITECTURES};
    for (int i = 0; i < TM_COUNT(built); i++)
        if (built[i] == capability || (built[i] / 10 == capability / 10 && built[i] < capability && capability != 87))
            return !uses_only_ptx();
    return false;
}

/* A driver compiles no PTX from a later toolkit, even of its own major version. */
tilemm_status tm_check_device(const tm_device *device) {
    const int capability = device->properties.capability;
    if (capability < TM_LEAST_CAPABILITY)
        return tm_fail(TILEMM_ERROR_NO_DEVICE, "cuda:%d is sm_%d, and the CUDA kernels need sm_%d or later",
                       device->index, capability, TM_LEAST_CAPABILITY);
    if (has_machine_code(capability)) return TILEMM_OK;
    if (capability < 90)
        return tm_fail(TILEMM_ERROR_NO_DEVICE,
                       "cuda:%d is sm_%d, for which this build has no code; add %d to TILEMM_CUDA_ARCHITECTURES",
                       device->index, capability, capability);
    if (tm_cu.version >= TM_NVCC_VERSION) return TILEMM_OK;
    return tm_fail(
        TILEMM_ERROR_NO_DEVICE,
        "cuda:%d is sm_%d and runs this build's PTX, which needs a driver for CUDA %d.%d; this one is for %d.%d",
        device->index, capability, TM_NVCC_VERSION / 1000, TM_NVCC_VERSION % 1000 / 10, tm_cu.version / 1000,
        tm_cu.version % 1000 / 10);
}

tilemm_status tm_describe_device(const tm_device *device, tilemm_device_info *info) {
    size_t memory_bytes = 0;
    TM_TRY(TM_CU(DeviceGetName, info->name, (int)sizeof info->name, device->handle));
    TM_TRY(TM_CU(DeviceTotalMem, &memory_bytes, device->handle));
    snprintf(info->id, sizeof info->id, "cuda:%d", device->index);
    snprintf(info->details, sizeof info->details, "sm_%d, driver for CUDA %d.%d", device->properties.capability,
             tm_cu.version / 1000, tm_cu.version % 1000 / 10);
    info->is_gpu = 1;
    info->memory_bytes = memory_bytes;
    info->compute_units = (uint32_t)device->properties.multiprocessors;
    info->types = tm_check_device(device) == TILEMM_OK ? TM_MULTIPLIED_TYPES : 0;
    return TILEMM_OK;
}

static tilemm_status load_entry(const tm_device *device, const tm_kernel *kernel, void **entry) {
    if (!libraries[kernel->image]) {
        void *library = NULL;
        TM_TRY(TM_CU(LibraryLoadData, &library, images[kernel->image], NULL, NULL, 0, NULL, NULL, 0));
        libraries[kernel->image] = library;
    }
    TM_TRY(TM_CU(LibraryGetKernel, entry, libraries[kernel->image], kernel->entry ? kernel->entry : kernel->name));
    const bool spreads = kernel->flags & TM_SPREADS && device->properties.capability >= 90;
    const int shared_bytes =
        (int)tm_max(spreads ? (device->properties.shared_bytes + 1024) / 2 : 0, kernel->shared_bytes);
    if (!shared_bytes) return TILEMM_OK;
    return TM_CU(KernelSetAttribute, CU_KERNEL_DYNAMIC_SHARED_BYTES, shared_bytes, *entry, device->handle);
}

tilemm_status tm_find_entry(tm_device *device, const tm_kernel *kernel, void **entry) {
    _Atomic(void *) *slot = &device->entries[tm_kernel_number(kernel)];
    *entry = *slot;
    if (*entry) return TILEMM_OK;
    pthread_mutex_lock(&lock);
    const int mode = tm_relax_capture();
    const tilemm_status status = load_entry(device, kernel, entry);
    tm_restore_capture(mode);
    pthread_mutex_unlock(&lock);
    if (status != TILEMM_OK) return tm_fail(status, "loading %s: %s", kernel->name, tilemm_last_error());
    *slot = *entry;
    return TILEMM_OK;
}

tilemm_status tm_load_function(tm_device *device, const tm_kernel *kernel, void **function) {
    void *entry = NULL;
    TM_TRY(tm_find_entry(device, kernel, &entry));
    const int mode = tm_relax_capture();
    const tilemm_status status = TM_CU(KernelGetFunction, function, entry);
    tm_restore_capture(mode);
    return status;
}
