/* Where tilemm is expected to beat cuBLAS. */
#ifndef CUBLAS_GAIN_H
#define CUBLAS_GAIN_H

#include "common/call.h"

/* Below this many multiply-adds, either library takes a few microseconds in any type. */
#define CUBLAS_LEAST_MULTIPLY_ADDS 1e8

/* SHIM_ON_GPU, or why the call is better left to cuBLAS. */
shim_outcome cublas_expect(const shim_call *call, const tilemm_problem *problem, bool rival_uses_tf32,
                           bool has_device_scalars);

/* Whether those expectations hold for the GPU of this name. */
bool cublas_is_measured_gpu(const char *name);

#endif
