/* Finds the kernel in a file, and drops every declaration that it does not need: host code, and other kernels. */
#ifndef EXPLAIN_SELECT_H
#define EXPLAIN_SELECT_H

#include "explain/model/launch.h"
#include "explain/source/tokens.h"

/* The text that is preprocessed ends with this word and the value of --kernel, so that macros work there too. */
#define EXPLAIN_KERNEL_MARK "__explain_kernel__"

/* Sets launch->kernel to a C++ expression for the kernel, and each argument's `name` and `is_local`. */
int explain_select_kernel(explain_tokens *tokens, const explain_files *files, explain_launch *launch);

#endif
