// Turns a stage of quantised weights into the tensor cores' register operand, less their zero points and times their
// scales.
//
// Lane 4 g + t has rows g and g + 8 of each of its warp's blocks of 16 rows. For each 16 k, its fragment has the pair
// at k = 2 t of both rows, and then the pair at 2 t + 8. Subtracting a zero point is exact. A scale that changes along
// k, or is E8M0, is rounded to the activations' type, and so is its product; any other is left to the epilogue.
#pragma once

#include <cuda_fp8.h>

#include "base/mxfp4.h"
#include "cuda/kernels/ptx/load_float.cuh"
#include "cuda/kernels/ptx/logic.cuh"
#include "cuda/kernels/sm90/weights_tile.cuh"

enum class weight_format { int4, e2m1, int8, fp8 };

__host__ __device__ constexpr bool is_integer(weight_format format) {
    return format == weight_format::int4 || format == weight_format::int8;
}

__host__ __device__ constexpr bool has_nibbles(weight_format format) {
    return format == weight_format::int4 || format == weight_format::e2m1;
}

template <class Narrow> using pair_of = std::conditional_t<std::is_same_v<Narrow, half>, half2, nv_bfloat162>;

template <class Pair> DEVICE uint32_t bits_of_pair(Pair pair) { return *(const uint32_t *)&pair; }

// A whole number below 128, or 1024, can be written straight into the fraction of that.
template <class Narrow> constexpr float magic_number = std::is_same_v<Narrow, half> ? 1024 : 128;
template <class Narrow> constexpr uint32_t magic_pair = std::is_same_v<Narrow, half> ? 0x64006400 : 0x43004300;

DEVICE bool scales_in_loop(const tm_weights_product &p) {
    return varies_along_rows(p.scales) || p.scales.view.type == TILEMM_E8M0;
}

// The scale and the zero point of each of a lane's rows, as the two halves of a word. They hold for a span of k: a
// step, or 32 of it. The lanes of a quad take turns to load them, a round of turns ahead. A turn is several
// spans where four would be too short to hide a load.
template <class S, weight_format Format, int StepK, int SpanK> class weight_scales {
    using Narrow = typename S::narrow;
    using Scale = std::conditional_t<Format == weight_format::e2m1, uint8_t, float>;
    static constexpr int rows = S::lane_rows, turn = S::tile_m <= 32 && SpanK < StepK ? 8 / rows : 1;

    const tm_weights_product &p;
    const Scale *scales[rows];
    const uint8_t *zeros[rows];
    int next_k;
    float next_scales[turn][rows];
    uint32_t next_bytes[turn][rows], now[turn][rows];

    DEVICE void request() {
#pragma unroll
        for (int span = 0; span < turn; span++) {
            const int k = min(next_k + span * SpanK, int(p.product.k) - 1);
            const int64_t to_scale = step_to_col(p.scales, k);
#pragma unroll
            for (int i = 0; i < rows; i++) {
                if constexpr (Format == weight_format::e2m1) {
                    load_if<1>(true, scales[i] + to_scale, &next_bytes[span][i]);
                } else {
                    load_float_if(varies_along_rows(p.scales), scales[i] + to_scale, next_scales[span][i]);
                }
            }
            if (!is_integer(Format) || !p.zeros.view.type) continue;
            const int64_t to_zero = step_to_col(p.zeros, k);
#pragma unroll
            for (int i = 0; i < rows; i++) load_if<1>(true, zeros[i] + to_zero, &next_bytes[span][i]);
        }
        next_k += 4 * turn * SpanK;
    }

    // The upper half is what the decoder subtracts: the zero point, and all that it added to the value.
    DEVICE uint32_t word_of(float scale, uint32_t byte) const {
        if constexpr (Format == weight_format::e2m1) return packed_pair(Narrow(), tm_e8m0_to_float(byte), 0);
        if constexpr (Format == weight_format::fp8) return packed_pair(Narrow(), scale, 0);
        if constexpr (Format == weight_format::int4)
            return packed_pair(Narrow(), scale, magic_number<Narrow> + float(TM_NIBBLE_BIAS + int8_t(byte)));
        const int added = std::is_same_v<Narrow, half> ? 1024 + 128 : 0;
        return packed_pair(Narrow(), scale, float(added + int8_t(byte ^ (p.product.b.type == TILEMM_I8 ? 0 : 128))));
    }

  public:
    DEVICE explicit weight_scales(const weights_tile<S> &tile)
        : p(tile.p), next_k(tile.k + int(threadIdx.x % 4) * turn * SpanK) {
#pragma unroll
        for (int i = 0; i < rows; i++) {
            const int col = tile.column_of(tile.my_row(i));
            scales[i] = opaque((const Scale *)p.scales.view.data + index_of_row(p.scales, tile.batch, col));
            if constexpr (is_integer(Format))
                zeros[i] = opaque((const uint8_t *)p.zeros.view.data + index_of_row(p.zeros, tile.batch, col));
#pragma unroll
            for (int span = 0; span < turn; span++) next_scales[span][i] = 1, next_bytes[span][i] = 0;
        }
        request();
    }

    // For each span in order. `within` counts those of the step.
    DEVICE void get(int step, int within, uint32_t (&words)[rows]) {
        const int span = step * (StepK / SpanK) + within;
        if (within == 0 && span % (4 * turn) == 0) {
#pragma unroll
            for (int held = 0; held < turn; held++) {
#pragma unroll
                for (int i = 0; i < rows; i++) now[held][i] = word_of(next_scales[held][i], next_bytes[held][i]);
                pin(now[held]);
            }
            request();
        }
#pragma unroll
        for (int i = 0; i < rows; i++) words[i] = __shfl_sync(~0U, now[within % turn][i], uint32_t(span) / turn, 4);
    }
};

