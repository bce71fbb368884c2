/* Stands in for the CUDA run-time, as far as a function that launches a kernel needs it. Compiled as C, against the
 * toolkit's own headers. Every call succeeds, unless it is a tensor map that the driver would refuse. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <string.h>

#include "port.h"

enum { MOST_KERNELS = 1024 };

static struct {
    const void *stub;
    const char *entry;
} kernels[MOST_KERNELS];
static int kernel_count;

/* What <<< >>> has said. */
static explain_geometry pushed;

static const char *entry_of(const void *stub) {
    for (int i = 0; i < kernel_count; i++)
        if (kernels[i].stub == stub) return kernels[i].entry;
    return "";
}

static explain_geometry geometry_of(dim3 grid, dim3 block, size_t shared_bytes) {
    return (explain_geometry){{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, {0}, (int64_t)shared_bytes};
}

/* ---- What nvcc's own code calls ---- */

void **__cudaRegisterFatBinary(void *image) { return image; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar() {}
char __cudaInitModule() { return 1; }

void __cudaRegisterFunction(void **image, const void *stub, const char *entry) {
    if (kernel_count < MOST_KERNELS) kernels[kernel_count].stub = stub, kernels[kernel_count++].entry = entry;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes) {
    pushed = geometry_of(grid, block, shared_bytes);
    return 0;
}

int __cudaPopCallConfiguration(explain_dim *grid, explain_dim *block, size_t *shared_bytes, void **stream) {
    *grid = pushed.grid, *block = pushed.block, *shared_bytes = pushed.shared_bytes, *stream = NULL;
    return 0;
}

int __cudaGetKernel(const void **kernel, const void *stub) { return *kernel = stub, 0; }

int __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **parameters, size_t shared_bytes) {
    return cudaLaunchKernel(kernel, grid, block, parameters, shared_bytes, NULL);
}

/* ---- Launches ---- */

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **parameters, size_t bytes, cudaStream_t s) {
    EXPLAIN_PORT->launch(entry_of(stub), geometry_of(grid, block, bytes), parameters);
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub, void **parameters) {
    explain_geometry geometry = geometry_of(config->gridDim, config->blockDim, config->dynamicSmemBytes);
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == cudaLaunchAttributeClusterDimension)
            memcpy(&geometry.cluster, &config->attrs[i].val.clusterDim, sizeof geometry.cluster);
    EXPLAIN_PORT->launch(entry_of(stub), geometry, parameters);
    return cudaSuccess;
}

cudaError_t cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **parameters, size_t bytes,
                                        cudaStream_t stream) {
    return cudaLaunchKernel(stub, grid, block, parameters, bytes, stream);
}

/* Registers are not known yet, so the count is the least that any kernel has. */
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *count, const void *stub, int threads,
                                                                   size_t shared_bytes, unsigned flags) {
    return *count = shared_bytes <= EXPLAIN_MOST_SHARED_BYTES, cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *count, const void *stub, int threads, size_t bytes) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(count, stub, threads, bytes, 0);
}

cudaError_t cudaFuncSetAttribute(const void *stub, enum cudaFuncAttribute attribute, int value) {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) EXPLAIN_PORT->allow_shared(entry_of(stub), value);
    return cudaSuccess;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    explain_tensor tensor = {address, type, rank, interleave, swizzle, promotion, fill};
    for (unsigned axis = 0; axis < rank && axis < 5; axis++) {
        tensor.sizes[axis] = sizes[axis], tensor.box[axis] = box[axis], tensor.steps[axis] = steps[axis];
        if (axis) tensor.strides[axis - 1] = strides[axis - 1];
    }
    return EXPLAIN_PORT->encode(map, &tensor) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *result) {
    *function = strcmp(name, "cuTensorMapEncodeTiled") ? NULL : (void *)cuTensorMapEncodeTiled;
    if (result) *result = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags, enum cudaDriverEntryPointQueryResult *result) {
    return cudaGetDriverEntryPoint(name, function, flags, result);
}

