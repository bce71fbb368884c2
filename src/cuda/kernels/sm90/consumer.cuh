// The Hopper kernel's consumers: warpgroups that multiply 64 rows of a tile each, and run its epilogue.
#pragma once

#include "cuda/kernels/sm90/bias_row.cuh"
#include "cuda/kernels/sm90/cluster_reduce.cuh"
#include "cuda/kernels/sm90/native_loop.cuh"
#include "cuda/kernels/sm90/outer_scales.cuh"
#include "cuda/kernels/sm90/promoting_loop.cuh"
#include "cuda/kernels/sm90/quick_finish.cuh"
#include "cuda/kernels/sm90/split_loop.cuh"
#include "cuda/kernels/sm90/splitter_loop.cuh"
#include "cuda/kernels/sm90/transposing_loop.cuh"

template <class S> struct consumer {
    static constexpr bool is_quantised = S::input::is_quantised, promotes = S::id == TM_SCHEME_fp8;
    static constexpr bool is_native = S::method == TM_METHOD_NATIVE, has_planes = S::planes > 1;
    static constexpr bool stores_at_once = promotes || S::splits_itself; // their loops have no registers to spare
    using seen = std::conditional_t<is_quantised, in_floats<S>, S>;      // by the epilogue
    using places = std::conditional_t<is_quantised, quantised_places<S>, consumer_places<S>>;
    using one_plane_loop = std::conditional_t<promotes, promoting_loop<S>, native_loop<S>>;
    using floats_loop = std::conditional_t<S::splits_itself, splitter_loop<S>, split_loop<S>>;

    const tm_hopper_product &launch;
    uint32_t warp;
    std::conditional_t<is_native, one_plane_loop, floats_loop> loop;
    deferred_store<typename seen::narrow, S::acc_count, S::is_grouped, S::transposes_d> out;

    DEVICE consumer(const tm_hopper_product &launch_, uint32_t base, uint32_t warp_, uint32_t verdict)
        : launch(launch_), warp(warp_), loop({launch_, {base}, warp_ / 4}, verdict),
          out(launch_, base + S::buffers_offset + warp_ * 2 * chunk_bytes) {}

    DEVICE const tm_product &product() const { return launch.planes.product; }

    DEVICE fragment_place place_of(const work<S> &w) const {
        return {int(w.tile.batch), w.row + int(warp) * 16, w.col};
    }

    DEVICE void add_digits(acc_array_of<S> &acc, const work<S> &w) {
        for (pass_list<true> pass(launch.planes, w.tile.group); pass.next();) {
            if (pass.shift) {
#pragma unroll
                for (int i = 0; i < S::acc_count; i++) acc[i] <<= pass.shift;
            }
            run_variant<S>(product(), loop, acc, w, out);
        }
    }

    DEVICE void multiply_scaled_integers(float (&x)[S::acc_count], const work<S> &w) {
        if constexpr (S::tile_n <= 128 && !S::is_grouped) {
            if (scales_vary_along_k(launch)) {
                out.flush();
                promoting_loop<S> promoting(loop, 0);
                promoting.multiply(x, w, place_of(w));
                loop.r = promoting.r;
                return;
            }
        }
        acc_array_of<S> acc = {};
        run_variant<S>(product(), loop, acc, w, out);
        out.flush(); // frees its registers
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) x[i] = float(int(acc[i]));
        pin(x);
    }

    DEVICE void multiply(acc_array_of<seen> &acc, const work<S> &w) {
        if constexpr (promotes) {
            loop.multiply(acc, w, place_of(w));
        } else if constexpr (S::splits_itself) {
            loop.multiply(acc, w);
        } else if constexpr (S::is_integer && is_quantised) {
            multiply_scaled_integers(acc, w);
        } else if constexpr (S::is_integer || is_quantised) {
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
            if constexpr (S::is_integer) {
                add_digits(acc, w);
            } else {
                run_variant<S>(product(), loop, acc, w, out);
            }
        } else if constexpr (S::reads_mn_major) {
            run_variant<S>(product(), loop, acc, w, out);
        } else {
            if constexpr (S::transposes_a)
                if (!(product().a.flags & TM_K_MAJOR)) return multiply_transposing(loop, acc, w, out);
            loop.template run<0>(acc, w, out);
        }
    }

    // Calls store(the 16-bit type that D may have).
    template <class Store> DEVICE void with_narrow_type(Store store) const {
        if constexpr (is_quantised)
            if (product().out.d.type == TILEMM_F16) return store(half());
        store(typename seen::narrow());
    }

    // Sends what the main loop has left of the tile before.
    DEVICE void flush() {
        if constexpr (has_planes) out.flush_by_tma();
        if constexpr (is_native && !stores_at_once) out.flush();
    }

    // Returns whether the block may have another tile.
    DEVICE bool make_tile(const tile_scheduler<S> &tiles) {
        const work<S> w = tiles.current();
        const tm_product &p = product();
        if (loop.is_idle(w)) {
            flush();
            loop.skip(w);
            return true;
        }
        std::conditional_t<is_quantised, outer_scales<S>, no_scales> scales(launch, w, place_of(w));
        bias_row<S> bias;
        constexpr bool has_room = !promotes || S::tile_n <= 128; // for the bias during the main loop
        if (has_room && has_bias_row(p)) bias.request(launch, w);
        acc_array_of<seen> acc;
        multiply(acc, w);
        if constexpr (is_quantised && !S::is_integer) flush();
        if (!has_room && has_bias_row(p)) bias.request(launch, w);

        const uint32_t shared_row = loop.r.base + S::bias_offset + loop.warpgroup * S::bias_bytes;
        scales.apply(launch, acc, shared_row, loop.warpgroup);
        const fragment_place at = place_of(w), to = {int(w.tile.out_batch), at.row, at.col};
        if constexpr (is_native) {
            if (ends_quickly<S>(tiles, out)) {
                finish_quickly<seen>(launch, acc, bias, shared_row, to, [&](auto &results, fragment_place where) {
                    with_narrow_type([&](auto type) { out.template store_now<decltype(type)>(results, where); });
                });
                if (!S::repeats_quickly || __any_sync(~0U, is_last_tile<S>(tiles))) leave_kernel();
                out.forget();
                return true;
            }
            if constexpr (!is_quantised) flush();
        }
        if (S::reduces_in_cluster && p.schedule.reduces_in_cluster) {
            cluster_reduce<S::tile_m>(acc, p, {at.batch, w.row, w.col}, loop.r.base);
            return false;
        }
        if (has_bias_row(p)) bias.share(p, shared_row, loop.warpgroup);
        apply_epilogue(p.out, acc, places{p, at, shared_row});
        with_any_gate<S>(launch, acc, to, [&](auto &results, fragment_place where) {
            with_narrow_type([&](auto type) { out.template put<decltype(type)>(results, where, w.end_row); });
        });
        if constexpr (has_planes) out.flush_unless_by_tma();
        if constexpr (stores_at_once) out.flush();
        return true;
    }

    DEVICE void make_tiles() {
        tile_scheduler<S> tiles{launch};
        do {
            if (!make_tile(tiles)) return;
        } while (tiles.next());
        flush();
        out.close();
    }
};

// The shuffle tells the compiler that all lanes agree.
template <class S> DEVICE void consume(const tm_hopper_product &launch, ring<S> r, uint32_t warp) {
    const uint32_t verdict = S::planes > 1 ? __shfl_sync(~0U, launch.planes.product.meta.summary->verdict, 0) : 0;
    if (verdict & TM_ALL_BY_FMA) return;
    if constexpr (S::may_widen)
        if (verdict & TM_WIDENED) return consumer<typename S::widened>(launch, r.base, warp, verdict).make_tiles();
    consumer<S>(launch, r.base, warp, verdict).make_tiles();
}
