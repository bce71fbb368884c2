/* Turns the tokens of a CUDA or OpenCL C kernel into C++ that the run-time in ../runtime/ can host. */
#ifndef EXPLAIN_REWRITE_H
#define EXPLAIN_REWRITE_H

#include "explain/model/launch.h"
#include "explain/source/tokens.h"

/* Fails, naming the line, on what cannot run on a host. */
int explain_rewrite(explain_tokens *tokens, const explain_files *files, bool is_opencl);

/* Writes explain_start(), which binds the arguments and launches the kernel. */
void explain_write_start(const explain_launch *launch, FILE *to);

#endif
