/* The scales and zero points of a quantised case. Each is laid out and filled as an operand of its own. */
#ifndef SCALES_H
#define SCALES_H

#include "data.h"

enum { SCALE, ZERO, SCALING_PARTS };

static inline bool is_quantised(const test_case *test) {
    return is_fp8(test->operands[B].type) || test->scalings[A].has_scale || test->scalings[B].has_scale;
}

static inline bool is_weights_only(const test_case *test) {
    return is_quantised(test) && types[test->operands[A].type].bytes > 1;
}

/* A case in which `operand`, A or B, is that part of its scaling: as large as it has blocks, or absent. */
test_case scaling_as_case(const test_case *test, int operand, int part);

/* The caller frees `elements`. It repeats as the factors do. */
table make_scaling_table(const test_case *test, int operand, int part);

/* What an element of A or B stands for. A line is a row of A or a column of B. */
double dequantised(const test_case *test, int operand, const table parts[SCALING_PARTS], number value, int64_t batch,
                   int64_t line, int64_t step);

#endif
