// What a tensor-core kernel multiplies: one type for each tm_scheme.
#pragma once

#include "cuda/kernels/common/numbers.cuh"

struct bf16_input {};
struct f16_input {};
struct tf32_input {};
struct int8_input {};

// `tile_k` elements are 128 bytes. Narrow is the 16-bit type that C, D and the bias may have, or else Acc.
template <class Input, class Acc, class Narrow, int TileK, int Planes> struct scheme {
    using input = Input;
    using acc_type = Acc;
    using narrow = Narrow;
    static constexpr int tile_k = TileK, planes = Planes;
    static constexpr bool is_integer = std::is_same_v<Acc, uint32_t>;
    static constexpr bool splits_itself = std::is_same_v<Input, bf16_input> && TileK == 32; // stages hold f32
    static constexpr bool reads_mn_major = TileK == 64 || splits_itself;
    static constexpr bool has_cp_async_path = reads_mn_major && Planes == 1;
};
using bf16_scheme = scheme<bf16_input, float, nv_bfloat16, 64, 1>;
using f16_scheme = scheme<f16_input, float, half, 64, 1>;
using tf32_scheme = scheme<tf32_input, float, float, 32, 1>;
using int8_scheme = scheme<int8_input, uint32_t, uint32_t, 128, 1>;
using bf16x3_scheme = scheme<bf16_input, float, float, 64, 3>;
using f32_scheme = scheme<bf16_input, float, float, 32, 1>;
using f16x2_scheme = scheme<f16_input, float, float, 64, 2>;
