#include "worker.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "indices.h"
#include "scales.h"
#include "trial.h"

typedef struct {
    scoreboard *board;
    const options *given;
    case_list list;
    atomic_int next_case;
    pthread_mutex_t call_lock;
} shared_work;

typedef struct {
    fixture setup; /* first, so that the fixture leads back here */
    shared_work *work;
    thread_state *state;
    pthread_t thread;
} worker_thread;

/* After a fault a GPU's context is lost, and with it every thread's work. */
static _Noreturn void leave_after_fault(const worker_thread *self, const char *reason) {
    scoreboard *board = self->work->board;
    snprintf(board->fault, sizeof board->fault, "%.250s", reason);
    if (self->work->given->in_process)
        printf("FAIL %s: %s: %s\n", board->kernels[self->state->kernel].name, self->state->problem, reason);
    _exit(EXIT_FAULT);
}

static tilemm_status watched_multiply(fixture *setup, const tilemm_problem *problem) {
    worker_thread *self = (worker_thread *)setup;
    const bool alone = self->work->board->one_call_at_a_time;
    if (alone) pthread_mutex_lock(&self->work->call_lock);
    self->state->call_started = seconds_now();
    tilemm_status status = tilemm_gemm(setup->queue, problem);
    if (status == TILEMM_OK) status = tilemm_wait(setup->queue);
    if (status == TILEMM_ERROR_DEVICE) leave_after_fault(self, tilemm_last_error());
    self->state->call_started = 0;
    if (alone) pthread_mutex_unlock(&self->work->call_lock);
    return status;
}

static bool is_stopped(const scoreboard *board, const char *name) {
    for (int kernel = 0; kernel < board->kernel_count; kernel++)
        if (board->kernels[kernel].stopped && strcmp(board->kernels[kernel].name, name) == 0) return true;
    return false;
}

/* Gives whether the kernel took the problem. */
static bool try_kernel(worker_thread *self, int kernel, const char *letters) {
    fixture *setup = &self->setup;
    scoreboard *board = self->work->board;
    kernel_score *score = &board->kernels[kernel];
    const bool forced = kernel < self->work->list.kernel_count;
    const char *suffix = setup->test->suffix ? setup->test->suffix : "";
    char name[96], problem[LINE_BYTES / 2];
    snprintf(name, sizeof name, "%s%s", score->name, suffix);
    tilemm_plan_info plan = {.size = sizeof plan};
    bool ready = choose_layout(setup, letters);
    setup->problem.kernel = forced ? name : NULL;
    ready = ready && succeeded(setup, tilemm_describe(setup->queue, &setup->problem, &plan), "tilemm_describe");
    if (!forced && is_stopped(board, plan.kernel)) return true;

    verdict outcome = forced && setup->status == TILEMM_ERROR_UNSUPPORTED ? TRIAL_REFUSED : TRIAL_FAILED;
    if (ready || outcome == TRIAL_FAILED) {
        describe_problem(setup, problem, sizeof problem);
        self->state->kernel = kernel;
        snprintf(self->state->problem, sizeof self->state->problem, "%s%s%.32s [%s%s%s]", problem, *suffix ? " " : "",
                 suffix, forced || strstr(plan.description, plan.kernel) ? "" : plan.kernel,
                 forced || strstr(plan.description, plan.kernel) ? "" : ": ", plan.description);
    }
    if (ready) outcome = run_trial(setup, &plan, watched_multiply);
    if (outcome == TRIAL_FAILED && setup->status == TILEMM_ERROR_DEVICE) {
        pthread_mutex_lock(&self->work->call_lock); /* the thread whose call caused it ends the process first */
        leave_after_fault(self, setup->message);
    }
    if (outcome == TRIAL_FAILED) record_failure(board, kernel, self->state->problem, setup->message);
    if (outcome == TRIAL_PASSED) score->passed++;
    if (outcome == TRIAL_REFUSED) score->refused++;
    board->last_progress = seconds_now();
    return outcome != TRIAL_REFUSED;
}

static bool suits(const tilemm_kernel_info *kernel, const test_case *test) {
    if (!kernel_serves(kernel, test->operands[A].type, test->accuracy)) return false;
    if ((strstr(kernel->name, "_scaled_") || strstr(kernel->name, "weights_")) && !is_quantised(test)) return false;
    const bool needs_hopper =
        test->suffix && strncmp(test->suffix, "/split", 6) != 0 && strncmp(test->suffix, "/cluster_k", 10) != 0;
    if (needs_hopper && strncmp(kernel->name, "hopper_", 7) != 0) return false;
    return test->tile.m == 0 ||
           (kernel->tile_m == test->tile.m && kernel->tile_n == test->tile.n && kernel->tile_k == test->tile.k);
}

