/* The GPU's number formats, to and from double. A format is a type's `scalar` and its size in bytes. */
#ifndef EXPLAIN_NUMBERS_H
#define EXPLAIN_NUMBERS_H

#include "explain/runtime/port.h"

typedef enum { EXPLAIN_TO_NEAREST, EXPLAIN_TO_ZERO, EXPLAIN_DOWNWARD, EXPLAIN_UPWARD } explain_rounding;

static inline bool explain_is_floating(explain_type type) { return type.scalar >= EXPLAIN_FLOAT; }

/* The bits of a floating format's significand, the leading one included. */
int explain_precision(int scalar, int bytes);

/* For floating formats. Bits above the format's are ignored. The 8-bit formats saturate. */
double explain_decode(int scalar, int bytes, uint64_t bits);
const float *explain_narrow_values(int scalar, int bytes); /* of a type of 8 or 16 bits, by their bits */
uint64_t explain_encode(int scalar, int bytes, double value, explain_rounding rounding);

/* For any format. An integer type gets `integer`, and wraps. */
void explain_store_number(void *to, explain_type type, double real, int64_t integer);
double explain_load_number(const void *from, explain_type type);

#endif
