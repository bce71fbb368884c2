// f32 without `pack`: one warpgroup splits each stage of B into three bf16 planes in shared memory, and the consumers
// split A in their registers. That saves writing and reading the planes, which is most of the time when m or n is
// small.
//
// A plane is laid out as a stage of bf16, so a step of 32 k fills half of it, and the halves are a double buffer.
// written[half] completes when the four splitter warps have filled it; read[half] when every consumer warp has read it.
#pragma once

#include "cuda/kernels/common/split.cuh"
#include "cuda/kernels/sm90/tile_scheduler.cuh"

template <class S> struct plane_slots {
    uint32_t base, count = 0;

    DEVICE uint32_t half() const { return count % 2; }
    DEVICE uint32_t phase() const { return count / 2 % 2; }
    DEVICE uint32_t plane(int index) const { return base + S::planes_offset + index * S::plane_bytes; }
    DEVICE uint32_t written() const { return base + S::barriers_offset + 16 * S::stages + 8 * half(); }
    DEVICE uint32_t read() const { return written() + 16; }

    DEVICE void init() {
        for (; count < 2; count++) barrier_init(written(), 4), barrier_init(read(), 4 * S::consumers);
    }
};

// The rows' ranges are not known here, so each operand has one shift (abi/range.h). It is the usual one unless a sample
// of either is large. Every warp that needs the shifts works them out for itself, while the first stage is on its way.
struct sampled_shifts {
    int of[2];

    // Otherwise the samples would queue for memory behind the first stages. It may precede pdl_wait.
    DEVICE static void prefetch(const tm_sample &sample) {
        if (sample.first) prefetch_l2(sample.first + threadIdx.x % 32 * sample.step);
    }

    DEVICE explicit sampled_shifts(const tm_hopper_product &launch) {
        constexpr int usual_headroom = 4, headroom = 16; // for the values that the sample missed
        int room[2];
#pragma unroll
        for (int side = 0; side < 2; side++) {
            const tm_sample &sample = launch.samples[side];
            const float size = sample.first ? fabsf(sample.first[threadIdx.x % 32 * sample.step]) : 0;
            room[side] = launch.planes.product.meta.rules.top -
                         tm_exponent_above(__reduce_max_sync(~0U, size < INFINITY ? __float_as_uint(size) : 0));
        }
#pragma unroll
        for (int side = 0; side < 2; side++) {
            const int most = room[side] - headroom, to_offset_other = headroom - room[!side];
            of[side] =
                room[side] < TM_USUAL_SHIFT + usual_headroom ? most : max(TM_USUAL_SHIFT, min(to_offset_other, most));
        }
    }
};

// An operand's factor, and the magnitudes that the planes hold after it.
struct held_range {
    float factor, least, too_large;

    DEVICE held_range(const sampled_shifts &shifts, int side, int top)
        : factor(tm_power_of_two(shifts.of[side])), least(shifts.of[0] + shifts.of[1] < 0    ? 0x1p-62F
                                                          : shifts.of[side] < TM_USUAL_SHIFT ? 0x1p-110F
                                                                                             : 0),
          too_large(tm_power_of_two(top)) {}

    DEVICE bool is_too_small(float x) const { return fabsf(x * factor) < least && x != 0; }
    DEVICE bool holds(float x) const { return !isfinite(x) || (fabsf(x * factor) < too_large && !is_too_small(x)); }
};

DEVICE void mark_too_wide(const tm_meta &meta, bool is_b, int batch, int mn) {
    uint32_t *kinds = &range_of(is_b ? meta.b : meta.a, batch, mn).kinds;
    if (*kinds || atomicOr(kinds, TM_TOO_WIDE_FOR_BF16)) return;
    constexpr int bit = TM_TOO_WIDE_FOR_BF16 / 2;
    atomicAdd((unsigned long long *)&meta.summary->counts.of[is_b][bit], 1);
    meta.summary->verdict = TM_TOO_WIDE_FOR_BF16;
}

