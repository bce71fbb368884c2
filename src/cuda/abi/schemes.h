/* The schemes: the ways in which operands reach the tensor cores. The host's rows (plan/table.c, plan/recipe.c) and the
 * device's traits (kernels/common/scheme.cuh) both come from this table. Valid C11 and CUDA.
 *
 * A plane is a matrix of the tensor cores' input type. A wider operand is the sum of several planes, and its product
 * the sum of the products of pairs of them. */
#ifndef TM_CUDA_SCHEMES_H
#define TM_CUDA_SCHEMES_H

#include "tilemm.h"

typedef enum {
    TM_METHOD_NATIVE,          /* the operand is its own plane; or for wide integers, `pack` makes one of each digit */
    TM_METHOD_SPLIT,           /* `pack` splits f32 exactly; see range.h */
    TM_METHOD_SPLIT_IN_KERNEL, /* stages hold f32, which the kernel splits in the same way */
    TM_METHOD_ROUNDED_SPLIT    /* `pack` keeps 22 bits, or turns to TM_METHOD_SPLIT where the data needs that */
} tm_method;

/* The accuracies that a scheme serves, as bits, named by the strictest. */
enum {
    TM_SERVES_TF32 = 1 << TILEMM_ACCURACY_TF32,
    TM_SERVES_FAST = TM_SERVES_TF32 | 1 << TILEMM_ACCURACY_FAST,
    TM_SERVES_DEFAULT = TM_SERVES_FAST | 1 << TILEMM_ACCURACY_DEFAULT,
    TM_SERVES_STRICT = TM_SERVES_DEFAULT | 1 << TILEMM_ACCURACY_STRICT
};

/* X(name, the tensor cores' input type, method, bits of an element in a stage, planes that are loaded, products of
 *   pairs of planes, planes that scratch must have room for, strictest accuracy) */
/* clang-format off */
#define TM_SCHEMES(X) \
    X(bf16,   bf16, NATIVE,          16, 1, 1, 1, STRICT) \
    X(f16,    f16,  NATIVE,          16, 1, 1, 1, STRICT) \
    X(tf32,   tf32, NATIVE,          32, 1, 1, 1, TF32) \
    X(int8,   int8, NATIVE,           8, 1, 1, 1, STRICT) \
    X(f32,    bf16, SPLIT_IN_KERNEL, 32, 1, 6, 1, DEFAULT) \
    X(bf16x3, bf16, SPLIT,           16, 3, 6, 3, DEFAULT) \
    X(f16x2,  f16,  ROUNDED_SPLIT,   16, 2, 3, 3, FAST) \
    X(scaled_int8, scaled_int8, NATIVE, 8, 1, 1, 1, STRICT) \
    X(fp8,         fp8,         NATIVE, 8, 1, 1, 1, DEFAULT) \
    X(fp8_fast,    fp8,         NATIVE, 8, 1, 1, 1, FAST)
/* clang-format on */

typedef enum {
    TM_SCHEME_direct, /* no planes: a direct kernel reads the operands in their own type, where they lie */
#define TM_ENUMERATE(name, ...) TM_SCHEME_##name,
    TM_SCHEMES(TM_ENUMERATE)
#undef TM_ENUMERATE
        TM_SCHEME_COUNT
} tm_scheme;

/* Each column, and what follows from them, as a constant for each scheme. wgmma reads only 16-bit operands MN-major. */
#define TM_CONSTANTS(name, input, method, bits, planes, products, room, accuracy)                                      \
    TM_BYTES_OF_##name = (bits) / 8, TM_PLANES_OF_##name = (planes), TM_PRODUCTS_OF_##name = (products),               \
    TM_ROOM_OF_##name = (room), TM_SPLITS_IN_KERNEL_##name = TM_METHOD_##method == TM_METHOD_SPLIT_IN_KERNEL,          \
    TM_READS_MN_MAJOR_##name = (bits) == 16 || TM_SPLITS_IN_KERNEL_##name,                                             \
    TM_HAS_CP_ASYNC_PATH_##name = TM_READS_MN_MAJOR_##name && (planes) == 1,
enum { TM_SCHEMES(TM_CONSTANTS) };
#undef TM_CONSTANTS

#endif
