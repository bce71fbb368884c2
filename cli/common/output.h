/* An output file that appears whole or not at all: it is written beside its place under a temporary name, and renamed.
 * A failure or a fatal signal removes the temporary and leaves an existing file as it was. One is open at a time. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *file;       /* write here; errors are found by cli_output_commit */
    const char *name; /* for messages */
    char *target;     /* the path with links resolved; NULL for a stream, which is written directly */
    bool in_place;    /* renaming would lose the target's owner, other names or attributes, so it is copied over */
} cli_output;

/* "-" is standard output. Open it before long work, so that a bad path is reported at once. */
int cli_output_open(cli_output *output, const char *path);

/* Each ends an output. Discarding one that is zeroed, ended, or that failed to open does nothing. */
int cli_output_commit(cli_output *output);
void cli_output_discard(cli_output *output);

/* Removes any temporary, prints the message, and exits with CLI_FAILED. Safe in a signal handler. */
_Noreturn void cli_output_abort(const char *message, size_t length);

#endif
