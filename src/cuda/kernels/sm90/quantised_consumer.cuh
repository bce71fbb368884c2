// The Hopper kernel's consumers for FP8 and scaled int8. After the main loop, the accumulators become f32 and take the
// scales that are constant along k. From there on they are like any others: split-K slices are added already scaled.
#pragma once

#include "cuda/kernels/sm90/bias_row.cuh"
#include "cuda/kernels/sm90/cluster_reduce.cuh"
#include "cuda/kernels/sm90/gate.cuh"
#include "cuda/kernels/sm90/native_loop.cuh"
#include "cuda/kernels/sm90/promoting_loop.cuh"

// The shape, as the epilogue sees it when C or the bias has that 16-bit type.
template <class S, class Narrow> struct in_floats : S {
    using acc_type = float;
    using narrow = Narrow;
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
    consumer_places<in_floats<S, nv_bfloat16>> usual;

    template <class Use> DEVICE void each(const tm_view &matrix, Use use) const {
        if constexpr (S::is_grouped && S::tile_n > 128)
            return usual.each_of_row(use); // it lacks the registers for more
        const bool is_shared = &matrix == &usual.fragment.p.out.bias && !matrix.row_stride;
        if (matrix.type == TILEMM_F16 && !is_shared) return usual.fragment.template each_stored<half>(matrix, use);
        usual.each(matrix, use);
    }
};

template <class S> struct quantised_consumer {
    static constexpr bool promotes = S::id == TM_SCHEME_fp8; // and then has no registers for a deferred store

    const tm_hopper_product &launch;
    uint32_t warp;
    std::conditional_t<promotes, promoting_loop<S>, native_loop<S>> loop;
    deferred_store<nv_bfloat16, S::acc_count, S::is_grouped> out;

    DEVICE quantised_consumer(const tm_hopper_product &launch_, ring<S> r, uint32_t warp_)
        : launch(launch_), warp(warp_), loop({launch_, r, warp_ / 4}, 0),
          out(launch_, r.base + S::buffers_offset + warp_ * 2 * chunk_bytes) {}

    DEVICE fragment_place place_of(const work<S> &w) const {
        return {int(w.tile.batch), w.row + int(warp) * 16, w.col};
    }

    DEVICE void promote_integers(float (&x)[S::acc_count], const work<S> &w) {
        out.flush();
        promoting_loop<S> promoting(loop, 0);
        promoting.multiply(x, w, place_of(w));
        loop.r = promoting.r;
    }

    DEVICE void multiply(float (&x)[S::acc_count], const work<S> &w) {
        if constexpr (promotes) {
            loop.multiply(x, w, place_of(w));
        } else if constexpr (S::is_integer) {
            if constexpr (S::tile_n <= 128 && !S::is_grouped)
                if (scales_vary_along_k(launch)) return promote_integers(x, w);
            acc_array_of<S> acc = {};
            run_variant<S>(launch.planes.product, loop, acc, w, out);
            out.flush();
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) x[i] = float(int(acc[i]));
        } else {
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) x[i] = 0;
            run_variant<S>(launch.planes.product, loop, x, w, out);
            out.flush();
        }
    }

    // Returns whether the block may have another tile.
    DEVICE bool make_tile(const work<S> &w) {
        const tm_product &p = launch.planes.product;
        if (loop.is_idle(w)) {
            if constexpr (!promotes) out.flush();
            loop.skip(w);
            return true;
        }
        outer_scales<S> scales(launch, w, place_of(w));
        bias_row<S> bias;
        constexpr bool has_room = !promotes || S::tile_n <= 128; // for the bias during the main loop
        if (has_room && has_bias_row(p)) bias.request(launch, w);
        float x[S::acc_count];
        multiply(x, w);
        if (!has_room && has_bias_row(p)) bias.request(launch, w);

        const uint32_t shared_row = loop.r.base + S::bias_offset + loop.warpgroup * S::bias_bytes;
        scales.apply(launch, x, shared_row, loop.warpgroup);
        fragment_place at = place_of(w);
        if (S::reduces_in_cluster && p.schedule.reduces_in_cluster) {
            cluster_reduce<S::tile_m>(x, p, {at.batch, w.row, w.col}, loop.r.base);
            return false;
        }
        if (has_bias_row(p)) bias.share(p, shared_row, loop.warpgroup);
        apply_epilogue(p.out, x, quantised_places<S>{{{p, at}, shared_row}});
        at.batch = w.tile.out_batch;
        with_any_gate<S>(launch, x, at, [&](auto &results, fragment_place to) {
            p.out.d.type == TILEMM_F16 ? out.template put<half>(results, to, w.end_row)
                                       : out.put(results, to, w.end_row);
        });
        if constexpr (promotes) out.flush();
        return true;
    }

    DEVICE void make_tiles() {
        tile_scheduler<S> tiles{launch};
        do {
            if (!make_tile(tiles.current())) return;
        } while (tiles.next());
        if constexpr (!promotes) out.flush();
        out.close();
    }
};
