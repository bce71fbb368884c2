// The Hopper kernel's main loop for tf32 whose A is MN-major. wgmma reads tf32 from shared memory only K-major, so A
// goes through registers. Where B is the MN-major one, the host turns the product; see runtime/product.c.
//
// A's stage is boxes of 32 k by 32 rows. Two sets of fragments take turns, so that one is loaded while the other is
// read.
#pragma once

#include "cuda/kernels/sm90/stage_reader.cuh"

// A lane needs k = q and q + 4 of two rows. Odd lanes load the latter first, so that no two meet in a bank.
struct transposing_loader {
    bool is_odd = thread_index() % 2;
    uint32_t offset = thread_index() / 64 * 4096 + swizzled(thread_index() % 4 + 4 * is_odd,
                                                            thread_index() / 32 % 2 * 64 + thread_index() % 32 / 4 * 4);

    DEVICE void load(uint32_t stage, int k_step, uint32_t (&fragment)[4]) const {
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const uint32_t mine = (stage + offset) ^ 32 * h, first = load_shared<uint32_t>(mine + 1024 * k_step),
                           second = load_shared<uint32_t>((mine ^ swizzled(4, 0)) + 1024 * k_step);
            fragment[h] = is_odd ? second : first;
            fragment[2 + h] = is_odd ? first : second;
        }
        pin(fragment);
    }
};

template <class S, class Store>
DEVICE void multiply_transposing(stage_reader<S> &reader, acc_array_of<S> &acc, const work<S> &w, Store &out) {
    constexpr int set = S::tile_n > 128 ? 1 : 2; // k-steps
    ring<S> &r = reader.r;
    const transposing_loader loader;
    const releaser producers(reader.launch, r.base);
    uint32_t fragments[2 * set][4], previous = 0;
    int steps = w.steps;
    pin(acc);
#pragma unroll 1
    do {
        barrier_wait(r.full(), r.phase);
#pragma unroll
        for (int first = 0; first < 4; first += set) {
#pragma unroll
            for (int k_step = first; k_step < first + set; k_step++)
                loader.load(r.data(), k_step, fragments[k_step % (2 * set)]);
            wgmma_begin();
#pragma unroll
            for (int k_step = first; k_step < first + set; k_step++)
                wgmma<0>(tf32_input(), acc, fragments[k_step % (2 * set)],
                         descriptor<false>(r.base + S::b_offset, k_step, reader.units_ahead(0)), k_step || previous);
            wgmma_commit();
            wgmma_wait<1>();
            if (first == 0) producers.release(previous, previous);
        }
        previous = r.empty();
        r.advance();
        if (!out.is_empty()) out.send_chunk();
    } while (--steps > 0);
    wgmma_wait<0>();
    producers.release(previous);
    pin(acc);
}