/* The unforced choice comes last. No `pick` keeps groups, rows or a gate from the kernels that are made for them. */
static int choose_kernels(const shared_work *work, const test_case *test, int chosen[MAX_KERNELS]) {
    const kernel_score *scores = work->board->kernels;
    int count = 0;
    for (int kernel = 0; kernel < work->list.kernel_count; kernel++)
        if (scores[kernel].name[0] && suits(&work->list.kernels[kernel], test)) chosen[count++] = kernel;
    if (test->pick > 0 && count > 0) {
        const int picked = test->pick % count, suiting = count;
        count = 0;
        for (int index = 0; index < suiting; index++)
            if (index == picked || (is_extended(test) && strstr(work->list.kernels[chosen[index]].name,
                                                                is_weights_only(test) ? "weights_" : "_grouped")))
                chosen[count++] = chosen[index];
    }
    if (!test->forced_only && scores[work->list.kernel_count].name[0]) chosen[count++] = work->list.kernel_count;
    return count;
}

/* A kernel that takes none of the case's layouts is offered dense rows. */
static void run_case(worker_thread *self, const test_case *test) {
    int chosen[MAX_KERNELS];
    bool has_run[MAX_KERNELS] = {false};
    const int count = choose_kernels(self->work, test, chosen);
    begin_case(&self->setup, test);
    for (size_t word = 0; word < strlen(test->layouts) + 5; word += 5) {
        const bool is_last_offer = word >= strlen(test->layouts);
        for (int index = 0; index < count; index++) {
            if (self->work->board->kernels[chosen[index]].stopped) continue;
            if (has_run[index] && (test->one_layout || is_last_offer)) continue;
            has_run[index] |= try_kernel(self, chosen[index], is_last_offer ? "dddd" : test->layouts + word);
        }
    }
}

static void *run_thread(void *argument) {
    worker_thread *self = argument;
    shared_work *work = self->work;
    const double limit = work->given->time_limit_seconds;
    for (int index = work->next_case++; index < work->list.count; index = work->next_case++) {
        if (limit > 0 && seconds_now() - work->board->started > limit) break;
        if (!work->board->case_done[index]) run_case(self, &work->list.cases[index]);
        work->board->case_done[index] = true;
    }
    return NULL;
}

/* Globs are separated by commas. */
static bool matches_any(const char *globs, const char *name) {
    char glob[128];
    for (size_t length; *globs; globs += length + (globs[length] == ',')) {
        length = strcspn(globs, ",");
        snprintf(glob, sizeof glob, "%.*s", (int)length, globs);
        if (fnmatch(glob, name, 0) == 0) return true;
    }
    return false;
}

/* A kernel that the options leave out has no name on the scoreboard. */
static void list_work(shared_work *work, tilemm_queue *queue) {
    static tilemm_kernel_info kernels[MAX_KERNELS];
    const options *given = work->given;
    scoreboard *board = work->board;
    board->device.size = sizeof board->device;
    tilemm_get_queue(queue, &board->device);
    int count = 0;
    for (bool more = true; more; count++) {
        kernels[count].size = sizeof kernels[count];
        more = count < MAX_KERNELS - 1 && tilemm_get_kernel(queue, count, &kernels[count]) == TILEMM_OK;
        const char *name = more ? kernels[count].name : "unforced";
        if (matches_any(given->kernel_glob, name)) memcpy(board->kernels[count].name, name, strlen(name));
    }
    board->kernel_count = count;
    board->one_call_at_a_time |= strncmp(board->device.id, "cuda", 4) == 0;
    work->list =
        (case_list){given->level, board->device, kernels, count - 1, given->case_glob, given->type_name, NULL, 0, 0, 0};
    if (given->random_count > 0)
        add_random_cases(&work->list, given->random_count, given->seed);
    else
        add_all_cases(&work->list);
    board->case_count = work->list.count;
}

int run_worker(scoreboard *board, const options *given) {
    static worker_thread threads[MAX_JOBS];
    shared_work work = {.board = board, .given = given, .call_lock = PTHREAD_MUTEX_INITIALIZER};
    for (int job = 0; job < given->jobs; job++) {
        tilemm_queue *queue = NULL;
        const tilemm_status status = tilemm_open(given->device, &queue);
        if (status != TILEMM_OK) {
            const bool is_absent = status == TILEMM_ERROR_NO_DEVICE && board->kernel_count == 0;
            printf("%s: %s\n", is_absent ? "skipped" : "cannot open the device", tilemm_last_error());
            return is_absent ? EXIT_SKIPPED : 1;
        }
        if (job == 0) list_work(&work, queue);
        if (given->jobs > 1) tilemm_set_option(queue, TILEMM_OPTION_THREADS, 2);
        threads[job] = (worker_thread){.work = &work, .state = &board->threads[job]};
        open_fixture(&threads[job].setup, queue);
        threads[job].setup.exact_allocations = given->level == EFFORT_SMALL;
    }
    for (int job = 0; job < given->jobs; job++)
        if (pthread_create(&threads[job].thread, NULL, run_thread, &threads[job]) != 0) {
            printf("cannot start %d threads\n", given->jobs);
            _exit(1);
        }
    for (int job = 0; job < given->jobs; job++) pthread_join(threads[job].thread, NULL);
    for (int job = 0; job < given->jobs; job++) {
        close_fixture(&threads[job].setup);
        tilemm_close(threads[job].setup.queue);
    }
    free(work.list.cases);
    return 0;
}
