/* Arithmetic modulo any number from 2 to 2^63, by plain division. A residue lies in [0, modulus). */
#ifndef TM_MODULAR_H
#define TM_MODULAR_H

#include <stdint.h>

__extension__ typedef unsigned __int128 tm_u128;

static inline uint64_t tm_residue(int64_t value, uint64_t modulus) {
    return value >= 0 ? (uint64_t)value % modulus : modulus - 1 - ~(uint64_t)value % modulus;
}

/* The residue of sum + a b. */
static inline uint64_t tm_add_product_modulo(uint64_t sum, uint64_t a, uint64_t b, uint64_t modulus) {
    return (uint64_t)(((tm_u128)a * b + sum) % modulus);
}

#endif
