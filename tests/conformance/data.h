/* The values of a case's operands, apart from any layout. */
#ifndef DATA_H
#define DATA_H

#include "case.h"

typedef struct {
    int64_t batches, rows, columns;
} extent;

/* Dense, by rows. It stands for an operand of any size, by repeating along each dimension. */
typedef struct {
    tilemm_type type;
    extent size;
    char *elements;
} table;

static inline int64_t element_count(extent size) { return size.batches * size.rows * size.columns; }

static inline char *table_element(const table *values, int64_t batch, int64_t row, int64_t column) {
    const extent size = values->size;
    const int64_t index = (batch % size.batches * size.rows + row % size.rows) * size.columns + column % size.columns;
    return values->elements + index * types[values->type].bytes;
}

extent operand_extent(const test_case *test, int operand);

/* The dimensions whose stride is 0: the case's, and the batch of an operand that groups share. */
unsigned broadcast_of(const test_case *test, int operand);

/* After how many batches, rows of A and columns of B the factors repeat, if nothing is broadcast. */
extent factors_period(const test_case *test);

/* After how many batches, rows and columns the operand repeats. At least 1 each. */
extent operand_period(const test_case *test, int operand);

/* The caller frees `elements`. D's table is what D holds before the call, unless C is D. */
table make_table(const test_case *test, int operand);

#endif
