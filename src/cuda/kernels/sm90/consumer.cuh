// The Hopper kernel's consumers: warpgroups that multiply 64 rows of a tile each, and run its epilogue.
#pragma once

#include "cuda/kernels/sm90/cluster_reduce.cuh"
#include "cuda/kernels/sm90/splitter.cuh"
#include "wgmma.cuh"

// Groups of 8 rows lie 1024 bytes apart. An MN-major operand comes in boxes of 64 rows by 64 k.
// A descriptor counts in units of 16 bytes; what changes from step to step is cheapest to add in those.
template <bool MnMajor> DEVICE uint64_t descriptor(uint32_t address, int k_step, uint32_t further_units = 0) {
    const uint32_t low = ((address >> 4 & 0x3FFF) | (MnMajor ? 8192 >> 4 : 1) << 16) + further_units;
    return uint64_t(1024 >> 4 | 1 << 30) << 32 | (low + k_step * (MnMajor ? 2048 >> 4 : 32 >> 4));
}

template <class S> struct consumer {
    using acc_array = typename S::acc_type[S::acc_count];
    // Split floats have no registers to spare for deferred stores.
    static constexpr bool defers_stores = S::planes == 1 && !S::splits_itself;
    static constexpr int bias_columns = (S::tile_n + 127) / 128; // of each thread

    const tm_hopper_product &launch;
    ring<S> r;
    plane_slots<S> slots{r.base};
    uint32_t warp, warpgroup;
    deferred_store<typename S::narrow, S::acc_count> out;

    DEVICE consumer(const tm_hopper_product &launch_, ring<S> r_, uint32_t warp_)
        : launch(launch_), r(r_), warp(warp_), warpgroup(warp_ / 4),
          out(launch_, r_.base + S::buffers_offset + warp_ * 2 * chunk_bytes) {}

    DEVICE const tm_product &product() const { return launch.planes.product; }

    DEVICE uint32_t units_ahead(int stages) const { return (r.stage + stages) * (S::stage_bytes / 16); }

    // Starts accumulators (+)= A B, for one k-step, a quarter, of the stages so far ahead in the ring.
    template <int Variant> DEVICE void issue(acc_array &acc, int a_ahead, int b_ahead, int k_step, bool add) const {
        constexpr bool a_mn_major = !S::is_integer && Variant & 1, b_mn_major = !S::is_integer && Variant & 2;
        const uint64_t a = descriptor<a_mn_major>(r.base + warpgroup * 8192, k_step, units_ahead(a_ahead));
        const uint64_t b = descriptor<b_mn_major>(r.base + S::b_offset, k_step, units_ahead(b_ahead));
        wgmma<Variant>(typename S::input(), acc, a, b, add);
    }

    template <int Variant> DEVICE void issue(acc_array &acc, int a_ahead, int b_ahead, bool add) const {
#pragma unroll
        for (int k_step = 0; k_step < 4; k_step++) issue<Variant>(acc, a_ahead, b_ahead, k_step, add || k_step);
    }

    // One plane of each operand. A stage is released one step late, when its wgmmas are known to be done.
    // A small tile's wgmmas take less time than the chores of a step, so the steps without chores have their own loop.
    // A last stage that k does not fill is multiplied only as far as it goes.
    template <int Variant> DEVICE void run_plain(acc_array &acc, int k_steps) {
        const int copied =
            S::has_cp_async_path ? afresh(uses_cp_async<S>(product().a) | uses_cp_async<S>(product().b)) : 0;
        const releaser producers(launch, r.base);
        uint32_t previous = 0;
        const auto multiply_stage = [&](bool is_first, bool is_whole) {
            const bool add = S::is_integer || !is_first;
            if (is_whole) {
                wgmma_begin();
                issue<Variant>(acc, 0, 0, add);
                wgmma_commit();
            } else {
                int k_step = 0;
#pragma unroll 1
                do {
                    wgmma_begin();
                    issue<Variant>(acc, 0, 0, k_step, add || k_step);
                    wgmma_commit();
                } while (++k_step < k_steps);
            }
            const uint32_t done = previous;
            previous = r.empty();
            r.advance();
            k_steps -= 4;
            wgmma_wait<1>();
            producers.release(done, !is_first);
        };
        pin(acc);
#pragma unroll 1
        do { // a loop that could be skipped would make ptxas copy the accumulators, and then serialise the wgmmas
            barrier_wait(r.full(), r.phase);
            if (copied) publish_shared_writes(); // the producers' own
            multiply_stage(!previous, k_steps >= 4);
            if (!out.is_empty()) out.send_chunk();
            if (copied || !out.is_empty()) continue;
#pragma unroll 1
            while (k_steps >= 4) {
                barrier_wait(r.full(), r.phase);
                multiply_stage(false, true);
            }
        } while (k_steps > 0);
        wgmma_wait<0>();
        producers.release(previous);
        pin(acc);
    }

    // All planes of a split float at once, each loaded once. Tensor cores truncate as they add, so the leading product
    // starts afresh each step and is added with rounding, while the small ones, where truncation is harmless, run on.
    template <int Variant> DEVICE void run_split(acc_array &acc, int steps) {
        acc_array leading, small;
        uint32_t previous = 0;
        const auto release_previous = [&] {
#pragma unroll
            for (int plane = 0; plane < S::planes; plane++) releaser(launch, r.base).release(previous + 8 * plane);
        };
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = small[i] = 0;
        pin(small);
        int step = 0;
#pragma unroll 1
        do {
            barrier_wait(r.full(), r.phase);
            pin(leading);
            wgmma_begin();
            issue<Variant>(leading, 0, 0, false);
            wgmma_commit();
            wgmma_wait<1>();
            if (step) release_previous();
            previous = r.empty();
            barrier_wait(r.full(1), r.phase);
            if constexpr (S::planes == 3) barrier_wait(r.full(2), r.phase);
            wgmma_begin();
            if constexpr (S::planes == 3) {
                issue<Variant>(small, 1, 1, true);
                issue<Variant>(small, 2, 0, true);
                issue<Variant>(small, 0, 2, true);
            }
            issue<Variant>(small, 0, 1, true);
            issue<Variant>(small, 1, 0, true);
            wgmma_commit();
            wgmma_wait<1>();
            pin(leading);
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) acc[i] += leading[i];
            r.advance(S::planes);
        } while (++step < steps);
        wgmma_wait<0>();
        release_previous();
        pin(small);
#pragma unroll
        for (int i = 0; i < S::acc_count; i++)
            acc[i] = fmaf(small[i], S::planes == 2 ? 1 / low_plane_scale : 1, acc[i]);
    }

    // Planes that the splitters make, 32 k at a time. The small products go first, and each step is added with
    // rounding.
    template <int Variant> DEVICE void run_behind_splitters(acc_array &acc, int steps) {
        acc_array part;
        const auto multiply_planes = [&](int a_plane, int b_plane, bool add) {
            const uint32_t a = slots.plane(a_plane) + warpgroup * 8192, b = slots.plane(b_plane) + S::b_offset;
#pragma unroll
            for (int i = 0; i < 2; i++)
                wgmma<Variant>(bf16_input(), part, descriptor<Variant & 1>(a, 2 * slots.half() + i),
                               descriptor<Variant / 2>(b, 2 * slots.half() + i), add || i);
        };
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
#pragma unroll 1
        for (int step = 0; step < steps; step++, slots.count++) {
            barrier_wait(slots.written(), slots.phase());
            pin(part);
            wgmma_begin();
            multiply_planes(1, 1, false);
            multiply_planes(2, 0, true);
            multiply_planes(0, 2, true);
            multiply_planes(0, 1, true);
            multiply_planes(1, 0, true);
            multiply_planes(0, 0, true);
            wgmma_commit();
            wgmma_wait<0>();
            barrier_arrive_in_cluster(slots.read(), threadIdx.x % 32 == 0);
            pin(part);
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) acc[i] += part[i];
        }
    }

    template <int Variant> DEVICE void run_variant(acc_array &acc, const work<S> &w) {
        if constexpr (S::splits_itself) {
            run_behind_splitters<Variant>(acc, w.steps);
        } else if constexpr (S::planes == 1) {
            run_plain<Variant>(acc, w.k_steps);
        } else {
            run_split<Variant>(acc, w.steps);
        }
    }

    // Layouts and signs are part of the instruction, so each has its own copy of the loop.
    DEVICE void run(acc_array &acc, const work<S> &w) {
        const auto is_other = [](const tm_operand &x) {
            return S::is_integer ? x.type == TILEMM_U8 : !(x.flags & TM_K_MAJOR);
        };
        if constexpr (std::is_same_v<typename S::input, tf32_input>) {
            run_variant<0>(acc, w);
        } else if (is_other(product().a)) {
            is_other(product().b) ? run_variant<3>(acc, w) : run_variant<1>(acc, w);
        } else {
            is_other(product().b) ? run_variant<2>(acc, w) : run_variant<0>(acc, w);
        }
    }

    // A bias that is the same in every row is requested before the main loop, and shared after it.
    DEVICE bool has_bias_row() const { return product().out.bias.type && product().out.bias.row_stride == 0; }
    DEVICE bool bias_is_narrow() const {
        return sizeof(typename S::narrow) == 2 && product().out.bias.type != TILEMM_F32;
    }

    DEVICE void request_bias(uint32_t (&bits)[bias_columns], const work<S> &w) const {
        const tm_view &bias = product().out.bias;
#pragma unroll
        for (int i = 0; i < bias_columns; i++) {
            const int64_t index =
                index_of(bias, w.tile.batch, 0, min(w.col + int(thread_index() % 128) + 128 * i, int(product().n) - 1));
            bits[i] = bias_is_narrow() ? ((const uint16_t *)bias.data)[index] : ((const uint32_t *)bias.data)[index];
        }
    }

    DEVICE void add_bias(acc_array &acc, const uint32_t (&bits)[bias_columns]) const {
        using sum = typename S::acc_type;
        const uint32_t row = r.base + S::bias_offset + warpgroup * S::bias_bytes;
        sync_warpgroup(warpgroup);
#pragma unroll
        for (int i = 0; i < bias_columns; i++)
            store_shared(row + 4 * (thread_index() % 128 + 128 * i),
                         bias_is_narrow() ? sum(from_bits<typename S::narrow>(bits[i])) : from_bits<sum>(bits[i]));
        sync_warpgroup(warpgroup);
        const sum alpha = as_accumulator<sum>(product().out.alpha);
#pragma unroll
        for (int i = 0; i < S::acc_count; i += 4) {
            const auto pair = load_shared<vector<sum, 2>>(row + 8 * (thread_index() % 4 + i));
#pragma unroll
            for (int e = 0; e < 4; e++) acc[i + e] = with_bias(alpha, acc[i + e], pair.at[e % 2]);
        }
    }

    // Returns whether the block may have another tile.
    DEVICE bool multiply_tile(const work<S> &w) {
        uint32_t bias[bias_columns] = {};
        if (has_bias_row()) request_bias(bias, w);
        acc_array acc;
        if constexpr (S::is_integer) {
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
            for (pass_list<true> pass(launch.planes, w.tile.group); pass.next();) {
                if (pass.shift) {
#pragma unroll
                    for (int i = 0; i < S::acc_count; i++) acc[i] <<= pass.shift;
                }
                run(acc, w);
            }
        } else {
            run(acc, w);
        }
        if constexpr (defers_stores) out.flush();

        fragment_place at = {int(w.tile.batch), w.row + int(warp) * 16, w.col};
        if constexpr (S::planes == 2) unscale_fragment(acc, launch.planes, at);
        if (TM_HOPPER_CLUSTER_REDUCES(S::tile_n) && product().schedule.reduces_in_cluster) {
            cluster_reduce<S::tile_m>(acc, product(), {at.batch, w.row, w.col}, r.base);
            return false;
        }
        if (has_bias_row()) add_bias(acc, bias);
        fragment_epilogue<typename S::narrow>(acc, product(), at, has_bias_row());
        at.batch = w.tile.out_batch;
        out.put(acc, at);
        if (!defers_stores) out.flush();
        return true;
    }

    DEVICE void consume() {
        const cluster c(launch);
        for (uint32_t index = first_work_tile(launch); index < product().schedule.work_tiles; index += c.work_stride())
            if (!multiply_tile(work<S>(launch, index))) return;
        if constexpr (defers_stores) out.flush();
        out.close();
    }
};
