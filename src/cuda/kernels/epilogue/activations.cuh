// The activations. Each smooth one is max(x, 0) - |x| tail(|x|). The argument is clamped where the tail has become
// zero, so that an infinite x does not meet it.
#pragma once

#include "cuda/kernels/common/numbers.cuh"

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

template <int Activation, int Count> DEVICE void activate_each(float (&x)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) x[i] = activate<Activation>(x[i]);
}

// In all types, `activation` is not TILEMM_ACTIVATION_NONE.
template <int Count> DEVICE void activate_each(int activation, float (&x)[Count]) {
    switch (activation) {
    case TILEMM_ACTIVATION_RELU: return activate_each<TILEMM_ACTIVATION_RELU>(x);
    case TILEMM_ACTIVATION_GELU: return activate_each<TILEMM_ACTIVATION_GELU>(x);
    case TILEMM_ACTIVATION_GELU_TANH: return activate_each<TILEMM_ACTIVATION_GELU_TANH>(x);
    default: return activate_each<TILEMM_ACTIVATION_SILU>(x);
    }
}

// The f64 functions have no branch, unlike the C library's, so that the work on several elements is interleaved.
// Their polynomials are Chebyshev fits, with the highest power first.
template <class... Rest> DEVICE double polynomial(double x, double sum, Rest... coefficients) {
    ((sum = fma(sum, x, coefficients)), ...);
    return sum;
}

// exp(-y) for y from 0 on, to 2^-51 of itself; zero in place of a subnormal.
DEVICE double decay(double y) {
    const double shifted = fma(y, 1.4426950408889634, 0x1.8p52), halvings = shifted - 0x1.8p52;
    const double rest = fma(halvings, -2.3190468138462996e-17, fma(halvings, -0.6931471805599453, y));
    const double near_one =
        polynomial(rest, 2.7626357241447223e-07, -2.764018079620985e-06, 2.4801504346997686e-05,
                   -0.00019841170270440067, 0.0013888888932488599, -0.008333333385667782, 0.04166666666657314,
                   -0.16666666666554406, 0.5000000000000006, -1.0000000000000067, 1.0);
    const uint32_t high = uint32_t(__double2hiint(near_one)) - (uint32_t(__double2loint(shifted)) << 20);
    return y < 708 ? __hiloint2double(int(high), __double2loint(near_one)) : 0;
}

DEVICE double reciprocal(double x) {
    const double guess = quick_reciprocal(float(x)), error = fma(-x, guess, 1.0);
    return fma(guess, fma(error, error, error), guess);
}

// The normal distribution's tail is exp(-t^2 / 2) / (t + 5) times a smooth function of (t - 5) / (t + 5).
DEVICE double normal_tail(double t) {
    const double inverse = reciprocal(t + 5);
    const double smooth = polynomial(
        fma(inverse, -10.0, 1.0), -1.3342089391049232e-08, -4.915527480447749e-08, 6.101072479228714e-08,
        4.1968007014863967e-07, -3.611614993054151e-07, -2.7659035789050942e-06, 3.997271015863641e-06,
        1.6682732794998547e-05, -4.976913064033296e-05, -5.9377027264554754e-05, 0.0005449005191477176,
        -0.0007978690202060345, -0.0029933769660241377, 0.020795066746262133, -0.06911863869208595, 0.16502036617396637,
        -0.31353315667177734, 0.4953056159698872, -0.6653825028900521, 0.7691930497500633);
    return decay(0.5 * t * t) * inverse * smooth;
}

DEVICE double logistic_tail(double y) {
    const double small = decay(y);
    return small * reciprocal(1 + small);
}

// Not inlined: it is long, and an unrolled epilogue would hold many copies.
template <int Count>
static __device__ __noinline__ vector<double, Count> smooth_activation(int activation, vector<double, Count> all) {
    const auto apply = [&](auto tail) {
#pragma unroll
        for (double &x : all.at) {
            const double t = fabs(x) < 1024 ? fabs(x) : 1024;
            x = fma(-t, tail(t), x <= 0 ? 0 : x);
        }
    };
    if (activation == TILEMM_ACTIVATION_GELU) {
        apply([](double t) { return normal_tail(t); });
    } else {
        const bool is_silu = activation == TILEMM_ACTIVATION_SILU;
        const double linear = is_silu ? 1 : 1.5957691216057307, cubic = is_silu ? 0 : 1.5957691216057307 * 0.044715;
        apply([=](double t) { return logistic_tail(times(t, fma(cubic, t * t, linear))); });
    }
    return all;
}

template <int Count> DEVICE void activate_each(int activation, double (&x)[Count]) {
    if (activation == TILEMM_ACTIVATION_RELU) {
#pragma unroll
        for (double &each : x) each = each <= 0 ? 0 : each;
        return;
    }
    vector<double, Count> all;
    memcpy(all.at, x, sizeof x);
    all = smooth_activation(activation, all);
    memcpy(x, all.at, sizeof x);
}

// Integers take only ReLU, and complex numbers none.
template <class Acc, int Count> DEVICE void activate_each(int, Acc (&x)[Count]) {
    if constexpr (std::is_integral_v<Acc>) {
#pragma unroll
        for (int i = 0; i < Count; i++) x[i] = std::make_signed_t<Acc>(x[i]) < 0 ? 0 : x[i];
    }
}
