/* Keeps one kernel's fault or hang from costing the verdict on the others. The supervisor never opens the device,
 * because a driver does not survive fork. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker.h"

static bool is_overdue(const thread_state *thread, const options *given) {
    const double started = thread->call_started;
    return started > 0 && seconds_now() - started > given->watchdog_seconds;
}

/* Gives waitpid's status. `hung` is the thread whose call the worker was killed for, if any. */
static int await_worker(pid_t worker, scoreboard *board, const options *given, int *hung) {
    int status = 0;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        for (int job = 0; job < given->jobs; job++)
            if (is_overdue(&board->threads[job], given)) *hung = job;
        if (*hung >= 0 || seconds_now() - board->last_progress > 10 * given->watchdog_seconds) {
            kill(worker, SIGKILL);
            waitpid(worker, &status, 0);
            snprintf(board->fault, sizeof board->fault, "no answer within %g s", given->watchdog_seconds);
            break;
        }
        usleep(20000);
    }
    if (!board->fault[0] && WIFSIGNALED(status))
        snprintf(board->fault, sizeof board->fault, "%s", strsignal(WTERMSIG(status)));
    else if (!board->fault[0])
        snprintf(board->fault, sizeof board->fault, "exit status %d", WEXITSTATUS(status));
    return status;
}

/* Gives whether another worker can get further. With several suspects, the next one makes one call at a time. */
static bool find_culprit(scoreboard *board, const options *given, int hung) {
    int suspects = 0, suspect = hung;
    for (int job = 0; job < given->jobs; job++) {
        if (board->threads[job].call_started > 0 && (hung < 0 || job == hung)) {
            suspects++;
            suspect = job;
        }
        board->threads[job].call_started = 0;
    }
    if (suspects == 0) {
        printf("FAIL: the worker ended outside any product: %s\n", board->fault);
        return false;
    }
    if (suspects > 1) {
        printf("FAIL: the worker ended during %d products: %s; going on with one at a time\n", suspects, board->fault);
        board->one_call_at_a_time = true;
        return true;
    }
    const thread_state *thread = &board->threads[suspect];
    board->kernels[thread->kernel].stopped = true;
    record_failure(board, thread->kernel, thread->problem, board->fault);
    return true;
}

int supervise_workers(scoreboard *board, const options *given) {
    for (int faults = 0;; faults++) {
        board->fault[0] = '\0';
        board->last_progress = seconds_now();
        const pid_t worker = fork();
        if (worker < 0) {
            perror("cannot start a worker");
            return 1;
        }
        if (worker == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            exit(run_worker(board, given));
        }
        int hung = -1;
        const int status = await_worker(worker, board, given, &hung);
        if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return faults > 0;
        if (WIFEXITED(status) && board->kernel_count == 0) return WEXITSTATUS(status);
        if (!find_culprit(board, given, hung)) return 1;
        if (given->time_limit_seconds > 0 && seconds_now() - board->started > given->time_limit_seconds) return 1;
    }
}
