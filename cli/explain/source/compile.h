/* Builds the user's kernel into kernel.so in the build's folder: by g++, so that it reports each access, or by nvcc. */
#ifndef EXPLAIN_COMPILE_H
#define EXPLAIN_COMPILE_H

#include "explain/model/trace.h"
#include "explain/source/build.h"
#include "explain/source/select.h"

/* ---- compile.c ---- */

/* Preprocesses the file, and finds the kernel in it. `unit` starts zeroed, and is freed even after a failure. */
int explain_read_unit(explain_build *build, explain_launch *launch, explain_unit *unit);
void explain_free_unit(explain_unit *unit);

/* For the source engine. If the kernel is beyond g++ and nvcc may take over, `*gave_up` is set and nothing is said. */
int explain_compile_source(const explain_build *build, explain_launch *launch, explain_unit *unit, bool *gave_up);

/* ---- lines.c ---- */

/* Turns the source engine's code addresses into lines, and names a variable that a wrong result may come from. */
int explain_find_lines(const explain_build *build, explain_trace *trace);

/* ---- toolkit.c ---- */

/* For the PTX engine. The PTX goes to unit.ptx. */
int explain_compile_ptx(const explain_build *build, explain_launch *launch, explain_unit *unit);

/* Only ptxas's report, after explain_compile_source; NULL if nvcc fails. */
char *explain_ask_ptxas(const explain_build *build, const explain_launch *launch, const explain_unit *unit);

/* The same for a file of PTX, as the tool's output. It can run while the kernel does. */
explain_tool explain_start_ptxas(const explain_build *build, const char *path);

/* Builds gpu.so, which launches on a real GPU, after either compilation. */
int explain_compile_for_gpu(const explain_build *build, const explain_launch *launch, const explain_unit *unit,
                            int capability);

#endif
