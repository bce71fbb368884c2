#include "cuda/runtime/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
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
    const char *only_ptx = getenv("CUDA_FORCE_PTX_JIT"); /* the Hopper images are machine code alone */
    properties->capability = 10 * major + minor;
    properties->has_wgmma = properties->capability == 90 && !(only_ptx && only_ptx[0] == '1');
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
    const tilemm_status status = read_properties(device);
    if (status == TILEMM_OK) {
        devices[index] = device;
    } else {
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
    info->types = device->properties.capability >= TM_LEAST_CAPABILITY ? (2U << TILEMM_C128) - 2 : 0;
    return TILEMM_OK;
}

tilemm_status tm_primary_context(tm_device *device, void **context) {
    tilemm_status status = TILEMM_OK;
    pthread_mutex_lock(&lock);
    *context = device->primary_context;
    if (!*context) status = TM_CU(DevicePrimaryCtxRetain, context, device->handle);
    if (status == TILEMM_OK) device->primary_context = *context;
    pthread_mutex_unlock(&lock);
    return status;
}

static tilemm_status load_entry(const tm_device *device, const tm_kernel *kernel, void **entry) {
    if (!libraries[kernel->image]) {
        void *library = NULL;
        TM_TRY(TM_CU(LibraryLoadData, &library, images[kernel->image], NULL, NULL, 0, NULL, NULL, 0));
        libraries[kernel->image] = library;
    }
    TM_TRY(TM_CU(LibraryGetKernel, entry, libraries[kernel->image], kernel->entry ? kernel->entry : kernel->name));
    const int shared_bytes = (int)tm_max(kernel->flags & TM_SPREADS ? (device->properties.shared_bytes + 1024) / 2 : 0,
                                         kernel->shared_bytes);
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

/* A pool of our own keeps its memory until tilemm_trim, without changing how the device's default pool behaves. */
static tilemm_status create_pool(tm_device *device) {
    const cu_pool_properties properties = {
        .allocation_type = CU_POOL_PINNED, .location_type = CU_POOL_ON_DEVICE, .device = device->handle};
    uint64_t keep_bytes = UINT64_MAX;
    void *pool = NULL;
    const cu_result created = tm_cu.MemPoolCreate(&pool, &properties);
    if (created == CU_NOT_SUPPORTED)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED,
                       "workspace is NULL, but this product needs scratch, and cuda:%d has no memory pools",
                       device->index);
    TM_TRY(tm_driver_status(created, "cuMemPoolCreate"));
    const tilemm_status status = TM_CU(MemPoolSetAttribute, pool, CU_POOL_RELEASE_THRESHOLD, &keep_bytes);
    if (status == TILEMM_OK) {
        device->pool = pool;
    } else {
        tm_cu.MemPoolDestroy(pool);
    }
    return status;
}

tilemm_status tm_pool_take(tm_device *device, void *stream, size_t bytes, void **memory) {
    tilemm_status status = TILEMM_OK;
    const int mode = tm_relax_capture();
    if (!device->pool) {
        pthread_mutex_lock(&lock);
        if (!device->pool) status = create_pool(device);
        pthread_mutex_unlock(&lock);
    }
    if (status == TILEMM_OK) status = TM_CU(MemAllocFromPoolAsync, memory, bytes, device->pool, stream);
    tm_restore_capture(mode);
    return status;
}

tilemm_status tm_pool_return(void *stream, void *memory) {
    const int mode = tm_relax_capture();
    const tilemm_status status = TM_CU(MemFreeAsync, memory, stream);
    tm_restore_capture(mode);
    return status;
}

tilemm_status tm_pool_trim(tm_device *device) {
    if (!device->pool) return TILEMM_OK;
    const int mode = tm_relax_capture();
    const tilemm_status status = TM_CU(MemPoolTrimTo, device->pool, 0);
    tm_restore_capture(mode);
    return status;
}
