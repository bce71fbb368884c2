/* Turns the tokens of a CUDA or OpenCL C kernel into C++ that the run-time in ../runtime/ can host. */
#ifndef EXPLAIN_REWRITE_H
#define EXPLAIN_REWRITE_H

#include "explain/model/launch.h"
#include "explain/source/outline.h"

/* Names the first line of the needed declarations that cannot run on a host; or nothing. Inline PTX is left to be
 * refused if it is reached, unless `is_strict`. */
explain_words explain_find_unsupported(const explain_outline *file, const explain_files *files, bool is_strict);

/* Drops the declarations that are not needed, and edits the rest. */
void explain_rewrite(explain_outline *file, const explain_files *files);

/* private.c: moves a function's private arrays whose address is taken to where the machine can check them. */
void explain_guard_arrays(explain_tokens *tokens, const explain_declaration *function);

#endif
