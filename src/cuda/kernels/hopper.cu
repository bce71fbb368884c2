// The Hopper engine: two producer warps feed tiles through the copy engine (TMA) to consumer warpgroups, which multiply
// them with wgmma, 64 rows each. Blocks are persistent, and those of a cluster share their loads.
// The build compiles this file once for each scheme, as TM_SCHEME.
//
// Shared memory:  stages x { A: tile_m lines, B: tile_n lines }    128 bytes of k a line, 128-byte swizzle
//                 two 2 KB buffers for each consumer warp          see outbox.cuh
//                 a row for each consumer                          the bias of its columns
//                 full[stages], empty[stages]                      barriers
// full[s] completes when the copy engine has delivered all of stage s, whichever block of the cluster asked for it.
// empty[s] completes when every consumer warp of the cluster has read its own block's stage s.
#include "gather.cuh"
#include "outbox.cuh"
#include "scheme.cuh"
#include "variants.h"
#include "wgmma.cuh"

// `planes` stages in a row hold the same k of successive planes.
template <class Scheme, int TileM, int TileN, int Stages> struct shape : Scheme {
    static constexpr int tile_m = TileM, tile_n = TileN, stages = Stages, consumers = TileM / 64, sum_count = TileN / 2;
    static constexpr int b_offset = TileM * 128, stage_bytes = TM_HOPPER_STAGE_BYTES(TileM, TileN);
    static constexpr int buffers_offset = Stages * stage_bytes,
                         bias_offset = buffers_offset + consumers * 8 * chunk_bytes;
    static constexpr int bias_bytes = TileN > 128 ? 1024 : 512;
    static constexpr int barriers_offset = bias_offset + consumers * bias_bytes;
    static_assert(barriers_offset + 16 * Stages <= TM_HOPPER_SHARED_BYTES(TileM, TileN, Stages));
    static_assert(Stages % Scheme::planes == 0);
    static_assert((TileM / 2 + TM_MAX_GATHERED) * (8 * TileN + 64) <= buffers_offset, "gather's slots");
};

template <class S> struct ring {
    uint32_t base, stage = 0, phase = 0;

    DEVICE uint32_t data(int ahead = 0) const { return base + (stage + ahead) * S::stage_bytes; }
    DEVICE uint32_t full(int ahead = 0) const { return base + S::barriers_offset + 8 * (stage + ahead); }
    DEVICE uint32_t empty() const { return full() + 8 * S::stages; }
    DEVICE void advance(int count = 1) {
        stage += count;
        if (stage == S::stages) stage = 0, phase ^= 1;
    }
};

// A cluster that shares loads is two blocks. Blocks one above the other share B; blocks side by side share A.
struct cluster {
    uint32_t rows, cols;

    DEVICE explicit cluster(const tm_hopper_product &launch)
        : rows(launch.b_fetch.sharers), cols(launch.a_fetch.sharers) {}
    DEVICE uint32_t blocks() const { return rows * cols; }
    DEVICE uint32_t my_row() const { return blockIdx.x & (rows - 1); }
    DEVICE uint32_t my_col() const { return blockIdx.x & (cols - 1); }
    DEVICE uint32_t unit_stride() const { return gridDim.x >> (rows + cols - 2); }
};

// The blocks of a gathering cluster take the slices of one tile, and have no further units.
DEVICE uint32_t first_unit(const tm_hopper_product &launch) {
    const tm_schedule &schedule = launch.planes.product.schedule;
    uint32_t index = blockIdx.x >> (cluster(launch).blocks() - 1);
    if (!launch.gathers) return index;
    const uint32_t split = tm_peel(&index, schedule.splits);
    return split * schedule.batch.value * schedule.tiles.value + index;
}

// This block's share of one unit of the schedule, whose tiles are whole clusters.
template <class S> struct work {
    tm_unit unit;
    int row, col, k, steps;

    DEVICE work(const tm_product &p, cluster c, uint32_t index) : unit(tm_locate(&p.schedule, index)) {
        row = (unit.tile_row * c.rows + c.my_row()) * S::tile_m;
        col = (unit.tile_col * c.cols + c.my_col()) * S::tile_n;
        k = unit.split * int(p.schedule.run_k);
        steps = uint32_t(min(int(p.schedule.run_k), int(p.k) - k) + S::tile_k - 1) / S::tile_k;
    }
};

