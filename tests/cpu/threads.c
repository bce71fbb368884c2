/* The pool's life: when it starts, how large it grows, and what happens when threads or memory cannot be had.
 * Each scene runs in a process of its own, since the pool lasts as long as its process. */
#include "base/threads.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { SIDE = 320, ELEMENTS = SIDE * SIDE };

static float a[ELEMENTS], b[ELEMENTS], wanted[ELEMENTS];
static atomic_int threads_left = 1 << 30;
static size_t largest_allocation = SIZE_MAX;

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    return threads_left-- > 0 ? __real_pthread_create(thread, attributes, run, argument) : EAGAIN;
}

void *__real_aligned_alloc(size_t alignment, size_t bytes);
void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return bytes <= largest_allocation ? __real_aligned_alloc(alignment, bytes) : NULL;
}

static int running_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    REQUIRE(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* B is by columns, so that it must be packed. */
static tilemm_problem product(int side, float *d) {
    return tilemm_product(side, side, side, tilemm_by_rows(a, TILEMM_F32, SIDE), tilemm_by_columns(b, TILEMM_F32, SIDE),
                          tilemm_by_rows(d, TILEMM_F32, SIDE));
}

static void multiply_and_check(void) {
    float *d = calloc(ELEMENTS, sizeof *d);
    REQUIRE(d);
    const tilemm_problem problem = product(SIDE, d);
    CHECK_OK(tilemm_gemm(NULL, &problem));
    CHECK(memcmp(d, wanted, sizeof wanted) == 0);
    free(d);
}

static void multiply_alone(float *d) {
    tilemm_queue *queue;
    const tilemm_problem problem = product(SIDE, d);
    REQUIRE(tilemm_open("cpu", &queue) == TILEMM_OK);
    CHECK_OK(tilemm_set_option(queue, TILEMM_OPTION_THREADS, 1));
    CHECK_OK(tilemm_gemm(queue, &problem));
    CHECK_OK(tilemm_trim(queue));
    tilemm_close(queue);
}

static void in_child(void (*scene)(void), const char *threads) {
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        checks_made = checks_failed = 0;
        if (threads) setenv("TILEMM_NUM_THREADS", threads, 1);
        scene();
        _exit(checks_failed > 0 || checks_made == 0);
    }
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_EQUAL(status, 0);
}

static void starts_on_first_need(void) {
    static float d[ELEMENTS];
    const tilemm_problem small = product(24, d);
    CHECK_OK(tilemm_gemm(NULL, &small));
    CHECK_EQUAL(running_threads(), 1);
    multiply_and_check();
    multiply_and_check();
    CHECK_EQUAL(running_threads(), 5);
}

static void keeps_to_one_processor(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    multiply_and_check();
    CHECK_EQUAL(running_threads(), 1);
}

static void note_processors(void *context, int worker, int workers) {
    atomic_int *counts = context;
    cpu_set_t allowed;
    REQUIRE(workers == 2 && sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    counts[worker] = CPU_COUNT(&allowed);
    while (!counts[!worker]) sched_yield();
}

static int all_processors, all_threads;

static void *spreads_from_a_pinned_caller(void *unused) {
    atomic_int counts[2] = {0, 0};
    CHECK_EQUAL(tilemm_get_num_threads(), all_threads);
    tm_share(2, note_processors, counts);
    CHECK_EQUAL(counts[0], 1);
    CHECK_EQUAL(counts[1], all_processors);
    return unused;
}

static void spreads_from_a_pinned_thread(void) {
    cpu_set_t one;
    pthread_attr_t pinned;
    pthread_t caller;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(pthread_attr_init(&pinned) == 0 && pthread_attr_setaffinity_np(&pinned, sizeof one, &one) == 0);
    REQUIRE(pthread_create(&caller, &pinned, spreads_from_a_pinned_caller, NULL) == 0);
    pthread_join(caller, NULL);
}

static void load_binding_openmp(void) {
    setenv("OMP_PROC_BIND", "true", 1);
    setenv("OMP_PLACES", "threads", 1);
    REQUIRE(dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL));
}

static void spreads_beside_openmp(void) {
    load_binding_openmp();
    spreads_from_a_pinned_caller(NULL);
}

static void keeps_to_one_processor_beside_openmp(void) {
    keeps_to_one_processor();
    load_binding_openmp();
    in_child(keeps_to_one_processor, NULL);
}

static void carries_on_without_threads(void) {
    for (int more = 0; more <= 1; more++) {
        threads_left = more;
        multiply_and_check();
        CHECK_EQUAL(running_threads(), 1 + more);
    }
}

