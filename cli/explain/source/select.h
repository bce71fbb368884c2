/* Finds the kernel in a file, works out how to launch it, and marks the declarations that this needs.
 *
 *     select.c   the kernel and its caller     infer.c   --args and --shape from names     slice.c   the file's launch
 */
#ifndef EXPLAIN_SELECT_H
#define EXPLAIN_SELECT_H

#include "explain/model/launch.h"
#include "explain/source/outline.h"

/* The text that is preprocessed ends with these words, each before the value of its option, so that macros work there.
 */
#define EXPLAIN_KERNEL_MARK "__explain_kernel__"
#define EXPLAIN_HOST_MARK "__explain_host__"

enum { EXPLAIN_START_BYTES = 16384 };

typedef struct {
    explain_outline outline;
    int kernel_mark, host_mark;
    explain_declaration *kernel;     /* NULL if it is whichever --host launches */
    char start[EXPLAIN_START_BYTES]; /* defines explain_start(), which binds the arguments and launches the kernel */
} explain_unit;

int explain_select_kernel(explain_unit *unit, const explain_files *files, explain_launch *launch);

/* Fills in `start` and the launch's arguments. Only nvcc can compile host code. */
int explain_plan_launch(explain_unit *unit, explain_launch *launch, bool for_nvcc);

/* Whether only a call of host code can tell the launch. */
bool explain_needs_host(explain_unit *unit, const explain_launch *launch);

/* ---- slice.c ---- */

/* name<...><<<...>>>(...) in a host function; or the same through a variable that holds name<...>. */
typedef struct {
    explain_declaration *caller;
    int name, end_of_name, chevrons, arguments;
} explain_launch_site;

bool explain_find_launch(const explain_unit *unit, explain_launch_site *site);

/* Writes the statements that compute the launch's geometry and template arguments, with the sizes of the launch's
 * shape in place of the caller's, and marks what they need. */
int explain_slice(explain_unit *unit, const explain_launch_site *site, const explain_launch *launch, bool for_nvcc,
                  char *text, size_t size);

/* ---- infer.c ---- */

/* Whether the names of the function's parameters tell A, B, C and all the rest. */
bool explain_can_infer(const explain_outline *file, const explain_declaration *function);

/* Whether they tell A, B and C at least; and whether it takes those as void *. */
bool explain_takes_matrices(const explain_outline *file, const explain_declaration *function);
bool explain_has_void_matrices(const explain_outline *file, const explain_declaration *function);

/* Reads --args for the function, having filled its gaps and those of --shape. `call` is the ( of a call, or 0. */
int explain_read_arguments(const explain_outline *file, const explain_declaration *function, int call,
                           explain_launch *launch);

/* "m", "n", "k" or NULL. */
const char *explain_size_named(const explain_token *name);

#endif
