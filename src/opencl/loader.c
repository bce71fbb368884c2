#include "opencl/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/error.h"

tm_cl_functions tm_cl;

static char load_failure[160];
static bool has_forked;

/* A function that the program already has comes first, as it would had we linked to OpenCL: the caller's queues belong
 * to that copy, and tools such as Oclgrind work by preloading one. */
static void *find_function(void *library, const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function && library) function = dlsym(library, name);
    if (function || load_failure[0]) return function;
    if (library)
        snprintf(load_failure, sizeof load_failure, "the OpenCL library lacks %s; version 1.2 is needed", name);
    else
        snprintf(load_failure, sizeof load_failure, "OpenCL is not installed: libOpenCL.so.1 could not be opened");
    return NULL;
}

static void note_fork(void) { has_forked = true; }

/* The library's context and programs last as long as the process, and a driver cannot be unloaded. Were this library
 * unloaded, each new load would make them again. */
static void stay_loaded(void) {
    Dl_info self;
    if (dladdr(&tm_cl, &self)) dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

static void load_once(void) {
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) library = dlopen("libOpenCL.so", RTLD_NOW | RTLD_LOCAL);
#define FIND(result, name, ...) tm_cl.name = (__typeof__(tm_cl.name))find_function(library, "cl" #name);
    TM_CL_FUNCTIONS(FIND)
#undef FIND
    if (load_failure[0]) return;
    pthread_atfork(NULL, NULL, note_fork);
    stay_loaded();
}

tilemm_status tm_cl_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (tm_cl_check_process() != TILEMM_OK) return TILEMM_ERROR_NO_DEVICE;
    return load_failure[0] ? tm_fail(TILEMM_ERROR_NO_DEVICE, "%s", load_failure) : TILEMM_OK;
}

tilemm_status tm_cl_check_process(void) {
    if (!has_forked) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_DEVICE,
                   "OpenCL was started before this process forked, and its driver does not work in the child; "
                   "use the cpu, fork first, or start a new program (in Python, multiprocessing's \"spawn\")");
}

static const char *error_name(cl_int code) {
    static const struct {
        cl_int code;
        const char *name;
    } names[] = {
        {-2, "CL_DEVICE_NOT_AVAILABLE"},
        {-3, "CL_COMPILER_NOT_AVAILABLE"},
        {-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
        {-5, "CL_OUT_OF_RESOURCES"},
        {-6, "CL_OUT_OF_HOST_MEMORY"},
        {-8, "CL_MEM_COPY_OVERLAP"},
        {-11, "CL_BUILD_PROGRAM_FAILURE"},
        {-12, "CL_MAP_FAILURE"},
        {-13, "CL_MISALIGNED_SUB_BUFFER_OFFSET"},
        {-30, "CL_INVALID_VALUE"},
        {-34, "CL_INVALID_CONTEXT"},
        {-36, "CL_INVALID_COMMAND_QUEUE"},
        {-38, "CL_INVALID_MEM_OBJECT"},
        {-54, "CL_INVALID_WORK_GROUP_SIZE"},
        {-59, "CL_INVALID_OPERATION"},
        {-61, "CL_INVALID_BUFFER_SIZE"},
        {-63, "CL_INVALID_GLOBAL_WORK_SIZE"},
    };
    for (int i = 0; i < TM_COUNT(names); i++)
        if (names[i].code == code) return names[i].name;
    return "error";
}

tilemm_status tm_cl_check(cl_int code, const char *action) {
    if (code == CL_SUCCESS) return TILEMM_OK;
    const int lacks_memory =
        code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
    return tm_fail(lacks_memory ? TILEMM_ERROR_MEMORY : TILEMM_ERROR_DEVICE, "OpenCL could not %s: %s (%d)", action,
                   error_name(code), code);
}
