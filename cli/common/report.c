#include "common/report.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double quiet_seconds = 0.5, redraw_seconds = 0.1;

static const char *command = "";
static double start_time, next_redraw_time;
static bool on_terminal, progress_shown;

double cli_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void cli_set_command(const char *name) {
    /* Opened in the wrong direction, so that using the stream still fails. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    command = name;
    on_terminal = isatty(STDERR_FILENO);
    start_time = cli_seconds();
    next_redraw_time = start_time + quiet_seconds;
}

void cli_note(const char *format, ...) {
    cli_progress_end();
    fprintf(stderr, "tilemm%s%s: ", *command ? " " : "", command);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

void cli_point_to_help(void) { fprintf(stderr, "Try `tilemm%s%s --help`.\n", *command ? " " : "", command); }

void cli_progress(const char *what, double fraction) {
    if (!on_terminal) return;
    const double now = cli_seconds();
    if (now < next_redraw_time) return;
    next_redraw_time = now + redraw_seconds;
    progress_shown = true;
    if (fraction < 0)
        fprintf(stderr, "\r%s %.1f s\033[K", what, now - start_time);
    else
        fprintf(stderr, "\r%s %.0f%%\033[K", what, 100 * fraction);
}

void cli_progress_end(void) {
    if (progress_shown) fputs("\r\033[K", stderr);
    progress_shown = false;
}

void cli_progress_stop(void) {
    cli_progress_end();
    on_terminal = false;
}
