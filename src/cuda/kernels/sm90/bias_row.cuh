// A bias that is the same in every row. A Hopper consumer requests it before the main loop, and shares it after.
#pragma once

#include "cuda/kernels/sm90/tile_scheduler.cuh"

DEVICE bool has_bias_row(const tm_product &p) { return p.out.bias.type && p.out.bias.row_stride == 0; }

template <class S> struct bias_row {
    static constexpr bool takes_any_float = S::input::is_quantised;
    using Acc = std::conditional_t<takes_any_float, float, typename S::acc_type>;
    static constexpr int columns = (S::tile_n + 127) / 128; // of each thread
    uint32_t bits[columns] = {};

    DEVICE static bool is_narrow(const tm_view &bias) {
        return (takes_any_float || sizeof(typename S::narrow) == 2) && bias.type != TILEMM_F32;
    }

    DEVICE static Acc widened(const tm_view &bias, uint32_t narrow) {
        if constexpr (takes_any_float) {
            return bias.type == TILEMM_F16 ? Acc(from_bits<half>(narrow)) : Acc(from_bits<nv_bfloat16>(narrow));
        } else {
            return Acc(from_bits<typename S::narrow>(narrow));
        }
    }

    DEVICE void request(const tm_hopper_product &launch, const work<S> &w) {
        const tm_view &bias = launch.planes.product.out.bias;
#pragma unroll
        for (int i = 0; i < columns; i++) {
            const int64_t index =
                index_of(bias, w.tile.batch, 0, w.column(launch, int(thread_index() % 128) + 128 * i));
            bits[i] = is_narrow(bias) ? ((const uint16_t *)bias.data)[index] : ((const uint32_t *)bias.data)[index];
        }
    }

    // Writes it, as accumulators, to the warpgroup's row of shared memory.
    DEVICE void share(const tm_product &p, uint32_t row, uint32_t warpgroup) const {
        sync_warpgroup(warpgroup);
#pragma unroll
        for (int i = 0; i < columns; i++)
            store_shared(row + 4 * (thread_index() % 128 + 128 * i),
                         is_narrow(p.out.bias) ? widened(p.out.bias, bits[i]) : from_bits<Acc>(bits[i]));
        sync_warpgroup(warpgroup);
    }
};

// A fragment's places, for apply_epilogue, with such a bias taken from shared memory.
template <class S> struct consumer_places {
    fragment_places<typename S::narrow, typename S::acc_type, S::acc_count> fragment;
    uint32_t shared_bias;

    template <class Use> DEVICE void each(const tm_view &matrix, Use use) const {
        if (&matrix != &fragment.p.out.bias || matrix.row_stride) return fragment.each(matrix, use);
        each_of_row(use);
    }

    template <class Use> DEVICE void each_of_row(Use use) const {
#pragma unroll
        for (int i = 0; i < S::acc_count; i += 4) {
            const auto pair = load_shared<vector<typename S::acc_type, 2>>(shared_bias + 8 * (thread_index() % 4 + i));
#pragma unroll
            for (int e = 0; e < 4; e++) use(i + e, pair.at[e % 2]);
        }
    }
};
