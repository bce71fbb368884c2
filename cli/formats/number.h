/* Decimal numbers, with either decimal mark. */
#ifndef CLI_NUMBER_H
#define CLI_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double real, imag;
    int64_t whole; /* the exact value, if is_whole */
    bool is_whole; /* a whole number within the range of I64 */
    bool is_complex;
    bool overflowed; /* written as a finite number, but beyond the range of F64 */
    bool grouped;    /* written with thousands separators */
    bool unusual;    /* written in a way that could mean something else: "(2.00)", "(1,2)", "i" */
} cli_number;

static inline bool cli_is_digit(char c) { return c >= '0' && c <= '9'; }

/* Reads a real number, Inf or NaN from the start of [at, end), and returns where it stops, or NULL if there is none.
 * `mark` is the decimal mark, or 0 to allow none. The exponent's letter is E, or Fortran's D or Q. */
const char *cli_scan_number(const char *at, const char *end, char mark, cli_number *number);

#endif
