/* Device memory, pinned memory, pools and copies. No device address is used twice, so a stale one is noticed. */
#include <stdlib.h>

#include "inside.h"

typedef enum { PLAIN, POOLED, PINNED } memory_kind;

typedef struct {
    uint64_t address, bytes;
    memory_kind kind;
    char *contents;
} allocation;

struct CUmemPoolHandle_st {
    int device;
    bool is_live;
};

enum { MAX_ALLOCATIONS = 256, MAX_POOLS = 8 };

static allocation allocations[MAX_ALLOCATIONS];
static uint64_t next_address = (uint64_t)1 << 56;
static struct CUmemPoolHandle_st pools[MAX_POOLS];
static int pool_count;

static allocation *find(uint64_t address) {
    for (allocation *known = allocations; known < allocations + double_driver.allocations; known++)
        if (address - known->address < known->bytes) return known;
    return NULL;
}

char *device_bytes(const char *what, uint64_t address, uint64_t bytes) {
    const allocation *owner = find(address);
    if (!owner || owner->kind == PINNED)
        violation(what, "%#llx is not in live device memory", (unsigned long long)address);
    if (bytes > owner->bytes - (address - owner->address))
        violation(what, "%llu bytes from offset %llu pass the end of an allocation of %llu", (unsigned long long)bytes,
                  (unsigned long long)(address - owner->address), (unsigned long long)owner->bytes);
    return owner->contents ? owner->contents + (address - owner->address) : NULL;
}

/* New memory is full of NaN. */
static CUresult take(memory_kind kind, size_t bytes, CUdeviceptr *address) {
    RULE(bytes > 0 && double_driver.allocations < MAX_ALLOCATIONS, "0 bytes, or too many allocations");
    if (kind != PINNED && bytes > double_driver.memory_bytes - double_driver.used_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    char *contents = kind == PINNED || !double_driver.addresses_only ? allocate(bytes) : NULL;
    if (contents && kind != PINNED) memset(contents, 0xff, bytes);
    *address = kind == PINNED ? (uintptr_t)contents : next_address;
    if (kind != PINNED) {
        next_address += (uint64_t)round_up((int64_t)bytes + 4096, 256);
        double_driver.used_bytes += bytes;
    }
    allocations[double_driver.allocations++] = (allocation){*address, bytes, kind, contents};
    return CUDA_SUCCESS;
}

static void give_back(const char *function, memory_kind kind, uint64_t address) {
    allocation *owner = find(address);
    if (!owner || owner->address != address || owner->kind != kind) violation(function, "no such allocation");
    if (kind != PINNED) double_driver.used_bytes -= owner->bytes;
    free(owner->contents);
    *owner = allocations[--double_driver.allocations];
}

static void blocking_call(const char *function) {
    current_context(function);
    unsafe_call(function);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    ENTER;
    blocking_call(__func__);
    return take(PLAIN, bytes, address);
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER_AND_GO_ON;
    blocking_call(__func__);
    give_back(__func__, PLAIN, address);
    return injected;
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    ENTER;
    RULE(flags <= CU_MEMHOSTALLOC_PORTABLE, "flags %u are not modelled", flags);
    blocking_call(__func__);
    CUdeviceptr address = 0;
    const CUresult result = take(PINNED, bytes, &address);
    *memory = (void *)address;
    return result;
}

CUresult cuMemFreeHost(void *memory) {
    ENTER_AND_GO_ON;
    blocking_call(__func__);
    give_back(__func__, PINNED, (uintptr_t)memory);
    return injected;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER;
    RULE(attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE, "attribute %d is not modelled", attribute);
    const allocation *owner = find(address);
    if (!owner) return CUDA_ERROR_INVALID_VALUE;
    *(unsigned *)value = owner->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
}

static CUresult copy(const char *function, void *to, const void *from, size_t bytes, CUstream stream) {
    if (stream_in_context(function, stream)->is_capturing) violation(function, "a copy went into a graph");
    if (to && from) memmove(to, from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    ENTER;
    return copy(__func__, device_bytes(__func__, to, bytes), from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER;
    return copy(__func__, to, device_bytes(__func__, from, bytes), bytes, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER;
    return copy(__func__, device_bytes(__func__, to, bytes), device_bytes(__func__, from, bytes), bytes, stream);
}

static void check_pool(const char *function, CUmemoryPool pool) {
    if (pool < pools || pool >= pools + pool_count || !pool->is_live) violation(function, "no such pool");
    unsafe_call(function);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    ENTER;
    unsafe_call(__func__);
    const CUmemPoolProps expected = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, properties->location.id}};
    RULE(memcmp(properties, &expected, sizeof expected) == 0, "the properties are not those of a device's pool");
    RULE(pool_count < MAX_POOLS, "too many pools");
    *pool = &pools[pool_count++];
    **pool = (struct CUmemPoolHandle_st){properties->location.id, true};
    double_driver.pools++;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    ENTER_AND_GO_ON;
    check_pool(__func__, pool);
    pool->is_live = false;
    double_driver.pools--;
    return injected;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER;
    check_pool(__func__, pool);
    RULE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value, "attribute %d is not modelled", attribute);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes_to_keep) {
    ENTER;
    (void)bytes_to_keep;
    check_pool(__func__, pool);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    ENTER;
    check_pool(__func__, pool);
    RULE(stream_in_context(__func__, stream)->context->device == pool->device, "the pool is another device's");
    return take(POOLED, bytes, address);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    ENTER_AND_GO_ON;
    double_driver.unseen_frees++;
    if (!stream_in_context(__func__, stream)->is_capturing) unsafe_call(__func__);
    give_back(__func__, POOLED, address);
    return injected;
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
    ENTER;
    unsafe_call(__func__);
    RULE(device < double_driver.devices, "no device %d", device);
    return CUDA_SUCCESS;
}
