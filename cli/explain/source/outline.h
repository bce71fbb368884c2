/* A file's top-level declarations, and which of them a kernel needs. This is no parser: it only follows names from one
 * declaration to another. Where it is unsure it keeps too much, and the compiler has the last word. */
#ifndef EXPLAIN_OUTLINE_H
#define EXPLAIN_OUTLINE_H

#include "explain/source/tokens.h"

typedef struct {
    int from, to;   /* its tokens */
    int name;       /* a function's name, else 0 */
    int parameters; /* a function's ( */
    int body;       /* a function's {, else 0 */
    bool is_kernel, is_for_host, is_needed;
    char scope[128]; /* "outer::inner::" */
} explain_declaration;

typedef struct {
    explain_tokens tokens;
    bool is_opencl;
    explain_declaration *items;
    int count;
} explain_outline;

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared here */
#define EACH_DECLARATION(item, file)                                                                                   \
    for (explain_declaration *item = (file)->items; (item) < (file)->items + (file)->count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Of the tokens before `end`. */
int explain_read_outline(explain_outline *file, int end, const explain_files *files);

/* Marks whatever declares a word of [from, to), and what that needs in turn. */
void explain_keep_named(explain_outline *file, int from, int to, bool with_host);

/* The same for a declaration, and for all that is used without being named. */
void explain_keep(explain_outline *file, explain_declaration *item, bool with_host);

/* Whether nvcc is to see it: what is needed, and `using namespace`, as only nvcc's headers show what that brings. */
bool explain_stays(const explain_outline *file, const explain_declaration *item);

#endif