// ---- The producers ----

// One warp feeds one operand. With small tiles its loop sets the pace, so the loop is kept short and in uniform
// registers.
template <class S, bool IsB, bool Multicast> DEVICE void produce(const tm_hopper_product &launch, ring<S> r) {
    constexpr int lines = IsB ? S::tile_n : S::tile_m, sharers = Multicast ? 2 : 1;
    constexpr int most_pieces = S::tile_k == 64 ? ((lines + 63) / 64 + sharers - 1) / sharers : 1;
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
                  bytes = along_k ? inside * 128 : (inside + 63) / 64 * 8192;
        const int my_pieces = along_k ? mine > 0 : (mine + 64 * sharers - 1) / (64 * sharers);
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
                        const int further = piece * sharers * 64;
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

// ---- The consumers ----

// Groups of 8 rows lie 1024 bytes apart. An operand stored along its lines comes in boxes of 64 lines by 64 k.
template <bool AlongLines> DEVICE uint64_t descriptor(uint32_t address, int quarter) {
    const uint32_t low = (address >> 4 & 0x3FFF) | (AlongLines ? 8192 >> 4 : 1) << 16;
    return uint64_t(1024 >> 4 | 1 << 30) << 32 | (low + quarter * (AlongLines ? 2048 >> 4 : 32 >> 4));
}

template <class S> struct consumer {
    using sum_array = typename S::sum[S::sum_count];
    static constexpr int bias_columns = (S::tile_n + 127) / 128; // of each thread

    const tm_hopper_product &launch;
    ring<S> r;
    uint32_t warp, group;
    outbox<typename S::narrow, S::sum_count> out;

    DEVICE consumer(const tm_hopper_product &launch_, ring<S> r_, uint32_t warp_)
        : launch(launch_), r(r_), warp(warp_), group(warp_ / 4),
          out(launch_, r_.base + S::buffers_offset + warp_ * 2 * chunk_bytes) {}

    DEVICE const tm_product &product() const { return launch.planes.product; }

    // Lane 0 tells this block's producers, and lane 1 its partner's.
    DEVICE void release(uint32_t empty) const {
        const uint32_t lane = threadIdx.x % 32;
        barrier_arrive_in_cluster(address_in_block(empty, cluster_rank() ^ lane % 2), lane < cluster(launch).blocks());
    }

    // Starts sums (+)= A B, with A and B from the stages so far ahead in the ring.
    template <int Variant> DEVICE void issue(sum_array &sums, int a_ahead, int b_ahead, bool add) const {
        constexpr bool a_along_lines = !S::is_integer && Variant & 1, b_along_lines = !S::is_integer && Variant & 2;
#pragma unroll
        for (int quarter = 0; quarter < 4; quarter++)
            wgmma<Variant>(typename S::input(), sums,
                           descriptor<a_along_lines>(r.data(a_ahead) + group * 8192, quarter),
                           descriptor<b_along_lines>(r.data(b_ahead) + S::b_offset, quarter), add || quarter);
    }

    // One plane of each operand. A stage is released one step late, when its wgmmas are known to be done.
    template <int Variant> DEVICE void run_plain(sum_array &sums, int steps) {
        uint32_t previous = 0;
        int step = 0;
        pin(sums);
#pragma unroll 1
        do { // a loop that could be skipped would make ptxas copy the sums, and then serialise the wgmmas
            barrier_wait(r.full(), r.phase);
            wgmma_begin();
            issue<Variant>(sums, 0, 0, S::is_integer || step);
            wgmma_commit();
            wgmma_wait<1>();
            if (step) release(previous);
            previous = r.empty();
            r.advance();
            if (!out.is_empty()) out.send_chunk();
        } while (++step < steps);
        wgmma_wait<0>();
        release(previous);
        pin(sums);
    }

    // All planes of a split float at once, each loaded once. Tensor cores truncate as they add, so the leading product
    // starts afresh each step and is added with rounding, while the small ones, where truncation is harmless, run on.
    template <int Variant> DEVICE void run_split(sum_array &sums, int steps) {
        sum_array leading, small;
        uint32_t previous = 0;
        const auto release_previous = [&] {
#pragma unroll
            for (int plane = 0; plane < S::planes; plane++) release(previous + 8 * plane);
        };
#pragma unroll
        for (int i = 0; i < S::sum_count; i++) sums[i] = small[i] = 0;
        pin(small);
        int step = 0;
#pragma unroll 1
        do {
            barrier_wait(r.full(), r.phase);
            pin(leading);
            wgmma_begin();
            issue<Variant>(leading, 0, 0, false);
            wgmma_commit();
            wgmma_wait<1>();
            if (step) release_previous();
            previous = r.empty();
            barrier_wait(r.full(1), r.phase);
            if constexpr (S::planes == 3) barrier_wait(r.full(2), r.phase);
            wgmma_begin();
            if constexpr (S::planes == 3) {
                issue<Variant>(small, 1, 1, true);
                issue<Variant>(small, 2, 0, true);
                issue<Variant>(small, 0, 2, true);
            }
            issue<Variant>(small, 0, 1, true);
            issue<Variant>(small, 1, 0, true);
            wgmma_commit();
            wgmma_wait<1>();
            pin(leading);
#pragma unroll
            for (int i = 0; i < S::sum_count; i++) sums[i] += leading[i];
            r.advance(S::planes);
        } while (++step < steps);
        wgmma_wait<0>();
        release_previous();
        pin(small);
#pragma unroll
        for (int i = 0; i < S::sum_count; i++)
            sums[i] = fmaf(small[i], S::planes == 2 ? 1 / low_plane_scale : 1, sums[i]);
    }

    template <int Variant> DEVICE void run_variant(sum_array &sums, int steps) {
        if constexpr (S::planes == 1) {
            run_plain<Variant>(sums, steps);
        } else {
            run_split<Variant>(sums, steps);
        }
    }

    // Layouts and signs are part of the instruction, so each has its own copy of the loop.
    DEVICE void run(sum_array &sums, int steps) {
        const auto is_other = [](const tm_operand &x) {
            return S::is_integer ? x.type == TILEMM_U8 : !(x.flags & TM_ALONG_K);
        };
        if constexpr (std::is_same_v<typename S::input, tf32_input>) {
            run_variant<0>(sums, steps);
        } else if (is_other(product().a)) {
            is_other(product().b) ? run_variant<3>(sums, steps) : run_variant<1>(sums, steps);
        } else {
            is_other(product().b) ? run_variant<2>(sums, steps) : run_variant<0>(sums, steps);
        }
    }

    // A bias that is the same in every row is requested before the main loop, and shared after it.
    DEVICE bool has_bias_row() const { return product().out.bias.type && product().out.bias.row_stride == 0; }
    DEVICE bool bias_is_narrow() const {
        return sizeof(typename S::narrow) == 2 && product().out.bias.type != TILEMM_F32;
    }

    DEVICE void request_bias(uint32_t (&bits)[bias_columns], const work<S> &w) const {
        const tm_view &bias = product().out.bias;
#pragma unroll
        for (int i = 0; i < bias_columns; i++) {
            const int64_t index =
                index_of(bias, w.unit.batch, 0, min(w.col + int(thread_index() % 128) + 128 * i, int(product().n) - 1));
            bits[i] = bias_is_narrow() ? ((const uint16_t *)bias.data)[index] : ((const uint32_t *)bias.data)[index];
        }
    }

    DEVICE void add_bias(sum_array &sums, const uint32_t (&bits)[bias_columns]) const {
        using sum = typename S::sum;
        const uint32_t row = r.base + S::bias_offset + group * S::bias_bytes;
        sync_warpgroup(group);
#pragma unroll
        for (int i = 0; i < bias_columns; i++)
            store_shared(row + 4 * (thread_index() % 128 + 128 * i),
                         bias_is_narrow() ? sum(from_bits<typename S::narrow>(bits[i])) : from_bits<sum>(bits[i]));
        sync_warpgroup(group);
        const sum alpha = as_sum<sum>(product().out.alpha);
#pragma unroll
        for (int i = 0; i < S::sum_count; i += 4) {
            const auto pair = load_shared<vector<sum, 2>>(row + 8 * (thread_index() % 4 + i));
#pragma unroll
            for (int e = 0; e < 4; e++) sums[i + e] = with_bias(alpha, sums[i + e], pair.at[e % 2]);
        }
    }

    // Returns whether the block may have another tile.
    DEVICE bool multiply_tile(const work<S> &w) {
        uint32_t bias[bias_columns] = {};
        if (has_bias_row()) request_bias(bias, w);
        sum_array sums;
        if constexpr (S::is_integer) {
#pragma unroll
            for (int i = 0; i < S::sum_count; i++) sums[i] = 0;
            for (pass_list<true> pass(launch.planes, w.unit.group); pass.next();) {
                if (pass.shift) {
#pragma unroll
                    for (int i = 0; i < S::sum_count; i++) sums[i] <<= pass.shift;
                }
                run(sums, w.steps);
            }
        } else {
            run(sums, w.steps);
        }
        if constexpr (S::planes == 1) out.flush();

        fragment_place at = {int(w.unit.batch), w.row + int(warp) * 16, w.col};
        if constexpr (S::planes == 2) unscale_fragment(sums, launch.planes, at);
        if (TM_HOPPER_GATHERS(S::tile_n) && launch.gathers) {
            gather<S::tile_m>(sums, product(), {at.batch, w.row, w.col}, r.base);
            return false;
        }
        if (has_bias_row()) add_bias(sums, bias);
        finish_fragment<typename S::narrow>(sums, product(), at, has_bias_row());
        at.batch = w.unit.out_batch;
        out.put(sums, at);
        if (S::planes > 1) out.flush(); // three sets of sums leave no registers to wait in
        return true;
    }

    DEVICE void consume() {
        const cluster c(launch);
        for (uint32_t index = first_unit(launch); index < product().schedule.units; index += c.unit_stride())
            if (!multiply_tile(work<S>(product(), c, index))) return;
        if constexpr (S::planes == 1) out.flush();
        out.close();
    }
};

template <class S> DEVICE void multiply(const tm_hopper_product &launch) {
    extern __shared__ __align__(1024) uint8_t shared[];
    const ring<S> r{shared_address(shared)};
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0); // tells the compiler that it is the same in all lanes
    const uint32_t cluster_blocks = cluster(launch).blocks();
    // One branch, with no else: ptxas 13.0 lets the lanes of an else overwrite the uniform registers that a queued
    // barrier_init has yet to read.
    if (warp == 0 && elect_one_lane()) {
        for (int i = 0; i < 2; i++) tma_prefetch_map(launch.a_maps[i]), tma_prefetch_map(launch.b_maps[i]);
        if (launch.d_map_cols) tma_prefetch_map(launch.d_map);
        for (ring<S> each = r; !each.phase; each.advance()) {
            barrier_init(each.full(), 2);
            barrier_init(each.empty(), 4 * S::consumers * cluster_blocks);
        }
        barrier_publish();
    }
    __syncthreads();
    if (cluster_blocks > 1) cluster_sync();

    if (warp >= 4 * S::consumers) {
        if constexpr (S::consumers > 1) give_up_registers<40>();
        if (warp == 4 * S::consumers) produce<S, false>(launch, r);
        if (warp == 4 * S::consumers + 1) produce<S, true>(launch, r);
        if (launch.gathers) stand_by_gather();
    } else {
        if constexpr (S::consumers > 1) claim_registers<232>();
        wait_for_earlier_kernels();
        consumer<S>(launch, r, warp).consume();
    }
}

#define ENTRY(name, tile_m, tile_n, suffix, stages, blocks)                                                            \
    extern "C" __global__ void __launch_bounds__(TM_HOPPER_THREADS(tile_m), blocks)                                    \
        hopper_##name##_##tile_m##x##tile_n##suffix(const __grid_constant__ tm_hopper_product launch) {                \
        multiply<shape<name##_scheme, tile_m, tile_n, stages>>(launch);                                                \
    }
#define PASTED_ENTRIES(name) TM_HOPPER_VARIANTS_##name(ENTRY)
#define ENTRIES(name) PASTED_ENTRIES(name)
ENTRIES(TM_SCHEME)
