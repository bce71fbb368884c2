// The Hopper kernel's consumers: warpgroups that multiply 64 rows of a tile each, and run its epilogue.
#pragma once

#include "cuda/kernels/sm90/bias_row.cuh"
#include "cuda/kernels/sm90/cluster_reduce.cuh"
#include "cuda/kernels/sm90/last_tile.cuh"
#include "cuda/kernels/sm90/native_loop.cuh"
#include "cuda/kernels/sm90/split_loop.cuh"
#include "cuda/kernels/sm90/splitter_loop.cuh"
#include "cuda/kernels/sm90/transposing_loop.cuh"

template <class S>
using main_loop = std::conditional_t<S::method == TM_METHOD_NATIVE, native_loop<S>,
                                     std::conditional_t<S::splits_itself, splitter_loop<S>, split_loop<S>>>;

template <class S> struct consumer {
    static constexpr bool is_native = S::method == TM_METHOD_NATIVE, has_planes = S::planes > 1;

    const tm_hopper_product &launch;
    uint32_t warp;
    main_loop<S> loop;
    deferred_store<typename S::narrow, S::acc_count, S::is_grouped, S::transposes_d> out;

    DEVICE consumer(const tm_hopper_product &launch_, uint32_t base, uint32_t warp_, uint32_t verdict)
        : launch(launch_), warp(warp_), loop({launch_, {base}, warp_ / 4}, verdict),
          out(launch_, base + S::buffers_offset + warp_ * 2 * chunk_bytes) {}

    DEVICE const tm_product &product() const { return launch.planes.product; }

    DEVICE void run_pass(acc_array_of<S> &acc, const work<S> &w) {
        if constexpr (S::splits_itself) {
            loop.multiply(acc, w);
        } else if constexpr (S::transposes_a) {
            product().a.flags &TM_K_MAJOR ? loop.template run<0>(acc, w, out) : multiply_transposing(loop, acc, w, out);
        } else if constexpr (S::is_integer || S::reads_mn_major) {
            run_variant<S>(product(), loop, acc, w, out);
        } else {
            loop.template run<0>(acc, w, out);
        }
    }

    DEVICE void multiply(acc_array_of<S> &acc, const work<S> &w) {
        if constexpr (S::is_integer) {
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
            for (pass_list<true> pass(launch.planes, w.tile.group); pass.next();) {
                if (pass.shift) {
#pragma unroll
                    for (int i = 0; i < S::acc_count; i++) acc[i] <<= pass.shift;
                }
                run_pass(acc, w);
            }
        } else {
            run_pass(acc, w);
        }
    }

    // Returns whether the block may have another tile.
    DEVICE bool make_tile(const tile_scheduler<S> &tiles) {
        const work<S> w = tiles.current();
        const tm_product &p = product();
        if (loop.is_idle(w)) {
            has_planes ? out.flush_by_tma() : out.flush();
            loop.skip(w);
            return true;
        }
        bias_row<S> bias;
        if (has_bias_row(p)) bias.request(launch, w);
        acc_array_of<S> acc;
        multiply(acc, w);

        fragment_place at = {int(w.tile.batch), w.row + int(warp) * 16, w.col};
        const uint32_t shared_bias = loop.r.base + S::bias_offset + loop.warpgroup * S::bias_bytes;
        if constexpr (is_native) {
            if (ends_quickly<S>(tiles, out))
                finish_last_tile<S>(launch, acc, bias, shared_bias, {int(w.tile.out_batch), at.row, at.col},
                                    [&](auto &results, fragment_place to) { out.store_last(results, to); });
            out.flush();
        }
        if (S::reduces_in_cluster && p.schedule.reduces_in_cluster) {
            cluster_reduce<S::tile_m>(acc, p, {at.batch, w.row, w.col}, loop.r.base);
            return false;
        }
        if (has_bias_row(p)) bias.share(p, shared_bias, loop.warpgroup);
        apply_epilogue(p.out, acc, consumer_places<S>{{p, at}, shared_bias});
        at.batch = w.tile.out_batch;
        with_any_gate<S>(launch, acc, at, [&](auto &results, fragment_place to) { out.put(results, to, w.end_row); });
        if constexpr (has_planes) out.flush_unless_by_tma();
        if constexpr (S::splits_itself) out.flush(); // it has no registers to spare
        return true;
    }

    DEVICE void make_tiles() {
        tile_scheduler<S> tiles{launch};
        do {
            if (!make_tile(tiles)) return;
        } while (tiles.next());
        if constexpr (is_native) out.flush();
        if constexpr (has_planes) out.flush_by_tma();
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
