/* The pool of host threads. It starts on first need, grows to the largest team asked for, and serves one caller at a
 * time: a second caller does its work alone rather than wait.
 *
 * A helper sleeps on its own condition variable. It polls for a moment first, because products tend to come in runs and
 * waking a sleeping thread takes longer than a small one. */
#include "base/threads.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "base/arithmetic.h"
#include "base/limits.h"

enum { MAX_THREADS = 1024, POLL_NANOSECONDS = 200000, POLLS_BETWEEN_YIELDS = 64 };

/* A count that one thread raises and another waits on. */
typedef struct {
    _Alignas(64) atomic_uint count;
    atomic_bool sleeping;
    pthread_mutex_t lock;
    pthread_cond_t raised;
} signal_count;

typedef struct {
    signal_count offered, finished;
    unsigned seen_finished; /* the caller's copy of the count */
    atomic_uint taken;      /* the last round that the helper took, or that the caller took back */
    pthread_t thread;
    int worker;
} helper;

static struct {
    atomic_bool busy;
    int helper_count;
    helper *helpers[MAX_THREADS - 1];
    tm_work *work; /* NULL tells the helpers to end */
    void *context;
    int workers;
    fenv_t rounding; /* the caller's, so that a result does not depend on which thread computed it */
} pool;

static atomic_int default_threads, chosen_threads;
static pthread_once_t fork_handler_once = PTHREAD_ONCE_INIT;
static bool fork_handler_set;

