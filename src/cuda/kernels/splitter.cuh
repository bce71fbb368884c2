// f32 without `prepare`: one warpgroup splits each stage of f32 into three bf16 planes in shared memory. That costs a
// quarter of the speed, and saves writing and reading the planes, which is most of the time when m or n is small.
//
// A plane is laid out as a stage of bf16, so a step of 32 k fills half of it, and the halves are a double buffer.
// written[half] completes when the four splitter warps have filled it; read[half] when every consumer warp has read it.
#pragma once

#include "converters.cuh"
#include "ring.cuh"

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

// One operand's part of a tile. Whichever way it is stored, a stage is boxes of 32 lines by 32 k, in rows of 128 bytes;
// a thread takes 8 neighbours from each box. Eight lanes take eight rows, and so meet no bank twice.
template <class S, bool IsB> struct tile_splitter {
    static constexpr int boxes = (IsB ? S::tile_n : S::tile_m) / 32, offset = IsB ? S::b_offset : 0;

    const tm_product &p;
    const work<S> &w;
    const bool along_k = (IsB ? p.b : p.a).flags & TM_ALONG_K;
    const int first_line = IsB ? w.col : w.row, inside = int(IsB ? p.n : p.m) - first_line;
    const uint32_t row = threadIdx.x % 128 / 32 * 8 + threadIdx.x % 8, quarter = threadIdx.x / 8 % 4;

    // Lines past the operand's end hold whatever was there before.
    DEVICE void record_unsplit(int box, uint32_t stage) const {
#pragma unroll 1
        for (uint32_t i = 0; i < 8; i++) {
            const int line = 32 * box + (along_k ? row : 8 * quarter + i);
            const float x = load_shared<float>(stage + offset + box * 4096 + swizzled(row, 32 * quarter + 4 * i));
            if (line < inside && !bf16x3::holds(x))
                mark_unsplit(p.record.summary, word_of(IsB ? p.record.b : p.record.a, w.unit.batch, first_line + line));
        }
    }

    DEVICE void split(uint32_t stage, const plane_slots<S> &slots) const {
        vector<float, 4> values[boxes][2];
#pragma unroll
        for (int i = 0; i < 2 * boxes; i++)
            if (i / 2 * 32 < inside)
                values[i / 2][i % 2] = load_shared<vector<float, 4>>(stage + offset + i / 2 * 4096 +
                                                                     swizzled(row, 32 * quarter + i % 2 * 16));
#pragma unroll
        for (int box = 0; box < boxes; box++) {
            if (box * 32 >= inside) break;
            uint32_t pairs[4][3];
            bool holds_all = true;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float x = values[box][i / 2].at[i % 2 * 2], y = values[box][i / 2].at[i % 2 * 2 + 1];
                bf16x3::split_pair(x, y, pairs[i]);
                holds_all &= bf16x3::holds(x) & bf16x3::holds(y);
            }
            const uint32_t to = along_k
                                    ? box * 4096 + swizzled(row, slots.half() * 64 + 16 * quarter)
                                    : box / 2 * 8192 + slots.half() * 4096 + swizzled(row, box % 2 * 64 + 16 * quarter);
#pragma unroll
            for (int plane = 0; plane < 3; plane++)
                store_shared(slots.plane(plane) + offset + to,
                             uint4{pairs[0][plane], pairs[1][plane], pairs[2][plane], pairs[3][plane]});
            if (!holds_all) record_unsplit(box, stage);
        }
    }
};

template <class S> DEVICE void split_stages(const tm_hopper_product &launch, ring<S> r) {
    const tm_product &p = launch.planes.product;
    const cluster c(launch);
    plane_slots<S> slots{r.base};
    for (uint32_t index = first_unit(launch); index < p.schedule.units; index += c.unit_stride()) {
        const work<S> w(p, c, index);
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, r.advance(), slots.count++) {
            barrier_wait(r.full(), r.phase);
            barrier_wait(slots.read(), slots.phase() ^ 1);
            tile_splitter<S, false>{p, w}.split(r.data(), slots);
            tile_splitter<S, true>{p, w}.split(r.data(), slots);
            tma_store_fence();
            __syncwarp();
            barrier_arrive_in_cluster(slots.written(), threadIdx.x % 32 == 0);
            release_stage(launch, r.empty());
        }
    }
}
