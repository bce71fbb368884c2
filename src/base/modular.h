/* Arithmetic modulo any number from 2 to 2^63. A residue lies in [0, modulus). */
#ifndef TM_MODULAR_H
#define TM_MODULAR_H

#include <stdint.h>

#include "base/shared.h"

__extension__ typedef unsigned __int128 tm_u128;

static inline uint64_t tm_residue(int64_t value, uint64_t modulus) {
    return value >= 0 ? (uint64_t)value % modulus : modulus - 1 - ~(uint64_t)value % modulus;
}

/* The residue of sum + a b. */
static inline uint64_t tm_add_product_modulo(uint64_t sum, uint64_t a, uint64_t b, uint64_t modulus) {
    return (uint64_t)(((tm_u128)a * b + sum) % modulus);
}

/* A residue that multiplies without dividing, by Shoup's method. A modulus of 0 stands for 2^64. */
typedef struct {
    uint64_t value, modulus;
    uint64_t quotient; /* value 2^64 / modulus, rounded down */
} tm_multiplier;

static inline tm_multiplier tm_make_multiplier(uint64_t value, uint64_t modulus) {
    const tm_multiplier made = {value, modulus, modulus ? (uint64_t)(((tm_u128)value << 64) / modulus) : 0};
    return made;
}

/* The residue of a number below twice the modulus. */
TM_SHARED uint64_t tm_reduce_once(uint64_t value, uint64_t modulus) {
    return value - modulus < value ? value - modulus : value;
}

/* The residue of by x, for any x. The modulus is not 0. */
TM_SHARED uint64_t tm_multiple(tm_multiplier by, uint64_t x) {
    const uint64_t nearly_quotient = (uint64_t)((tm_u128)by.quotient * x >> 64);
    return tm_reduce_once(by.value * x - nearly_quotient * by.modulus, by.modulus);
}

/* The same plus a residue, for a signed x. */
TM_SHARED uint64_t tm_add_multiple(uint64_t sum, tm_multiplier by, int64_t x) {
    const uint64_t sign = (uint64_t)(x >> 63), product = tm_multiple(by, ((uint64_t)x ^ sign) - sign);
    return tm_reduce_once(sum + ((product ^ sign) - sign) + (by.modulus & sign), by.modulus);
}

#endif
