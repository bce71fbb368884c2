// The Hopper kernel's main loop for f32 that the kernel splits itself, 32 k at a time: A here, in registers, and B by
// the splitters.
//
// The small products go first, and each step is added with rounding. That addition undoes the operands' shifts too, as
// far as an f32 can hold their factor. With few columns the consumers' own instructions set the pace, so the narrowest
// tile multiplies only the columns that there are, and loads the next step while it waits.
#pragma once

#include "cuda/kernels/sm90/splitter.cuh"
#include "cuda/kernels/sm90/stage_reader.cuh"

// A lane's part of A in one step. In each of two k-steps it has four pairs: rows 0 and 8 at k = 0, then at k = 8.
template <class S> struct lane_of_a {
    const tm_product &p;
    const work<S> &w;
    const held_range range;
    const uint32_t thread = thread_index(), row = thread / 32 * 16 + thread % 32 / 4;
    const int k_major = afresh(p.a.flags & TM_K_MAJOR);
    const uint32_t offset = k_major ? swizzled(row, thread % 4 * 8 + row % 2 * 64)
                                    : row / 32 * 4096 + swizzled(thread % 4 * 2, row % 32 * 4);

    // Rows past the end were not fetched.
    DEVICE bool is_inside(int h) const { return w.row + int(row) + 8 * h < w.end_row; }

    // Odd rows of a K-major A load the second k-step first, so that no two lanes meet in a bank.
    DEVICE void load(uint32_t stage, float (&values)[2][8]) const {
        const uint32_t mine = stage + offset;
        if (k_major) {
#pragma unroll
            for (int pair = 0; pair < 4; pair++) {
                const float2 first = load_shared<float2>((mine ^ pair / 2 * 32) + pair % 2 * 1024),
                             second = load_shared<float2>((mine ^ 64 ^ pair / 2 * 32) + pair % 2 * 1024);
                values[0][2 * pair] = row % 2 ? second.x : first.x,
                              values[0][2 * pair + 1] = row % 2 ? second.y : first.y;
                values[1][2 * pair] = row % 2 ? first.x : second.x,
                              values[1][2 * pair + 1] = row % 2 ? first.y : second.y;
            }
        } else {
#pragma unroll
            for (int i = 0; i < 16; i++)
                values[i / 8][i % 8] =
                    load_shared<float>((mine ^ i / 2 % 2 * 32 ^ i % 2 * swizzled(1, 0)) + i / 4 * 1024);
        }
    }

    // For a lane that met an infinity, or a value whose row may need fixing up.
    DEVICE void split_carefully(const float (&values)[2][8], uint32_t (&planes)[2][3][4]) const {
        bool holds[2] = {true, true};
#pragma unroll
        for (int k_step = 0; k_step < 2; k_step++) {
            float scaled[8];
            uint4 split[3];
#pragma unroll
            for (int i = 0; i < 8; i++) {
                holds[i / 2 % 2] &= range.holds(values[k_step][i]);
                scaled[i] = times(values[k_step][i], range.factor);
            }
            split_eight<bf16x3>(scaled, split);
            memcpy(planes[k_step], split, sizeof split);
        }
#pragma unroll 1
        for (int h = 0; h < 2; h++)
            if (!(h ? holds[1] : holds[0]) && is_inside(h))
                mark_too_wide(p.meta, false, w.tile.batch, w.row + row + 8 * h);
    }

    DEVICE void split(const float (&values)[2][8], uint32_t (&planes)[2][3][4]) const {
        const float factors[] = {is_inside(0) ? range.factor : 0, is_inside(1) ? range.factor : 0};
        float largest = 0;
#pragma unroll
        for (int pair = 0; pair < 8; pair++) {
            const float *two = &values[pair / 4][pair % 4 * 2];
            const float x = times(two[0], factors[pair % 2]), y = times(two[1], factors[pair % 2]);
            uint32_t pairs[3];
            bf16x3::split_pair(x, y, pairs);
            largest = fmaxf(largest, fmaxf(fabsf(x), fabsf(y)));
#pragma unroll
            for (int plane = 0; plane < 3; plane++) planes[pair / 4][plane][pair % 4] = pairs[plane];
        }
        if (__builtin_expect(!(largest < range.too_large) || range.least != 0, false)) {
            bool has_small = false;
#pragma unroll
            for (int i = 0; i < 16; i++) has_small |= range.is_too_small(values[i / 8][i % 8]);
            if (!(largest < range.too_large) || has_small) split_carefully(values, planes);
        }
        __syncwarp();
    }
};

