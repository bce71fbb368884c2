/* Whole-number helpers for sizes. */
#ifndef TM_ARITHMETIC_H
#define TM_ARITHMETIC_H

#include <stdint.h>

static inline int64_t tm_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tm_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t tm_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t tm_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t tm_round_up(int64_t a, int64_t b) { return tm_divide_up(a, b) * b; }

#define TM_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#endif
