/* What each element of D must be, by the contract, and the comparison of a result with it. */
#ifndef REFERENCE_H
#define REFERENCE_H

#include "scales.h"

typedef struct {
    long double real, imag;
    double bound;
    int64_t integer;
} expected_value;

typedef struct {
    extent size;            /* of D */
    expected_value *values; /* one period of D */
    table accepted;         /* bits that were found right before, which spares most of the arithmetic */
    bool *row_accepted;
} reference;

reference make_reference(const test_case *test, const table inputs[OPERANDS], table scalings[2][SCALING_PARTS]);
void free_reference(reference *expected);

/* `result` is all of D, dense and by rows. If it is wrong, says how in `message`. */
bool matches_reference(reference *expected, const char *result, char *message, size_t message_size);

#endif
