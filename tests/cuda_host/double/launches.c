/* Loading kernels, encoding tensor maps and launching. What an image holds is read from ptxas's report on it. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "inside.h"

enum { MAX_KERNELS = 1024, MAX_LIBRARIES = 64, DEFAULT_SHARED_BYTES = 48 << 10, REGISTERS = 1 << 16 };

struct CUlib_st {
    char *report;
};

struct CUkern_st {
    char name[64];
    bool is_loaded;
    int registers, static_shared_bytes, allowed_shared_bytes[4];
};

static struct CUlib_st libraries[MAX_LIBRARIES];
static struct CUkern_st kernels[MAX_KERNELS];
static int library_count, kernel_count;

static char *read_file(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rb");
    RULE(file && fseek(file, 0, SEEK_END) == 0, "cannot read %s", path);
    *bytes = (size_t)ftell(file);
    char *contents = allocate(*bytes);
    rewind(file);
    RULE(fread(contents, 1, *bytes, file) == *bytes, "cannot read %s", path);
    fclose(file);
    return contents;
}

/* A fatbin's first 16 bytes end with its size. */
static char *report_on(const void *image) {
    glob_t files;
    RULE(glob(IMAGE_FOLDER "/*.fatbin", 0, NULL, &files) == 0, "no images in %s", IMAGE_FOLDER);
    char *report = NULL, path[4096];
    for (size_t index = 0, bytes; index < files.gl_pathc && !report; index++) {
        char *contents = read_file(files.gl_pathv[index], &bytes);
        snprintf(path, sizeof path, "%s.txt", files.gl_pathv[index]);
        if (memcmp(contents, image, 16) == 0 && memcmp(contents, image, bytes) == 0) report = read_file(path, &bytes);
        free(contents);
    }
    globfree(&files);
    return report;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options, void **jit_values,
                           unsigned jit_count, CUlibraryOption *options, void **values, unsigned count) {
    ENTER;
    unsafe_call(__func__);
    RULE(!jit_options && !jit_values && !jit_count && !options && !values && !count, "options are not modelled");
    RULE((uintptr_t)image % 8 == 0 && library_count < MAX_LIBRARIES, "a misaligned image, or too many");
    *library = &libraries[library_count++];
    (*library)->report = report_on(image);
    RULE((*library)->report, "the image is none that the build made");
    return CUDA_SUCCESS;
}

/* Machine code serves later chips of the same generation, but sm_87. After sm_90 its PTX does, but never sm_90a's. */
static const char *find_entry(const char *report, const char *name) {
    const int chip = double_driver.capability;
    char heading[128];
    for (int arch = (int)least(chip, 90); arch / 10 == least(chip, 90) / 10; arch -= chip == 87 ? 10 : 1)
        for (int specific = 0; specific <= (arch == chip); specific++) {
            snprintf(heading, sizeof heading, "entry function '%s' for 'sm_%d%s'", name, arch, specific ? "a" : "");
            if (strstr(report, heading)) return strstr(strstr(report, heading), "Used ");
        }
    return NULL;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    ENTER;
    RULE(library >= libraries && library < libraries + library_count, "no such library");
    for (*kernel = kernels; *kernel < kernels + kernel_count; ++*kernel)
        if (strcmp((*kernel)->name, name) == 0) return CUDA_SUCCESS;
    const char *usage = find_entry(library->report, name);
    RULE(usage && kernel_count++ < MAX_KERNELS, "the image has no %s for sm_%d", name, double_driver.capability);
    snprintf((*kernel)->name, sizeof(*kernel)->name, "%s", name);
    (*kernel)->registers = (int)strtol(usage + strlen("Used "), NULL, 10);
    const char *shared = strstr(usage, " bytes smem");
    if (!shared || shared > strchr(usage, '\n')) return CUDA_SUCCESS;
    while (shared[-1] != ' ') shared--;
    (*kernel)->static_shared_bytes = (int)strtol(shared, NULL, 10);
    return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
    ENTER;
    RULE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "attribute %d is not modelled", attribute);
    RULE(value + kernel->static_shared_bytes <= double_driver.shared_bytes,
         "%s asks for %d + %d bytes of shared memory", kernel->name, value, kernel->static_shared_bytes);
    kernel->allowed_shared_bytes[device] = value;
    return CUDA_SUCCESS;
}

