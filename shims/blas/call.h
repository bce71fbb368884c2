/* One BLAS call, whichever name it came by. entry.c gathers the arguments, call.c turns them into a tilemm problem,
 * and route.c chooses where that runs. */
#ifndef BLAS_CALL_H
#define BLAS_CALL_H

#include <stdbool.h>

#include "tilemm.h"

enum { BLAS_ROW_MAJOR = 101, BLAS_COLUMN_MAJOR = 102 };

/* CBLAS's values, and the fourth that OpenBLAS adds. */
enum { BLAS_PLAIN = 111, BLAS_TRANSPOSE = 112, BLAS_ADJOINT = 113, BLAS_CONJUGATE = 114 };

typedef struct {
    const char *symbol;   /* "scipy_dgemm_64_" */
    const char *standard; /* what xerbla is told: "DGEMM " or "cblas_dgemm" */
    tilemm_type type;
    bool is_cblas, has_wide_integers;
} blas_routine;

typedef struct {
    const blas_routine *routine;
    int layout, transa, transb;
    int64_t m, n, k;
    const void *alpha, *a;
    int64_t lda;
    const void *b;
    int64_t ldb;
    const void *beta;
    void *c;
    int64_t ldc;
} blas_call;

/* BLAS_PLAIN for 'N', and so on; 0 for a letter that means nothing. */
int blas_transposition(char letter);

void blas_gemm(const blas_call *call);

#endif
