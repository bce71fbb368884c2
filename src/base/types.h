/* The element types, and the combinations of them that a product may have. Every function here takes a valid type. */
#ifndef TM_TYPES_H
#define TM_TYPES_H

#include <stdbool.h>

#include "tilemm.h"

/* clang-format off */
/* X(tilemm_type, name, bits, kind). types.c fails to build if a tilemm_type has no row. */
#define TM_TYPES(X) \
    X(F64,  f64,   64, REAL) \
    X(F32,  f32,   32, REAL) \
    X(F16,  f16,   16, REAL) \
    X(BF16, bf16,  16, REAL) \
    X(I8,   i8,     8, INTEGER) \
    X(U8,   u8,     8, INTEGER) \
    X(I32,  i32,   32, INTEGER) \
    X(I64,  i64,   64, INTEGER) \
    X(C64,  c64,   64, COMPLEX) \
    X(C128, c128, 128, COMPLEX) \
    X(E4M3, e4m3,   8, REAL) \
    X(E5M2, e5m2,   8, REAL) \
    X(E2M1, e2m1,   8, REAL) \
    X(E8M0, e8m0,   8, REAL)

/* X(A, B, accumulator, result). Each of C, D and the bias may have the result type of any row for A and B.
 * Quantised products are not listed: job/scaling.c has their rule. */
#define TM_SIGNATURES(X) \
    X(F64,  F64,  F64,  F64) \
    X(F32,  F32,  F32,  F32) \
    X(F16,  F16,  F32,  F16) \
    X(F16,  F16,  F32,  F32) \
    X(BF16, BF16, F32,  BF16) \
    X(BF16, BF16, F32,  F32) \
    X(I8,   I8,   I32,  I32) \
    X(I8,   U8,   I32,  I32) \
    X(U8,   I8,   I32,  I32) \
    X(U8,   U8,   I32,  I32) \
    X(I32,  I32,  I32,  I32) \
    X(I64,  I64,  I64,  I64) \
    X(C64,  C64,  C64,  C64) \
    X(C128, C128, C128, C128)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): these are terms of a sum */
#define TM_PLUS_ONE(...) +1
#define TM_OR_TYPE(type, ...) | 1 << TILEMM_##type
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    TM_TYPE_END = 1 TM_TYPES(TM_PLUS_ONE), /* past the last */
    TM_ALL_TYPES = 0 TM_TYPES(TM_OR_TYPE), /* bit 1 << type for each */
    TM_FP8_TYPES = 1 << TILEMM_E4M3 | 1 << TILEMM_E5M2,
    TM_MXFP4_TYPES = 1 << TILEMM_E2M1 | 1 << TILEMM_E8M0,
    TM_MULTIPLIED_TYPES = TM_ALL_TYPES & ~(1 << TILEMM_E8M0),
    TM_PLAIN_TYPES = TM_ALL_TYPES & ~TM_FP8_TYPES & ~TM_MXFP4_TYPES /* those of products that are not quantised */
};

typedef enum { TM_KIND_ABSENT, TM_KIND_REAL, TM_KIND_INTEGER, TM_KIND_COMPLEX } tm_type_kind;

typedef struct {
    const char *name;
    int bits, bytes;
    tm_type_kind kind;
} tm_type_row;

extern const tm_type_row tm_types[TM_TYPE_END];

static inline bool tm_is_type(int32_t type) { return type > TILEMM_ABSENT && type < TM_TYPE_END; }
static inline bool tm_is_integer(int32_t type) { return tm_types[type].kind == TM_KIND_INTEGER; }
static inline bool tm_is_complex(int32_t type) { return tm_types[type].kind == TM_KIND_COMPLEX; }
static inline bool tm_is_half(int32_t type) { return tm_types[type].kind == TM_KIND_REAL && tm_types[type].bits == 16; }
static inline bool tm_is_byte(int32_t type) { return tm_is_integer(type) && tm_types[type].bits == 8; }
static inline bool tm_is_fp8(int32_t type) { return TM_FP8_TYPES >> type & 1; }

static inline int64_t tm_element_bytes(const tilemm_matrix *matrix) { return tm_types[matrix->type].bytes; }

/* The result types of these inputs, as bits; 0 if they cannot be multiplied. */
uint32_t tm_result_types(int32_t a, int32_t b);

/* The type in which products with this type of A, or of the result, are summed. */
int32_t tm_accumulator_of(int32_t type);

/* Whether that is f64 or c128. */
static inline bool tm_sums_in_f64(int32_t type) {
    const int32_t accumulator = tm_accumulator_of(type);
    return accumulator == TILEMM_F64 || accumulator == TILEMM_C128;
}

#endif
