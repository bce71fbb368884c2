/* Command-line options, described by a table that also yields --help. Every function here returns CLI_DONE, or
 * prints the mistake and returns CLI_USAGE. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>

#include "tilemm.h"

#define CLI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { CLI_LIST_CAPACITY = 64 };

typedef struct {
    int count;
    const char *items[CLI_LIST_CAPACITY];
} cli_list;

/* Set one of `flag`, `value` and `list`. Values come as `--name V`, `--name=V`, `-l V` or `-lV`. */
typedef struct {
    const char *name;       /* without the dashes; may be NULL if there is a letter */
    char letter;            /* or 0 */
    const char *value_name; /* for the help: "FILE" */
    const char *help;
    bool *flag;
    const char **value; /* keeps its default when the option is absent; the last one given wins */
    cli_list *list;     /* for an option that may be repeated */
} cli_option;

typedef struct {
    const char *usage; /* what follows "tilemm COMMAND" */
    const char *about;
    const char *example;
    const cli_option *options; /* at most 64; ends with {0} */
    int operand_count;         /* exactly this many arguments that are not options */
    int *rest;                 /* if set, the first such argument ends the options instead, and its index goes here */
} cli_syntax;

/* Fills the options' variables and `operands`. After --help it returns CLI_HELPED, which the command passes on. */
int cli_parse(const cli_syntax *syntax, int argc, char **argv, const char **operands);

int cli_parse_type(const char *text, tilemm_type *type);
int cli_parse_accuracy(const char *text, tilemm_accuracy *accuracy);
const char *cli_accuracy_name(tilemm_accuracy accuracy);

/* "MxNxK", each at least 1. */
int cli_parse_shape(const char *text, int64_t *m, int64_t *n, int64_t *k);

/* A whole number from `least` to `most`, as the value of `option` ("--banks"). */
int cli_parse_integer(const char *option, const char *text, int64_t least, int64_t most, int64_t *value);

/* The value of --modulus, from 2 to 2^63. */
int cli_parse_modulus(const char *text, uint64_t *modulus);

/* The value of --plot, or NULL. */
int cli_check_plot_path(const char *path);

/* Opens the value of --device. A malformed name is CLI_USAGE; a missing device is CLI_FAILED. */
int cli_open_device(const char *device, tilemm_queue **queue);

#endif
