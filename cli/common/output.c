#include "common/output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/report.h"

/* Global because the signal handler needs it. */
static char temporary[PATH_MAX + 32];
static volatile sig_atomic_t temporary_exists;

static void remove_temporary(void) {
    if (temporary_exists) unlink(temporary);
    temporary_exists = 0;
}

static void on_fatal_signal(int number) {
    remove_temporary();
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_fatal_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGBUS, SIGABRT};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (signal(numbers[i], on_fatal_signal) == SIG_IGN) signal(numbers[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit then fails the write, like a full disk */
}

static mode_t default_mode(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_temporary(const char *target, mode_t mode) {
    const char *slash = strrchr(target, '/');
    snprintf(temporary, sizeof temporary, "%.*s.tilemm-XXXXXX", slash ? (int)(slash - target) + 1 : 0, target);
    catch_fatal_signals();
    const int descriptor = mkstemp(temporary);
    if (descriptor < 0) return NULL;
    temporary_exists = 1;
    fchmod(descriptor, mode); /* a file system without modes may refuse, harmlessly */
    FILE *file = fdopen(descriptor, "wb");
    if (!file) close(descriptor);
    return file;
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
        output->target = exists ? realpath(path, NULL) : strdup(path);
        if (output->target)
            output->file = open_temporary(output->target, exists ? existing.st_mode & 0777 : default_mode());
    }
    return output->file ? CLI_DONE : abandon(output);
}

int cli_output_commit(cli_output *output) {
    FILE *file = output->file;
    if (fflush(file) != 0 || ferror(file)) return abandon(output);
    if (output->target && fsync(fileno(file)) != 0 && errno != EINVAL) return abandon(output);
    output->file = NULL;
    if (file != stdout && fclose(file) != 0) return abandon(output);
    if (output->target) {
        if (rename(temporary, output->target) != 0) return abandon(output);
        temporary_exists = 0;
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
