/* Builds the user's kernel into a shared object that reports each access, in a temporary folder. */
#ifndef EXPLAIN_COMPILE_H
#define EXPLAIN_COMPILE_H

#include <limits.h>
#include <signal.h>

#include "explain/model/launch.h"
#include "explain/source/tokens.h"

typedef struct {
    char folder[PATH_MAX - 256];
    char object[PATH_MAX];
    explain_files files; /* the first is the launch's own */
    sigset_t signals;    /* the mask to restore; Ctrl-C is held back while the folder exists */
} explain_build;

/* `port` is where the kernel will find the machine. Sets what `launch` learns from the source. */
int explain_compile(explain_launch *launch, const explain_port *port, explain_build *build);

/* Removes the folder; `files` stays. For a zeroed or failed build too. */
void explain_remove_build(explain_build *build);

/* Runs a program of the tool chain, and returns its exit status, or -1 after saying why it did not run. Its input is
 * the file `input` in the build's folder, or nothing. All that it printed comes back in `*output`, to be freed. */
int explain_run_tool(const explain_build *build, const char *const *command, const char *input, char **output);

/* Each makes a file in the build's folder. */
FILE *explain_create(const explain_build *build, const char *name);
int explain_write_file(const explain_build *build, const char *name, const char *text);

/* A whole file and a zero, to be freed; NULL with errno set on failure. */
char *explain_read_file(const char *path);

#endif
