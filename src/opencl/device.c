#include "opencl/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64, TEXT_BYTES = 128, REFUSAL_BYTES = 256 };

static cl_device_id devices[MAX_DEVICES];
static int device_count;
static char last_refusal[REFUSAL_BYTES]; /* of a device that is not listed */

/* Numbers are 4 or 8 bytes wide. A query that the device does not know gives 0. */
static uint64_t number_of(cl_device_id id, cl_uint what) {
    union {
        uint64_t wide;
        uint32_t narrow;
    } number = {0};
    size_t bytes = 0;
    if (tm_cl.GetDeviceInfo(id, what, 0, NULL, &bytes) != CL_SUCCESS || bytes > sizeof number) return 0;
    if (tm_cl.GetDeviceInfo(id, what, bytes, &number, NULL) != CL_SUCCESS) return 0;
    return bytes == sizeof number.narrow ? number.narrow : number.wide;
}

/* The device's text, or with a NULL device the platform's. The caller frees it; NULL on failure. */
static char *text_of(cl_platform_id platform, cl_device_id id, cl_uint what) {
    size_t bytes = 0;
    cl_int code =
        id ? tm_cl.GetDeviceInfo(id, what, 0, NULL, &bytes) : tm_cl.GetPlatformInfo(platform, what, 0, NULL, &bytes);
    char *text = code == CL_SUCCESS ? calloc(bytes + 1, 1) : NULL;
    if (!text) return NULL;
    code = id ? tm_cl.GetDeviceInfo(id, what, bytes, text, NULL)
              : tm_cl.GetPlatformInfo(platform, what, bytes, text, NULL);
    if (code != CL_SUCCESS) text[0] = 0;
    return text;
}

static void copy_text(char to[TEXT_BYTES], cl_platform_id platform, cl_device_id id, cl_uint what) {
    char *text = text_of(platform, id, what);
    snprintf(to, TEXT_BYTES, "%s", text ? text : "");
    free(text);
}

static bool text_has(cl_platform_id platform, cl_device_id id, cl_uint what, const char *word) {
    char *text = text_of(platform, id, what);
    const bool found = text && strstr(text, word);
    free(text);
    return found;
}

/* Why the device cannot be used, or NULL. The embedded profile makes the arithmetic optional. */
static const char *objection_to(cl_device_id id) {
    const uint64_t needed_arithmetic = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
    if (!number_of(id, CL_DEVICE_AVAILABLE)) return "it is not available";
    if (!number_of(id, CL_DEVICE_COMPILER_AVAILABLE)) return "it has no compiler";
    if (text_has(NULL, id, CL_DEVICE_VERSION, "OpenCL 1.0 ") || text_has(NULL, id, CL_DEVICE_VERSION, "OpenCL 1.1 "))
        return "it is older than OpenCL 1.2";
    if (!text_has(NULL, id, CL_DEVICE_PROFILE, "FULL") && !text_has(NULL, id, CL_DEVICE_EXTENSIONS, "cles_khr_int64"))
        return "it has no 64-bit integers";
    if ((number_of(id, CL_DEVICE_SINGLE_FP_CONFIG) & needed_arithmetic) != needed_arithmetic)
        return "its f32 lacks Inf and NaN, or rounding to nearest";
    if (text_has(NULL, id, CL_DEVICE_NAME, "llvmpipe"))
        return "llvmpipe ends a kernel's loops after 65535 iterations, so long sums would be wrong";
    return NULL;
}

static bool is_usable(cl_device_id id, char refusal[REFUSAL_BYTES]) {
    const char *objection = objection_to(id);
    if (!objection) return true;
    char name[TEXT_BYTES];
    copy_text(name, NULL, id, CL_DEVICE_NAME);
    snprintf(refusal, REFUSAL_BYTES, "\"%s\" cannot be used: %s", name, objection);
    return false;
}

static int listed_index(cl_device_id id) {
    for (int i = 0; i < device_count; i++)
        if (devices[i] == id) return i;
    return -1;
}

static void list_platform(cl_platform_id platform, cl_bitfield type) {
    cl_device_id found[MAX_DEVICES];
    cl_uint count = 0;
    if (tm_cl.GetDeviceIDs(platform, type, MAX_DEVICES, found, &count) != CL_SUCCESS) return;
    for (int i = 0; i < tm_min(count, MAX_DEVICES) && device_count < MAX_DEVICES; i++)
        if (listed_index(found[i]) < 0 && is_usable(found[i], last_refusal)) devices[device_count++] = found[i];
}

