#include "route.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gpu.h"

enum { REASON_BYTES = 640 };

/* One core does this many multiply-adds before a GPU could answer at all, so no estimate is needed. */
static const double SURELY_SMALL = 1e6;

static struct {
    char device[64]; /* TILEMM_DEVICE; empty when we choose */
    bool is_verbose, has_forked;
} settings;

/* Threads take turns on the one queue. A forked child touches none of this, not even the lock. */
static struct {
    pthread_mutex_t lock;
    tilemm_queue *queue;
    tilemm_device_info info;
    double forgone_seconds;     /* what a GPU would have saved so far, had it been started */
    char failure[REASON_BYTES]; /* written once, before `has_failed` is set */
    atomic_bool has_failed;
} gpu = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Where a call ran, and why, for the log. */
typedef struct {
    const char *device, *reason;
    char text[REASON_BYTES];
} verdict;

static void note_fork(void) { settings.has_forked = true; }

static void read_settings(void) {
    const char *device = getenv("TILEMM_DEVICE"), *verbose = getenv("TILEMM_VERBOSE");
    if (device && strcmp(device, "auto") != 0) snprintf(settings.device, sizeof settings.device, "%s", device);
    settings.is_verbose = verbose && *verbose && strcmp(verbose, "0") != 0;
    pthread_atfork(NULL, NULL, note_fork);
}

static bool is_forced(void) { return settings.device[0] != '\0'; }

/* ---- The GPU; all under its lock ---- */

/* A device that was asked for by name never fails in silence. */
static void give_up_gpu(const char *what_happened, const char *cause) {
    snprintf(gpu.failure, sizeof gpu.failure, "%s: %s", what_happened, cause);
    if (is_forced()) fprintf(stderr, "tilemm: TILEMM_DEVICE=%s: using the CPU; %s\n", settings.device, gpu.failure);
    tilemm_close(gpu.queue);
    gpu.queue = NULL;
    gpu.has_failed = true;
}

/* Starting costs as much as many products, so it waits until they would have paid for it. Whatever the program does
 * next, that loses at most the cost of one start. */
static bool repays_starting(const tilemm_estimate_info *estimate) {
    gpu.forgone_seconds += estimate->cpu_seconds - estimate->gpu_seconds;
    return gpu.forgone_seconds >= estimate->gpu_start_seconds;
}

/* NULL if the queue is open and takes the problem, else why not. */
static const char *ready_gpu(const tilemm_problem *problem, const tilemm_estimate_info *estimate) {
    if (!gpu.queue && !gpu.has_failed) {
        if (!is_forced() && !repays_starting(estimate)) return "the products so far would not repay starting the GPU";
        const char *failure = blas_open_gpu(is_forced() ? settings.device : "auto", &gpu.queue, &gpu.info);
        if (failure) give_up_gpu("the GPU did not start", failure);
    }
    if (gpu.has_failed) return gpu.failure;
    return gpu.info.types >> problem->a.type & 1 ? NULL : "the GPU lacks this type";
}

/* False if the product is still to be made, with C untouched. */
static bool try_gpu(const tilemm_problem *problem, const tilemm_estimate_info *estimate, tilemm_status *status,
                    verdict *ran) {
    const char *obstacle = ready_gpu(problem, estimate);
    if (obstacle) {
        ran->reason = obstacle;
        return false;
    }
    *status = tilemm_gemm(gpu.queue, problem);
    if (*status == TILEMM_ERROR_UNSUPPORTED) {
        snprintf(ran->text, sizeof ran->text, "the GPU refused: %s", tilemm_last_error());
        ran->reason = ran->text;
        return false;
    }
    ran->device = gpu.info.id;
    if (*status == TILEMM_FINISHED_ON_CPU || *status == TILEMM_ERROR_DEVICE) {
        give_up_gpu("the GPU failed", tilemm_last_error());
        ran->device = "cpu";
        ran->reason = gpu.failure;
    }
    if (*status == TILEMM_FINISHED_ON_CPU) *status = TILEMM_OK;
    return true;
}

/* ---- Choosing ---- */

/* Why the product stays on the CPU whatever its estimates are; NULL if it need not. */
static const char *reason_to_stay(const tilemm_problem *problem) {
    if (strcmp(settings.device, "cpu") == 0) return "TILEMM_DEVICE names it";
    if (settings.has_forked) return "the process has forked";
    if (gpu.has_failed) return gpu.failure;
    if (!is_forced() && (double)problem->m * (double)problem->n * (double)problem->k < SURELY_SMALL)
        return "too small for a GPU";
    return NULL;
}

static bool prefers_gpu(const tilemm_problem *problem, tilemm_estimate_info *estimate, verdict *ran) {
    ran->reason = reason_to_stay(problem);
    if (ran->reason) return false;
    if (is_forced()) {
        ran->reason = "TILEMM_DEVICE names it";
        return true;
    }
    if (tilemm_estimate(problem, estimate) != TILEMM_OK || isinf(estimate->gpu_seconds)) {
        ran->reason = "no GPU driver is installed";
        return false;
    }
    ran->reason = ran->text;
    if (settings.is_verbose)
        snprintf(ran->text, sizeof ran->text, "estimated %.3g ms on the GPU and %.3g ms on the CPU",
                 1e3 * estimate->gpu_seconds, 1e3 * estimate->cpu_seconds);
    return estimate->gpu_seconds < estimate->cpu_seconds;
}

static tilemm_status run(const tilemm_problem *problem, verdict *ran) {
    tilemm_estimate_info estimate = {.size = sizeof estimate};
    tilemm_status status = TILEMM_OK;
    bool is_done = false;
    ran->device = "cpu";
    if (prefers_gpu(problem, &estimate, ran)) {
        pthread_mutex_lock(&gpu.lock);
        is_done = try_gpu(problem, &estimate, &status, ran);
        pthread_mutex_unlock(&gpu.lock);
    }
    return is_done ? status : tilemm_gemm(NULL, problem);
}

static double now_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

tilemm_status blas_route(const char *symbol, const tilemm_problem *problem) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    verdict ran;
    if (!settings.is_verbose) return run(problem, &ran);

    const double start_seconds = now_seconds();
    const tilemm_status status = run(problem, &ran);
    if (status == TILEMM_OK)
        fprintf(stderr, "tilemm: %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " on %s in %.3f ms: %s\n", symbol,
                problem->m, problem->n, problem->k, ran.device, 1e3 * (now_seconds() - start_seconds), ran.reason);
    return status;
}
