#include "blas/gpu.h"

#include <stdbool.h>
#include <stdlib.h>

enum { MOST_GPUS = 64 };

/* This process's number among those of its job on this machine. torchrun's and MPI's variables come before the
 * scheduler's, which a launcher inside a batch job leaves the same for every rank. */
static long local_rank(void) {
    static const char *const variables[] = {
        "LOCAL_RANK",      "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
        "MPI_LOCALRANKID", "PALS_LOCAL_RANKID",          "SLURM_LOCALID"};
    for (size_t at = 0; at < sizeof variables / sizeof *variables; at++) {
        const char *value = getenv(variables[at]);
        if (value && *value) return strtol(value, NULL, 10);
    }
    return 0;
}

static bool is_same_family(const char *id, const char *other) { return strncmp(id, other, strcspn(id, ":")) == 0; }

static bool is_candidate(const char *wanted, const tilemm_device_info *device) {
    return strcmp(wanted, "auto") == 0 ? device->is_gpu : is_same_family(device->id, wanted);
}

/* The candidates are the first match and those of its kind that follow it. False if there is none. */
static bool find_device_for_rank(const char *wanted, long rank, tilemm_device_info *chosen) {
    tilemm_device_info device = {.size = sizeof device}, first = device;
    int candidates[MOST_GPUS], count = 0;
    for (int index = 1; count < MOST_GPUS && tilemm_get_device(index, &device) == TILEMM_OK; index++) {
        if (!is_candidate(wanted, &device)) continue;
        if (count == 0) first = device;
        if (is_same_family(first.id, device.id) && device.is_gpu == first.is_gpu) candidates[count++] = index;
    }
    return count > 0 && tilemm_get_device(candidates[rank % count], chosen) == TILEMM_OK;
}

tilemm_status blas_open_gpu(const char *wanted, tilemm_queue **queue, tilemm_device_info *info) {
    const bool is_auto = strcmp(wanted, "auto") == 0;
    const bool is_open_choice = is_auto || strcmp(wanted, "cuda") == 0 || strcmp(wanted, "opencl") == 0;
    const long rank = local_rank();
    *info = (tilemm_device_info){.size = sizeof *info};
    /* Listing starts every driver, which rank 0 can do without. */
    if (is_open_choice && rank > 0 && find_device_for_rank(wanted, rank, info)) wanted = info->id;
    tilemm_status status = tilemm_open(wanted, queue);
    if (status == TILEMM_OK) status = tilemm_get_queue(*queue, info);
    if (status != TILEMM_OK || !is_auto || info->is_gpu) return status;
    tilemm_close(*queue); /* "auto" has settled for the CPU; asking by name gives the reason */
    *queue = NULL;
    status = tilemm_open("cuda", queue);
    return status == TILEMM_OK ? tilemm_get_queue(*queue, info) : status;
}