// One row of a stage, for one lane.
template <class Narrow, weight_format Format, int StepK> class row_decoder {
    using Pair = pair_of<Narrow>;
    static constexpr bool is_f16 = std::is_same_v<Narrow, half>;
    vector<uint32_t, 4> words;          // of nibbles
    uint32_t address, further, next[2]; // of bytes, which are loaded a fragment ahead

    DEVICE static Pair from_int4(uint32_t word, int nibble) {
        return from_bits<Pair>(masked_into(word >> 4 * nibble, 0x000f000f, magic_pair<Narrow>));
    }

    // The magnitude's bits go where the exponent meets the fraction, which makes the value too small by a power of two.
    // The sign, which is stored inverted, gets to the top as the carry of a sum.
    DEVICE static Pair from_e2m1(uint32_t word, int nibble) {
        constexpr int place = is_f16 ? 9 : 6;
        constexpr uint32_t carries = (0x8000 - (8 << place)) * 0x10001, kept = (0x8000 | 7 << place) * 0x10001U;
        const int low = nibble % 2 * 4;
        const uint32_t codes = opaque(word >> nibble / 2 * 8 & 0x000f000f << low);
        return __hmul2(from_bits<Pair>((codes << (place - low)) + carries & kept),
                       from_bits<Pair>(is_f16 ? 0xf400f400 : 0xfe80fe80)); // -2^14, -2^126
    }

    // A u8 counts as 128 less. The fraction of bf16 has room for only seven bits, so the eighth is subtracted.
    DEVICE static Pair from_int8(uint32_t bytes, int32_t type) {
        const uint32_t spread = __byte_perm(bytes, 0, 0x4140), top = 0x00800080, flip = type == TILEMM_I8 ? 0 : top;
        if (is_f16) return from_bits<Pair>(spread ^ (magic_pair<Narrow> ^ top ^ flip));
        return __hsub2(from_bits<Pair>(masked_into(spread, 0x007f007f, magic_pair<Narrow>)),
                       from_bits<Pair>(spread & top ^ (magic_pair<Narrow> ^ flip)));
    }

    // e5m2 is the top of an f16.
    DEVICE static Pair from_fp8(uint32_t bytes, int32_t type) {
        const half2 exact = type == TILEMM_E4M3 ? half2(__nv_cvt_fp8x2_to_halfraw2(uint16_t(bytes), __NV_E4M3))
                                                : from_bits<half2>(__byte_perm(bytes, 0, 0x1404));
        if constexpr (is_f16) {
            return exact;
        } else {
            return __float22bfloat162_rn(__half22float2(exact));
        }
    }

    DEVICE void load_bytes(int eighth) {
        next[eighth % 2] = load_shared<uint16_t>((address ^ eighth / 2 * 16) + eighth % 2 * 8 + further);
    }

  public:
    // Where the lane starts to read a row, in a stage's weights. Rows of bytes are swizzled, and rows of nibbles are
    // not.
    DEVICE static uint32_t offset_of(uint32_t row, int row_bytes) {
        const uint32_t within = threadIdx.x % 4 * (has_nibbles(Format) ? 16 : 2);
        return row * row_bytes + ((has_nibbles(Format) ? 0 : row * row_bytes / 128 % (row_bytes / 16)) * 16 ^ within);
    }

    DEVICE void start(uint32_t first_row_address, int further_bytes) {
        if constexpr (has_nibbles(Format)) {
            words = load_shared<vector<uint32_t, 4>>(first_row_address + further_bytes);
        } else {
            address = first_row_address, further = further_bytes;
            load_bytes(0);
            load_bytes(1);
        }
    }

    // The lane's pair from the 8 k that start at 8 `eighth`. Call it for each in order.
    DEVICE uint32_t pair(int eighth, uint32_t scale_word, int32_t type) {
        Pair values;
        if constexpr (Format == weight_format::int4) {
            values = from_int4(words.at[eighth / 4], eighth % 4);
        } else if constexpr (Format == weight_format::e2m1) {
            values = from_e2m1(words.at[eighth / 4], eighth % 4);
        } else {
            values =
                Format == weight_format::int8 ? from_int8(next[eighth % 2], type) : from_fp8(next[eighth % 2], type);
            if (eighth + 2 < StepK / 8) load_bytes(eighth + 2);
        }
        const Narrow scale = from_bits<Pair>(scale_word).x, offset = from_bits<Pair>(scale_word).y;
        if constexpr (is_integer(Format)) values = __hsub2(values, Pair(offset, offset));
        return bits_of_pair(__hmul2(values, Pair(scale, scale)));
    }
};
