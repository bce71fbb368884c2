// The six types of accumulator, and how elements of any type become one and back.
// Integers are summed unsigned, so that they wrap. Complex numbers are float2 and double2.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

#include "cuda/kernels/ptx/ptx.cuh"

template <class Acc> constexpr bool is_complex = std::is_same_v<Acc, float2> || std::is_same_v<Acc, double2>;

template <class T> DEVICE T lesser(T a, T b) { return a < b ? a : b; }

DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
DEVICE double multiply_add(double a, double b, double c) { return fma(a, b, c); }
DEVICE uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) { return a * b + c; }
DEVICE uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c) { return a * b + c; }
template <class Acc, std::enable_if_t<is_complex<Acc>, int> = 0> DEVICE Acc multiply_add(Acc a, Acc b, Acc c) {
    return {multiply_add(-a.y, b.y, multiply_add(a.x, b.x, c.x)), multiply_add(a.y, b.x, multiply_add(a.x, b.y, c.y))};
}

// A product that the compiler may not fuse with a later add, so that all kernels round alike.
DEVICE float times(float a, float b) { return __fmul_rn(a, b); }
DEVICE double times(double a, double b) { return __dmul_rn(a, b); }
DEVICE uint32_t times(uint32_t a, uint32_t b) { return a * b; }
DEVICE uint64_t times(uint64_t a, uint64_t b) { return a * b; }
// A real factor scales each part alone: its zero imaginary part must not turn Inf into NaN.
template <class Acc, std::enable_if_t<is_complex<Acc>, int> = 0> DEVICE Acc times(Acc factor, Acc x) {
    const Acc scaled = {times(factor.x, x.x), times(factor.x, x.y)};
    if (factor.y == 0) return scaled;
    return {multiply_add(-factor.y, x.y, scaled.x), multiply_add(factor.y, x.x, scaled.y)};
}

template <class Acc> DEVICE Acc plus(Acc a, Acc b) {
    if constexpr (is_complex<Acc>) {
        return {a.x + b.x, a.y + b.y};
    } else {
        return a + b;
    }
}

template <class Acc> DEVICE Acc as_accumulator(const tm_factor &factor) {
    if constexpr (std::is_same_v<Acc, float>) return factor.f32[0];
    if constexpr (std::is_same_v<Acc, double>) return factor.f64[0];
    if constexpr (std::is_same_v<Acc, uint32_t>) return factor.i32;
    if constexpr (std::is_same_v<Acc, uint64_t>) return factor.i64;
    if constexpr (std::is_same_v<Acc, float2>) return {factor.f32[0], factor.f32[1]};
    if constexpr (std::is_same_v<Acc, double2>) return {factor.f64[0], factor.f64[1]};
    __builtin_unreachable();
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

// One element of a tm_operand or tm_view whose type is known only at run time.
// A complex number is aligned only as its parts are.
template <class Acc, class Matrix> DEVICE Acc load_element(const Matrix &matrix, int64_t index) {
    if constexpr (std::is_same_v<Acc, float>) {
        if (matrix.type == TILEMM_F16) return __half2float(((const half *)matrix.data)[index]);
        if (matrix.type == TILEMM_BF16) return __bfloat162float(((const nv_bfloat16 *)matrix.data)[index]);
    }
    if constexpr (std::is_same_v<Acc, uint32_t>) {
        if (matrix.type == TILEMM_I8) return ((const int8_t *)matrix.data)[index];
        if (matrix.type == TILEMM_U8) return ((const uint8_t *)matrix.data)[index];
    }
    if constexpr (is_complex<Acc>) {
        const auto *parts = (const decltype(Acc::x) *)matrix.data + 2 * index;
        return {parts[0], matrix.flags & TILEMM_CONJUGATE ? -parts[1] : parts[1]};
    } else {
        return ((const Acc *)matrix.data)[index];
    }
}

template <class Acc> DEVICE void store_element(const tm_view &view, int64_t index, Acc value) {
    if constexpr (is_complex<Acc>) {
        auto *parts = (decltype(Acc::x) *)view.data + 2 * index;
        parts[0] = value.x;
        parts[1] = value.y;
    } else if (std::is_same_v<Acc, float> && view.type == TILEMM_F16) {
        ((half *)view.data)[index] = __float2half_rn(float(value));
    } else if (std::is_same_v<Acc, float> && view.type == TILEMM_BF16) {
        ((nv_bfloat16 *)view.data)[index] = __float2bfloat16_rn(float(value));
    } else {
        ((Acc *)view.data)[index] = value;
    }
}

DEVICE int64_t index_of(const tm_view &view, int64_t batch, int64_t row, int64_t col) {
    return batch * view.batch_stride + row * view.row_stride + col * view.col_stride;
}

DEVICE int64_t index_of(const tm_operand &operand, int64_t batch, int64_t mn, int64_t k) {
    return batch * operand.batch_stride + mn * operand.mn_stride + k * operand.k_stride;
}

// `Count` elements that move as one load or store, or as several of 16 bytes.
template <class T, int Count> struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) vector { T at[Count]; };

// Leaves in the first `Words` words the vector that starts at byte `offset` of the two aligned ones in `row`.
template <int Words> DEVICE void shift_down(uint32_t (&row)[8], uint32_t offset) {
#pragma unroll
    for (int j = 0; Words == 4 && j < 6; j++) row[j] = offset & 8 ? row[j + 2] : row[j];
#pragma unroll
    for (int j = 0; j <= Words; j++) row[j] = offset & 4 ? row[j + 1] : row[j];
#pragma unroll
    for (int j = 0; j < Words; j++) row[j] = __funnelshift_r(row[j], row[j + 1], offset * 8);
}
