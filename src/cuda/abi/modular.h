/* A job's modulus, as the kernels take it. Valid C11 and CUDA. */
#ifndef TM_CUDA_MODULAR_H
#define TM_CUDA_MODULAR_H

#include "base/modular.h"

/* For the low and the high half of a number of 128 bits. */
typedef struct {
    tm_multiplier low, high;
} tm_wide_multiplier;

typedef struct {
    uint64_t value; /* 0: there is none, and integers wrap */
    tm_wide_multiplier one, alpha;
    tm_multiplier beta;
} tm_modulus;

TM_SHARED uint64_t tm_wide_multiple(tm_wide_multiplier by, tm_u128 x) {
    return tm_reduce_once(tm_multiple(by.high, (uint64_t)(x >> 64)) + tm_multiple(by.low, (uint64_t)x), by.low.modulus);
}

/* The congruent number nearest to zero, or the negative one of two. Without a modulus, x itself. */
TM_SHARED int64_t tm_centred(int64_t x, const tm_modulus *modulus) {
    if (!modulus->value) return x;
    const uint64_t residue = (uint64_t)x < modulus->value ? (uint64_t)x : tm_add_multiple(0, modulus->one.low, x);
    return (int64_t)(2 * residue >= modulus->value ? residue - modulus->value : residue);
}

#endif