static void carries_on_with_little_memory(void) {
    static float d[ELEMENTS];
    const tilemm_problem problem = product(SIDE, d);
    largest_allocation = 0;
    CHECK_STATUS(tilemm_gemm(NULL, &problem), TILEMM_ERROR_MEMORY, "no host memory");
    CHECK(d[0] == 0 && memcmp(d, d + 1, sizeof d - sizeof *d) == 0);
    largest_allocation = 100 << 10;
    multiply_and_check();
}

static void *multiply_often(void *unused) {
    for (int round = 0; round < 20; round++) multiply_and_check();
    return unused;
}

static void shares_the_pool_among_callers(void) {
    pthread_t callers[3];
    for (int i = 0; i < 3; i++) REQUIRE(pthread_create(&callers[i], NULL, multiply_often, NULL) == 0);
    for (int i = 0; i < 3; i++) pthread_join(callers[i], NULL);
}

static void survives_fork(void) {
    multiply_and_check();
    in_child(starts_on_first_need, NULL);
#ifndef __SANITIZE_ADDRESS__ /* its allocator may be forked while locked */
    pthread_t caller;        /* so that the pool is busy during some of the forks */
    REQUIRE(pthread_create(&caller, NULL, multiply_often, NULL) == 0);
    for (int round = 0; round < 8; round++) in_child(starts_on_first_need, NULL);
    pthread_join(caller, NULL);
#endif
    multiply_and_check();
}

typedef struct {
    atomic_int arrived, calls[8], rounding[8];
} roll;

static void meet(void *context, int worker, int workers) {
    roll *called = context;
    called->calls[worker]++;
    called->rounding[worker] = fegetround();
    for (called->arrived++; called->arrived < workers;) sched_yield();
}

static void sign_in(void *context, int worker, int workers) { ((roll *)context)->calls[worker] += worker < workers; }

/* A round that one helper missed must not run later, nor spoil the next. */
static void runs_each_worker_once(void) {
    for (int round = 0; round < 300; round++) {
        const int workers = 1 + round % 8, rounding = round % 3 ? FE_TONEAREST : FE_UPWARD;
        roll optional = {0}, all = {0};
        fesetround(rounding);
        tm_share(8, sign_in, &optional);
        const roll on_return = optional;
        if (round % 50 == 0) usleep(2000); /* the helpers fall asleep */
        tm_share(workers, meet, &all);     /* the caller waits in `meet` for all of them */
        for (int worker = 0; worker < 8; worker++) {
            CHECK_EQUAL(all.calls[worker], worker < workers);
            CHECK(worker >= workers || all.rounding[worker] == rounding);
            CHECK(optional.calls[worker] == on_return.calls[worker] && optional.calls[worker] <= 1);
        }
        CHECK_EQUAL(optional.calls[0], 1);
    }
}

static void ends_with_the_library(void) {
    static float d[ELEMENTS];
    const tilemm_problem problem = product(SIDE, d);
    void *library = dlopen(SHARED_LIBRARY, RTLD_NOW);
    REQUIRE(library);
    tilemm_status (*gemm)(tilemm_queue *, const tilemm_problem *) = dlsym(library, "tilemm_gemm");
    REQUIRE(gemm && gemm(NULL, &problem) == TILEMM_OK);
    CHECK_EQUAL(running_threads(), 3);
    dlclose(library);
    for (int tries = 0; tries < 1000 && running_threads() > 1; tries++) usleep(1000); /* /proc lags behind a join */
    CHECK_EQUAL(running_threads(), 1);
}

int main(void) {
    for (int i = 0; i < ELEMENTS; i++) {
        a[i] = sinf((float)i);
        b[i] = cosf((float)i * 3);
    }
    cpu_set_t allowed;
    REQUIRE(clearenv() == 0 && sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    all_processors = CPU_COUNT(&allowed);
    all_threads = tilemm_get_num_threads();
    multiply_alone(wanted);
    in_child(starts_on_first_need, "5");
    in_child(keeps_to_one_processor, NULL);
    in_child(keeps_to_one_processor, "4 or so");
    in_child(keeps_to_one_processor, "-2");
    in_child(spreads_from_a_pinned_thread, NULL);
    in_child(spreads_beside_openmp, NULL);
    in_child(keeps_to_one_processor_beside_openmp, NULL);
    in_child(carries_on_without_threads, "4");
    in_child(carries_on_with_little_memory, "4");
    in_child(shares_the_pool_among_callers, "3");
    in_child(survives_fork, "5");
    in_child(runs_each_worker_once, NULL);
    in_child(ends_with_the_library, "3");
    return check_summary();
}
