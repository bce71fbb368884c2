/* One call in cuBLAS's terms, and what its documentation says that the call does. */
#ifndef TEST_CUBLAS_REFERENCE_H
#define TEST_CUBLAS_REFERENCE_H

#include <cublasLt.h>
#include <cublas_v2.h>

#include "conformance/numbers.h"
#include "tally/tally.h"

enum { MOST_SIDE = 24, MOST_BATCH = 3, ROOM = 32 * 32, WIDEST = 16 }; /* ROOM elements hold one matrix */

/* What a GPU must be able to reach. */
typedef struct {
    char a[MOST_BATCH * ROOM * WIDEST], b[MOST_BATCH * ROOM * WIDEST], c[MOST_BATCH * ROOM * WIDEST];
    char bias[ROOM * WIDEST], alpha[WIDEST], beta[WIDEST];
    void *pointers[3][MOST_BATCH];
} operands;

typedef struct {
    shim_routine routine;
    cudaDataType input, result;
    cublasComputeType_t compute;
    cublasOperation_t transa, transb;
    cublasSideMode_t side;
    cublasFillMode_t uplo;
    cublasDiagType_t diag;
    cublasLtEpilogue_t epilogue;
    bool is_by_rows; /* all the matrices; only cuBLASLt can say so */
    int m, n, k, lda, ldb, ldc, batch;
    long long a_stride, b_stride, c_stride;
    void *alpha, *beta, *a, *b, *c, *bias;
} call;

tilemm_type type_of(cudaDataType type);
tilemm_type scale_type_of(const call *x);

/* Fills `in`, and chooses the call's sizes and options. Its routine, types, order, epilogue and batch are set already.
 */
void randomise(call *x, operands *in, uint64_t *seed);

/* The elements of `c` that are outside their bound, or that changed though they are no part of the result. `slack` is
 * added to the bound's factor. */
int count_wrong(const call *x, const operands *before, const char *c, double slack);

#endif
