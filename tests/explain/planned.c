/* The CUDA back end's own planner, arguments and tensor maps for an H100, with the launch left to the caller. It is a
 * module that kernels/tensor_cores.cu loads under `tilemm explain`, and is linked with --wrap=tm_find_entry. */
#include <stdio.h>

#include "cuda/plan/model.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/product.h"
#include "job/canonical.h"
#include "job/validate.h"

tilemm_status __wrap_tm_find_entry(tm_device *device, const tm_kernel *kernel, void **entry) {
    (void)device;
    *entry = (void *)kernel->name;
    return TILEMM_OK;
}

/* `launch` and `encode` stand for cuLaunchKernelEx and cuTensorMapEncodeTiled. A kernel's handle is its name. */
__attribute__((visibility("default"))) void run_planned(const tilemm_problem *problem, void *launch, void *encode) {
    tm_context context = {.properties = {.capability = 90,
                                         .multiprocessors = 4, /* so that a block takes several tiles */
                                         .most_cluster_blocks = TM_MAX_CLUSTER,
                                         .shared_bytes = 232448,
                                         .has_wgmma = true,
                                         .clock_hz = 1.98e9,
                                         .memory_bytes_per_second = 3.35e12,
                                         .l2_bytes = 50 << 20,
                                         .model = &tm_fitted_model}};
    tm_cu.LaunchKernelEx = launch;
    tm_cu.TensorMapEncodeTiled = encode;
    tm_job job;
    tilemm_status status = tm_read_problem(problem, &job);
    if (status == TILEMM_OK) {
        job.scratch_limit_bytes = TM_DEFAULT_SCRATCH_BYTES;
        job.threads = 1;
        tm_canonicalise(&job, true);
        status = tm_run_job((tm_target){&context, NULL}, &job);
    }
    if (status != TILEMM_OK) fprintf(stderr, "%s\n", tilemm_last_error());
}
