// The Hopper kernel's producers, which fill each stage as soon as it is empty: through TMA or, where an
// operand's rows are aligned only to four bytes, with copies of their own.
#pragma once

#include "cuda/kernels/sm90/tile_scheduler.cuh"

// A block must outlive its partners' last arrivals, and their copies of its own multicasts.
template <class S> DEVICE void await_partners(cluster c, ring<S> r) {
    if (c.blocks() > 1)
        for (int i = 0; i < S::stages; i++, r.advance()) barrier_wait(r.empty(), r.phase ^ 1);
}

// The verdict of the pack stage may widen the planes, or leave nothing to multiply. Reading it delays the first load,
// so the host rules the latter out for small products. The votes tell the compiler that all lanes agree.
template <class S> DEVICE int planes_to_fetch(const tm_meta &meta) {
    if (S::planes == 1 || (!S::may_widen && meta.rules.most_fma_share == TM_NO_LIMIT)) return S::planes;
    pdl_wait();
    const uint32_t verdict = meta.summary->verdict;
    if (__any_sync(~0U, verdict & TM_ALL_BY_FMA)) return 0;
    return S::may_widen && __any_sync(~0U, verdict & TM_WIDENED) ? bf16x3_scheme::planes : S::planes;
}

// One warp feeds one operand. With small tiles its loop sets the pace, so the loop is kept short, without branches
// and in uniform registers. All lanes run it: ptxas moves a loop of one lane to ordinary registers, which is slower.
template <class S, bool IsB, bool Multicast> DEVICE void fetch(const tm_hopper_product &launch, ring<S> r) {
    constexpr int mn_size = IsB ? S::tile_n : S::tile_m, least_multicast = Multicast ? 2 : 1;
    constexpr int box = S::tile_k; // rows in a box of an MN-major operand
    constexpr int most_pieces = S::reads_mn_major || (S::transposes_a && !IsB)
                                    ? ((mn_size + box - 1) / box + least_multicast - 1) / least_multicast
                                    : 1;
    const tm_product &p = launch.planes.product;
    const tm_tensor_map *maps = IsB ? launch.b_maps : launch.a_maps;
    const tm_fetch how = IsB ? launch.b_fetch : launch.a_fetch;
    const bool is_leader = elect_one_lane();
    const bool k_major = (IsB ? p.b : p.a).flags & TM_K_MAJOR;
    const cluster c(launch);
    const int multicast_width = Multicast ? how.multicast_width : 1;
    const int my_first_mn = Multicast ? (IsB ? c.my_row() : c.my_col()) * how.piece_mn : 0;
    const uint16_t receivers = how.first_receivers << (IsB ? c.my_col() * c.rows : c.my_row());
    tile_scheduler<S> tiles{launch};
    work<S> w = tiles.current();
    opaque(w.row), opaque(w.col), opaque(w.steps); // worked out while the barriers are set up
    start_together(launch);
    if constexpr (S::is_integer) pdl_wait(); // the list of passes reads the summary
    const int planes = planes_to_fetch<S>(p.meta);
    if (!planes) return;
    for (;;) {
        const int inside = max(min(int(IsB ? p.n : p.m) - (IsB ? w.col : w.row), mn_size), 0),
                  mine = inside - my_first_mn;
        const int mn = (IsB ? w.col : w.row) + my_first_mn,
                  bytes = k_major ? inside * 128 : (inside + box - 1) / box * how.piece_k * 128;
        const int my_pieces = k_major ? mine > 0 : (mine + box * multicast_width - 1) / box >> multicast_width / 2;
        const tm_tensor_map &map = maps[k_major && mine < how.piece_mn];
        for (pass_list<S::is_integer && !S::has_residues> pass(launch.planes, w.tile.group); pass.next();) {
            const int layer = w.tile.batch * how.layers_per_batch + (S::has_residues ? w.tile.group
                                                                     : IsB           ? pass.b
                                                                                     : pass.a);
#pragma unroll 1
            for (int k = w.k; k < w.k + w.steps * S::tile_k; k += S::tile_k)
#pragma unroll
                for (int plane = 0; plane < planes; plane++, r.advance()) {
                    const uint32_t to = r.data() + (IsB ? S::b_offset : 0) + my_first_mn * 128;
                    barrier_wait(r.empty(), r.phase ^ 1);
                    __syncwarp();
                    barrier_expect_bytes(r.full(), bytes, is_leader);
                    pdl_wait(); // so late that only the request itself is left to do
#pragma unroll
                    for (int piece = 0; piece < most_pieces; piece++) { // only an MN-major operand has several
                        const int further = piece * multicast_width * box;
                        tma_load<Multicast>(to + further * 128, map, k_major ? k : mn + further, k_major ? mn : k,
                                            layer + plane, r.full(), receivers, is_leader && piece < my_pieces);
                    }
                }
        }
        if (!tiles.next()) break;
        w = tiles.current();
    }
    if (!IsB) await_partners(c, r);
}