// B's part of a tile. Whichever way it is stored, a stage is boxes of 32 rows by 32 k, in rows of 128 bytes;
// a thread takes 8 neighbours from each box. Eight lanes take eight rows, and so meet no bank twice.
template <class S> struct tile_splitter {
    static constexpr int boxes = S::tile_n / 32;

    const tm_product &p;
    const work<S> &w;
    const held_range &range;
    const bool k_major = p.b.flags & TM_K_MAJOR;
    const int first_mn = w.col, inside = int(p.n) - first_mn;
    const uint32_t row = threadIdx.x % 128 / 32 * 8 + threadIdx.x % 8, octet = threadIdx.x / 8 % 4;

    DEVICE uint32_t source(uint32_t stage, int box, int value) const {
        return stage + S::b_offset + box * 4096 + swizzled(row, 32 * octet + 4 * value);
    }

    // Rows past the operand's end were not fetched, and are taken as zeros.
    DEVICE bool was_fetched(int box) const { return 32 * box + (k_major ? int(row) : 0) < inside; }

    DEVICE void store(const plane_slots<S> &slots, int box, int plane, uint4 values) const {
        const uint32_t to = k_major ? box * 4096 + swizzled(row, slots.half() * 64 + 16 * octet)
                                    : box / 2 * 8192 + slots.half() * 4096 + swizzled(row, box % 2 * 64 + 16 * octet);
        store_shared(slots.plane(plane) + to, values);
    }

    // The quick way. Returns whether all values were ordinary, or NaN.
    template <int Count, bool WatchesSmall>
    DEVICE bool split_boxes(int first, uint32_t stage, const plane_slots<S> &slots) const {
        vector<float, 4> values[2 * Count] = {};
        float largest = 0;
        bool has_small = false;
#pragma unroll
        for (int i = 0; i < 2 * Count; i++)
            if (Count > 1 || was_fetched(first))
                values[i] = load_shared<vector<float, 4>>(source(stage, first + i / 2, i % 2 * 4));
#pragma unroll
        for (int box = first; box < first + Count; box++) {
            uint32_t pairs[4][3];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float *two = &values[2 * (box - first) + i / 2].at[i % 2 * 2];
                const float x = times(two[0], range.factor), y = times(two[1], range.factor);
                bf16x3::split_pair(x, y, pairs[i]);
                largest = fmaxf(largest, fmaxf(fabsf(x), fabsf(y)));
                if (WatchesSmall) has_small |= range.is_too_small(two[0]) | range.is_too_small(two[1]);
            }
#pragma unroll
            for (int plane = 0; plane < 3; plane++)
                store(slots, box, plane, {pairs[0][plane], pairs[1][plane], pairs[2][plane], pairs[3][plane]});
        }
        return largest < range.too_large && !has_small;
    }

    // Once more, for a thread that met an infinity, or a value whose row must be fixed up.
    DEVICE void split_carefully(uint32_t stage, const plane_slots<S> &slots) const {
#pragma unroll 1
        for (int box = 0; box < boxes && was_fetched(box); box++) {
            float values[8];
            uint32_t unheld = 0;
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const float x = load_shared<float>(source(stage, box, i));
                unheld |= !range.holds(x) << i;
                values[i] = times(x, range.factor);
            }
            uint4 planes[3];
            split_eight<bf16x3>(values, planes);
#pragma unroll
            for (int plane = 0; plane < 3; plane++) store(slots, box, plane, planes[plane]);
#pragma unroll 1
            for (unheld = k_major ? unheld != 0 : unheld; unheld; unheld &= unheld - 1) {
                const int mn = 32 * box + (k_major ? row : 8 * octet + __ffs(unheld) - 1);
                if (mn < inside) mark_too_wide(p.meta, true, w.tile.batch, first_mn + mn);
            }
        }
    }

    DEVICE bool split_quickly(uint32_t stage, const plane_slots<S> &slots) const {
        if (inside >= 32 * boxes && range.least == 0) return split_boxes<boxes, false>(0, stage, slots);
        if (boxes == 2 && inside <= 32 && range.least == 0) return split_boxes<1, false>(0, stage, slots);
        bool is_ordinary = true;
#pragma unroll 1
        for (int box = 0; 32 * box < min(inside, 32 * boxes); box++)
            is_ordinary &= split_boxes<1, true>(box, stage, slots);
        return is_ordinary;
    }
};

template <class S> DEVICE void split_stages(const tm_hopper_product &launch, ring<S> r) {
    const tm_product &p = launch.planes.product;
    const sampled_shifts shifts(launch);
    const held_range range(shifts, 1, p.meta.rules.top);
    plane_slots<S> slots{r.base};
    const releaser producers(launch, r.base);
    tile_scheduler<S> tiles{launch};
    do {
        const work<S> w = tiles.current();
        const tile_splitter<S> b{p, w, range};
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, r.advance(), slots.count++) {
            barrier_wait(r.full(), r.phase);
            barrier_wait(slots.read(), slots.phase() ^ 1);
            if (__builtin_expect(!b.split_quickly(r.data(), slots), false)) b.split_carefully(r.data(), slots);
            publish_shared_writes();
            __syncwarp();
            barrier_arrive_in_cluster(slots.written(), threadIdx.x % 32 == 0);
            producers.release(r.empty());
        }
    } while (tiles.next());
}