template <class S> struct splitter_loop : stage_reader<S> {
    using stage_reader<S>::launch, stage_reader<S>::r;
    plane_slots<S> slots{r.base};
    sampled_shifts shifts{launch};

    DEVICE splitter_loop(const stage_reader<S> &reader, uint32_t) : stage_reader<S>(reader) {}

    DEVICE void skip(const work<S> &w) {
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, slots.count++, r.advance()) {
            barrier_wait(slots.written(), slots.phase());
            releaser(launch, r.base).release(r.empty());
            barrier_arrive_in_cluster(slots.read(), threadIdx.x % 32 == 0);
        }
    }

    // A product that the host has turned takes its planes in the mirrored order, and so has the same bits.
    template <bool IsMirrored, bool MnMajor, int Cols, class Meanwhile>
    DEVICE void add_step(acc_array_of<S> &acc, uint32_t (&a)[2][3][4], float factor, Meanwhile meanwhile) const {
        float part[Cols / 2];
        constexpr int order[6][2] = {{1, 1}, {2, 0}, {0, 2}, {0, 1}, {1, 0}, {0, 0}};
        wgmma_begin();
#pragma unroll
        for (int i = 0; i < 12; i++)
            wgmma<2 * MnMajor>(bf16_input(), part, a[i % 2][order[i / 2][IsMirrored]],
                               descriptor<MnMajor>(slots.plane(order[i / 2][!IsMirrored]), 2 * slots.half() + i % 2),
                               i);
        wgmma_commit();
        meanwhile();
        wgmma_wait<0>();
        pin(part);
        barrier_arrive_in_cluster(slots.read(), threadIdx.x % 32 == 0);
#pragma unroll
        for (int i = 0; i < Cols / 2; i++) acc[i] = fmaf(part[i], factor, acc[i]);
    }

    template <bool IsMirrored, bool MnMajor> DEVICE void run(acc_array_of<S> &acc, const work<S> &w, float factor) {
        const tm_product &p = launch.planes.product;
        const lane_of_a<S> mine{p, w, {shifts, 0, p.meta.rules.top}};
        const releaser producers(launch, r.base);
        const int cols = S::tile_n == 64 ? __shfl_sync(~0U, int(p.n), 0) : S::tile_n;
        constexpr bool loads_ahead = S::tile_n == 64;
        float values[2][8];
        const auto load = [&] {
            barrier_wait(r.full(), r.phase);
            mine.load(r.data(), values);
        };
        if (loads_ahead) load();
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, slots.count++) {
            uint32_t planes[2][3][4];
            if (!loads_ahead) load();
            mine.split(values, planes);
            producers.release(r.empty());
            r.advance();
            const auto load_next = [&] {
                if (loads_ahead && step + 1 < w.steps) load();
            };
#pragma unroll
            for (int i = 0; i < 6; i++) pin(planes[i / 3][i % 3]);
            barrier_wait(slots.written(), slots.phase());
            if (cols <= 16) { // each column has the same bits in any width
                add_step<IsMirrored, MnMajor, 16>(acc, planes, factor, load_next);
            } else if (cols <= 32) {
                add_step<IsMirrored, MnMajor, 32>(acc, planes, factor, load_next);
            } else {
                add_step<IsMirrored, MnMajor, S::tile_n>(acc, planes, factor, load_next);
            }
        }
    }

    DEVICE void multiply(acc_array_of<S> &acc, const work<S> &w) {
        const int shift = shifts.of[0] + shifts.of[1], near_shift = min(max(shift, -126), 126);
        const float factor = tm_power_of_two(-near_shift);
        const bool k_major = launch.planes.product.b.flags & TM_K_MAJOR;
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
        if (!S::is_grouped && launch.planes.is_turned) {
            k_major ? run<true, false>(acc, w, factor) : run<true, true>(acc, w, factor);
        } else {
            k_major ? run<false, false>(acc, w, factor) : run<false, true>(acc, w, factor);
        }
        if (shift == near_shift) return;
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = times(acc[i], tm_power_of_two(near_shift - shift));
    }
};
