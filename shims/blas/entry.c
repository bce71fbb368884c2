/* The exported names. A call that is passed on keeps its arguments bit for bit. */
#include "blas/entry.h"

#define LETTER(upper_case, value) [upper_case] = (value), [(upper_case) | 0x20] = (value)
static const uint8_t TRANS_LETTERS[256] = {LETTER('N', SHIM_PLAIN), LETTER('T', SHIM_TRANSPOSE),
                                           LETTER('C', SHIM_ADJOINT), LETTER('R', SHIM_CONJUGATE)};
static const uint8_t UPLO_LETTERS[256] = {LETTER('U', SHIM_UPPER), LETTER('L', SHIM_LOWER)};
static const uint8_t DIAG_LETTERS[256] = {LETTER('N', SHIM_NON_UNIT), LETTER('U', SHIM_UNIT)};
static const uint8_t SIDE_LETTERS[256] = {LETTER('L', SHIM_LEFT), LETTER('R', SHIM_RIGHT)};

/* Field by field: GCC clears a struct of this size with an instruction that takes as long as the rest of the call. */
static inline void start(shim_call *call, shim_routine routine, tilemm_type type, int layout) {
    call->routine = routine;
    call->type = type;
    call->layout = layout;
    call->side = call->uplo = call->transa = call->transb = call->diag = 0;
    call->m = call->k = call->ldb = call->ldc = 0;
    call->beta = call->b = call->c = NULL;
    call->batch = 1;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations */
#define ARGUMENT(kind, name, ...) , name
#define NAME(kind, name, ...) #name " "
#define AFTER_FIRST_COMMA(...) WITHOUT_FIRST(__VA_ARGS__)
#define WITHOUT_FIRST(first, ...) __VA_ARGS__

/* Fortran passes everything by address, and then the lengths of its strings, which C callers leave out. */
#define FORTRAN_PARAMETER(kind, name, ...) , const void *name
#define FORTRAN_FIELD(kind, name, integer) call.name = FORTRAN_##kind(name, integer);
#define FORTRAN_TRANS(name, integer) TRANS_LETTERS[*(const uint8_t *)name]
#define FORTRAN_UPLO(name, integer) UPLO_LETTERS[*(const uint8_t *)name]
#define FORTRAN_DIAG(name, integer) DIAG_LETTERS[*(const uint8_t *)name]
#define FORTRAN_SIDE(name, integer) SIDE_LETTERS[*(const uint8_t *)name]
#define FORTRAN_SIZE(name, integer) *(const integer *)name
#define FORTRAN_ALPHA(name, integer) name
#define FORTRAN_BETA(name, integer) name
#define FORTRAN_MATRIX(name, integer) name

#define FORTRAN(prefix, suffix, integer, name, routine, type, ARGUMENTS, ...) \
    TILEMM_API void prefix##name##suffix(AFTER_FIRST_COMMA(ARGUMENTS(FORTRAN_PARAMETER, ))) { \
        static blas_entry entry = {{#prefix #name #suffix, false, NULL}, #prefix "dgemm" #suffix, #name, \
                                   " " ARGUMENTS(NAME, ), false, sizeof(integer) == 8}; \
        shim_call call; \
        start(&call, SHIM_##routine, type, SHIM_COLUMN_MAJOR); \
        ARGUMENTS(FORTRAN_FIELD, integer) \
        void (*own)(AFTER_FIRST_COMMA(ARGUMENTS(FORTRAN_PARAMETER, )), size_t, size_t, size_t, size_t) = \
            blas_take(&entry, __builtin_return_address(0), &call); \
        if (own) own(AFTER_FIRST_COMMA(ARGUMENTS(ARGUMENT, )), 1, 1, 1, 1); \
    }

/* CBLAS passes real scalars by value and complex ones by address. Sizes are received whole, as the 64 bits of their
 * register, so that a BLAS whose plain names take 64-bit integers gets what it was sent. */
typedef const void *address;
#define ADDRESS_OF_float(name) &name
#define ADDRESS_OF_double(name) &name
#define ADDRESS_OF_address(name) name

#define CBLAS_PARAMETER(kind, name, ...) , CBLAS_##kind(CBLAS_TYPE, name, __VA_ARGS__) name
#define CBLAS_FIELD(kind, name, ...) call.name = CBLAS_##kind(CBLAS_VALUE, name, __VA_ARGS__);
#define CBLAS_TYPE(type, value) type
#define CBLAS_VALUE(type, value) value
#define CBLAS_TRANS(PART, name, ...) PART(int, name)
#define CBLAS_UPLO CBLAS_TRANS
#define CBLAS_DIAG CBLAS_TRANS
#define CBLAS_SIDE CBLAS_TRANS
#define CBLAS_SIZE(PART, name, integer, ...) PART(int64_t, (integer)name)
#define CBLAS_ALPHA(PART, name, integer, alpha_type, beta_type) PART(alpha_type, ADDRESS_OF_##alpha_type(name))
#define CBLAS_BETA(PART, name, integer, alpha_type, beta_type) PART(beta_type, ADDRESS_OF_##beta_type(name))
#define CBLAS_MATRIX(PART, name, ...) PART(address, name)

#define CBLAS(prefix, suffix, integer, name, routine, type, ARGUMENTS, ...) \
    TILEMM_API void prefix##name##suffix(int layout ARGUMENTS(CBLAS_PARAMETER, integer, __VA_ARGS__)) { \
        static blas_entry entry = {{#prefix #name #suffix, false, NULL}, #prefix "dgemm" #suffix, #name, \
                                   " layout " ARGUMENTS(NAME, ), true, sizeof(integer) == 8}; \
        shim_call call; \
        start(&call, SHIM_##routine, type, layout); \
        ARGUMENTS(CBLAS_FIELD, integer, __VA_ARGS__) \
        __typeof__(prefix##name##suffix) *own = blas_take(&entry, __builtin_return_address(0), &call); \
        if (own) own(layout ARGUMENTS(ARGUMENT, )); \
        blas_passed_result = NULL; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* The scipy_ prefix is that of the OpenBLAS inside NumPy's and SciPy's wheels. The 64-bit suffixes differ between
 * OpenBLAS (64_), the reference BLAS (_64_ and _64) and oneMKL (_64). */
#define EVERY_NAME(...) \
    FORTRAN(, _, int32_t, __VA_ARGS__) \
    FORTRAN(, _64_, int64_t, __VA_ARGS__) \
    FORTRAN(, _64, int64_t, __VA_ARGS__) \
    FORTRAN(scipy_, _, int32_t, __VA_ARGS__) \
    FORTRAN(scipy_, _64_, int64_t, __VA_ARGS__) \
    CBLAS(cblas_, , int32_t, __VA_ARGS__) \
    CBLAS(cblas_, 64_, int64_t, __VA_ARGS__) \
    CBLAS(cblas_, _64, int64_t, __VA_ARGS__) \
    CBLAS(scipy_cblas_, , int32_t, __VA_ARGS__) \
    CBLAS(scipy_cblas_, 64_, int64_t, __VA_ARGS__)

/* LAPACK 3.12.1 gave gemmt the name gemmtr. */
#define EVERY_ROUTINE(letter, type, scalar) \
    EVERY_NAME(letter##gemm, gemm, type, SHIM_GEMM_ARGUMENTS, scalar, scalar) \
    EVERY_NAME(letter##gemmt, gemmt, type, SHIM_GEMMT_ARGUMENTS, scalar, scalar) \
    EVERY_NAME(letter##gemmtr, gemmt, type, SHIM_GEMMT_ARGUMENTS, scalar, scalar) \
    EVERY_NAME(letter##syrk, syrk, type, SHIM_SYRK_ARGUMENTS, scalar, scalar) \
    EVERY_NAME(letter##syr2k, syr2k, type, SHIM_SYR2K_ARGUMENTS, scalar, scalar) \
    EVERY_NAME(letter##symm, symm, type, SHIM_SYMM_ARGUMENTS, scalar, scalar) \
    EVERY_NAME(letter##trmm, trmm, type, SHIM_TRSM_ARGUMENTS, scalar, scalar) \
    EVERY_NAME(letter##trsm, trsm, type, SHIM_TRSM_ARGUMENTS, scalar, scalar)

#define HERMITIAN_ROUTINES(letter, type, real) \
    EVERY_NAME(letter##herk, herk, type, SHIM_SYRK_ARGUMENTS, real, real) \
    EVERY_NAME(letter##her2k, her2k, type, SHIM_SYR2K_ARGUMENTS, address, real) \
    EVERY_NAME(letter##hemm, hemm, type, SHIM_SYMM_ARGUMENTS, address, address)
/* clang-format on */

EVERY_ROUTINE(s, TILEMM_F32, float)
EVERY_ROUTINE(d, TILEMM_F64, double)
EVERY_ROUTINE(c, TILEMM_C64, address)
EVERY_ROUTINE(z, TILEMM_C128, address)
HERMITIAN_ROUTINES(c, TILEMM_C64, float)
HERMITIAN_ROUTINES(z, TILEMM_C128, double)
