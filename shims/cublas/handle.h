/* A call of one of libcublas's functions, which keep their stream and modes in a handle. */
#ifndef CUBLAS_HANDLE_H
#define CUBLAS_HANDLE_H

#include "cublas/take.h"

enum { CUBLAS_BY_MATH_MODE = -1 }; /* the compute type of a function that takes none */

typedef struct {
    shim_call blas;
    void *handle;
    int a_type, b_type, c_type, compute_type, algorithm;
    int64_t a_stride, b_stride, c_stride;
    bool has_pointers, is_syrkx;
} cublas_call;

/* Gives a cuBLAS status, or CUBLAS_PASS_ON and the function that is to have the call. */
int cublas_take_call(shim_symbol *symbol, const void *caller, cublas_call *call, void **function);

#endif
