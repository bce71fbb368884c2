#include "cuda/runtime/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/error.h"

tm_driver tm_cu;

static pthread_once_t opened = PTHREAD_ONCE_INIT;
static char why_not[256];

static const char *describe(cu_result result) {
    const char *text = NULL;
    return tm_cu.GetErrorString(result, &text) == CU_SUCCESS && text ? text : "unknown error";
}

/* Returns the name of a function that is missing, or NULL. */
static const char *resolve(void *library) {
    cu_result (*get)(const char *name, void **function, int version, uint64_t flags, int *found) = NULL;
    *(void **)&get = dlsym(library, "cuGetProcAddress_v2");
    if (!get) return "cuGetProcAddress_v2";
    static const struct {
        const char *name;
        int version;
        void *slot;
    } functions[] = {
#define ROW(name, version, parameters) {"cu" #name, version, &tm_cu.name},
        TM_DRIVER_FUNCTIONS(ROW)};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *function = NULL;
        if (get(functions[i].name, &function, functions[i].version, 0, NULL) != CU_SUCCESS) function = NULL;
        if (!function && functions[i].version <= TM_LEAST_DRIVER_VERSION) return functions[i].name;
        memcpy(functions[i].slot, &function, sizeof function);
    }
    return NULL;
}

static void open_once(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(why_not, sizeof why_not, "no CUDA driver: %s", dlerror());
        return;
    }
    const char *missing = resolve(library);
    if (missing) {
        snprintf(why_not, sizeof why_not, "the CUDA driver is too old: it lacks %s", missing);
        return;
    }
    cu_result result = tm_cu.Init(0);
    if (result == CU_SUCCESS) result = tm_cu.DriverGetVersion(&tm_cu.version);
    if (result != CU_SUCCESS) {
        snprintf(why_not, sizeof why_not, "the CUDA driver did not start: %s (%d)", describe(result), result);
    } else if (tm_cu.version / 1000 < TM_NVCC_VERSION / 1000) {
        snprintf(why_not, sizeof why_not, "the driver supports CUDA %d.%d, but this build's kernels need CUDA %d",
                 tm_cu.version / 1000, tm_cu.version % 1000 / 10, TM_NVCC_VERSION / 1000);
    }
}

tilemm_status tm_open_driver(void) {
    pthread_once(&opened, open_once);
    return why_not[0] ? tm_fail(TILEMM_ERROR_NO_DEVICE, "%s", why_not) : TILEMM_OK;
}

tilemm_status tm_driver_failure(cu_result result, const char *what) {
    return tm_fail(result == CU_OUT_OF_MEMORY ? TILEMM_ERROR_MEMORY : TILEMM_ERROR_DEVICE,
                   "%s failed: %s (CUDA error %d)", what, describe(result), result);
}
