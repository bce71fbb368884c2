// The Hopper engine's producers, which ask the copy engine for each stage as soon as it is empty.
#pragma once

#include "ring.cuh"

// One warp feeds one operand. With small tiles its loop sets the pace, so the loop is kept short and in uniform
// registers.
template <class S, bool IsB, bool Multicast> DEVICE void produce(const tm_hopper_product &launch, ring<S> r) {
    constexpr int lines = IsB ? S::tile_n : S::tile_m, sharers = Multicast ? 2 : 1;
    constexpr int box = S::tile_k; // lines in a box of an operand stored along them
    constexpr int most_pieces = S::reads_along_lines ? ((lines + box - 1) / box + sharers - 1) / sharers : 1;
    const tm_product &p = launch.planes.product;
    const tm_tensor_map *maps = IsB ? launch.b_maps : launch.a_maps;
    const tm_fetch how = IsB ? launch.b_fetch : launch.a_fetch;
    const bool along_k = (IsB ? p.b : p.a).flags & TM_ALONG_K;
    const int my_first_line = Multicast ? blockIdx.x % 2 * how.piece_lines : 0;
    const cluster c(launch);
    uint32_t index = first_unit(launch);
    work<S> w(p, c, index);
    wait_for_earlier_kernels();
    for (;;) {
        const int inside = max(min(int(IsB ? p.n : p.m) - (IsB ? w.col : w.row), lines), 0),
                  mine = inside - my_first_line;
        const int line = (IsB ? w.col : w.row) + my_first_line,
                  bytes = along_k ? inside * 128 : (inside + box - 1) / box * box * 128;
        const int my_pieces = along_k ? mine > 0 : (mine + box * sharers - 1) / (box * sharers);
        const tm_tensor_map &map = maps[along_k && mine < how.piece_lines];
        for (pass_list<S::is_integer> pass(launch.planes, w.unit.group); pass.next();) {
            const int layer = w.unit.batch * how.layers_per_batch + (IsB ? pass.b : pass.a);
#pragma unroll 1
            for (int k = w.k; k < w.k + w.steps * S::tile_k; k += S::tile_k)
#pragma unroll
                for (int plane = 0; plane < S::planes; plane++, r.advance()) {
                    const uint32_t to = r.data() + (IsB ? S::b_offset : 0) + my_first_line * 128;
                    barrier_wait(r.empty(), r.phase ^ 1);
                    __syncwarp();
                    if (!elect_one_lane()) continue;
                    barrier_expect_bytes(r.full(), bytes);
#pragma unroll
                    for (int piece = 0; piece < most_pieces; piece++) { // only an operand along its lines has several
                        const int further = piece * sharers * box;
                        if (piece < my_pieces)
                            tma_load<Multicast>(to + further * 128, map, along_k ? k : line + further,
                                                along_k ? line : k, layer + plane, r.full());
                    }
                }
        }
        if ((index += c.unit_stride()) >= p.schedule.units) break;
        w = work<S>(p, c, index);
    }
    // A block must outlive its partner's last arrivals, and the partner's copies of its own multicasts.
    if (!IsB && c.blocks() > 1)
        for (int i = 0; i < S::stages; i++, r.advance()) barrier_wait(r.empty(), r.phase ^ 1);
}

template <class S, bool IsB> DEVICE void produce(const tm_hopper_product &launch, ring<S> r) {
    (IsB ? launch.b_fetch : launch.a_fetch).sharers > 1 ? produce<S, IsB, true>(launch, r)
                                                        : produce<S, IsB, false>(launch, r);
}
