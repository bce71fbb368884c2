// 16-bit activations times quantised weights. The operands are swapped: B's columns are the rows of wgmma, which takes
// them from registers, where they are decoded, and A's few rows are its columns. Two warpgroups take half of a tile's
// weights each. The blocks of a cluster take the split-K slices of one tile.
// The build compiles this file once for each type of A, as TM_ACTIVATIONS.
//
// Shared memory:  stages x { A: two boxes of tile_m rows by 64 k, swizzled; B: tile_n rows of 128 k }
//                 or at the end, in their place, the tile's sums, by rows of D
//                 full[], empty[]
// full[s] completes when TMA has delivered stage s, and empty[s] when all eight warps have read it. There is no
// producer: its warp would cost the others a third of their registers. The warps take turns to refill the stage before
// their own.
#include "cuda/kernels/epilogue/neighbours.cuh"
#include "cuda/kernels/sm90/stage_reader.cuh"
#include "cuda/kernels/sm90/weights_decoder.cuh"

template <class Input, int TileM, int TileN, int Blocks> struct weights_shape {
    using input = Input;
    using narrow = typename Input::narrow;
    static constexpr int tile_m = TileM, tile_n = TileN, warps = TM_WEIGHTS_THREADS / 32;
    static constexpr int parts = TileN / 128; // of 64 weight rows, in each warpgroup
    static constexpr int box_bytes = TileM * 128, barriers_offset = TM_WEIGHTS_RING_BYTES(Blocks);
    static constexpr int sums_row_bytes = 4 * (TileN + 4); // so that a fragment's stores meet in no bank
    using acc_array = float[parts][TileM / 2];
    static_assert(TileM * sums_row_bytes <= barriers_offset);
};

