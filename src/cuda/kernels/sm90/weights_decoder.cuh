// Turns a stage of quantised weights into wgmma's register operand, less their zero points and times their scales.
//
// Lane 4 g + t has rows g and g + 8 of each of its warp's blocks of 16 rows. For each 16 k, its fragment has the pair
// at k = 2 t of both rows, and then the pair at 2 t + 8. Subtracting a zero point is exact. A scale that changes along
// k is rounded to the activations' type, and so is its product; any other is left to the epilogue.
#pragma once

#include <cuda_fp8.h>

#include "base/nibbles.h"
#include "cuda/abi/weights.h"
#include "cuda/kernels/common/blocks.cuh"
#include "cuda/kernels/ptx/load_float.cuh"
#include "cuda/kernels/ptx/logic.cuh"

enum class weight_format { nibbles, e4m3, other_bytes };

template <class Narrow> using pair_of = std::conditional_t<std::is_same_v<Narrow, half>, half2, nv_bfloat162>;

template <class Pair> DEVICE uint32_t bits_of_pair(Pair pair) { return *(const uint32_t *)&pair; }

// A whole number below 128, or 1024, can be written straight into the fraction of that.
template <class Narrow> constexpr float magic_number = std::is_same_v<Narrow, half> ? 1024 : 128;
template <class Narrow> constexpr uint32_t magic_pair = std::is_same_v<Narrow, half> ? 0x64006400 : 0x43004300;

// The scale and the zero point of each of a lane's rows, as the two halves of a word. They hold for a span of k: a
// step, or a quarter of one. Each lane of a quad loads those of every fourth span, four spans ahead.
template <class Narrow, weight_format Format, int Rows, int SpanK> class weight_scales {
    const tm_weights_product &p;
    const float *scales[Rows];
    const uint8_t *zeros[Rows];
    int next_k;
    float next_scales[Rows];
    uint32_t next_zeros[Rows], now[Rows];

    DEVICE void request() {
        const int k = min(next_k, int(p.product.k) - 1);
        const int64_t to_scale = step_to_col(p.scales, k), to_zero = step_to_col(p.zeros, k);
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            load_float_if(varies_along_rows(p.scales), scales[i] + to_scale, next_scales[i]);
            load_if<1>(p.zeros.view.type, zeros[i] + to_zero, &next_zeros[i]);
        }
        next_k += 4 * SpanK;
    }

    // What the decoder subtracts: the zero point, and all that it added to the value.
    DEVICE uint32_t offset_bits(uint32_t zero) const {
        const int32_t type = p.product.b.type;
        if constexpr (Format == weight_format::nibbles)
            return packed_pair(Narrow(), 0, magic_number<Narrow> + float(TM_NIBBLE_BIAS + int8_t(zero)));
        return type == TILEMM_E5M2 ? 0 : (magic_pair<half> | (zero ^ (type == TILEMM_I8 ? 128 : 0))) << 16;
    }

  public:
    // `row` is the lane's first.
    DEVICE weight_scales(const tm_weights_product &p_, int batch, int row, int k)
        : p(p_), next_k(k + int(threadIdx.x % 4) * SpanK) {
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            const int mine = min(row + i / 2 * 64 + i % 2 * 8, int(p.product.n) - 1);
            scales[i] = opaque((const float *)p.scales.view.data + index_of_row(p.scales, batch, mine));
            zeros[i] = opaque((const uint8_t *)p.zeros.view.data + index_of_row(p.zeros, batch, mine));
            next_scales[i] = 1;
        }
        request();
    }

    DEVICE void get(int span, uint32_t (&words)[Rows]) {
        if (span % 4 == 0) {
#pragma unroll
            for (int i = 0; i < Rows; i++)
                now[i] = packed_pair(Narrow(), next_scales[i], 0) | offset_bits(next_zeros[i]);
            pin(now);
            request();
        }
#pragma unroll
        for (int i = 0; i < Rows; i++) words[i] = __shfl_sync(~0U, now[i], span, 4);
    }
};

// One row of a stage, for one lane.
template <class Narrow, weight_format Format> class row_decoder {
    using Pair = pair_of<Narrow>;
    uint32_t address;
    vector<uint32_t, 4> words; // of nibbles

    DEVICE static Pair from_nibbles(uint32_t word, uint32_t offset) {
        const Narrow high = from_bits<Pair>(offset).y;
        return __hsub2(from_bits<Pair>(masked_into(word, 0x000f000f, magic_pair<Narrow>)), Pair(high, high));
    }

    // f16 holds every byte's value. e5m2 is the top of one.
    DEVICE static Pair from_bytes(uint32_t bytes, uint32_t offset, int32_t type) {
        half2 exact;
        if constexpr (Format == weight_format::e4m3) {
            exact = __nv_cvt_fp8x2_to_halfraw2(uint16_t(bytes), __NV_E4M3);
        } else {
            const uint32_t spread = __byte_perm(bytes ^ (type == TILEMM_I8 ? 0x8080 : 0), magic_pair<half>,
                                                type == TILEMM_E5M2 ? 0x1404 : 0x5150);
            exact = __hsub2(from_bits<half2>(spread), __high2half2(from_bits<half2>(offset)));
        }
        if constexpr (std::is_same_v<Narrow, half>) {
            return exact;
        } else {
            return __float22bfloat162_rn(__half22float2(exact));
        }
    }

  public:
    // Rows of bytes are 128 long and swizzled; rows of nibbles are 64 long and not.
    DEVICE void start(uint32_t weights, uint32_t row) {
        if constexpr (Format == weight_format::nibbles) {
            words = load_shared<vector<uint32_t, 4>>(weights + row * 64 + threadIdx.x % 4 * 16);
        } else {
            address = weights + row * 128 + row % 8 * 16 + threadIdx.x % 4 * 2;
        }
    }

    // The lane's pair from the 8 k that start at 8 `eighth`.
    DEVICE uint32_t pair(int eighth, uint32_t scale_word, int32_t type) const {
        Pair values;
        if constexpr (Format == weight_format::nibbles) {
            values = from_nibbles(words.at[eighth / 4] >> eighth % 4 * 4, scale_word);
        } else {
            values = from_bytes(load_shared<uint16_t>((address ^ eighth / 2 * 16) + eighth % 2 * 8), scale_word, type);
        }
        const Narrow scale = from_bits<Pair>(scale_word).x;
        return bits_of_pair(__hmul2(values, Pair(scale, scale)));
    }
};