static void load(CUkernel kernel) {
    double_driver.loads += !kernel->is_loaded;
    kernel->is_loaded = true;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    ENTER;
    current_context(__func__);
    unsafe_call(__func__);
    load(kernel);
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialClusterSize(int *blocks, CUfunction function, const CUlaunchConfig *config) {
    ENTER;
    RULE(function && config->blockDimX && double_driver.capability >= 90, "no kernel or block, or no clusters");
    *blocks = current_context(__func__)->most_cluster_blocks;
    return CUDA_SUCCESS;
}

static uint64_t element_bytes(CUtensorMapDataType type) {
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_UINT32:
    case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32: return 4;
    default: violation(__func__, "type %d is not modelled", type);
    }
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    ENTER;
    current_context(__func__);
    RULE(rank == 3 && !interleave && !fill && swizzle <= CU_TENSOR_MAP_SWIZZLE_128B &&
             promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
         "such a map is not modelled");
    RULE((uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0, "the map or its tensor is misaligned");
    const uint64_t bytes = element_bytes(type);
    uint64_t span = sizes[0] * bytes;
    for (int axis = 0; axis < 3; axis++) {
        RULE(sizes[axis] >= 1 && sizes[axis] <= (uint64_t)1 << 31, "size %d is %llu; coordinates are signed 32-bit",
             axis, (unsigned long long)sizes[axis]);
        RULE(box[axis] >= 1 && box[axis] <= 256 && steps[axis] == 1, "box %d is %u", axis, box[axis]);
        if (axis == 0) continue;
        RULE(strides[axis - 1] % 16 == 0 && strides[axis - 1] < (uint64_t)1 << 40, "stride %d is %llu", axis,
             (unsigned long long)strides[axis - 1]);
        span += (sizes[axis] - 1) * strides[axis - 1];
    }
    RULE(box[0] * bytes % 16 == 0 && (!swizzle || box[0] * bytes <= 16u << swizzle),
         "the box does not suit the swizzle");
    /* A ragged map has a layer for each row and one more; its boxes never pass the last row. */
    const bool is_ragged = strides[0] == strides[1] && box[1] == sizes[1] && sizes[1] > 1 && sizes[2] > 1;
    device_bytes(__func__, (uintptr_t)address, span - (is_ragged ? sizes[1] * strides[0] : 0));
    const tensor_map own = {
        TENSOR_MAP_MAGIC, (uintptr_t)address, bytes, {sizes[0], sizes[1], sizes[2]}, {strides[0], strides[1]}};
    memcpy(map, &own, sizeof own);
    return CUDA_SUCCESS;
}

static void check_attribute(const CUlaunchConfig *config, const CUlaunchAttribute *attribute) {
    RULE(double_driver.capability >= 90, "attribute %d needs sm_90", attribute->id);
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) return;
    RULE(attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, "attribute %d is not modelled", attribute->id);
    const unsigned x = attribute->value.clusterDim.x, y = attribute->value.clusterDim.y,
                   z = attribute->value.clusterDim.z;
    RULE(x * y * z >= 1 && (int)(x * y * z) <= current_context(__func__)->most_cluster_blocks &&
             config->gridDimX % x == 0 && config->gridDimY % y == 0 && config->gridDimZ % z == 0,
         "a cluster of %ux%ux%u does not suit the grid", x, y, z);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
    ENTER;
    CUkernel kernel = (CUkernel)function;
    RULE(kernel >= kernels && kernel < kernels + kernel_count && !extra, "no such kernel");
    const int device = stream_in_context(__func__, config->hStream)->context->device;
    const int64_t threads = (int64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
    RULE(config->gridDimX - 1 < INT32_MAX && config->gridDimY - 1 < 65535 && config->gridDimZ - 1 < 65535,
         "%s has a grid of %ux%ux%u", kernel->name, config->gridDimX, config->gridDimY, config->gridDimZ);
    RULE(threads >= 1 && threads <= 1024 && round_up(threads, 32) * round_up(kernel->registers, 8) <= REGISTERS,
         "%s has %lld threads of %d registers", kernel->name, (long long)threads, kernel->registers);
    const int allowed = kernel->allowed_shared_bytes[device];
    RULE((int)config->sharedMemBytes <= (allowed ? allowed : DEFAULT_SHARED_BYTES - kernel->static_shared_bytes),
         "%s may not have %u bytes of shared memory on device %d", kernel->name, config->sharedMemBytes, device);
    for (unsigned index = 0; index < config->numAttrs; index++) check_attribute(config, &config->attrs[index]);
    double_driver.launches++;
    load(kernel);
    play_kernel(kernel->name, arguments);
    return CUDA_SUCCESS;
}