static void relax(unsigned polls) {
    if (polls % POLLS_BETWEEN_YIELDS == POLLS_BETWEEN_YIELDS - 1) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void raise_count(signal_count *signal) {
    atomic_fetch_add(&signal->count, 1);
    if (!atomic_load(&signal->sleeping)) return;
    pthread_mutex_lock(&signal->lock);
    pthread_cond_signal(&signal->raised);
    pthread_mutex_unlock(&signal->lock);
}

/* Gives the count once it is no longer `old`. */
static unsigned await_change(signal_count *signal, unsigned old) {
    unsigned count;
    const int64_t deadline = nanoseconds() + POLL_NANOSECONDS;
    for (unsigned polls = 1; polls % POLLS_BETWEEN_YIELDS || nanoseconds() < deadline; polls++) {
        if ((count = atomic_load(&signal->count)) != old) return count;
        relax(polls);
    }
    pthread_mutex_lock(&signal->lock);
    atomic_store(&signal->sleeping, true);
    while ((count = atomic_load(&signal->count)) == old) pthread_cond_wait(&signal->raised, &signal->lock);
    atomic_store(&signal->sleeping, false);
    pthread_mutex_unlock(&signal->lock);
    return count;
}

/* Of the helper and the caller, only one gets each round. */
static bool take_round(helper *from, unsigned round) {
    unsigned previous = round - 1;
    return atomic_compare_exchange_strong(&from->taken, &previous, round);
}

static void *serve(void *argument) {
    helper *self = argument;
    for (unsigned round = 0;;) {
        round = await_change(&self->offered, round);
        if (!take_round(self, round)) continue;
        if (!pool.work) return NULL;
        fesetenv(&pool.rounding);
        pool.work(pool.context, self->worker, pool.workers);
        raise_count(&self->finished);
    }
}

/* A child of fork has none of the helpers, and may have another affinity mask. */
static void forget_helpers(void) {
    for (int i = 0; i < pool.helper_count; i++) free(pool.helpers[i]);
    pool.helper_count = 0;
    atomic_store(&pool.busy, false);
    atomic_store(&default_threads, 0);
}

static void set_fork_handler(void) { fork_handler_set = pthread_atfork(NULL, NULL, forget_helpers) == 0; }

/* The helper may run wherever the process may, even if the caller is pinned. It blocks the signals that are sent to the
 * process as a whole, which belong to the program's own threads. */
static bool add_helper(void) {
    helper *added = aligned_alloc(_Alignof(helper), sizeof *added);
    if (!added) return false;
    *added = (helper){.offered = {.lock = PTHREAD_MUTEX_INITIALIZER, .raised = PTHREAD_COND_INITIALIZER},
                      .finished = {.lock = PTHREAD_MUTEX_INITIALIZER, .raised = PTHREAD_COND_INITIALIZER},
                      .worker = pool.helper_count + 1};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (int i = 0; i < TM_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    const bool created = pthread_create(&added->thread, NULL, serve, added) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!created) {
        free(added);
        return false;
    }
    const tm_processors allowed = tm_allowed_processors();
    pthread_setaffinity_np(added->thread, sizeof allowed, allowed.sets);
    pool.helpers[pool.helper_count] = added;
    atomic_thread_fence(memory_order_release); /* a fork from another thread sees the pointer before the count */
    pool.helper_count++;
    return true;
}

/* Without this, dlclose would unmap the code that the helpers are waiting in. */
__attribute__((destructor)) static void end_helpers(void) {
    if (atomic_exchange(&pool.busy, true)) return;
    pool.work = NULL;
    for (int i = 0; i < pool.helper_count; i++) raise_count(&pool.helpers[i]->offered);
    while (pool.helper_count > 0) {
        helper *ended = pool.helpers[--pool.helper_count];
        pthread_join(ended->thread, NULL);
        free(ended);
    }
}

static _Thread_local tilemm_parallel_for *programs_pool;

void tm_set_parallel_for(tilemm_parallel_for *parallel_for) { programs_pool = parallel_for; }

typedef struct {
    tm_work *work;
    void *context;
    int workers;
    fenv_t rounding;
} lent_work;

/* The thread is the program's, so it gets its own floating-point state back. */
static void run_lent_work(int64_t first, int64_t end, void *context) {
    const lent_work *lent = context;
    fenv_t own;
    fegetenv(&own);
    fesetenv(&lent->rounding);
    for (int64_t worker = first; worker < end; worker++) lent->work(lent->context, (int)worker, lent->workers);
    fesetenv(&own);
}

void tm_share(int wanted, tm_work *work, void *context) {
    if (wanted > 1 && programs_pool) {
        lent_work lent = {.work = work, .context = context, .workers = wanted};
        fegetenv(&lent.rounding);
        programs_pool(wanted, run_lent_work, &lent);
        return;
    }
    if (wanted > 1) pthread_once(&fork_handler_once, set_fork_handler);
    if (wanted <= 1 || !fork_handler_set || atomic_exchange(&pool.busy, true)) {
        work(context, 0, 1);
        return;
    }
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const int wanted_helpers = (int)tm_min(wanted, MAX_THREADS) - 1;
    while (pool.helper_count < wanted_helpers && add_helper()) continue;
    const int helpers = (int)tm_min(wanted_helpers, pool.helper_count);

    pool.work = work;
    pool.context = context;
    pool.workers = helpers + 1;
    fegetenv(&pool.rounding);
    for (int i = 0; i < helpers; i++) raise_count(&pool.helpers[i]->offered);
    work(context, 0, helpers + 1);
    for (int i = 0; i < helpers; i++) {
        helper *each = pool.helpers[i];
        if (!take_round(each, atomic_load(&each->offered.count)))
            each->seen_finished = await_change(&each->finished, each->seen_finished);
    }

    atomic_store(&pool.busy, false);
    pthread_setcancelstate(cancel_state, NULL);
}

void tm_set_default_threads(int threads) { atomic_store(&chosen_threads, threads); }

int tm_default_threads(void) {
    int threads = atomic_load_explicit(&chosen_threads, memory_order_relaxed);
    if (!threads) threads = atomic_load_explicit(&default_threads, memory_order_relaxed);
    if (threads) return threads;
    pthread_once(&fork_handler_once, set_fork_handler);
    threads = (int)tm_min(tm_thread_limit(), MAX_THREADS);
    atomic_store(&default_threads, threads);
    return threads;
}