// Copies every eighth row of a box; they have the same swizzle. Each has its own address registers, since a copy holds
// them for about 30 clocks.
template <int Rows> DEVICE void copy_rows(uint32_t to, const char *first, int64_t step_bytes, int rows_present) {
    const char *from[Rows / 8];
#pragma unroll
    for (int i = 0; i < Rows / 8; i++) from[i] = opaque(first + i * step_bytes);
#pragma unroll
    for (int i = 0; i < Rows / 8; i++) copy_async<4>(to + i * 1024, from[i], 8 * i < rows_present);
}

// A warp copies a row of 128 bytes at a time, into the layout that TMA would make. An operand's warps take
// its rows in turn, and this is number `turn`. Such an operand is not shared within a cluster.
template <class S> DEVICE void load_by_cp_async(const tm_hopper_product &launch, ring<S> r, bool is_b, int turn) {
    constexpr int box = S::tile_k, element_bytes = 128 / box;
    const tm_product &p = launch.planes.product;
    const tm_operand &operand = is_b ? p.b : p.a;
    const bool k_major = operand.flags & TM_K_MAJOR;
    const int64_t row_bytes = (k_major ? operand.mn_stride : operand.k_stride) * element_bytes;
    const int my_byte = threadIdx.x % 32 * 4;
    const cluster c(launch);
    start_together(launch);
    pdl_wait();
    tile_scheduler<S> tiles{launch};
    do {
        const work<S> w = tiles.current();
        const int mn = is_b ? w.col : w.row,
                  inside = is_b ? min(int(p.n) - mn, S::tile_n) : min(int(p.m) - mn, S::tile_m);
        const char *first = (const char *)operand.data + index_of(operand, w.tile.batch, mn, w.k) * element_bytes;
        int k_room = int(p.k) - w.k;
#pragma unroll 1
        for (int step = 0; step < w.steps; step++, k_room -= box, r.advance()) {
            barrier_wait(r.empty(), r.phase ^ 1);
#pragma unroll 1
            for (int done = 0; done < inside; done += box) { // rows
                const int rows = k_major ? inside - done : k_room, row_length = k_major ? k_room : inside - done;
                const int my_rows = my_byte / element_bytes < row_length ? rows : 0;
                const uint32_t to = r.data() + (is_b ? S::b_offset : 0) + done * 128;
                const char *from = first + done * (k_major ? row_bytes : element_bytes) + turn * row_bytes + my_byte;
#pragma unroll 1
                for (int row = turn; row < 8; row += S::copying_warps, from += S::copying_warps * row_bytes)
                    copy_rows<box>(to + swizzled(row, my_byte), from, 8 * row_bytes, my_rows - row);
            }
            first += k_major ? 128 : box * row_bytes;
            barrier_arrive_after_copies(r.full());
        }
    } while (tiles.next());
    copies_commit();
    copies_wait<0>();
    if (!is_b) await_partners(c, r);
}

// The arrivals that complete a stage.
template <class S> DEVICE int producers_of(const tm_hopper_product &launch) {
    return 2 + (32 * S::copying_warps - 1) * (uses_cp_async<S>(launch, false) + uses_cp_async<S>(launch, true));
}

// `warp` counts from the first producer. Even ones feed A, and odd ones B.
template <class S> DEVICE void produce(const tm_hopper_product &launch, ring<S> r, int warp) {
    if (uses_cp_async<S>(launch, warp % 2)) return load_by_cp_async(launch, r, warp % 2, warp / 2);
    if (warp >= 2) start_together(launch);
    if (warp == 0)
        launch.a_fetch.multicast_width > 1 ? fetch<S, false, true>(launch, r) : fetch<S, false, false>(launch, r);
    if (warp == 1)
        launch.b_fetch.multicast_width > 1 ? fetch<S, true, true>(launch, r) : fetch<S, true, false>(launch, r);
}
