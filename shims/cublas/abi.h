/* The few numbers of cuBLAS's binary interface that the drop-in needs. They are the same in cuBLAS 12 and 13, and
 * tests/cublas checks them against NVIDIA's headers by calling through those. */
#ifndef CUBLAS_ABI_H
#define CUBLAS_ABI_H

enum { CB_SUCCESS = 0, CB_NOT_INITIALIZED = 1, CB_EXECUTION_FAILED = 13 };

enum { CB_F32 = 0, CB_F64 = 1, CB_F16 = 2, CB_I8 = 3, CB_C64 = 4, CB_C128 = 5, CB_I32 = 10, CB_BF16 = 14 };

/* The first four have a pedantic form, whose number is one more. */
enum { CB_COMPUTE_16F = 64, CB_COMPUTE_32F = 68, CB_COMPUTE_64F = 70, CB_COMPUTE_32I = 72, CB_COMPUTE_TF32 = 77 };

enum {
    CB_MATH_DEFAULT = 0,
    CB_MATH_TENSOR_OP = 1,
    CB_MATH_PEDANTIC = 2,
    CB_MATH_TF32 = 3,
    CB_MATH_FULL_REDUCTION = 16
};

enum { CB_SCALARS_ON_HOST = 0, CB_SCALARS_ON_DEVICE = 1 };

enum { CB_ALGORITHM_DEFAULT = -1, CB_ALGORITHM_DEFAULT_TENSOR_OP = 99 };

/* ---- cuBLASLt ---- */

enum { LT_TYPE, LT_ORDER, LT_ROWS, LT_COLS, LT_LEADING, LT_BATCH, LT_BATCH_STRIDE };

enum { LT_BY_COLUMNS = 0, LT_BY_ROWS = 1 };

enum {
    LT_COMPUTE_TYPE = 0,
    LT_SCALE_TYPE = 1,
    LT_POINTER_MODE = 2,
    LT_TRANSA = 3,
    LT_TRANSB = 4,
    LT_EPILOGUE = 7,
    LT_BIAS = 8,
    LT_BIAS_BATCH_STRIDE = 10,
    LT_BIAS_TYPE = 26
};

enum { LT_EPILOGUE_NONE = 1, LT_EPILOGUE_RELU = 2, LT_EPILOGUE_BIAS = 4, LT_EPILOGUE_GELU = 32 };

#endif
