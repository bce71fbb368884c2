#include "run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/report.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, KILLED_BY = 128 };

/* Job control is left to act on both processes. */
static sigset_t signals_to_relay(void) {
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t at = 0; at < sizeof job_control / sizeof *job_control; at++) sigdelset(&signals, job_control[at]);
    return signals;
}

/* A terminal signals its whole foreground group, except that it tells only the session's leader of a hang-up. */
static bool has_missed_child(const siginfo_t *info, pid_t child) {
    if (info->si_code != SI_KERNEL) return info->si_signo != SIGCHLD && info->si_pid != child;
    if (info->si_signo == SIGHUP) return getsid(0) == getpid();
    return info->si_signo != SIGINT && info->si_signo != SIGQUIT && info->si_signo != SIGWINCH;
}

static int relay_until_end(pid_t child, const sigset_t *relayed) {
    int wait_status = 0;
    siginfo_t info;
    while (waitpid(child, &wait_status, WNOHANG) == 0)
        if (sigwaitinfo(relayed, &info) > 0 && has_missed_child(&info, child)) kill(child, info.si_signo);
    return wait_status;
}

int cli_run_child(char **argv, int *wait_status) {
    const sigset_t relayed = signals_to_relay();
    const pid_t parent = getpid();
    sigset_t inherited;
    int failure = 0, channel[2]; /* it closes without a word if the program starts */
    if (pipe2(channel, O_CLOEXEC) != 0) return cli_fail("cannot start %s: %s", argv[0], strerror(errno));
    sigprocmask(SIG_BLOCK, &relayed, &inherited);
    const sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    const pid_t child = fork();
    if (child < 0) return cli_fail("cannot start %s: %s", argv[0], strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* the one signal that cannot be relayed */
        if (getppid() != parent) _exit(CLI_FAILED);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        execvp(argv[0], argv);
        _exit(write(channel[1], &errno, sizeof errno) > 0 ? NOT_FOUND : CLI_FAILED);
    }
    close(channel[1]);
    const bool has_failed = read(channel[0], &failure, sizeof failure) > 0;
    close(channel[0]);
    *wait_status = relay_until_end(child, &relayed);
    if (!has_failed) return CLI_DONE;
    cli_note("cannot run %s: %s", argv[0], strerror(failure));
    return failure == ENOENT ? NOT_FOUND : CANNOT_EXECUTE;
}

void cli_end_like(int wait_status) {
    if (!WIFSIGNALED(wait_status)) exit(WEXITSTATUS(wait_status));
    const int number = WTERMSIG(wait_status);
    sigset_t only;
    prctl(PR_SET_DUMPABLE, 0); /* a core file of this process would replace the program's */
    signal(number, SIG_DFL);
    raise(number);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    exit(KILLED_BY + number);
}
