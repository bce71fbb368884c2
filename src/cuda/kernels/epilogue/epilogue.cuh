// The epilogue of one element: alpha, bias, beta, the activation and the store, in that order in every kernel.
#pragma once

#include "cuda/kernels/epilogue/activations.cuh"

// alpha sum + bias
template <class Acc> DEVICE Acc with_bias(Acc alpha, Acc sum, Acc bias) {
    if constexpr (is_complex<Acc>) {
        return plus(times(alpha, sum), bias);
    } else {
        return multiply_add(alpha, sum, bias);
    }
}

template <class Acc>
DEVICE Acc apply_epilogue(const tm_epilogue &out, int64_t batch, int64_t row, int64_t col, Acc sum) {
    const Acc alpha = as_accumulator<Acc>(out.alpha);
    Acc x = out.bias.type ? with_bias(alpha, sum, load_element<Acc>(out.bias, index_of(out.bias, batch, row, col)))
                          : times(alpha, sum);
    if (out.c.type)
        x = plus(x, times(as_accumulator<Acc>(out.beta), load_element<Acc>(out.c, index_of(out.c, batch, row, col))));
    return activate(out.activation, x);
}

template <class Acc>
DEVICE void apply_epilogue_and_store(const tm_epilogue &out, int64_t batch, int64_t row, int64_t col, Acc sum) {
    store_element(out.d, index_of(out.d, batch, row, col), apply_epilogue(out, batch, row, col, sum));
}
