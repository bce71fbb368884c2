// The epilogue of epilogue.cuh, on accumulators as the tensor cores leave them in a warp's registers.
//
// A fragment is 16 rows of 2 Count columns. Lane l holds, as acc[4 j + 2 h + e], row l / 4 + 8 h and column
// 8 j + 2 (l % 4) + e. Places outside D get values of no meaning, which are never stored.
#pragma once

#include "cuda/kernels/common/meta.cuh"
#include "cuda/kernels/epilogue/epilogue.cuh"

struct fragment_place {
    int batch, row, col; // of lane 0's first accumulator
};

// The two rows, clamped, and the first column of this lane.
struct lane_place {
    int rows[2], col;

    DEVICE lane_place(const tm_product &p, fragment_place at) {
        const int lane = int(thread_index() % 32);
        for (int h = 0; h < 2; h++) rows[h] = min(at.row + lane / 4 + 8 * h, int(p.m) - 1);
        col = at.col + lane % 4 * 2;
    }
};

// acc = keep acc + weight matrix
template <class Stored, class Acc, int Count>
DEVICE void add_stored(Acc (&acc)[Count], Acc keep, Acc weight, const tm_view &matrix, const tm_product &p,
                       fragment_place at) {
    const lane_place mine(p, at);
    const Stored *rows[2] = {(const Stored *)matrix.data + index_of(matrix, at.batch, mine.rows[0], mine.col),
                             (const Stored *)matrix.data + index_of(matrix, at.batch, mine.rows[1], mine.col)};
    if (matrix.flags & TM_VECTORS && at.col + 2 * Count <= int(p.n)) {
#pragma unroll
        for (int i = 0; i < Count; i += 2) {
            const auto pair = *(const vector<Stored, 2> *)(rows[i / 2 % 2] + i / 4 * 8);
            acc[i] = multiply_add(keep, acc[i], times(weight, Acc(pair.at[0])));
            acc[i + 1] = multiply_add(keep, acc[i + 1], times(weight, Acc(pair.at[1])));
        }
    } else {
        const int inside = int(p.n) - mine.col;
#pragma unroll
        for (int i = 0; i < Count; i++) {
            const Stored *&row = rows[i / 2 % 2];
            const Stored value = i / 4 * 8 + i % 2 < inside ? *row : Stored();
            row += (i % 2 ? 7 : 1) * matrix.col_stride;
            acc[i] = multiply_add(keep, acc[i], times(weight, Acc(value)));
        }
    }
}

template <int Activation, int Count> DEVICE void activate_all(float (&acc)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) acc[i] = activate<Activation>(acc[i]);
}

template <int Count> DEVICE void activate_all(int activation, float (&acc)[Count]) {
    switch (activation) {
    case TILEMM_ACTIVATION_RELU: return activate_all<TILEMM_ACTIVATION_RELU>(acc);
    case TILEMM_ACTIVATION_GELU: return activate_all<TILEMM_ACTIVATION_GELU>(acc);
    case TILEMM_ACTIVATION_GELU_TANH: return activate_all<TILEMM_ACTIVATION_GELU_TANH>(acc);
    default: return activate_all<TILEMM_ACTIVATION_SILU>(acc);
    }
}

template <int Count> DEVICE void activate_all(int, uint32_t (&acc)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) acc[i] = activate(TILEMM_ACTIVATION_RELU, acc[i]);
}

// Narrow is the 16-bit type that C and the bias may have, or else Acc. With `has_bias`, the caller has already
// applied alpha and the bias.
template <class Narrow, class Acc, int Count>
DEVICE void fragment_epilogue(Acc (&acc)[Count], const tm_product &p, fragment_place at, bool has_bias = false) {
    const Acc alpha = as_accumulator<Acc>(p.out.alpha), one = 1;
    if (!p.out.bias.type && alpha != one) {
#pragma unroll
        for (int i = 0; i < Count; i++) acc[i] = times(alpha, acc[i]);
    }
#pragma unroll 1
    for (int is_c = has_bias || !p.out.bias.type; is_c < (p.out.c.type ? 2 : 1); is_c++) {
        const tm_view &matrix = is_c ? p.out.c : p.out.bias;
        const Acc keep = is_c ? one : alpha, weight = is_c ? as_accumulator<Acc>(p.out.beta) : one;
        if (sizeof(Narrow) == 2 && matrix.type != TILEMM_F32) {
            add_stored<Narrow>(acc, keep, weight, matrix, p, at);
        } else {
            add_stored<Acc>(acc, keep, weight, matrix, p, at);
        }
    }
    if (p.out.activation) activate_all(p.out.activation, acc);
}

// Takes accumulators of scaled planes back to the operands' scale.
template <int Count>
DEVICE void unscale_fragment(float (&acc)[Count], const tm_planes_product &planes, fragment_place at) {
    const tm_product &p = planes.product;
    const lane_place mine(p, at);
    const int rows[2] = {scale_exponent(*word_of(p.meta.a, at.batch, mine.rows[0])),
                         scale_exponent(*word_of(p.meta.a, at.batch, mine.rows[1]))};
    const uint32_t *cols = word_of(p.meta.b, at.batch, 0);
#pragma unroll
    for (int i = 0; i < Count; i++) {
        const int mn = min(mine.col + i / 4 * 8 + i % 2, int(p.n) - 1) >> planes.complex_columns;
        acc[i] = unscaled(acc[i], rows[i / 2 % 2] + scale_exponent(cols[mn]));
    }
}

// The general kernel will fix up out-of-range elements, and read their C; where that is D, they must not be stored.
DEVICE bool must_spare_out_of_range(const tm_product &p) {
    return p.out.c.data == p.out.d.data && any_out_of_range(p.meta);
}

DEVICE uint32_t packed_pair(half, float low, float high) {
    const half2 pair = __floats2half2_rn(low, high);
    return *(const uint32_t *)&pair;
}

DEVICE uint32_t packed_pair(nv_bfloat16, float low, float high) {
    const nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return *(const uint32_t *)&pair;
}

DEVICE uint32_t bits_of(float value) { return __float_as_uint(value); }
DEVICE uint32_t bits_of(uint32_t value) { return value; }

template <class T> DEVICE T from_bits(uint32_t bits) {
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