/* ---- Memory ---- */

cudaError_t cudaMalloc(void **to, size_t bytes) { return *to = EXPLAIN_PORT->allocate(bytes), cudaSuccess; }
cudaError_t cudaMallocAsync(void **to, size_t bytes, cudaStream_t stream) { return cudaMalloc(to, bytes); }
cudaError_t cudaMallocManaged(void **to, size_t bytes, unsigned flags) { return cudaMalloc(to, bytes); }
cudaError_t cudaMallocHost(void **to, size_t bytes) { return cudaMalloc(to, bytes); }
cudaError_t cudaHostAlloc(void **to, size_t bytes, unsigned flags) { return cudaMalloc(to, bytes); }
cudaError_t cudaMemset(void *to, int value, size_t bytes) { return EXPLAIN_PORT->fill(to, value, bytes), cudaSuccess; }
cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t s) { return cudaMemset(to, value, bytes); }

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    return EXPLAIN_PORT->copy(to, from, bytes), cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy(to, from, bytes, kind);
}

/* ---- The device, which is an H100 ---- */

cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int *version) { return cudaDriverGetVersion(version); }
cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
const char *cudaGetErrorString(cudaError_t error) { return "no error"; }
const char *cudaGetErrorName(cudaError_t error) { return "cudaSuccess"; }
CUresult cuGetErrorString(CUresult error, const char **text) { return *text = "invalid argument", CUDA_SUCCESS; }

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){.name = "tilemm explain",
                                          .major = 9,
                                          .multiProcessorCount = EXPLAIN_MULTIPROCESSORS,
                                          .warpSize = EXPLAIN_WARP,
                                          .maxThreadsPerBlock = 1024,
                                          .sharedMemPerBlock = 48 << 10,
                                          .sharedMemPerBlockOptin = EXPLAIN_MOST_SHARED_BYTES,
                                          .sharedMemPerMultiprocessor = EXPLAIN_MOST_SHARED_BYTES + 1024};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    switch (attribute) {
    case cudaDevAttrMultiProcessorCount: *value = EXPLAIN_MULTIPROCESSORS; return cudaSuccess;
    case cudaDevAttrComputeCapabilityMajor: *value = 9; return cudaSuccess;
    case cudaDevAttrComputeCapabilityMinor: *value = 0; return cudaSuccess;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = EXPLAIN_MOST_SHARED_BYTES; return cudaSuccess;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: *value = EXPLAIN_MOST_SHARED_BYTES + 1024; return cudaSuccess;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = EXPLAIN_MOST_STATIC_BYTES; return cudaSuccess;
    case cudaDevAttrMaxThreadsPerBlock: *value = 1024; return cudaSuccess;
    case cudaDevAttrWarpSize: *value = EXPLAIN_WARP; return cudaSuccess;
    default: EXPLAIN_PORT->refuse("the host code asks for a device attribute that explain lacks");
    }
    return cudaErrorInvalidValue;
}

/* The rest have nothing to do here. */
static int succeed(void) { return 0; }
#define IGNORED(name) __typeof__(name) name __attribute__((alias("succeed")));
IGNORED(cudaFree)
IGNORED(cudaFreeAsync)
IGNORED(cudaFreeHost)
IGNORED(cudaSetDevice)
IGNORED(cuInit)
IGNORED(cudaStreamCreate)
IGNORED(cudaStreamCreateWithFlags)
IGNORED(cudaStreamDestroy)
IGNORED(cudaGetLastError)
IGNORED(cudaPeekAtLastError)
IGNORED(cudaDeviceSynchronize)
IGNORED(cudaStreamSynchronize)
IGNORED(cudaFuncSetCacheConfig)
IGNORED(cudaEventCreate)
IGNORED(cudaEventCreateWithFlags)
IGNORED(cudaStreamWaitEvent)
IGNORED(cudaEventRecord)
IGNORED(cudaEventSynchronize)
IGNORED(cudaEventElapsedTime)
IGNORED(cudaEventDestroy)
