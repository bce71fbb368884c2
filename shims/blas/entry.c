/* The exported names. Fortran callers also pass the lengths of the two strings, which are not needed. */
#include "call.h"

/* CBLAS passes real scalars by value and complex ones by address. */
#define ADDRESS_OF_VALUE(scalar) (&(scalar))
#define ADDRESS_AS_GIVEN(scalar) (scalar)

#define FORTRAN(symbol, integer, standard, type)                                                                       \
    TILEMM_API void symbol(const char *transa, const char *transb, const integer *m, const integer *n,                 \
                           const integer *k, const void *alpha, const void *a, const integer *lda, const void *b,      \
                           const integer *ldb, const void *beta, void *c, const integer *ldc) {                        \
        static const blas_routine routine = {#symbol, standard, type, false, sizeof(integer) == 8};                    \
        blas_gemm(&(blas_call){&routine, BLAS_COLUMN_MAJOR, blas_transposition(*transa), blas_transposition(*transb),  \
                               *m, *n, *k, alpha, a, *lda, b, *ldb, beta, c, *ldc});                                   \
    }

#define CBLAS(symbol, integer, standard, type, scalar, address)                                                        \
    TILEMM_API void symbol(int layout, int transa, int transb, integer m, integer n, integer k, scalar alpha,          \
                           const void *a, integer lda, const void *b, integer ldb, scalar beta, void *c,               \
                           integer ldc) {                                                                              \
        static const blas_routine routine = {#symbol, standard, type, true, sizeof(integer) == 8};                     \
        blas_gemm(&(blas_call){&routine, layout, transa, transb, m, n, k, address(alpha), a, lda, b, ldb,              \
                               address(beta), c, ldc});                                                                \
    }

/* The scipy_ prefix is that of the OpenBLAS inside NumPy's and SciPy's wheels. The 64-bit suffixes differ between
 * OpenBLAS (64_), the reference BLAS (_64_ and _64) and oneMKL (_64). */
#define EVERY_NAME(name, upper_case, ...)                                                                              \
    FORTRAN_NAMES(name, upper_case, __VA_ARGS__)                                                                       \
    CBLAS(cblas_##name, int32_t, "cblas_" #name, __VA_ARGS__)                                                          \
    CBLAS(cblas_##name##64_, int64_t, "cblas_" #name, __VA_ARGS__)                                                     \
    CBLAS(cblas_##name##_64, int64_t, "cblas_" #name, __VA_ARGS__)                                                     \
    CBLAS(scipy_cblas_##name, int32_t, "cblas_" #name, __VA_ARGS__)                                                    \
    CBLAS(scipy_cblas_##name##64_, int64_t, "cblas_" #name, __VA_ARGS__)

#define FORTRAN_NAMES(name, upper_case, type, ...)                                                                     \
    FORTRAN(name##_, int32_t, upper_case, type)                                                                        \
    FORTRAN(name##_64_, int64_t, upper_case, type)                                                                     \
    FORTRAN(name##_64, int64_t, upper_case, type)                                                                      \
    FORTRAN(scipy_##name##_, int32_t, upper_case, type)                                                                \
    FORTRAN(scipy_##name##_64_, int64_t, upper_case, type)

EVERY_NAME(sgemm, "SGEMM ", TILEMM_F32, float, ADDRESS_OF_VALUE)
EVERY_NAME(dgemm, "DGEMM ", TILEMM_F64, double, ADDRESS_OF_VALUE)
EVERY_NAME(cgemm, "CGEMM ", TILEMM_C64, const void *, ADDRESS_AS_GIVEN)
EVERY_NAME(zgemm, "ZGEMM ", TILEMM_C128, const void *, ADDRESS_AS_GIVEN)
