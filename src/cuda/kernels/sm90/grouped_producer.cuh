// The producers of the grouped Hopper kernels. A tile may start at any row and end at any k, B's tile may come from its
// two halves, and A's rows may be picked by index.
#pragma once

#include "cuda/abi/grouped.h"
#include "cuda/kernels/sm90/producer.cuh"

// A tile is two K-major pieces, or MN-major boxes. They are dealt out in turn to two blocks that share it, and those
// that are outside the group or the operand are not fetched.
template <class S, bool IsB, bool Multicast> DEVICE void fetch_pieces(const tm_hopper_product &launch, ring<S> r) {
    constexpr int mn_size = IsB ? S::tile_n : S::tile_m, sharers = Multicast ? 2 : 1;
    constexpr int boxes = S::reads_mn_major ? mn_size / S::tile_k : 0, pieces = boxes > 2 ? boxes : 2;
    const tm_product &p = launch.planes.product;
    const tm_fetch how = IsB ? launch.b_fetch : launch.a_fetch;
    const bool is_leader = elect_one_lane(), k_major = (IsB ? p.b : p.a).flags & TM_K_MAJOR;
    const bool cuts_k = S::reads_mn_major && p.groups.bounds && !p.groups.list;
    const cluster c(launch);
    const int my_turn = Multicast ? IsB ? c.my_row() : c.my_col() : 0;
    const uint16_t receivers = how.first_receivers << (IsB ? c.my_col() * c.rows : c.my_row());
    tile_scheduler<S> tiles{launch};
    start_together(launch);
    if constexpr (S::is_integer) pdl_wait(); // the list of passes reads the summary
    const int planes = planes_to_fetch<S>(p.meta);
    if (!planes) return;
    if (IsB) tiles.deal_first();
    do {
        const work<S> w = tiles.current();
        const auto is_wanted = [&](int at) {
            return at < mn_size && (IsB ? w.has_column(launch, at) : w.row + at < w.end_row);
        };
        int bytes = 0, firsts[pieces / sharers];
#pragma unroll
        for (int i = 0; i < pieces; i++) bytes += is_wanted(i * how.piece_mn) ? how.piece_k * 128 : 0;
#pragma unroll
        for (int i = 0; i < pieces / sharers; i++) {
            const int at = (i * sharers + my_turn) * how.piece_mn;
            firsts[i] = !is_wanted(at) || my_turn >= sharers ? -1 : IsB ? w.column(launch, at) : w.row + at;
        }
        for (pass_list<S::is_integer> pass(launch.planes, 0); pass.next();) {
            const int layer = w.tile.batch * how.layers_per_batch + (IsB ? pass.b : pass.a);
#pragma unroll 1
            for (int k = w.k; k < w.k + w.steps * S::tile_k; k += S::tile_k) {
                const int present = min(w.end_k - k, S::tile_k);
#pragma unroll 1
                for (int plane = 0; plane < planes; plane++, r.advance()) {
                    const int y = cuts_k ? present - S::tile_k : k; // a ragged map puts zeros first
                    const int z = !cuts_k ? layer + plane : present ? plane * int(p.k) + k : 0;
                    const uint32_t to = r.data() + (IsB ? S::b_offset : 0) + my_turn * how.piece_mn * 128;
                    barrier_wait(r.empty(), r.phase ^ 1);
                    __syncwarp();
                    barrier_expect_bytes(r.full(), bytes, is_leader);
                    pdl_wait();
#pragma unroll
                    for (int i = 0; i < pieces / sharers; i++)
                        tma_load<Multicast>(to + i * sharers * how.piece_mn * 128,
                                            (IsB ? launch.b_maps : launch.a_maps)[0], k_major ? k : firsts[i],
                                            k_major ? firsts[i] : y, z, r.full(), receivers,
                                            is_leader && firsts[i] >= 0);
                }
            }
        }
    } while (tiles.template next<IsB>());
    if (!IsB) await_partners(c, r);
}

// A warp copies the 64 rows of one consumer, four at a time, into the layout that TMA would make. A is K-major, with
// vectors, and is not shared within a cluster.
template <class S> DEVICE void gather_rows(const tm_hopper_product &launch, ring<S> r, int consumer) {
    constexpr int element_bytes = 128 / S::tile_k, copies = 16;
    const tm_product &p = launch.planes.product;
    const int my_row = 64 * consumer + threadIdx.x % 32 / 8, my_byte = threadIdx.x % 8 * 16;
    tile_scheduler<S> tiles{launch};
    start_together(launch);
    pdl_wait();
    do {
        const work<S> w = tiles.current();
        const int rows_left = w.end_row - w.row - my_row;
        uint32_t vectors[copies]; // before each row's start
#pragma unroll
        for (int i = 0; i < copies; i++)
            vectors[i] = stored_row<S>(launch, min(w.row + my_row + 4 * i, w.end_row - 1)) *
                         uint32_t(p.a.mn_stride * element_bytes / 16);
        const char *from = (const char *)p.a.data + w.tile.batch * p.a.batch_stride * element_bytes + my_byte;
        int bytes_left = int(p.k) * element_bytes - my_byte;
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, from += 128, bytes_left -= 128, r.advance()) {
            const uint32_t bytes = min(max(bytes_left, 0), 16), to = r.data() + swizzled(my_row, my_byte);
            barrier_wait(r.empty(), r.phase ^ 1);
#pragma unroll
            for (int i = 0; i < copies; i++)
                if (4 * i < rows_left)
                    copy_vector_async((to ^ i % 2 * 64) + 512 * i, (const uint4 *)from + opaque(vectors[i]), bytes);
            barrier_arrive_after_copies(r.full());
        }
    } while (tiles.next());
    copies_commit();
    copies_wait<0>();
    await_partners(cluster(launch), r);
}

// `warp` counts from the first producer.
template <class S> DEVICE void produce_groups(const tm_hopper_product &launch, ring<S> r, int warp) {
    if constexpr (S::fuses)
        if (warp % 2 == 0 && uses_cp_async<S>(launch, false)) return gather_rows(launch, r, warp / 2);
    if (warp >= 2) start_together(launch);
    if (warp == 0)
        launch.a_fetch.multicast_width > 1 ? fetch_pieces<S, false, true>(launch, r)
                                           : fetch_pieces<S, false, false>(launch, r);
    if (warp == 1)
        launch.b_fetch.multicast_width > 1 ? fetch_pieces<S, true, true>(launch, r)
                                           : fetch_pieces<S, true, false>(launch, r);
}