template <class S> struct weights_tile {
    const tm_weights_product &p;
    uint32_t base, warp, stage_bytes;
    int batch, row, col, k, steps;

    DEVICE weights_tile(const tm_weights_product &p_, uint32_t base_)
        : p(p_), base(base_), warp(__shfl_sync(~0U, threadIdx.x / 32, 0)),
          stage_bytes(TM_WEIGHTS_STAGE_BYTES(S::tile_m, S::tile_n, has_nibbles() ? 4 : 8)) {
        const tm_schedule &schedule = p.product.schedule;
        const tm_work_tile tile = tm_locate(&schedule, tm_cluster_work_tile(&schedule, blockIdx.x));
        batch = tile.batch, row = tile.tile_row * S::tile_m, col = tile.tile_col * S::tile_n;
        k = tile.split * int(schedule.slice_k);
        steps = (min(int(schedule.slice_k), int(p.product.k) - k) + TM_WEIGHTS_STEP_K - 1) / TM_WEIGHTS_STEP_K;
    }

    DEVICE bool has_nibbles() const { return TM_HAS_NIBBLES(p.product.b.flags); }
    DEVICE uint32_t data(uint32_t stage) const { return base + stage * stage_bytes; }
    DEVICE uint32_t full(uint32_t stage) const { return base + S::barriers_offset + 8 * stage; }
    DEVICE uint32_t empty(uint32_t stage) const { return full(stage) + 8 * TM_WEIGHTS_MOST_STAGES; }

    // The first of this lane's weight rows, in the tile. The others are 8, and in a second part 64, further.
    DEVICE uint32_t my_row() const { return warp / 4 * 64 * S::parts + warp % 4 * 16 + threadIdx.x % 32 / 4; }

    DEVICE void request(int step, uint32_t stage) const {
        const bool is_leader = elect_one_lane();
        const int at = k + step * TM_WEIGHTS_STEP_K, a_layer = p.product.a.batch_stride ? batch : 0;
        barrier_expect_bytes(full(stage), p.step_bytes, is_leader);
        tma_load<false>(data(stage) + 2 * S::box_bytes, p.b_map, has_nibbles() ? at / 2 : at, col,
                        p.product.b.batch_stride ? batch : 0, full(stage), 0, is_leader);
#pragma unroll
        for (int box = 0; box < 2; box++)
            tma_load<false>(data(stage) + box * S::box_bytes, p.a_map, at + 64 * box, row, a_layer, full(stage), 0,
                            is_leader);
    }

    DEVICE void start() const {
        if (elect_one_lane()) {
            tma_prefetch_map(warp % 2 ? p.a_map : p.b_map);
#pragma unroll
            for (int first = 0; first < TM_WEIGHTS_MOST_STAGES; first += S::warps) {
                barrier_init(full(first + warp), 1);
                barrier_init(empty(first + warp), S::warps);
            }
            barrier_publish();
        }
        __syncthreads();
        pdl_wait_then_launch_dependents();
        for (int step = warp; step < min(steps, p.stages); step += S::warps) request(step, step);
    }

    // A quarter of a step is decoded while the tensor cores read the quarter before it, from other registers.
    template <weight_format Format, int SpanK> DEVICE void multiply(typename S::acc_array &acc) const {
        constexpr int rows = 2 * S::parts, spans = TM_WEIGHTS_STEP_K / SpanK;
        weight_scales<typename S::narrow, Format, rows, SpanK> scales(p, batch, col + my_row(), k);
        uint32_t fragments[2][S::parts][2][4], scale_words[rows];
        uint32_t stage = 0, phase = 0, previous = 0, previous_phase = 0;
        int step = 0;
#pragma unroll 1
        do {
            row_decoder<typename S::narrow, Format> decoders[rows];
            scales.get(spans * step, scale_words);
            barrier_wait(full(stage), phase);
#pragma unroll
            for (int i = 0; i < rows; i++)
                decoders[i].start(data(stage) + 2 * S::box_bytes, my_row() + i / 2 * 64 + i % 2 * 8);
#pragma unroll
            for (int quarter = 0; quarter < 4; quarter++) {
                auto &fragment = fragments[quarter % 2];
                if (quarter && spans > 1) scales.get(spans * step + quarter, scale_words);
#pragma unroll
                for (int i = 0; i < rows; i++)
#pragma unroll
                    for (int j = 0; j < 4; j++)
                        fragment[i / 2][j / 2][j % 2 * 2 + i % 2] =
                            decoders[i].pair(4 * quarter + j, scale_words[i], p.product.b.type);
#pragma unroll
                for (int i = 0; i < rows; i++) pin(fragment[i / 2][i % 2]);
                wgmma_begin();
#pragma unroll
                for (int j = 0; j < 2; j++)
#pragma unroll
                    for (int part = 0; part < S::parts; part++)
                        wgmma_from_registers(
                            typename S::input(), acc[part], fragment[part][j],
                            descriptor<false>(data(stage), quarter % 2 * 2 + j, quarter / 2 * S::box_bytes / 16));
                wgmma_commit();
                wgmma_wait<1>();
                if (quarter == 0)
                    barrier_arrive_in_cluster(address_in_block(empty(previous), cluster_rank()),
                                              step && threadIdx.x % 32 == 0);
            }
            if (step % S::warps == warp && step && step - 1 + p.stages < steps) {
                barrier_wait(empty(previous), previous_phase);
                request(step - 1 + p.stages, previous);
            }
            previous = stage, previous_phase = phase;
            if (++stage == p.stages) stage = 0, phase ^= 1;
        } while (++step < steps);
        wgmma_wait<0>();
    }

    template <weight_format Format> DEVICE void multiply_in_spans(typename S::acc_array &acc) const {
        const bool changes = varies_along_rows(p.scales) || varies_along_rows(p.zeros);
        changes &&p.scales.block_cols.value % TM_WEIGHTS_STEP_K ? multiply<Format, TM_WEIGHTS_STEP_K / 4>(acc)
                                                                : multiply<Format, TM_WEIGHTS_STEP_K>(acc);
    }

    DEVICE void share_sums(const typename S::acc_array &acc, const float (&scales)[2 * S::parts]) const {
        const uint32_t mine = base + threadIdx.x % 4 * 2 * S::sums_row_bytes + 4 * my_row();
        __syncthreads();
#pragma unroll
        for (int part = 0; part < S::parts; part++)
#pragma unroll
            for (int i = 0; i < S::tile_m / 2; i++)
                store_shared(mine + (i / 4 * 8 + i % 2) * S::sums_row_bytes + 4 * (part * 64 + i / 2 % 2 * 8),
                             times(acc[part][i], scales[2 * part + i / 2 % 2]));
        p.product.schedule.splits.value > 1 ? cluster_sync_shared() : __syncthreads();
    }

    // A thread takes four columns. The blocks of a cluster take rows in turn, and add the slices in the order of k.
    DEVICE void finish() const {
        constexpr int across = S::tile_n / 4, down = TM_WEIGHTS_THREADS / across;
        const tm_product &q = p.product;
        const int blocks = q.schedule.splits.value, my_col = col + threadIdx.x % across * 4;
        const int rows = my_col < q.n ? min(S::tile_m, int(q.m) - row) : 0;
        const uint32_t mine = base + threadIdx.x % across * 16;
        int at = threadIdx.x / across * blocks + cluster_rank();
        if (blocks == 1 && tm_is_plain(&q.out) && q.out.d.flags & TM_VECTORS && my_col + 4 <= q.n) {
#pragma unroll 4
            for (; at < rows; at += down) {
                auto sums = load_shared<vector<float, 4>>(mine + at * S::sums_row_bytes);
                apply_epilogue(q.out, sums.at, plain_only());
                store_all(q.out.d, index_of(q.out.d, batch, row + at, my_col), sums.at);
            }
        }
#pragma unroll 1
        for (; at < rows; at += down * blocks) {
            auto sums = load_in_cluster<vector<float, 4>>(address_in_block(mine + at * S::sums_row_bytes, 0));
#pragma unroll 4
            for (int block = 1; block < blocks; block++) {
                const auto more =
                    load_in_cluster<vector<float, 4>>(address_in_block(mine + at * S::sums_row_bytes, block));
#pragma unroll
                for (int e = 0; e < 4; e++) sums.at[e] += more.at[e];
            }
            neighbours_epilogue(q.out, q.meta, false, batch, row + at, my_col, q.n, sums.at);
        }
        if (blocks > 1) cluster_sync(); // a block must outlive the others' reads
    }
};

