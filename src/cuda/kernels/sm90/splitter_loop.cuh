// The Hopper kernel's main loop for f32 that the kernel splits itself.
//
// Planes that the splitters make, 32 k at a time. The small products go first, and each step is added with
// rounding. That addition undoes the operands' shifts too, as far as an f32 can hold their factor.
#pragma once

#include "cuda/kernels/sm90/splitter.cuh"
#include "cuda/kernels/sm90/stage_reader.cuh"

template <class S> struct splitter_loop : stage_reader<S> {
    using stage_reader<S>::launch, stage_reader<S>::r, stage_reader<S>::warpgroup;
    plane_slots<S> slots{r.base};
    sampled_shifts shifts{launch};

    DEVICE splitter_loop(const stage_reader<S> &reader, uint32_t) : stage_reader<S>(reader) {}

    DEVICE void skip(const work<S> &w) {
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, slots.count++) {
            barrier_wait(slots.written(), slots.phase());
            barrier_arrive_in_cluster(slots.read(), threadIdx.x % 32 == 0);
        }
    }

    template <int Variant, class Store> DEVICE void run(acc_array_of<S> &acc, const work<S> &w, Store &) {
        acc_array_of<S> part;
        const int shift = shifts.of[0] + shifts.of[1], near_shift = min(max(shift, -126), 126);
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
        for (int step = 0; step < w.steps; step++, slots.count++) {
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
            for (int i = 0; i < S::acc_count; i++) acc[i] = fmaf(part[i], tm_power_of_two(-near_shift), acc[i]);
        }
        if (shift == near_shift) return;
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = times(acc[i], tm_power_of_two(near_shift - shift));
    }
};
