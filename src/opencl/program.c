#include "opencl/program.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "opencl/cache.h"

enum { MAX_PROGRAM_DEVICES = 64 };

struct tm_cl_program_entry {
    tm_cl_program_entry *next;
    const char *const *sources;
    char options[TM_CL_OPTIONS_BYTES];
    cl_program program;
};

static cl_program load_binary(const tm_cl_context *context, const char *key, const char *options) {
    size_t bytes = 0;
    void *binary = tm_cl_cache_load(key, &bytes);
    if (!binary) return NULL;
    const cl_device_id *device = &context->device.id;
    cl_program program = tm_cl.CreateProgramWithBinary(context->handle, 1, device, &bytes, &binary, NULL, NULL);
    if (program && tm_cl.BuildProgram(program, 1, device, options, NULL, NULL) != CL_SUCCESS) {
        tm_cl.ReleaseProgram(program);
        program = NULL;
    }
    free(binary);
    return program;
}

/* A program has a slot for every device of its context; only ours was built. Some drivers write to every slot whose
 * size is not 0, and some compile here, so nothing is asked for unless it can be kept. */
static void save_binary(const tm_cl_context *context, const char *key, cl_program program) {
    cl_device_id devices[MAX_PROGRAM_DEVICES];
    size_t sizes[MAX_PROGRAM_DEVICES] = {0}, list_bytes = 0, count, slot = 0;
    void *binaries[MAX_PROGRAM_DEVICES] = {NULL};
    if (!tm_cl_cache_is_writable()) return;
    if (tm_cl.GetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, &list_bytes) != CL_SUCCESS) return;
    count = list_bytes / sizeof(cl_device_id);
    if (tm_cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL) != CL_SUCCESS)
        return;
    for (size_t i = 0; i < count; i++) {
        if ((devices[i] == context->device.id) != (sizes[i] > 0)) return;
        if (sizes[i] > 0) slot = i;
    }
    binaries[slot] = sizes[slot] > 0 ? malloc(sizes[slot]) : NULL;
    if (binaries[slot] &&
        tm_cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL) == CL_SUCCESS)
        tm_cl_cache_store(key, binaries[slot], sizes[slot]);
    free(binaries[slot]);
}

static void add_build_log(const tm_cl_context *context, cl_program program, const char *options) {
    size_t bytes = 0;
    tm_cl.GetProgramBuildInfo(program, context->device.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (!log) return;
    tm_cl.GetProgramBuildInfo(program, context->device.id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    const char *first_error = strstr(log, "error");
    tm_set_error("%s: %.300s (options: %s)", tilemm_last_error(), first_error ? first_error : log, options);
    free(log);
}

static tilemm_status build(const tm_cl_context *context, tm_cl_program_entry *entry) {
    cl_uint count = 0;
    uint64_t hash = 0;
    for (; entry->sources[count]; count++)
        hash = tm_cl_hash(hash, entry->sources[count], strlen(entry->sources[count]));
    char key[sizeof context->device.identity + TM_CL_OPTIONS_BYTES + 32];
    snprintf(key, sizeof key, "%s\n%s\n%016" PRIx64, context->device.identity, entry->options, hash);
    entry->program = load_binary(context, key, entry->options);
    if (entry->program) return TILEMM_OK;

    cl_int code = CL_SUCCESS;
    entry->program = tm_cl.CreateProgramWithSource(context->handle, count, entry->sources, NULL, &code);
    TM_TRY(tm_cl_check(code, "create a program"));
    code = tm_cl.BuildProgram(entry->program, 1, &context->device.id, entry->options, NULL, NULL);
    const tilemm_status status = tm_cl_check(code, "build a kernel");
    if (status == TILEMM_OK) {
        save_binary(context, key, entry->program);
    } else {
        add_build_log(context, entry->program, entry->options);
        tm_cl.ReleaseProgram(entry->program);
    }
    return status;
}

static tilemm_status find_or_build(tm_cl_context *context, const char *const *sources, const char *options,
                                   cl_program *program) {
    for (const tm_cl_program_entry *entry = context->programs; entry; entry = entry->next) {
        *program = entry->program;
        if (entry->sources == sources && strcmp(entry->options, options) == 0) return TILEMM_OK;
    }
    tm_cl_program_entry *entry = calloc(1, sizeof *entry);
    if (!entry) return tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for an OpenCL program");
    entry->sources = sources;
    snprintf(entry->options, sizeof entry->options, "%s", options);
    const tilemm_status status = build(context, entry);
    if (status != TILEMM_OK) {
        free(entry);
        return status;
    }
    entry->next = context->programs;
    context->programs = entry;
    *program = entry->program;
    return TILEMM_OK;
}

tilemm_status tm_cl_get_program(tm_cl_context *context, const char *const *sources, const char *options,
                                cl_program *program) {
    pthread_mutex_lock(&context->lock);
    const tilemm_status status = find_or_build(context, sources, options, program);
    pthread_mutex_unlock(&context->lock);
    return status;
}

void tm_cl_release_programs(tm_cl_context *context) {
    while (context->programs) {
        tm_cl_program_entry *entry = context->programs;
        context->programs = entry->next;
        tm_cl.ReleaseProgram(entry->program);
        free(entry);
    }
}
