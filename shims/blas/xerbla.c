#include "xerbla.h"

#include <stdio.h>

/* All weak: each is NULL unless the program or a library that it was linked with defines it. */
__attribute__((weak)) void xerbla_(const char *name, const int32_t *position, size_t name_length);
__attribute__((weak)) void xerbla_64_(const char *name, const int64_t *position, size_t name_length);
__attribute__((weak)) void cblas_xerbla(int32_t position, const char *name, const char *format, ...);
__attribute__((weak)) void cblas_xerbla_64(int64_t position, const char *name, const char *format, ...);
__attribute__((weak)) void cblas_xerbla64_(int64_t position, const char *name, const char *format, ...);
__attribute__((weak)) extern int RowMajorStrg;

static bool call_fortran_handler(const blas_routine *routine, int32_t position) {
    const size_t length = strlen(routine->standard);
    if (routine->has_wide_integers && xerbla_64_)
        xerbla_64_(routine->standard, &(int64_t){position}, length);
    else if (xerbla_)
        xerbla_(routine->standard, &position, length);
    else
        return false;
    return true;
}

static bool call_cblas_handler(const blas_routine *routine, int32_t position) {
    if (&RowMajorStrg) RowMajorStrg = 0; /* or the reference handler would swap a position that is right already */
    if (routine->has_wide_integers && cblas_xerbla_64)
        cblas_xerbla_64(position, routine->standard, "");
    else if (routine->has_wide_integers && cblas_xerbla64_)
        cblas_xerbla64_(position, routine->standard, "");
    else if (cblas_xerbla)
        cblas_xerbla(position, routine->standard, "");
    else
        return false;
    return true;
}

void blas_report(const blas_routine *routine, blas_argument argument) {
    static const char *const names[] = {"layout", "transa", "transb", "m",   "n",    "k", "alpha",
                                        "a",      "lda",    "b",      "ldb", "beta", "c", "ldc"};
    const int32_t position = (int32_t)argument + routine->is_cblas;
    if (routine->is_cblas ? call_cblas_handler(routine, position) : call_fortran_handler(routine, position)) return;
    fprintf(stderr, "tilemm: %s: parameter number %d (%s) had an illegal value\n", routine->symbol, position,
            names[argument]);
}
