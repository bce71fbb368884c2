/* Makes the reference LAPACK factor by halving the matrix, rather than by strips of 64 columns. Its products are then
 * large enough to repay a trip to the GPU. docs/blas.md shows how to preload it. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <string.h>

enum { BLOCK_SIZE = 1 }; /* the question that ilaenv is asked */

/* A block size of 1 makes getrf and potrf call their recursive forms. Every other question is LAPACK's own. */
int ilaenv_(const int *question, const char *routine, const char *options, const int *n1, const int *n2, const int *n3,
            const int *n4, size_t routine_length, size_t options_length) {
    static __typeof__(ilaenv_) *_Atomic own;
    if (*question == BLOCK_SIZE && routine_length >= 6 &&
        (!memcmp(routine + 1, "GETRF", 5) || !memcmp(routine + 1, "POTRF", 5)))
        return 1;
    if (!own) own = dlsym(dlopen("liblapack.so.3", RTLD_LAZY), "ilaenv_");
    return own(question, routine, options, n1, n2, n3, n4, routine_length, options_length);
}
