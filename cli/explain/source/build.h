/* The temporary folder in which a kernel is compiled, and the tools that run there. */
#ifndef EXPLAIN_BUILD_H
#define EXPLAIN_BUILD_H

#include <limits.h>
#include <signal.h>

#include "explain/model/launch.h"
#include "explain/source/tokens.h"

typedef struct {
    char folder[PATH_MAX - 256];
    char nvcc[PATH_MAX]; /* empty without a toolkit */
    char port_macro[64]; /* tells compiled code where the port is */
    explain_files files; /* the first is the launch's own */
    sigset_t signals;    /* the mask to restore; Ctrl-C is held back while the folder exists */
} explain_build;

typedef struct {
    char text[PATH_MAX];
} explain_path;

/* Makes the folder, with the run-time in it. */
int explain_open_build(explain_build *build, const char *source, const explain_port *port);

/* Removes the folder; `files` stays. For a zeroed or failed build too. */
void explain_remove_build(explain_build *build);

explain_path explain_path_of(const explain_build *build, const char *name);
const char *explain_compiler(void);

/* Runs a program of the tool chain, and returns its exit status, or -1 after saying why it did not run. Its input is
 * the file `input` in the build's folder, or nothing. All that it printed comes back in `*output`, to be freed. */
int explain_run_tool(const explain_build *build, const char *const *command, const char *input, char **output);

/* The same in two halves, for a tool that runs beside other work. `log` names a file that no other tool uses. */
typedef struct {
    pid_t process;
    int error;
    const char *program, *log;
} explain_tool;
explain_tool explain_start_tool(const explain_build *build, const char *const *command, const char *input,
                                const char *log);
int explain_finish_tool(const explain_build *build, explain_tool tool, char **output);

/* Each makes a file in the build's folder. */
FILE *explain_create(const explain_build *build, const char *name);
int explain_finish_file(const explain_build *build, FILE *file);
int explain_write_file(const explain_build *build, const char *name, const char *text);

/* Writes the user's macros. They come after the run-time, whose names they may share. */
void explain_write_macros(const explain_launch *launch, FILE *to);

/* A whole file and a zero, to be freed; NULL with errno set on failure. */
char *explain_read_file(const char *path);

/* Which of the user's files a tool means by `path`, or -1. */
int explain_file_number(const explain_files *files, const char *path);

/* Passes on a compiler's first errors, and returns CLI_FAILED. */
int explain_report_errors(const explain_build *build, const explain_launch *launch, char *output);

#endif
