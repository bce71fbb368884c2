/* Every libcublas function that the drop-in has, as X(name, routine, type, form, arguments). The arguments are fields
 * of `x`, a `call`. A type of -1 is one that the arguments give. */
#ifndef TEST_CUBLAS_ENTRIES_H
#define TEST_CUBLAS_ENTRIES_H

/* clang-format off */
#define OF_A x->a, x->lda
#define OF_B x->b, x->ldb
#define OF_C x->beta, x->c, x->ldc
#define SHAPE x->transa, x->transb, x->m, x->n, x->k, x->alpha
#define TYPED(stride_a, stride_b, stride_c) \
    SHAPE, x->a, x->input, x->lda stride_a, x->b, x->input, x->ldb stride_b, x->beta, x->c, x->result, x->ldc stride_c
#define THEN(value) , value

#define GEMM SHAPE, OF_A, OF_B, OF_C
#define STRIDED SHAPE, OF_A, x->a_stride, OF_B, x->b_stride, OF_C, x->c_stride, x->batch
#define METHOD x->compute, CUBLAS_GEMM_DEFAULT
#define SYRK x->uplo, x->transa, x->n, x->k, x->alpha, OF_A, OF_C
#define SYR2K x->uplo, x->transa, x->n, x->k, x->alpha, OF_A, OF_B, OF_C
#define SYMM x->side, x->uplo, x->m, x->n, x->alpha, OF_A, OF_B, OF_C
#define TRSM(...) x->side, x->uplo, x->transa, x->diag, x->m, x->n, x->alpha, OF_A, __VA_ARGS__

#define BOTH(X, name, ...) X(name, __VA_ARGS__) X(name##_64, __VA_ARGS__)
#define BATCHES(X, letter, type) \
    BOTH(X, cublas##letter##gemmBatched, SHIM_gemm, type, POINTERS, GEMM, x->batch) \
    BOTH(X, cublas##letter##gemmStridedBatched, SHIM_gemm, type, STRIDES, STRIDED)
#define ROUTINES(X, letter, type) \
    BATCHES(X, letter, type) \
    BOTH(X, cublas##letter##gemm_v2, SHIM_gemm, type, SINGLE, GEMM) \
    BOTH(X, cublas##letter##syrk_v2, SHIM_syrk, type, SINGLE, SYRK) \
    BOTH(X, cublas##letter##syrkx, SHIM_gemmt, type, SINGLE, SYR2K) \
    BOTH(X, cublas##letter##syr2k_v2, SHIM_syr2k, type, SINGLE, SYR2K) \
    BOTH(X, cublas##letter##symm_v2, SHIM_symm, type, SINGLE, SYMM) \
    BOTH(X, cublas##letter##trmm_v2, SHIM_trmm, type, SINGLE, TRSM(OF_B, x->c, x->ldc)) \
    BOTH(X, cublas##letter##trsm_v2, SHIM_trsm, type, SINGLE, TRSM(x->c, x->ldc))
#define HERMITIAN(X, letter, type) \
    BOTH(X, cublas##letter##herk_v2, SHIM_herk, type, SINGLE, SYRK) \
    BOTH(X, cublas##letter##her2k_v2, SHIM_her2k, type, SINGLE, SYR2K) \
    BOTH(X, cublas##letter##hemm_v2, SHIM_hemm, type, SINGLE, SYMM)

#define ENTRIES(X) \
    ROUTINES(X, S, CUDA_R_32F) ROUTINES(X, D, CUDA_R_64F) ROUTINES(X, C, CUDA_C_32F) ROUTINES(X, Z, CUDA_C_64F) \
    HERMITIAN(X, C, CUDA_C_32F) HERMITIAN(X, Z, CUDA_C_64F) BATCHES(X, H, CUDA_R_16F) \
    BOTH(X, cublasHgemm, SHIM_gemm, CUDA_R_16F, SINGLE, GEMM) \
    BOTH(X, cublasSgemmEx, SHIM_gemm, CUDA_R_16BF, SINGLE, TYPED(, , )) \
    BOTH(X, cublasCgemmEx, SHIM_gemm, CUDA_C_32F, SINGLE, TYPED(, , )) \
    BOTH(X, cublasGemmEx, SHIM_gemm, -1, SINGLE, TYPED(, , ), METHOD) \
    BOTH(X, cublasGemmBatchedEx, SHIM_gemm, -1, POINTERS, TYPED(, , ), x->batch, METHOD) \
    BOTH(X, cublasGemmStridedBatchedEx, SHIM_gemm, -1, STRIDES, \
         TYPED(THEN(x->a_stride), THEN(x->b_stride), THEN(x->c_stride)), x->batch, METHOD)
/* clang-format on */

#endif
