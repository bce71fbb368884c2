// The device's side of the table in abi/schemes.h: a type NAME_scheme for each of its rows.
#pragma once

#include "cuda/abi/schemes.h"
#include "cuda/kernels/common/numbers.cuh"

// The tensor cores' input types. `narrow` is the 16-bit type that C, D and the bias may have, or else the
// accumulator's.
template <class Acc, class Narrow> struct input_type {
    static constexpr bool is_quantised = false;
    using acc_type = Acc;
    using narrow = Narrow;
};
struct bf16_input : input_type<float, nv_bfloat16> {};
struct f16_input : input_type<float, half> {};
struct tf32_input : input_type<float, float> {};
struct int8_input : input_type<uint32_t, uint32_t> {};
struct scaled_int8_input : int8_input {
    static constexpr bool is_quantised = true;
};
struct fp8_input : input_type<float, float> {
    static constexpr bool is_quantised = true;
};

// `tile_k` elements are 128 bytes.
#define DEFINE_SCHEME(name, input_, method_, ...)                                                                      \
    struct name##_scheme {                                                                                             \
        static constexpr tm_method method = TM_METHOD_##method_;                                                       \
        using input = input_##_input;                                                                                  \
        using acc_type = input::acc_type;                                                                              \
        using narrow = std::conditional_t<method == TM_METHOD_NATIVE, input::narrow, acc_type>;                        \
        static constexpr int tile_k = 128 / TM_BYTES_OF_##name, planes = TM_PLANES_OF_##name;                          \
        static constexpr tm_scheme id = TM_SCHEME_##name;                                                              \
        static constexpr bool is_integer = std::is_same_v<acc_type, uint32_t>;                                         \
        static constexpr bool splits_itself = TM_SPLITS_IN_KERNEL_##name,                                              \
                              may_widen = method == TM_METHOD_ROUNDED_SPLIT;                                           \
        static constexpr bool reads_mn_major = TM_READS_MN_MAJOR_##name;                                               \
        static constexpr bool has_cp_async_path = TM_HAS_CP_ASYNC_PATH_##name, has_residues = false;                   \
    };
TM_SCHEMES(DEFINE_SCHEME)
#undef DEFINE_SCHEME

// The scheme int8 on planes of residues (abi/residues.h): group g multiplies plane g of A by plane g of B.
struct residues_scheme : int8_scheme {
    static constexpr bool has_residues = true;
};

// Layouts and signs are part of the tensor cores' instructions, so each has its own copy of a main loop. Calls
// loop.run<Variant>(arguments), where bit 0 is for A and bit 1 for B: unsigned for integers, e5m2 for FP8, and
// otherwise MN-major.
template <class S, class Loop, class... Arguments>
DEVICE void run_variant(const tm_product &p, Loop &&loop, Arguments &...arguments) {
    const auto is_other = [](const tm_operand &x) {
        if constexpr (std::is_same_v<typename S::input, fp8_input>) return x.type == TILEMM_E5M2;
        return S::is_integer ? x.type == TILEMM_U8 : !(x.flags & TM_K_MAJOR);
    };
    if (is_other(p.a)) {
        is_other(p.b) ? loop.template run<3>(arguments...) : loop.template run<1>(arguments...);
    } else {
        is_other(p.b) ? loop.template run<2>(arguments...) : loop.template run<0>(arguments...);
    }
}
