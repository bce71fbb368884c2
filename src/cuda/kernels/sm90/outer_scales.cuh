// What the Hopper kernel's epilogue adds for FP8 and scaled int8. After the main loop, the accumulators become f32 and
// take the scales that are constant along k. From there on they are like any others: split-K slices are added already
// scaled.
#pragma once

#include "cuda/kernels/common/blocks.cuh"
#include "cuda/kernels/sm90/bias_row.cuh"

// The shape, as the epilogue sees it.
template <class S> struct in_floats : S {
    using acc_type = float;
    using narrow = nv_bfloat16;
};

struct no_scales {
    template <class... Any> DEVICE explicit no_scales(const Any &...) {}
    template <class... Any> DEVICE void apply(const Any &...) {}
};

// The scales that are constant along k. They are requested before the main loop, and applied after it.
template <class S> class outer_scales {
    static constexpr int held = (S::tile_n + 127) / 128;
    float rows[2] = {1, 1}, columns[held];

    DEVICE static bool has(const tm_blocks &scales) { return scales.view.type && !varies_along_rows(scales); }

  public:
    DEVICE outer_scales(const tm_hopper_product &launch, const work<S> &w, fragment_place at) {
        const tm_product &p = launch.planes.product;
        const tm_blocks &a = extended(launch).a_scales, &b = extended(launch).b_scales;
        const lane_place mine(p, at);
#pragma unroll
        for (int h = 0; h < 2; h++)
            if (has(a)) rows[h] = scale_at(a, index_of_row(a, at.batch, stored_row<S>(launch, mine.rows[h])));
#pragma unroll
        for (int j = 0; j < held; j++) {
            const int col = w.column(launch, int(thread_index() % 128) + 128 * j);
            columns[j] = has(b) ? scale_at(b, index_of_row(b, at.batch, col)) : 1;
        }
    }

    // The columns' scales pass through the warpgroup's row of shared memory, ahead of the bias.
    DEVICE void apply(const tm_hopper_product &launch, float (&x)[S::acc_count], uint32_t row, uint32_t warpgroup) {
        if (!has(extended(launch).b_scales) || !extended(launch).b_scales.view.row_stride) {
            const float factors[] = {times(rows[0], columns[0]), times(rows[1], columns[0])};
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) x[i] = times(x[i], factors[i / 2 % 2]);
            return;
        }
        sync_warpgroup(warpgroup);
#pragma unroll
        for (int j = 0; j < held; j++) store_shared(row + 4 * (thread_index() % 128 + 128 * j), columns[j]);
        sync_warpgroup(warpgroup);
#pragma unroll
        for (int i = 0; i < S::acc_count; i += 4) {
            const auto pair = load_shared<vector<float, 2>>(row + 8 * (thread_index() % 4 + i));
#pragma unroll
            for (int e = 0; e < 4; e++) x[i + e] = times(x[i + e], times(rows[e / 2], pair.at[e % 2]));
        }
    }
};

// C and the bias may have either 16-bit type.
template <class S> struct quantised_places {
    consumer_places<in_floats<S>> usual;

    template <class Use> DEVICE void each(const tm_view &matrix, Use use) const {
        if constexpr (S::is_grouped && S::tile_n > 128)
            return usual.each_of_row(use); // it lacks the registers for more
        const bool is_shared = &matrix == &usual.fragment.p.out.bias && !matrix.row_stride;
        if (matrix.type == TILEMM_F16 && !is_shared) return usual.fragment.template each_stored<half>(matrix, use);
        usual.each(matrix, use);
    }
};
