/* BLAS has no status to return: a bad argument goes to the program's error handler. */
#ifndef BLAS_XERBLA_H
#define BLAS_XERBLA_H

#include "call.h"

/* Positions in the Fortran argument list. CBLAS puts the layout first, and counts from there. */
typedef enum {
    BLAS_ARGUMENT_NONE = -1,
    BLAS_ARGUMENT_LAYOUT,
    BLAS_ARGUMENT_TRANSA,
    BLAS_ARGUMENT_TRANSB,
    BLAS_ARGUMENT_M,
    BLAS_ARGUMENT_N,
    BLAS_ARGUMENT_K,
    BLAS_ARGUMENT_ALPHA,
    BLAS_ARGUMENT_A,
    BLAS_ARGUMENT_LDA,
    BLAS_ARGUMENT_B,
    BLAS_ARGUMENT_LDB,
    BLAS_ARGUMENT_BETA,
    BLAS_ARGUMENT_C,
    BLAS_ARGUMENT_LDC
} blas_argument;

/* Prints to standard error if neither the program nor its BLAS has a handler. */
void blas_report(const blas_routine *routine, blas_argument argument);

#endif
