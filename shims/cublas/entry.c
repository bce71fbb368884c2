/* The exported names of libcublas. A call that is passed on keeps its arguments bit for bit. */
#include "cublas/handle.h"

static int choice(int value, int for_zero, int for_one) { return value == 0 ? for_zero : value == 1 ? for_one : 0; }

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations */
#define PARAMETER(kind, name, integer) , KIND_##kind(TYPE_PART, name, integer) name
#define ASSIGNMENT(kind, name, integer) KIND_##kind(STATEMENT_PART, name, integer);
#define ARGUMENT(kind, name, integer) , name
#define TYPE_PART(type, statement) type
#define STATEMENT_PART(type, statement) statement

#define KIND_TRANS(PART, name, integer) PART(int, call.blas.name = cublas_transposition(name))
#define KIND_UPLO(PART, name, integer) PART(int, call.blas.name = choice(name, SHIM_LOWER, SHIM_UPPER))
#define KIND_DIAG(PART, name, integer) PART(int, call.blas.name = choice(name, SHIM_NON_UNIT, SHIM_UNIT))
#define KIND_SIDE(PART, name, integer) PART(int, call.blas.name = choice(name, SHIM_LEFT, SHIM_RIGHT))
#define KIND_SIZE(PART, name, integer) PART(integer, call.blas.name = name)
#define KIND_MATRIX(PART, name, integer) PART(const void *, call.blas.name = name)
#define KIND_ALPHA KIND_MATRIX
#define KIND_BETA KIND_MATRIX
#define KIND_STRIDE(PART, name, integer) PART(int64_t, call.name = name)
#define KIND_ENUM(PART, name, integer) PART(int, call.name = name)

