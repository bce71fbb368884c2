/* The activations, by the C library's functions. */
#ifndef TM_CPU_ACTIVATION_H
#define TM_CPU_ACTIVATION_H

#include <math.h>

#include "tilemm.h"

static inline double tm_activate(tilemm_activation activation, double x) {
    if (activation == TILEMM_ACTIVATION_NONE) return x;
    if (x == -INFINITY) return 0;
    switch (activation) {
    case TILEMM_ACTIVATION_GELU: return x * (0.5 * erfc(-x * M_SQRT1_2));
    case TILEMM_ACTIVATION_GELU_TANH: /* (1 + tanh y) / 2 is the logistic function of 2 y */
        return x / (1 + exp(-M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x)));
    case TILEMM_ACTIVATION_SILU: return x / (1 + exp(-x));
    default: return x < 0 ? 0 : x;
    }
}

#endif