template <class S> DEVICE void multiply(const tm_weights_product &p) {
    extern __shared__ __align__(1024) uint8_t shared[];
    const weights_tile<S> tile(p, shared_address(shared));
    tile.start();
    float outer_scales[2 * S::parts];
#pragma unroll
    for (int i = 0; i < 2 * S::parts; i++) {
        const int col = min(tile.col + int(tile.my_row()) + i / 2 * 64 + i % 2 * 8, int(p.product.n) - 1);
        outer_scales[i] = varies_along_rows(p.scales) ? 1 : scale_at(p.scales, index_of_row(p.scales, tile.batch, col));
    }
    typename S::acc_array acc = {};
#pragma unroll
    for (int part = 0; part < S::parts; part++) pin(acc[part]);
    if (tile.has_nibbles()) {
        tile.template multiply_in_spans<weight_format::nibbles>(acc);
    } else if (p.product.b.type == TILEMM_E4M3) {
        tile.template multiply_in_spans<weight_format::e4m3>(acc);
    } else {
        tile.template multiply_in_spans<weight_format::other_bytes>(acc);
    }
#pragma unroll
    for (int part = 0; part < S::parts; part++) pin(acc[part]);
    tile.share_sums(acc, outer_scales);
    tile.finish();
}

#define ENTRY(type, tile_m, tile_n, blocks)                                                                            \
    extern "C" __global__ void __launch_bounds__(TM_WEIGHTS_THREADS, blocks)                                           \
        weights_##type##_##tile_m##x##tile_n(const __grid_constant__ tm_weights_product p) {                           \
        multiply<weights_shape<type##_input, tile_m, tile_n, blocks>>(p);                                              \
    }
#define ENTRIES(type) TM_WEIGHTS_VARIANTS(ENTRY, type)
ENTRIES(TM_ACTIVATIONS)