/* The forms of gemm differ in whether each matrix comes with a type, and with a stride. */
#define WITH(X, ...) X(__VA_ARGS__)
#define WITHOUT(X, ...)
#define OPERAND(X, integer, IF_TYPED, IF_STRIDED, name) \
    X(MATRIX, name, integer) IF_TYPED(X, ENUM, name##_type, integer) X(SIZE, ld##name, integer) \
    IF_STRIDED(X, STRIDE, name##_stride, integer)
#define GEMM(X, integer, IF_TYPED, IF_STRIDED) \
    SHIM_GEMM_SHAPE(X, integer) X(ALPHA, alpha, integer) OPERAND(X, integer, IF_TYPED, IF_STRIDED, a) \
    OPERAND(X, integer, IF_TYPED, IF_STRIDED, b) X(BETA, beta, integer) OPERAND(X, integer, IF_TYPED, IF_STRIDED, c)
#define METHOD(X, integer) X(ENUM, compute_type, integer) X(ENUM, algorithm, integer)

#define BATCHED(X, integer) GEMM(X, integer, WITHOUT, WITHOUT) X(SIZE, batch, integer)
#define STRIDED(X, integer) GEMM(X, integer, WITHOUT, WITH) X(SIZE, batch, integer)
#define TYPED_EX(X, integer) GEMM(X, integer, WITH, WITHOUT)
#define EX(X, integer) TYPED_EX(X, integer) METHOD(X, integer)
#define BATCHED_EX(X, integer) TYPED_EX(X, integer) X(SIZE, batch, integer) METHOD(X, integer)
#define STRIDED_EX(X, integer) GEMM(X, integer, WITH, WITH) X(SIZE, batch, integer) METHOD(X, integer)
#define TRMM(X, integer) SHIM_TRSM_ARGUMENTS(X, integer) X(MATRIX, c, integer) X(SIZE, ldc, integer)

#define ENTRY(name, integer, routine, type, ARGUMENTS, setting) \
    TILEMM_API int name(void *handle ARGUMENTS(PARAMETER, integer)) { \
        static shim_symbol symbol = {#name, true, NULL}; \
        cublas_call call = {{SHIM_##routine, .layout = SHIM_COLUMN_MAJOR, .batch = 1}, handle, type, type, type, \
                            CUBLAS_BY_MATH_MODE, .algorithm = CB_ALGORITHM_DEFAULT}; \
        void *own; \
        ARGUMENTS(ASSIGNMENT, integer) \
        setting; \
        int status = cublas_take_call(&symbol, __builtin_return_address(0), &call, &own); \
        if (status != CUBLAS_PASS_ON) return status; \
        const bool was_passing_on = cublas_is_passing_on; \
        cublas_is_passing_on = true; \
        status = ((__typeof__(name) *)own)(handle ARGUMENTS(ARGUMENT, integer)); \
        cublas_is_passing_on = was_passing_on; \
        return status; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define BOTH_WIDTHS(name, ...) ENTRY(name, int, __VA_ARGS__) ENTRY(name##_64, int64_t, __VA_ARGS__)

#define BATCHES(letter, type) \
    BOTH_WIDTHS(cublas##letter##gemmBatched, gemm, type, BATCHED, call.has_pointers = true) \
    BOTH_WIDTHS(cublas##letter##gemmStridedBatched, gemm, type, STRIDED, )

/* syrkx is gemmt, with the arguments of syr2k. */
#define EVERY_ROUTINE(letter, type) \
    BATCHES(letter, type) \
    BOTH_WIDTHS(cublas##letter##gemm_v2, gemm, type, SHIM_GEMM_ARGUMENTS, ) \
    BOTH_WIDTHS(cublas##letter##syrk_v2, syrk, type, SHIM_SYRK_ARGUMENTS, ) \
    BOTH_WIDTHS(cublas##letter##syrkx, gemmt, type, SHIM_SYR2K_ARGUMENTS, call.is_syrkx = true) \
    BOTH_WIDTHS(cublas##letter##syr2k_v2, syr2k, type, SHIM_SYR2K_ARGUMENTS, ) \
    BOTH_WIDTHS(cublas##letter##symm_v2, symm, type, SHIM_SYMM_ARGUMENTS, ) \
    BOTH_WIDTHS(cublas##letter##trmm_v2, trmm, type, TRMM, ) \
    BOTH_WIDTHS(cublas##letter##trsm_v2, trsm, type, SHIM_TRSM_ARGUMENTS, )

#define HERMITIAN_ROUTINES(letter, type) \
    BOTH_WIDTHS(cublas##letter##herk_v2, herk, type, SHIM_SYRK_ARGUMENTS, ) \
    BOTH_WIDTHS(cublas##letter##her2k_v2, her2k, type, SHIM_SYR2K_ARGUMENTS, ) \
    BOTH_WIDTHS(cublas##letter##hemm_v2, hemm, type, SHIM_SYMM_ARGUMENTS, )
/* clang-format on */

EVERY_ROUTINE(S, CB_F32)
EVERY_ROUTINE(D, CB_F64)
EVERY_ROUTINE(C, CB_C64)
EVERY_ROUTINE(Z, CB_C128)
HERMITIAN_ROUTINES(C, CB_C64)
HERMITIAN_ROUTINES(Z, CB_C128)
BATCHES(H, CB_F16)
BOTH_WIDTHS(cublasHgemm, gemm, CB_F16, SHIM_GEMM_ARGUMENTS, )
BOTH_WIDTHS(cublasSgemmEx, gemm, 0, TYPED_EX, call.compute_type = a_type == CB_C64 ? 0 : CB_COMPUTE_32F)
BOTH_WIDTHS(cublasCgemmEx, gemm, 0, TYPED_EX, call.compute_type = a_type == CB_C64 ? CB_COMPUTE_32F : 0)
BOTH_WIDTHS(cublasGemmEx, gemm, 0, EX, )
BOTH_WIDTHS(cublasGemmBatchedEx, gemm, 0, BATCHED_EX, call.has_pointers = true)
BOTH_WIDTHS(cublasGemmStridedBatchedEx, gemm, 0, STRIDED_EX, )
