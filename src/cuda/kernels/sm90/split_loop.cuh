// The Hopper kernel's main loop for f32 and c64 that `pack` has split into planes.
//
// All planes of a split float at once, each loaded once. Tensor cores truncate as they add, so the leading product
// starts afresh each step and is added with rounding, while the small ones, where truncation is harmless, run on.
// The first step needs no registers for that total, so half of the last tile waits in them, and is stored meanwhile.
#pragma once

#include "cuda/kernels/sm90/stage_reader.cuh"

template <class S> struct split_loop : stage_reader<S> {
    using stage_reader<S>::launch, stage_reader<S>::r;
    uint32_t verdict;

    DEVICE split_loop(const stage_reader<S> &reader, uint32_t verdict_) : stage_reader<S>(reader), verdict(verdict_) {}

    template <int Variant, class Store> DEVICE void run(acc_array_of<S> &acc, const work<S> &w, Store &out) {
        acc_array_of<S> leading, small;
        uint32_t previous = 0;
        const auto release_previous = [&] {
#pragma unroll
            for (int plane = 0; plane < S::planes; plane++) releaser(launch, r.base).release(previous + 8 * plane);
        };
        const auto start_step = [&](bool is_first) {
            barrier_wait(r.full(), r.phase);
            pin(leading);
            wgmma_begin();
            this->template issue<Variant>(leading, 0, 0, false);
            wgmma_commit();
            if (!is_first) {
                wgmma_wait<1>();
                release_previous();
            }
            previous = r.empty();
            barrier_wait(r.full(1), r.phase);
            if constexpr (S::planes == 3) barrier_wait(r.full(2), r.phase);
            wgmma_begin();
            if constexpr (S::planes == 3) {
                this->template issue<Variant>(small, 1, 1, !is_first);
                this->template issue<Variant>(small, 2, 0, true);
                this->template issue<Variant>(small, 0, 2, true);
            }
            this->template issue<Variant>(small, 0, 1, S::planes == 3 || !is_first);
            this->template issue<Variant>(small, 1, 0, true);
            wgmma_commit();
            r.advance(S::planes);
        };
        pin(small);
        start_step(true);
        out.flush_by_tma();
        wgmma_wait<1>();
        pin(leading);
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = leading[i] + 0.0F;
#pragma unroll 1
        for (int step = 1; step < w.steps; step++) {
            start_step(false);
            wgmma_wait<1>();
            pin(leading);
#pragma unroll
            for (int i = 0; i < S::acc_count; i++) acc[i] += leading[i];
        }
        const fragment_place at = {int(w.tile.batch), w.row + int(thread_index() / 32) * 16, w.col};
        const fragment_shifts<S::planes, S::acc_count> shifts(launch.planes, at, verdict);
        wgmma_wait<0>();
        release_previous();
        pin(small);
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = fmaf(small[i], small_weight<S::planes>, acc[i]);
        shifts.undo(acc);
    }
};
