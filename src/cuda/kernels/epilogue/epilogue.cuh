// The epilogue of every kernel: alpha, the bias, beta C and the activation, in that order.
//
// Kernels differ only in which elements of D a thread holds. They say so with `places`, whose each(view, use) calls
// use(i, value) with the element of C or the bias that belongs to each accumulator.
//
// Loops over accumulators use an index: after a range-based one, nvcc 13.0 keeps them as integers, and the copies that
// this takes make ptxas serialise the wgmmas.
#pragma once

#include "cuda/kernels/epilogue/activations.cuh"

// In place of `places`, where the caller has tested tm_is_plain.
struct plain_only {};

// keep x + addend
template <class Acc> DEVICE Acc scaled_plus(Acc keep, Acc x, Acc addend) {
    if constexpr (is_complex<Acc>) {
        return plus(times(keep, x), addend);
    } else {
        return multiply_add(keep, x, addend);
    }
}

template <class Acc> DEVICE bool is_one(Acc x) {
    if constexpr (is_complex<Acc>) {
        return x.x == 1 && x.y == 0;
    } else {
        return x == 1;
    }
}

template <class Acc, int Count, class Places>
DEVICE void apply_epilogue(const tm_epilogue &out, Acc (&x)[Count], const Places &places) {
    constexpr bool is_plain = std::is_same_v<Places, plain_only>;
    const Acc alpha = as_accumulator<Acc>(out.alpha), one = {1};
    if (is_plain || (!out.bias.type && (Count < 16 || !is_one(alpha)))) { // the test pays only for many elements
#pragma unroll
        for (int i = 0; i < Count; i++) x[i] = times(alpha, x[i]);
    }
    if constexpr (!is_plain) {
#pragma unroll 1 // one copy of the loads serves the bias and C
        for (int is_c = !out.bias.type; is_c < (out.c.type ? 2 : 1); is_c++) {
            const Acc keep = is_c ? one : alpha, weight = is_c ? as_accumulator<Acc>(out.beta) : one;
            places.each(is_c ? out.c : out.bias,
                        [&](int i, Acc value) { x[i] = scaled_plus(keep, x[i], times(weight, value)); });
        }
        if (out.activation) activate_each(out.activation, x);
    }
}

// The first `count` of `Count` elements in a line, each `row_step` down and `col_step` across from the one before.
// Their loads are in flight together.
template <class Acc, int Count> struct line_places {
    int64_t batch, row, col;
    int row_step = 0, col_step = 0, count = 1;

    DEVICE int64_t index(const tm_view &view, int i) const {
        return index_of(view, batch, row, col) + i * (row_step * view.row_stride + col_step * view.col_stride);
    }

    template <class Use> DEVICE void each(const tm_view &view, Use use) const {
#pragma unroll
        for (int i = 0; i < Count; i++) use(i, load_element<Acc>(view, index(view, i ? lesser(i, count - 1) : 0)));
    }
};

template <class Acc, int Count>
DEVICE void finish_line(const tm_epilogue &out, const line_places<Acc, Count> &places, Acc (&x)[Count]) {
    apply_epilogue(out, x, places);
#pragma unroll
    for (int i = 0; i < Count; i++)
        if (i < places.count) store_element(out.d, places.index(out.d, i), x[i]);
}

template <class Acc>
DEVICE void finish_element(const tm_epilogue &out, int64_t batch, int64_t row, int64_t col, Acc sum) {
    Acc x[] = {sum};
    finish_line(out, {batch, row, col}, x);
}
