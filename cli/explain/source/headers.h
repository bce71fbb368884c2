/* Stands empty files in for the headers that a kernel's file includes for its host code, or that the run-time replaces.
 * They may be missing, and where they are installed they clash with the run-time. */
#ifndef EXPLAIN_HEADERS_H
#define EXPLAIN_HEADERS_H

#include "explain/source/build.h"
#include "explain/source/outline.h"

/* Searched last, for the user's missing headers. It lies deep, as their names may start with "../". */
#define EXPLAIN_MISSING_FOLDER "missing/1/2/3/4"
enum { EXPLAIN_MISSING_DEPTH = 4 };

/* Searched first, in nvcc's first attempt. */
#define EXPLAIN_ATOMS_FOLDER "atoms"

/* The ones that nearly every file includes. */
int explain_hide_cuda_headers(const explain_build *build);

/* Whether a folder holds the toolkit's or CUTLASS's headers, which only nvcc can compile. */
bool explain_is_library_folder(const char *folder);

/* Looks in the output of `g++ -E -H` for one more. If it finds and hides one, the file must be preprocessed again. */
bool explain_hide_host_header(const explain_build *build, const char *output);

/* The same for all libraries' that are missing, at once. `rule` is the output of g++ -M -MG. */
void explain_hide_missing_headers(const explain_build *build, const char *rule);

/* Makes comments of the lines that include large headers which the launch does not need. */
void explain_drop_includes(char *text, const explain_outline *file);

int explain_hide_cute_atoms(const explain_build *build);

#endif
