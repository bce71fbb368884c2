// The Hopper kernel's main loop for operands that the tensor cores take as they are, and for digits.
//
// One plane of each operand. A stage is released one step late, when its wgmmas are known to be done.
// A small tile's wgmmas take less time than the chores of a step, so the steps without chores have their own loop.
// A last stage that k does not fill is multiplied only as far as it goes.
#pragma once

#include "cuda/kernels/sm90/stage_reader.cuh"

template <class S> struct native_loop : stage_reader<S> {
    using stage_reader<S>::launch, stage_reader<S>::r;

    DEVICE native_loop(const stage_reader<S> &reader, uint32_t) : stage_reader<S>(reader) {}

    template <int Variant, class Store> DEVICE void run(acc_array_of<S> &acc, const work<S> &w, Store &out) {
        int k_steps = w.k_steps;
        const int copied = S::has_cp_async_path || S::fuses
                               ? afresh(uses_cp_async<S>(launch, false) | uses_cp_async<S>(launch, true))
                               : 0;
        const releaser producers(launch, r.base);
        uint32_t previous = 0;
        const auto multiply_stage = [&](bool is_first, bool is_whole) {
            const bool add = S::is_integer || !is_first;
            if (is_whole) {
                wgmma_begin();
                this->template issue<Variant>(acc, 0, 0, add);
                wgmma_commit();
            } else {
                int k_step = 0;
#pragma unroll 1
                do {
                    wgmma_begin();
                    this->template issue<Variant>(acc, 0, 0, k_step, add || k_step);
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
};
