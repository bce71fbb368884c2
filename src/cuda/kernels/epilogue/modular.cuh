// The epilogue of a product with a modulus: alpha, the bias and beta C, in which nothing wraps.
#pragma once

#include "cuda/abi/modular.h"
#include "cuda/kernels/common/integers.cuh"
#include "cuda/kernels/epilogue/neighbours.cuh"

// For neighbours in a row. Each sum may be any number that is congruent to the true one.
template <int Count>
DEVICE void finish_modular(const tm_epilogue &out, const tm_modulus &modulus, int64_t batch, int64_t row, int64_t col,
                           int64_t n, const tm_u128 (&sums)[Count]) {
    uint64_t x[Count];
#pragma unroll
    for (int i = 0; i < Count; i++) x[i] = tm_wide_multiple(modulus.alpha, sums[i]);
    const auto add = [&](const tm_view &view, tm_multiplier weight) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            const int64_t value = load_integer(view, index_of(view, batch, row, lesser(col + i, n - 1)));
            x[i] = tm_add_multiple(x[i], weight, value);
        }
    };
    if (out.bias.type) add(out.bias, modulus.one.low);
    if (out.c.type) add(out.c, modulus.beta);
    const int64_t index = index_of(out.d, batch, row, col);
    const bool is_wide = out.d.type == TILEMM_I64;
    if (out.d.flags & TM_VECTORS && col + Count <= n)
        return is_wide ? store_vector<uint64_t>(out.d, index, x) : store_vector<uint32_t>(out.d, index, x);
#pragma unroll
    for (int i = 0; i < Count && col + i < n; i++)
        is_wide ? store_element(out.d, index + i * out.d.col_stride, x[i])
                : store_element(out.d, index + i * out.d.col_stride, uint32_t(x[i]));
}
