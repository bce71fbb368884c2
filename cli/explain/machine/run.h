/* Runs a compiled kernel on a model of a GPU, in a child process. */
#ifndef EXPLAIN_RUN_H
#define EXPLAIN_RUN_H

#include "explain/model/trace.h"
#include "explain/source/compile.h"

/* The port that the kernel must be compiled for. */
extern explain_port explain_the_port;

/* `trace` is zeroed memory that stays shared across a fork. A kernel with faults is still CLI_DONE. */
int explain_run(const explain_launch *launch, const explain_build *build, explain_trace *trace);

#endif
