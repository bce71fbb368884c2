/* The CPU as the core sees it. */
#include "core/backend.h"

#include <stdio.h>
#include <unistd.h>

#include "core/error.h"
#include "core/threads.h"
#include "cpu/reference.h"

static const uint32_t all_types = (2U << TILEMM_C128) - 2;

static tilemm_status get_device(int index, tilemm_device_info *info) {
    if (index != 0) return tm_fail(TILEMM_ERROR_NO_DEVICE, "there is one CPU device, and no cpu:%d", index);
    snprintf(info->id, sizeof info->id, "cpu");
    snprintf(info->name, sizeof info->name, "CPU");
    info->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    info->compute_units = (uint32_t)tm_default_threads();
    info->types = all_types;
    return TILEMM_OK;
}

static bool get_kernel(void *state, int index, tilemm_kernel_info *info) {
    (void)state;
    if (index != 0) return false;
    info->types = all_types;
    info->accuracies = (2U << TILEMM_ACCURACY_TF32) - 1;
    info->tile_m = info->tile_n = info->tile_k = 1;
    snprintf(info->name, sizeof info->name, "cpu_reference");
    return true;
}

static tilemm_status check_kernel(const tm_job *job) {
    if (!job->kernel || strcmp(job->kernel, "cpu_reference") == 0) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT, "kernel is \"%s\", and the CPU has none of that name", job->kernel);
}

static tilemm_status describe(void *state, const tm_job *job, tilemm_plan_info *info) {
    (void)state;
    TM_TRY(check_kernel(job));
    snprintf(info->kernel, sizeof info->kernel, "cpu_reference");
    snprintf(info->description, sizeof info->description, "one element at a time, on one thread");
    return TILEMM_OK;
}

static tilemm_status gemm(void *state, const tm_job *job) {
    (void)state;
    TM_TRY(check_kernel(job));
    tm_cpu_reference(job);
    return TILEMM_OK;
}

const tm_backend tm_cpu_backend = {.name = "cpu",
                                   .takes_pointers = true,
                                   .get_device = get_device,
                                   .get_kernel = get_kernel,
                                   .describe = describe,
                                   .gemm = gemm};
