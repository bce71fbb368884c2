/* Elements of every type, and random numbers. Shares nothing with the library, so that it can judge it. */
#ifndef NUMBERS_H
#define NUMBERS_H

#include <stdbool.h>

#include "tilemm.h"

/* Floating types use `real` and `imag`, integer types `integer`. */
typedef struct {
    double real, imag;
    int64_t integer;
} number;

typedef struct {
    const char *name;
    int bytes;
    int precision;    /* significant bits of a floating type; 0 for integers */
    int max_exponent; /* the smallest normal number is 2^(1 - max_exponent) */
    bool is_complex;
} type_facts;

extern const type_facts types[TILEMM_E8M0 + 1];

static inline bool is_integer(tilemm_type type) { return types[type].precision == 0; }
static inline bool is_fp8(tilemm_type type) { return type == TILEMM_E4M3 || type == TILEMM_E5M2; }

number load_number(tilemm_type type, const void *element);

/* Floating types round to nearest even, and integers wrap. */
void store_number(tilemm_type type, void *element, number value);

number as_stored(tilemm_type type, number value);
double largest_finite(tilemm_type type);

/* SplitMix64: any seed will do. */
static inline uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Both ends included; they are less than 2^32 apart. */
static inline int64_t random_between(uint64_t *state, int64_t low, int64_t high) {
    return low + (int64_t)((random_bits(state) >> 32) * (uint64_t)(high - low + 1) >> 32);
}

static inline double random_fraction(uint64_t *state) { return (double)(random_bits(state) >> 11) * 0x1p-53; }

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t round_up(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Zeroed memory; ends the program if there is none. */
void *allocate(size_t bytes);

#endif
