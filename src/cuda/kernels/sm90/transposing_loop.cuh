// The Hopper kernel's main loop for tf32 whose A is MN-major. wgmma reads tf32 from shared memory only K-major, so A
// goes through registers. Where B is the MN-major one, the host turns the product; see runtime/pieces.c.
//
// A's stage is boxes of 32 k by 32 rows. Two sets of fragments take turns, so that one is filled while the other is
// read. A narrow tile's products are too short to hide a load, so it asks for a whole stage at once.
#pragma once

#include "cuda/kernels/sm90/stage_reader.cuh"

// A lane needs k = q and q + 4 of two rows. Odd lanes load the latter first, so that no two meet in a bank.
struct transposing_loader {
    bool is_odd = thread_index() % 2;
    uint32_t offset = thread_index() / 64 * 4096 + swizzled(thread_index() % 4 + 4 * is_odd,
                                                            thread_index() / 32 % 2 * 64 + thread_index() % 32 / 4 * 4);

    DEVICE void load(uint32_t stage, int k_step, uint32_t (&loaded)[4]) const {
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const uint32_t mine = (stage + offset) ^ 32 * h;
            loaded[h] = load_shared<uint32_t>(mine + 1024 * k_step);
            loaded[2 + h] = load_shared<uint32_t>((mine ^ swizzled(4, 0)) + 1024 * k_step);
        }
    }

    DEVICE void put_in_order(uint32_t (&loaded)[4], uint32_t (&fragment)[4]) const {
        pin(loaded);
#pragma unroll
        for (int i = 0; i < 4; i++) fragment[i] = is_odd ? loaded[i ^ 2] : loaded[i];
        pin(fragment);
    }
};

template <class S, class Store>
DEVICE void multiply_transposing(stage_reader<S> &reader, acc_array_of<S> &acc, const work<S> &w, Store &out) {
    constexpr bool is_narrow = S::tile_n <= 128;
    constexpr int set = is_narrow ? 2 : 1; // k-steps
    ring<S> &r = reader.r;
    const transposing_loader loader;
    const releaser producers(reader.launch, r.base);
    uint32_t fragments[2 * set][4], previous = 0;
    int steps = w.steps;
    pin(acc);
#pragma unroll 1
    do {
        barrier_wait(r.full(), r.phase);
        uint32_t loaded[4][4];
#pragma unroll
        for (int k_step = 0; is_narrow && k_step < 4; k_step++) loader.load(r.data(), k_step, loaded[k_step]);
#pragma unroll
        for (int first = 0; first < 4; first += set) {
            if (!is_narrow) loader.load(r.data(), first, loaded[first]);
#pragma unroll
            for (int k_step = first; k_step < first + set; k_step++)
                loader.put_in_order(loaded[k_step], fragments[k_step % (2 * set)]);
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
