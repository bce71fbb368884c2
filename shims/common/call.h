/* One level-3 call in BLAS's terms, whichever library's name it came by, and the same call in tilemm's. */
#ifndef SHIM_CALL_H
#define SHIM_CALL_H

#include <stdbool.h>

#include "tally/tally.h"
#include "tilemm.h"

/* CBLAS's values, and the conjugate without transposition that OpenBLAS adds. */
enum {
    SHIM_ROW_MAJOR = 101,
    SHIM_COLUMN_MAJOR = 102,
    SHIM_PLAIN = 111,
    SHIM_TRANSPOSE = 112,
    SHIM_ADJOINT = 113,
    SHIM_CONJUGATE = 114,
    SHIM_UPPER = 121,
    SHIM_LOWER = 122,
    SHIM_NON_UNIT = 131,
    SHIM_UNIT = 132,
    SHIM_LEFT = 141,
    SHIM_RIGHT = 142
};

/* The fields bear the names of BLAS's arguments. Those that a routine lacks are 0, until shim_complete_sizes. */
typedef struct {
    shim_routine routine;
    tilemm_type type; /* of A */
    int layout, side, uplo, transa, transb, diag;
    int64_t m, n, k, batch;
    const void *alpha, *beta, *a, *b, *c;
    int64_t lda, ldb, ldc;
} shim_call;

/* clang-format off */
/* Each routine's arguments in BLAS's order, as X(kind, name, ...). */
#define SHIM_UPDATE_OF_C(X, ...) X(BETA, beta, __VA_ARGS__) X(MATRIX, c, __VA_ARGS__) X(SIZE, ldc, __VA_ARGS__)
#define SHIM_ALPHA_A(X, ...) X(ALPHA, alpha, __VA_ARGS__) X(MATRIX, a, __VA_ARGS__) X(SIZE, lda, __VA_ARGS__)
#define SHIM_ALPHA_A_B(X, ...) SHIM_ALPHA_A(X, __VA_ARGS__) X(MATRIX, b, __VA_ARGS__) X(SIZE, ldb, __VA_ARGS__)
#define SHIM_TRANSPOSITIONS(X, ...) X(TRANS, transa, __VA_ARGS__) X(TRANS, transb, __VA_ARGS__)
#define SHIM_M_N(X, ...) X(SIZE, m, __VA_ARGS__) X(SIZE, n, __VA_ARGS__)
#define SHIM_N_K(X, ...) X(SIZE, n, __VA_ARGS__) X(SIZE, k, __VA_ARGS__)

#define SHIM_GEMM_SHAPE(X, ...) SHIM_TRANSPOSITIONS(X, __VA_ARGS__) SHIM_M_N(X, __VA_ARGS__) X(SIZE, k, __VA_ARGS__)
#define SHIM_GEMM_ARGUMENTS(X, ...) \
    SHIM_GEMM_SHAPE(X, __VA_ARGS__) SHIM_ALPHA_A_B(X, __VA_ARGS__) SHIM_UPDATE_OF_C(X, __VA_ARGS__)
#define SHIM_GEMMT_ARGUMENTS(X, ...) \
    X(UPLO, uplo, __VA_ARGS__) SHIM_TRANSPOSITIONS(X, __VA_ARGS__) SHIM_N_K(X, __VA_ARGS__) \
    SHIM_ALPHA_A_B(X, __VA_ARGS__) SHIM_UPDATE_OF_C(X, __VA_ARGS__)
#define SHIM_SYRK_ARGUMENTS(X, ...) \
    X(UPLO, uplo, __VA_ARGS__) X(TRANS, transa, __VA_ARGS__) SHIM_N_K(X, __VA_ARGS__) \
    SHIM_ALPHA_A(X, __VA_ARGS__) SHIM_UPDATE_OF_C(X, __VA_ARGS__)
#define SHIM_SYR2K_ARGUMENTS(X, ...) \
    X(UPLO, uplo, __VA_ARGS__) X(TRANS, transa, __VA_ARGS__) SHIM_N_K(X, __VA_ARGS__) \
    SHIM_ALPHA_A_B(X, __VA_ARGS__) SHIM_UPDATE_OF_C(X, __VA_ARGS__)
#define SHIM_SYMM_ARGUMENTS(X, ...) \
    X(SIDE, side, __VA_ARGS__) X(UPLO, uplo, __VA_ARGS__) SHIM_M_N(X, __VA_ARGS__) \
    SHIM_ALPHA_A_B(X, __VA_ARGS__) SHIM_UPDATE_OF_C(X, __VA_ARGS__)
#define SHIM_TRSM_ARGUMENTS(X, ...) \
    X(SIDE, side, __VA_ARGS__) X(UPLO, uplo, __VA_ARGS__) X(TRANS, transa, __VA_ARGS__) X(DIAG, diag, __VA_ARGS__) \
    SHIM_M_N(X, __VA_ARGS__) SHIM_ALPHA_A_B(X, __VA_ARGS__)
/* clang-format on */

static inline bool shim_updates_triangle(shim_routine routine) {
    return routine >= SHIM_gemmt && routine <= SHIM_her2k;
}
static inline bool shim_has_side(shim_routine routine) { return routine >= SHIM_symm; }
static inline bool shim_is_triangular(shim_routine routine) { return routine >= SHIM_trmm; }
static inline bool shim_is_complex(tilemm_type type) { return type == TILEMM_C64 || type == TILEMM_C128; }

/* Makes m, n and k those of the product that the routine is a part of. */
static inline void shim_complete_sizes(shim_call *call) {
    if (shim_updates_triangle(call->routine)) call->m = call->n;
    if (shim_has_side(call->routine)) call->k = call->side == SHIM_RIGHT ? call->n : call->m;
}

/* The part of that product's work that the routine does. */
static inline double shim_share_of_product(shim_routine routine) {
    return (routine >= SHIM_gemmt && routine <= SHIM_herk) || shim_is_triangular(routine) ? 0.5 : 1;
}

static inline double shim_multiply_adds(const shim_call *call) {
    return (double)call->m * (double)call->n * (double)call->k * (double)call->batch *
           shim_share_of_product(call->routine);
}

/* The product's multiply-adds for each element of its three matrices. */
static inline double shim_reuse(const shim_call *call) {
    const double m = (double)call->m, n = (double)call->n, k = (double)call->k;
    return m * n * k / (m * n + n * k + m * k);
}

/* The name of the first option, size or leading dimension that the reference BLAS would refuse; NULL if there is none.
 */
const char *shim_first_bad_argument(const shim_call *call);

/* One number of this type, which may be misaligned. */
tilemm_scalar shim_scalar_at(const void *address, tilemm_type type);

/* For a call with no bad argument. Its scalars are not read yet, and its matrices have no flag TILEMM_HOST. */
tilemm_problem shim_problem_of(const shim_call *call);

/* `type` is that of the scalars, unless the routine takes real ones. */
void shim_read_scalars(const shim_call *call, tilemm_type type, tilemm_problem *problem);

/* tilemm_gemm or tilemm_level3. */
tilemm_status shim_run(tilemm_queue *queue, const shim_call *call, const tilemm_problem *problem);

#endif
