/* Products on the caller's streams, contexts and threads. */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "scenarios.h"

typedef struct {
    sem_t opened;
    atomic_bool timed_out;
} gate;

static void wait_at_gate(void *argument) {
    gate *self = argument;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 3;
    if (sem_timedwait(&self->opened, &deadline) != 0) self->timed_out = true;
}

/* The stream is held up, and A arrives only behind the hold-up. So a call that waits, or runs elsewhere, shows. */
static void multiply_behind_gate(fixture *setup, void *stream, void *spare) {
    tilemm_queue *queue = wrap_stream(stream);
    const size_t a_bytes = setup->operands[A].place.image_bytes;
    CHECK_FIXTURE(setup, multiply_on(queue, setup) && prepare_operands(setup));
    DRIVER(cuMemcpyDtoDAsync(spare, setup->problem.a.data, a_bytes, stream));
    DRIVER(cuStreamSynchronize(stream));
    DRIVER(cuMemsetD32(setup->problem.a.data, 0xffffffff, a_bytes / 4));
    DRIVER(cuCtxSynchronize());

    gate hold = {.timed_out = false};
    sem_init(&hold.opened, 0, 0);
    DRIVER(cuLaunchHostFunc(stream, wait_at_gate, &hold));
    DRIVER(cuMemcpyDtoDAsync(setup->problem.a.data, spare, a_bytes, stream));
    CHECK_OK(tilemm_gemm(queue, &setup->problem));
    tilemm_close(queue);
    sem_post(&hold.opened);
    DRIVER(cuStreamSynchronize(stream));
    if (!CHECK_FIXTURE(setup, !hold.timed_out || fixture_fails(setup, "the call waited for the stream"))) exit(1);
    CHECK_FIXTURE(setup, result_is_right(setup));
}

void stream_order(void) {
    fixture *setup = new_fixture();
    void *stream = new_stream(), *spare = NULL;
    DRIVER(cuMemAlloc(&spare, 32 << 20));
    for (int index = 0; index < mode_count; index++) {
        test_case test = normal_case("stream_order", &modes[index], 701, 650, 800);
        set_layouts(&test, index % 2 ? "rrrr" : "CRRR");
        set_up(setup, &test);
        multiply_behind_gate(setup, index % 3 ? stream : NULL, spare);
    }
}

static void *multiply_without_context(void *stream) {
    static const tilemm_type inputs[] = {TILEMM_BF16, TILEMM_F32, TILEMM_F64};
    fixture setup;
    open_fixture(&setup, wrap_stream(stream));
    for (int index = 0; index < COUNT(inputs); index++) {
        const test_case test = normal_case("contexts", mode_of(inputs[index]), 1024, 1024, 1024);
        set_up(&setup, &test);
        CHECK_FIXTURE(&setup, multiply_on(setup.queue, &setup) && result_is_right(&setup));
    }
    close_fixture(&setup);
    tilemm_close(setup.queue);
    void *context = NULL;
    DRIVER(cuCtxGetCurrent(&context));
    return context;
}

/* A stream of the primary context or of the caller's own, from a thread with that context, the other one, or none.
 * The thread keeps the context that it had. */
void other_contexts(void) {
    void *contexts[2], *streams[2];
    DRIVER(cuCtxGetCurrent(&contexts[0]));
    streams[0] = new_stream();
    DRIVER(cuCtxCreate(&contexts[1], 0, 0));
    streams[1] = new_stream();
    for (int owner = 0; owner < 2; owner++) {
        pthread_t thread;
        void *context_after = &thread;
        REQUIRE(pthread_create(&thread, NULL, multiply_without_context, streams[owner]) == 0);
        pthread_join(thread, &context_after);
        CHECK(context_after == NULL);
        CHECK(multiply_without_context(streams[owner]) == contexts[1]);
    }
}

typedef struct {
    void *stream;
    uint64_t seed;
    pthread_barrier_t *start;
} thread_work;

static void *run_random_cases(void *argument) {
    const thread_work *work = argument;
    pthread_barrier_wait(work->start);
    fixture setup;
    open_fixture(&setup, wrap_stream(work->stream));
    case_list list = {.level = EFFORT_FULL, .device.size = sizeof list.device};
    CHECK_OK(tilemm_get_queue(setup.queue, &list.device));
    add_random_cases(&list, 150, work->seed);
    for (const test_case *test = list.cases; test < list.cases + list.count; test++) {
        set_up(&setup, test);
        CHECK_FIXTURE(&setup, multiply_on(setup.queue, &setup) && result_is_right(&setup));
    }
    close_fixture(&setup);
    tilemm_close(setup.queue);
    free(list.cases);
    return NULL;
}

/* They make their first calls together, too. */
void eight_threads(void) {
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    thread_work work[THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int index = 0; index < THREADS; index++) {
        work[index] = (thread_work){new_stream(), 100 + (uint64_t)index, &start};
        REQUIRE(pthread_create(&threads[index], NULL, run_random_cases, &work[index]) == 0);
    }
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
}
