// What the Hopper kernel's main loops share: a consumer's place in the ring, and how wgmma reads a stage there.
#pragma once

#include "cuda/kernels/sm90/tile_scheduler.cuh"
#include "wgmma.cuh"

// Groups of 8 rows lie 1024 bytes apart. An MN-major operand comes in boxes of 64 rows by 64 k.
// A descriptor counts in units of 16 bytes; what changes from step to step is cheapest to add in those.
template <bool MnMajor> DEVICE uint64_t descriptor(uint32_t address, int k_step, uint32_t further_units = 0) {
    const uint32_t low = ((address >> 4 & 0x3FFF) | (MnMajor ? 8192 >> 4 : 1) << 16) + further_units;
    return uint64_t(1024 >> 4 | 1 << 30) << 32 | (low + k_step * (MnMajor ? 2048 >> 4 : 32 >> 4));
}

template <class S> using acc_array_of = typename S::acc_type[S::acc_count];

template <class S> struct stage_reader {
    using acc_array = acc_array_of<S>;

    const tm_hopper_product &launch;
    ring<S> r;
    uint32_t warpgroup;

    DEVICE uint32_t units_ahead(int stages) const { return (r.stage + stages) * (S::stage_bytes / 16); }

    // Whether a group ends before this consumer's rows. It then leaves the tensor cores to the other one.
    DEVICE bool is_idle(const work<S> &w) const { return S::is_grouped && w.row + 64 * int(warpgroup) >= w.end_row; }

    DEVICE void skip(const work<S> &w) {
        for (pass_list<S::is_integer> pass(launch.planes, w.tile.group); pass.next();)
#pragma unroll 1
            for (int stage = 0; stage < w.steps * S::planes; stage++, r.advance()) {
                barrier_wait(r.full(), r.phase);
                releaser(launch, r.base).release(r.empty());
            }
    }

    // Starts accumulators (+)= A B, for one k-step, a quarter, of the stages so far ahead in the ring.
    template <int Variant> DEVICE void issue(acc_array &acc, int a_ahead, int b_ahead, int k_step, bool add) const {
        constexpr bool a_mn_major = S::reads_mn_major && Variant & 1, b_mn_major = S::reads_mn_major && Variant & 2;
        const uint64_t a = descriptor<a_mn_major>(r.base + warpgroup * 8192, k_step, units_ahead(a_ahead));
        const uint64_t b = descriptor<b_mn_major>(r.base + S::b_offset, k_step, units_ahead(b_ahead));
        wgmma<Variant>(typename S::input(), acc, a, b, add);
    }

    template <int Variant> DEVICE void issue(acc_array &acc, int a_ahead, int b_ahead, bool add) const {
#pragma unroll
        for (int k_step = 0; k_step < 4; k_step++) issue<Variant>(acc, a_ahead, b_ahead, k_step, add || k_step);
    }
};
