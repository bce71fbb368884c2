#include "common/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/report.h"

/* Global because the signal handler needs it. */
static char temporary[PATH_MAX + 32];
static volatile pid_t temporary_owner; /* 0 if there is none. A forked child must leave it alone. */

static void remove_temporary(void) {
    if (temporary_owner == getpid()) unlink(temporary);
    temporary_owner = 0;
}

void cli_output_abort(const char *message, size_t length) {
    static atomic_flag begun = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&begun))
        for (;;) pause(); /* another thread is ending the program */
    remove_temporary();
    const ssize_t written = write(STDERR_FILENO, message, length);
    (void)written;
    _exit(CLI_FAILED);
}

static void on_fatal_signal(int number) {
    remove_temporary();
    signal(number, SIG_DFL);
    raise(number);
}

/* Every signal that would end the program. One that is ignored stays so, and a fault or a profiler's tick keeps any
 * handler that it has. */
static void catch_fatal_signals(void) {
    static const char harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH, 0};
    static const char lent[] = {SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF, 0};
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction old;
        if (strchr(harmless, number) || sigaction(number, NULL, &old) != 0 || old.sa_handler == SIG_IGN) continue;
        if (old.sa_handler == SIG_DFL || !strchr(lent, number)) signal(number, on_fatal_signal);
    }
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit then fails the write, like a full disk */
}

/* Gives the signals that were blocked before. */
static sigset_t block_signals(void) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    return previous;
}

static mode_t default_mode(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Unlike realpath, this follows a link to a file that does not exist yet. */
static char *follow_links(const char *path) {
    char *place = strdup(path), link[PATH_MAX];
    ssize_t length;
    for (int hops = 0; place && hops < 64 && (length = readlink(place, link, sizeof link)) > 0; hops++) {
        char *next;
        if (asprintf(&next, "%.*s%.*s", *link == '/' ? 0 : folder_length(place), place, (int)length, link) < 0)
            next = NULL;
        free(place);
        place = next;
    }
    return place;
}

/* `existing` is the target's state, or NULL if it is new. */
static FILE *open_temporary(cli_output *output, const struct stat *existing) {
    snprintf(temporary, sizeof temporary, "%.*s.tilemm-XXXXXX", folder_length(output->target), output->target);
    catch_fatal_signals();
    const sigset_t blocked = block_signals();
    const int descriptor = mkstemp(temporary);
    if (descriptor >= 0) temporary_owner = getpid();
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    if (descriptor < 0) return NULL;
    output->in_place =
        existing && (existing->st_nlink > 1 || listxattr(output->target, NULL, 0) > flistxattr(descriptor, NULL, 0) ||
                     fchown(descriptor, existing->st_uid, existing->st_gid) != 0);
    /* A file system without modes may refuse, harmlessly. */
    if (!output->in_place) fchmod(descriptor, existing ? existing->st_mode & 0777 : default_mode());
    FILE *file = fdopen(descriptor, "wb");
    if (!file) close(descriptor);
    return file;
}

/* The room is claimed first and signals wait, so that only a crash can leave the target half written. */
static bool copy_over(int from, const char *target) {
    const off_t size = lseek(from, 0, SEEK_END);
    const int to = open(target, O_WRONLY);
    if (to < 0) return false;
    const sigset_t blocked = block_signals();
    bool copied = !size || fallocate(to, FALLOC_FL_KEEP_SIZE, 0, size) == 0 || errno == EOPNOTSUPP;
    for (off_t done = 0; copied && done < size;) copied = sendfile(to, from, &done, (size_t)(size - done)) > 0;
    copied = copied && ftruncate(to, size) == 0 && (fsync(to) == 0 || errno == EINVAL);
    close(to);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    return copied;
}

static int abandon(cli_output *output) {
    const int cause = errno;
    cli_output_discard(output);
    return cli_fail("cannot write %s: %s", output->name, strerror(cause));
}

int cli_output_open(cli_output *output, const char *path) {
    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
        *output = (cli_output){.file = stdout, .name = "standard output"};
        return CLI_DONE;
    }
    *output = (cli_output){.name = path};
    if (!*path) return cli_usage_error("the output file's name is empty");
    struct stat existing;
    const bool exists = stat(path, &existing) == 0;
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT) return abandon(output);
    if (exists && !S_ISREG(existing.st_mode)) {
        output->file = fopen(path, "wb");
    } else {
        output->target = follow_links(path);
        if (output->target) output->file = open_temporary(output, exists ? &existing : NULL);
    }
    return output->file ? CLI_DONE : abandon(output);
}

int cli_output_commit(cli_output *output) {
    FILE *file = output->file;
    if (fflush(file) != 0 || ferror(file)) return abandon(output);
    if (output->target && fsync(fileno(file)) != 0 && errno != EINVAL) return abandon(output);
    if (output->target && output->in_place && !copy_over(fileno(file), output->target)) return abandon(output);
    output->file = NULL;
    if (file != stdout && fclose(file) != 0) return abandon(output);
    if (output->target && !output->in_place) {
        if (rename(temporary, output->target) != 0) return abandon(output);
        temporary_owner = 0;
    }
    cli_output_discard(output);
    return CLI_DONE;
}

void cli_output_discard(cli_output *output) {
    if (output->file && output->file != stdout) fclose(output->file);
    if (output->target) remove_temporary();
    free(output->target);
    output->file = NULL;
    output->target = NULL;
}
