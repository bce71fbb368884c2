/* Rough times for choosing between the CPU and a GPU. No driver is started, so the GPU is a typical one of its kind. */
#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

#include "api/devices.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/threads.h"
#include "base/types.h"
#include "job/operand.h"
#include "job/validate.h"

typedef enum { NOT_LOOKED_FOR, NO_DRIVER, CUDA_DRIVER, OPENCL_DRIVER } driver;

/* Billions of multiply-adds a second: one core with 256-bit vectors, a data-centre CUDA GPU, and any other GPU. */
typedef struct {
    double core, cuda, opencl;
} speeds;

static speeds speeds_of(tilemm_type type) {
    switch (type) {
    case TILEMM_F64: return (speeds){15, 5000, 100};
    case TILEMM_F32: return (speeds){30, 15000, 1000};
    case TILEMM_F16: return (speeds){28, 60000, 1000};
    case TILEMM_E4M3:
    case TILEMM_E5M2:
    case TILEMM_E2M1:
    case TILEMM_E8M0:
    case TILEMM_BF16: return (speeds){30, 60000, 1000};
    case TILEMM_I8:
    case TILEMM_U8: return (speeds){50, 100000, 500};
    case TILEMM_I32: return (speeds){12, 8000, 400};
    case TILEMM_I64: return (speeds){3, 2000, 80};
    case TILEMM_C64: return (speeds){7.5, 4000, 250};
    case TILEMM_C128: return (speeds){3.7, 1200, 25};
    case TILEMM_ABSENT: break;
    }
    return (speeds){0};
}

static const double GPU_START_SECONDS = 0.6, GPU_CALL_SECONDS = 100e-6;
static const double THREAD_COPY_BYTES_PER_SECOND = 5e9, BUS_BYTES_PER_SECOND = 20e9, MEMORY_BYTES_PER_SECOND = 60e9;
static const double SHARE_OF_EXTRA_THREAD = 0.7; /* many are the second thread of a core */

static driver look_for_driver(void) {
    const bool has_nvidia = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
#ifdef TM_WITH_CUDA
    if (has_nvidia) return CUDA_DRIVER;
#endif
#ifdef TM_WITH_OPENCL
    const bool has_gpu = has_nvidia || access("/dev/dri/renderD128", F_OK) == 0 || access("/dev/mali0", F_OK) == 0;
    if (has_gpu && access("/etc/OpenCL/vendors", F_OK) == 0) return OPENCL_DRIVER;
#endif
    (void)has_nvidia;
    return NO_DRIVER;
}

static driver installed_driver(void) {
    static atomic_int found;
    if (atomic_load(&found) == NOT_LOOKED_FOR) atomic_store(&found, look_for_driver());
    return (driver)atomic_load(&found);
}

static double bytes_of_operands(const tm_job *job) {
    double bytes = 0;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        const tilemm_matrix *matrix = tm_matrix_of(job, operand);
        const tm_shape shape = tm_shape_of(job, operand);
        if (!tm_is_used(job, operand)) continue;
        bytes += (double)tm_element_bytes(matrix) * (matrix->row_stride ? (double)shape.rows : 1) *
                 (matrix->col_stride ? (double)shape.cols : 1) * (matrix->batch_stride ? (double)shape.batch : 1);
    }
    return bytes;
}

tilemm_status tilemm_estimate(const tilemm_problem *problem, tilemm_estimate_info *info) {
    tilemm_estimate_info estimate = {.gpu_seconds = INFINITY};
    tm_job job;
    TM_TRY(tm_check_sized_output("info", info, TM_SIZES(tilemm_estimate_info, gpu_start_seconds)));
    TM_TRY(tm_read_problem(problem, &job));
    if (tm_is_extended(&job)) return tm_fail(TILEMM_ERROR_UNSUPPORTED, "tilemm_estimate takes no ends, rows or gate");

    const double billions = (double)job.m * (double)job.n * (double)job.k * (double)job.batch * 1e-9;
    const double bytes = bytes_of_operands(&job), cores = 1 + SHARE_OF_EXTRA_THREAD * (tm_default_threads() - 1);
    const speeds of_type = speeds_of((tilemm_type)job.a.type);
    const double copy_speed = cores * THREAD_COPY_BYTES_PER_SECOND;
    estimate.cpu_seconds =
        fmax(billions / (cores * of_type.core), bytes / fmin(2 * copy_speed, MEMORY_BYTES_PER_SECOND));

    const driver kind = installed_driver();
    if (kind != NO_DRIVER && !job.is_quantised) { /* which GPUs do not take from the host */
        const double speed = kind == CUDA_DRIVER ? of_type.cuda : of_type.opencl;
        estimate.gpu_seconds = GPU_CALL_SECONDS + billions / speed + bytes / fmin(copy_speed, BUS_BYTES_PER_SECOND);
    }
    estimate.gpu_start_seconds = tm_gpu_has_started() ? 0 : GPU_START_SECONDS;
    tm_fill_sized_output(info, &estimate, sizeof estimate);
    return TILEMM_OK;
}
