/* Chooses a device for one product and runs it there, with a clock on the terminal meanwhile. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>

#include "mul/mul.h"

/* The GPU, if starting it pays and it can do the product; else NULL, which is the CPU. */
static tilemm_queue *open_if_faster(const tilemm_problem *problem) {
    tilemm_estimate_info estimate = {.size = sizeof estimate};
    if (tilemm_estimate(problem, &estimate) != TILEMM_OK) return NULL;
    if (estimate.cpu_seconds <= estimate.gpu_start_seconds + estimate.gpu_seconds) return NULL;
    tilemm_queue *queue = NULL;
    tilemm_device_info device = {.size = sizeof device};
    tilemm_plan_info plan = {.size = sizeof plan};
    if (tilemm_open("auto", &queue) == TILEMM_OK && tilemm_get_queue(queue, &device) == TILEMM_OK && device.is_gpu &&
        tilemm_describe(queue, problem, &plan) == TILEMM_OK)
        return queue;
    tilemm_close(queue);
    return NULL;
}

/* The library reports no progress, and cutting the product up to get some could change its bits. */
static void *show_clock(void *finished) {
    struct timespec deadline;
    do {
        cli_progress("multiplying", -1);
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += 100000000;
        deadline.tv_sec += deadline.tv_nsec / 1000000000;
        deadline.tv_nsec %= 1000000000;
    } while (sem_timedwait(finished, &deadline) != 0);
    return NULL;
}

static tilemm_status gemm_with_clock(tilemm_queue *queue, const tilemm_problem *problem) {
    sem_t finished;
    pthread_t clock_thread;
    sem_init(&finished, 0, 0);
    const bool shown = pthread_create(&clock_thread, NULL, show_clock, &finished) == 0;
    const tilemm_status status = tilemm_gemm(queue, problem);
    sem_post(&finished);
    if (shown) pthread_join(clock_thread, NULL);
    sem_destroy(&finished);
    return status;
}

static int describe_run(tilemm_queue *queue, const tilemm_problem *problem, double seconds) {
    tilemm_device_info device = {.size = sizeof device};
    tilemm_plan_info plan = {.size = sizeof plan};
    if (tilemm_get_queue(queue, &device) != TILEMM_OK || tilemm_describe(queue, problem, &plan) != TILEMM_OK)
        return cli_fail("%s", tilemm_last_error());
    cli_progress_end();
    fprintf(stderr, "product: %s, m %lld, n %lld, k %lld, batch %lld\n", tilemm_type_name(problem->a.type),
            (long long)problem->m, (long long)problem->n, (long long)problem->k, (long long)problem->batch);
    fprintf(stderr, "device:  %s (%s)\nkernel:  %s\nplan:    %s\n", device.id, device.name, plan.kernel,
            plan.description);
    fprintf(stderr, "time:    %.3f ms%s\n", seconds * 1e3, device.is_gpu ? ", with set-up and transfers" : "");
    return CLI_DONE;
}

static int run_on(tilemm_queue *queue, const tilemm_problem *problem, bool verbose) {
    const double start = cli_seconds();
    const tilemm_status status = gemm_with_clock(queue, problem);
    if (status == TILEMM_FINISHED_ON_CPU)
        cli_note("the GPU failed, and the CPU finished the product: %s", tilemm_last_error());
    else if (status != TILEMM_OK)
        return cli_fail("%s", tilemm_last_error());
    return verbose ? describe_run(status == TILEMM_OK ? queue : NULL, problem, cli_seconds() - start) : CLI_DONE;
}

int mul_run(tilemm_queue *queue, const tilemm_problem *problem, bool verbose) {
    if (queue) return run_on(queue, problem, verbose);
    tilemm_problem anywhere = *problem;
    queue = open_if_faster(problem);
    if (queue) anywhere.flags |= TILEMM_FINISH_ON_CPU;
    const int status = run_on(queue, &anywhere, verbose);
    tilemm_close(queue);
    return status;
}