static void list_once(void) {
    static const cl_bitfield types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (tm_cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS) return;
    for (int t = 0; t < TM_COUNT(types); t++)
        for (int p = 0; p < tm_min(count, MAX_PLATFORMS); p++) list_platform(platforms[p], types[t]);
}

static void list_devices(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_once);
}

tilemm_status tm_cl_find_device(int index, cl_device_id *id) {
    TM_TRY(tm_cl_load());
    list_devices();
    const char *separator = last_refusal[0] ? "; " : "";
    if (device_count == 0)
        return tm_fail(TILEMM_ERROR_NO_DEVICE, "no installed driver offers a usable OpenCL device%s%s", separator,
                       last_refusal);
    if (index < 0 || index >= device_count)
        return tm_fail(TILEMM_ERROR_NO_DEVICE, "there is no device opencl:%d; the last is opencl:%d%s%s", index,
                       device_count - 1, separator, last_refusal);
    *id = devices[index];
    return TILEMM_OK;
}

int tm_cl_device_index(cl_device_id id) {
    list_devices();
    return listed_index(id);
}

static tm_cl_properties read_properties(cl_device_id id) {
    size_t item_sizes[16] = {1};
    tm_cl.GetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_sizes, item_sizes, NULL);
    return (tm_cl_properties){
        .compute_units = (int)tm_max(1, (int64_t)number_of(id, CL_DEVICE_MAX_COMPUTE_UNITS)),
        .group_items = (int)tm_min((int64_t)item_sizes[0], (int64_t)number_of(id, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
        .vector_bytes = 4 * (int)number_of(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
        .local_bytes = (int64_t)number_of(id, CL_DEVICE_LOCAL_MEM_SIZE),
        .buffer_bytes = (int64_t)number_of(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .is_gpu = number_of(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU,
        .has_local_memory = number_of(id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
        .is_integrated = number_of(id, CL_DEVICE_HOST_UNIFIED_MEMORY),
        .has_f64 = text_has(NULL, id, CL_DEVICE_EXTENSIONS, "cl_khr_fp64"),
        .has_fma = number_of(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_FMA,
    };
}

tilemm_status tm_cl_read_device(cl_device_id id, tm_cl_device *device) {
    char refusal[REFUSAL_BYTES];
    if (!is_usable(id, refusal)) return tm_fail(TILEMM_ERROR_NO_DEVICE, "%s", refusal);
    *device = (tm_cl_device){.id = id, .properties = read_properties(id)};
    TM_TRY(tm_cl_check(tm_cl.GetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &device->platform, NULL),
                       "query the device"));
    device->uses_dispatch = text_has(device->platform, NULL, CL_PLATFORM_EXTENSIONS, "cl_khr_icd");
    device->needs_markers = text_has(device->platform, NULL, CL_PLATFORM_NAME, "rusticl");

    tilemm_device_info *info = &device->info;
    char platform_name[TEXT_BYTES], platform_version[TEXT_BYTES], version[TEXT_BYTES], driver[TEXT_BYTES];
    copy_text(platform_name, device->platform, NULL, CL_PLATFORM_NAME);
    copy_text(platform_version, device->platform, NULL, CL_PLATFORM_VERSION);
    copy_text(version, NULL, id, CL_DEVICE_VERSION);
    copy_text(driver, NULL, id, CL_DRIVER_VERSION);
    copy_text(info->name, NULL, id, CL_DEVICE_NAME);
    snprintf(device->identity, sizeof device->identity, "%s\n%s\n%s\n%s\n%s", platform_name, platform_version,
             info->name, version, driver);

    const int index = tm_cl_device_index(id);
    const bool keeps_subnormals = number_of(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM;
    snprintf(info->id, sizeof info->id, index < 0 ? "opencl" : "opencl:%d", index);
    snprintf(info->details, sizeof info->details, "%.40s, %.10s, driver %.32s%s", platform_name, version, driver,
             keeps_subnormals ? "" : ", flushes f32 subnormals");
    info->size = sizeof *info;
    info->is_gpu = device->properties.is_gpu;
    info->memory_bytes = number_of(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    info->compute_units = (uint32_t)device->properties.compute_units;
    info->types = tm_cl_device_types(&device->properties);
    return TILEMM_OK;
}
