// f32 without `pack`: one warpgroup splits each stage of f32 into three bf16 planes in shared memory. That slows
// the main loop, and saves writing and reading the planes, which is most of the time when m or n is small.
//
// A plane is laid out as a stage of bf16, so a step of 32 k fills half of it, and the halves are a double buffer.
// written[half] completes when the four splitter warps have filled it; read[half] when every consumer warp has read it.
#pragma once

#include "cuda/kernels/common/split.cuh"
#include "cuda/kernels/sm90/ring.cuh"

template <class S> struct plane_slots {
    uint32_t base, count = 0;

    DEVICE uint32_t half() const { return count % 2; }
    DEVICE uint32_t phase() const { return count / 2 % 2; }
    DEVICE uint32_t plane(int index) const { return base + S::planes_offset + index * S::stage_bytes; }
    DEVICE uint32_t written() const { return base + S::barriers_offset + 16 * S::stages + 8 * half(); }
    DEVICE uint32_t read() const { return written() + 16; }

    DEVICE void init() {
        for (; count < 2; count++) barrier_init(written(), 4), barrier_init(read(), 4 * S::consumers);
    }
};

// Notices any value that bf16x3 does not hold, and a few that it does, in fewer instructions than asking of each.
struct range_watch {
    float large = 0;      // overflows from 2^63 on
    uint32_t small = ~0U; // the least magnitude's bits, doubled, less one; zero wraps to the top

    DEVICE void see(float x) {
        large = fmaf(fabsf(x), 0x1p127F / (bf16x3::too_large / 2), large);
        small = min(small, 2 * __float_as_uint(x) - 1);
    }
    DEVICE bool is_alarmed() const { return !isfinite(large) || small < 2 * __float_as_uint(bf16x3::least) - 1; }
};

// One operand's part of a tile. Whichever way it is stored, a stage is boxes of 32 rows by 32 k, in rows of 128 bytes;
// a thread takes 8 neighbours from each box. Eight lanes take eight rows, and so meet no bank twice.
template <class S, bool IsB> struct tile_splitter {
    static constexpr int boxes = (IsB ? S::tile_n : S::tile_m) / 32, offset = IsB ? S::b_offset : 0;

    const tm_product &p;
    const work<S> &w;
    const bool k_major = (IsB ? p.b : p.a).flags & TM_K_MAJOR;
    const int first_mn = IsB ? w.col : w.row, inside = int(IsB ? p.n : p.m) - first_mn;
    const uint32_t row = threadIdx.x % 128 / 32 * 8 + threadIdx.x % 8, octet = threadIdx.x / 8 % 4;

    DEVICE uint32_t source(uint32_t stage, int box, int value) const {
        return stage + offset + box * 4096 + swizzled(row, 32 * octet + 4 * value);
    }

    DEVICE void flag_out_of_range(uint32_t stage) const {
#pragma unroll 1
        for (int i = 0; i < 8 * boxes; i++) {
            const int mn = i / 8 * 32 + (k_major ? row : 8 * octet + i % 8);
            if (mn < inside && !bf16x3::holds(load_shared<float>(source(stage, i / 8, i % 8))))
                mark_out_of_range(p.meta.flags, word_of(IsB ? p.meta.b : p.meta.a, w.tile.batch, first_mn + mn));
        }
    }

    // Rows past the operand's end were not fetched, and are taken as zeros.
    template <int Count>
    DEVICE void split_boxes(int first, uint32_t stage, const plane_slots<S> &slots, range_watch &watch) const {
        vector<float, 4> values[2 * Count] = {};
#pragma unroll
        for (int i = 0; i < 2 * Count; i++)
            if (Count > 1 || 32 * first + (k_major ? int(row) : 0) < inside)
                values[i] = load_shared<vector<float, 4>>(source(stage, first + i / 2, i % 2 * 4));
#pragma unroll
        for (int box = first; box < first + Count; box++) {
            uint32_t pairs[4][3];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float *two = &values[2 * (box - first) + i / 2].at[i % 2 * 2];
                bf16x3::split_pair(two[0], two[1], pairs[i]);
                watch.see(two[0]), watch.see(two[1]);
            }
            const uint32_t to = k_major
                                    ? box * 4096 + swizzled(row, slots.half() * 64 + 16 * octet)
                                    : box / 2 * 8192 + slots.half() * 4096 + swizzled(row, box % 2 * 64 + 16 * octet);
#pragma unroll
            for (int plane = 0; plane < 3; plane++)
                store_shared(slots.plane(plane) + offset + to,
                             uint4{pairs[0][plane], pairs[1][plane], pairs[2][plane], pairs[3][plane]});
        }
    }

    DEVICE void split(uint32_t stage, const plane_slots<S> &slots) const {
        range_watch watch;
        if (inside >= 32 * boxes) {
            split_boxes<boxes>(0, stage, slots, watch);
        } else {
#pragma unroll 1
            for (int box = 0; 32 * box < inside; box++) split_boxes<1>(box, stage, slots, watch);
        }
        if (watch.is_alarmed()) flag_out_of_range(stage);
    }
};

template <class S> DEVICE void split_stages(const tm_hopper_product &launch, ring<S> r) {
    const tm_product &p = launch.planes.product;
    const cluster c(launch);
    plane_slots<S> slots{r.base};
    for (uint32_t index = first_work_tile(launch); index < p.schedule.work_tiles; index += c.work_stride()) {
        const work<S> w(launch, index);
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, r.advance(), slots.count++) {
            barrier_wait(r.full(), r.phase);
            barrier_wait(slots.read(), slots.phase() ^ 1);
            tile_splitter<S, false>{p, w}.split(r.data(), slots);
            tile_splitter<S, true>{p, w}.split(r.data(), slots);
            publish_shared_writes();
            __syncwarp();
            barrier_arrive_in_cluster(slots.written(), threadIdx.x % 32 == 0);
            releaser(launch, r.base).release(r.empty());
        }
    }
}
