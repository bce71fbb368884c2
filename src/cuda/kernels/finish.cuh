// The epilogue of one element: alpha, bias, beta, the activation and the store, in that order in every kernel.
#pragma once

#include "numbers.cuh"

// Each smooth activation is max(x, 0) - |x| tail(|x|). The argument is clamped where the tail has become zero, so
// that an infinite x does not meet it.
template <int Activation> DEVICE float activate(float x) {
    if constexpr (Activation == TILEMM_ACTIVATION_RELU) return positive_part(x);
    const float t = fminf(fabsf(x), Activation == TILEMM_ACTIVATION_SILU ? 128.0F : 16.0F);
    float tail;
    if constexpr (Activation == TILEMM_ACTIVATION_GELU) {
        // A minimax fit of log2 of the normal distribution's tail; the tail is off by 2^-21.5 at most.
        float exponent = fmaf(-0.000518870307F, t, 0.00738725998F);
        exponent = fmaf(fmaf(exponent, t, -0.0525381193F), t, -0.459276617F);
        tail = quick_exp2(fmaf(fmaf(exponent, t, -1.15108311F), t, -1.00000083F));
    } else if constexpr (Activation == TILEMM_ACTIVATION_GELU_TANH) {
        tail = quick_reciprocal(1 + quick_exp2(t * fmaf(0.10294324F, t * t, 2.3022082F)));
    } else {
        tail = quick_reciprocal(1 + quick_exp2(t * 1.44269504F));
    }
    return fmaf(-t, tail, positive_part(x));
}

DEVICE float activate(int activation, float x) {
    switch (activation) {
    case TILEMM_ACTIVATION_RELU: return activate<TILEMM_ACTIVATION_RELU>(x);
    case TILEMM_ACTIVATION_GELU: return activate<TILEMM_ACTIVATION_GELU>(x);
    case TILEMM_ACTIVATION_GELU_TANH: return activate<TILEMM_ACTIVATION_GELU_TANH>(x);
    case TILEMM_ACTIVATION_SILU: return activate<TILEMM_ACTIVATION_SILU>(x);
    default: return x;
    }
}

// Not inlined: it is long, and an unrolled epilogue would hold a copy for each element.
static __device__ __noinline__ double smooth_activation(int activation, double x) {
    const double t = fmin(fabs(x), 1024.0);
    double tail;
    if (activation == TILEMM_ACTIVATION_GELU) {
        tail = 0.5 * erfc(t * 0.70710678118654752);
    } else {
        tail =
            1 / (1 + exp(activation == TILEMM_ACTIVATION_SILU ? t : 1.5957691216057307 * (t + 0.044715 * t * t * t)));
    }
    return fma(-t, tail, x <= 0 ? 0 : x);
}

DEVICE double activate(int activation, double x) {
    if (activation == TILEMM_ACTIVATION_NONE) return x;
    if (activation == TILEMM_ACTIVATION_RELU) return x <= 0 ? 0 : x;
    return smooth_activation(activation, x);
}

DEVICE uint32_t activate(int activation, uint32_t x) { return activation && int32_t(x) < 0 ? 0 : x; }
DEVICE uint64_t activate(int activation, uint64_t x) { return activation && int64_t(x) < 0 ? 0 : x; }
DEVICE float2 activate(int, float2 x) { return x; }
DEVICE double2 activate(int, double2 x) { return x; }

// alpha sum + bias
template <class Sum> DEVICE Sum with_bias(Sum alpha, Sum sum, Sum bias) {
    if constexpr (is_complex<Sum>) {
        return plus(times(alpha, sum), bias);
    } else {
        return multiply_add(alpha, sum, bias);
    }
}

template <class Sum> DEVICE Sum finished(const tm_epilogue &out, int64_t batch, int64_t row, int64_t col, Sum sum) {
    const Sum alpha = as_sum<Sum>(out.alpha);
    Sum x = out.bias.type ? with_bias(alpha, sum, load_element<Sum>(out.bias, index_of(out.bias, batch, row, col)))
                          : times(alpha, sum);
    if (out.c.type)
        x = plus(x, times(as_sum<Sum>(out.beta), load_element<Sum>(out.c, index_of(out.c, batch, row, col))));
    return activate(out.activation, x);
}

template <class Sum> DEVICE void finish(const tm_epilogue &out, int64_t batch, int64_t row, int64_t col, Sum sum) {
    store_element(out.d, index_of(out.d, batch, row, col), finished(out, batch, row, col, sum));
}
