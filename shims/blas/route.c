#include "blas/route.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "blas/gpu.h"

/* tilemm_estimate assumes a modest host. On a fast one, a tuned BLAS and a driver's start are up to this much quicker.
 */
static const double FAST_RIVAL_FACTOR = 3;

/* What a routine other than gemm adds on a GPU: its temporaries, and waits between its steps. */
static const double LEVEL3_GPU_SECONDS = 3e-3;

/* Threads take turns on the one queue. A forked child touches none of this, not even the lock. */
static struct {
    pthread_mutex_t lock;
    tilemm_queue *queue;
    tilemm_device_info info;
    double forgone_seconds; /* what a GPU would have saved so far, had it been started */
    int failures;           /* in a row */
    int64_t calls_to_sit_out;
    char failure[BLAS_REASON_BYTES];
} gpu = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_forced(void) { return shim_settings.device[0] != '\0'; }

static void decide(blas_verdict *verdict, shim_outcome outcome, const char *reason) {
    verdict->record.outcome = outcome;
    verdict->record.reason = reason;
}

/* ---- The GPU; all under its lock ---- */

/* Memory that was short may be free again, so the GPU is tried after 0, 1, 3, 7 and so on further calls. A device that
 * was asked for by name never fails in silence. */
static void note_failure(const char *what_happened, bool is_for_good) {
    snprintf(gpu.failure, sizeof gpu.failure, "%s: %s", what_happened, tilemm_last_error());
    if (is_forced() && gpu.failures == 0)
        fprintf(stderr, "tilemm: TILEMM_DEVICE=%s: using the CPU; %s\n", shim_settings.device, gpu.failure);
    tilemm_close(gpu.queue);
    gpu.queue = NULL;
    gpu.calls_to_sit_out = is_for_good ? INT64_MAX : (INT64_C(1) << gpu.failures) - 1;
    gpu.failures++;
}

static void blame_failure(blas_verdict *verdict) {
    memcpy(verdict->text, gpu.failure, sizeof verdict->text);
    decide(verdict, SHIM_GPU_FAILED, verdict->text);
}

/* Starting costs as much as many products, so it waits until they would have paid for it. Whatever the program does
 * next, that loses at most the cost of one start. */
static bool repays_starting(const tilemm_estimate_info *estimate) {
    gpu.forgone_seconds += estimate->cpu_seconds - estimate->gpu_seconds;
    return gpu.forgone_seconds >= estimate->gpu_start_seconds;
}

static bool is_gpu_ready(const tilemm_estimate_info *estimate, blas_verdict *verdict) {
    if (gpu.queue) return true;
    if (gpu.calls_to_sit_out > 0) {
        gpu.calls_to_sit_out--;
    } else if (!is_forced() && !repays_starting(estimate)) {
        decide(verdict, SHIM_NOT_REPAID, NULL);
        return false;
    } else {
        const tilemm_status status = blas_open_gpu(is_forced() ? shim_settings.device : "auto", &gpu.queue, &gpu.info);
        if (status == TILEMM_OK) return true;
        note_failure("the GPU did not start", status != TILEMM_ERROR_MEMORY && status != TILEMM_ERROR_DEVICE);
    }
    blame_failure(verdict);
    return false;
}

/* False if the result is still to be made, with C untouched. */
static bool try_gpu(const shim_call *call, const tilemm_problem *problem, tilemm_status *status,
                    blas_verdict *verdict) {
    *status = gpu.info.types >> call->type & 1 ? shim_run(gpu.queue, call, problem) : TILEMM_ERROR_UNSUPPORTED;
    if (*status == TILEMM_ERROR_UNSUPPORTED) {
        decide(verdict, SHIM_UNSUPPORTED, "the GPU lacks this type");
        return false;
    }
    if (*status == TILEMM_OK || *status == TILEMM_ERROR_ARGUMENT) {
        verdict->record.outcome = SHIM_ON_GPU;
        verdict->record.device = memcpy(verdict->device, gpu.info.id, sizeof verdict->device);
        if (*status == TILEMM_OK) gpu.failures = 0;
        return true;
    }
    note_failure("the GPU failed", false);
    blame_failure(verdict);
    if (*status == TILEMM_ERROR_MEMORY) return false;
    verdict->record.outcome = SHIM_ON_CPU;
    if (*status == TILEMM_FINISHED_ON_CPU) *status = TILEMM_OK;
    return true;
}

/* ---- Choosing ---- */

static bool estimate_call(const shim_call *call, const tilemm_problem *problem, blas_rival rival,
                          tilemm_estimate_info *estimate) {
    if (tilemm_estimate(problem, estimate) != TILEMM_OK || isinf(estimate->gpu_seconds)) return false;
    const double factor = rival == BLAS_FAST_RIVAL ? FAST_RIVAL_FACTOR : 1,
                 share = shim_share_of_product(call->routine);
    estimate->cpu_seconds *= share / factor;
    estimate->gpu_start_seconds /= factor;
    if (call->routine == SHIM_syrk || call->routine == SHIM_herk)
        estimate->gpu_seconds *= share; /* half the bytes too */
    if (call->routine != SHIM_gemm) estimate->gpu_seconds += LEVEL3_GPU_SECONDS;
    return true;
}

/* If not, the verdict says why. */
static bool prefers_gpu(const shim_call *call, const tilemm_problem *problem, blas_rival rival,
                        tilemm_estimate_info *estimate, blas_verdict *verdict) {
    const bool names_cpu = strcmp(shim_settings.device, "cpu") == 0;
    if (!is_forced() && shim_multiply_adds(call) < BLAS_LEAST_FOR_GPU) {
        decide(verdict, SHIM_SMALL, "too small for a GPU");
    } else if (!is_forced() && !estimate_call(call, problem, rival, estimate)) {
        decide(verdict, SHIM_AS_FAST, "no GPU driver is installed");
    } else if (shim_settings.has_forked && !names_cpu) {
        decide(verdict, SHIM_FORKED, NULL);
    } else if (is_forced()) {
        decide(verdict, SHIM_AS_FAST, "TILEMM_DEVICE names it");
        return !names_cpu;
    } else {
        decide(verdict, SHIM_AS_FAST, verdict->text);
        if (shim_settings.is_verbose)
            snprintf(verdict->text, sizeof verdict->text, "estimated %.3g ms on the GPU and %.3g ms on the CPU",
                     1e3 * estimate->gpu_seconds, 1e3 * estimate->cpu_seconds);
        return estimate->gpu_seconds < estimate->cpu_seconds;
    }
    return false;
}

/* Against plain loops. tilemm wins once each element that it moves or prepares is used several times. */
static bool beats_slow_rival(const shim_call *call) {
    const int64_t least_side = call->m < call->n ? call->m : call->n,
                  least = least_side < call->k ? least_side : call->k;
    if (call->routine == SHIM_gemm) return shim_reuse(call) >= 1.5;
    const bool fills_in = call->routine == SHIM_symm || call->routine == SHIM_hemm; /* the other triangle */
    return least >= (shim_is_triangular(call->routine) ? 32 : 16) &&
           shim_multiply_adds(call) >= (fills_in ? 120000 : 65536);
}

tilemm_status blas_route(const shim_call *call, const tilemm_problem *problem, blas_rival rival,
                         blas_verdict *verdict) {
    tilemm_estimate_info estimate = {.size = sizeof estimate};
    tilemm_status status = TILEMM_OK;
    verdict->record.device = "cpu";
    if (prefers_gpu(call, problem, rival, &estimate, verdict)) {
        fenv_t callers; /* drivers and their compilers raise exceptions of their own */
        feholdexcept(&callers);
        pthread_mutex_lock(&gpu.lock);
        const bool is_done = is_gpu_ready(&estimate, verdict) && try_gpu(call, problem, &status, verdict);
        pthread_mutex_unlock(&gpu.lock);
        fesetenv(&callers);
        if (is_done) return status;
    }
    if (rival == BLAS_FAST_RIVAL) return TILEMM_OK;
    if (rival == BLAS_SLOW_RIVAL && !beats_slow_rival(call)) {
        decide(verdict, SHIM_SMALL, NULL);
        return TILEMM_OK;
    }
    const char *reason = verdict->record.reason;
    decide(verdict, SHIM_ON_CPU, reason ? reason : shim_outcome_words(verdict->record.outcome));
    return shim_run(NULL, call, problem);
}
