// A block of the weights' kernel: where its tile lies, and how its ring is filled. weights.cu has the protocol.
#pragma once

#include "base/nibbles.h"
#include "cuda/abi/weights.h"
#include "cuda/kernels/common/blocks.cuh"
#include "cuda/kernels/ptx/bulk_prefetch.cuh"
#include "cuda/kernels/ptx/ptx.cuh"

template <class S> struct weights_tile {
    const tm_weights_product &p;
    bool has_nibbles;
    uint32_t base, warp;
    int batch, row, end_row, col, k, steps;

    DEVICE weights_tile(const tm_weights_product &p_, uint32_t base_)
        : p(p_), has_nibbles(TM_HAS_NIBBLES(p.product.b.flags)), base(__shfl_sync(~0U, base_, 0)),
          warp(__shfl_sync(~0U, threadIdx.x / 32, 0)) {
        const tm_schedule &schedule = p.product.schedule;
        const tm_work_tile tile = tm_locate(&schedule, tm_cluster_work_tile(&schedule, blockIdx.x));
        batch = tile.batch, row = tile.tile_row * S::tile_m, end_row = int(p.product.m),
        col = tile.tile_col * S::tile_n;
        k = cluster_rank() * int(schedule.slice_k);
        const int depth = min(int(schedule.slice_k), int(p.product.k) - k);
        steps = (depth + step_k() - 1) / step_k();
    }

    DEVICE bool has_halves() const { return p.gate == TILEMM_GATE_HALVES; }
    DEVICE int step_k() const { return TM_WEIGHTS_STEP_K(S::tile_m, has_nibbles ? 4 : 8); }
    DEVICE int k_of(int step) const { return k + step * step_k(); }
    DEVICE uint32_t stage_bytes() const { return TM_WEIGHTS_STAGE_BYTES(S::tile_m, S::tile_n, has_nibbles ? 4 : 8); }
    DEVICE uint32_t activations_bytes() const { return step_k() / 64 * S::box_bytes; }
    DEVICE uint32_t activations(uint32_t stage) const { return base + stage * stage_bytes(); }
    DEVICE uint32_t full(uint32_t stage) const { return base + S::barriers_offset + 8 * stage; }
    DEVICE uint32_t empty(uint32_t stage) const { return full(stage) + 8 * TM_WEIGHTS_MOST_STAGES; }
    DEVICE uint32_t row_index(uint32_t at) const { return empty(TM_WEIGHTS_MOST_STAGES) + 4 * at; }

    // The lane's rows of weights, in the tile.
    DEVICE uint32_t my_row(int i) const { return warp * 8 * S::lane_rows + threadIdx.x % 32 / 4 + 8 * i; }

    // The column of B that a row of weights holds. With a gate in halves, the tile has half its rows from each.
    DEVICE int column_of(uint32_t weights_row) const {
        constexpr int half = S::tile_n / 2;
        const int n = int(p.product.n), in_halves = col / 2 + weights_row % half + weights_row / half * (n / 2);
        return min(has_halves() ? in_halves : col + int(weights_row), n - 1);
    }

    // Calls use(x, y, z, bytes) with each box of a step's weights, and its place in the stage.
    template <class Use> DEVICE void each_box(int step, Use use) const {
        const int x = k_of(step) >> has_nibbles, z = p.product.b.batch_stride ? batch : 0;
        use(x, col >> has_halves(), z, activations_bytes());
        if (has_halves()) use(x, col / 2 + int(p.product.n) / 2, z, (stage_bytes() + activations_bytes()) / 2);
    }

    // For one warp.
    DEVICE void request(int step, uint32_t stage) const {
        if (!elect_one_lane()) return;
        barrier_expect_bytes(full(stage), p.step_bytes, true);
        each_box(step, [&](int x, int y, int z, uint32_t bytes) {
            tma_load<false>(activations(stage) + bytes, p.b_map, x, y, z, full(stage), 0, true);
        });
        if (p.rows) return;
#pragma unroll
        for (int box = 0; box < step_k() / 64; box++)
            tma_load<false>(activations(stage) + box * S::box_bytes, p.a_map, k_of(step) + 64 * box, row,
                            p.product.a.batch_stride ? batch : 0, full(stage), 0, true);
    }

    // For all threads, where A's rows go by index. Sixteen threads copy a row, and swizzle it as TMA would.
    DEVICE void gather(int step, uint32_t stage) const {
        constexpr int down = S::threads / 16;
        const tm_operand &a = p.product.a;
        const uint32_t first = thread_index() / 16;
        const uint32_t chunk = thread_index() % 16;
        if (chunk < step_k() / 8) {
            const int at = k_of(step) + 8 * chunk, count = min(max(int(p.product.k) - at, 0), 8);
            const uint16_t *from = (const uint16_t *)a.data + batch * a.batch_stride + (count ? at : 0);
            const uint32_t to = activations(stage) + chunk / 8 * S::box_bytes + first * 128 + (chunk ^ first) % 8 * 16;
#pragma unroll
            for (int i = 0; i < S::tile_m; i += down)
                copy_vector_async(to + 128 * i, from + load_shared<uint32_t>(row_index(first + i)) * a.mn_stride,
                                  row + int(first) + i < end_row ? 2 * count : 0);
        }
        __syncwarp();
        barrier_arrive_after_copies(full(stage));
    }

    // A stage takes a later step when all the warps have read it. They take turns to ask TMA.
    DEVICE void refill(int step, uint32_t stage, uint32_t phase) const {
        const bool is_my_turn = uint32_t(step) % S::warps == warp;
        if (step >= steps || !(is_my_turn || p.rows)) return;
        barrier_wait(empty(stage), phase);
        if (is_my_turn) request(step, stage);
        __syncwarp();
        if (p.rows) gather(step, stage);
    }

    DEVICE void prefetch_blocks(const tm_blocks &blocks, int element_bytes, int end_k) const {
        if (!blocks.view.type || threadIdx.x >= S::tile_n) return;
        const int64_t first = index_of_row(blocks, batch, column_of(threadIdx.x));
#pragma unroll 1
        for (int at = k; at < end_k; at += max(blocks.block_cols.value, 32))
            prefetch_l2((const char *)blocks.view.data + (first + step_to_col(blocks, at)) * element_bytes);
    }

    // L2 is coherent, so this is right even if the kernel before is writing the weights.
    DEVICE void prefetch() const {
        const int count = min(steps, p.prefetched_steps), end_k = min(k_of(count), int(p.product.k));
        if (!count) return;
        prefetch_blocks(p.scales, p.scales.view.type == TILEMM_F32 ? 4 : 1, end_k);
        prefetch_blocks(p.zeros, 1, end_k);
        if (!elect_one_lane()) return;
#pragma unroll 1
        for (int step = warp; step < count; step += S::warps)
            each_box(step, [&](int x, int y, int z, uint32_t) { tma_prefetch_box(p.b_map, x, y, z); });
    }

    // Returns whether the block has a tile.
    DEVICE bool start() {
        if (elect_one_lane()) {
            tma_prefetch_map(warp % 2 || p.rows ? p.b_map : p.a_map);
#pragma unroll
            for (int first = 0; first < TM_WEIGHTS_MOST_STAGES; first += S::warps) {
                barrier_init(full(first + warp), p.rows ? 1 + S::threads : 1);
                barrier_init(empty(first + warp), S::warps);
            }
            barrier_publish();
        }
        prefetch();
        __syncthreads();
        pdl_wait_then_launch_dependents();
        if (p.product.groups.list) {
            const tm_listed_tile tile = p.product.groups.list[tm_quotient(blockIdx.x, p.product.schedule.splits)];
            batch = tile.group, row = tile.row, end_row = tile.end_row, col = tile.tile_col * S::tile_n;
        }
        return end_row > 0;
    }

    // The first step goes ahead of the scales, and the others follow in order, so that work can start early.
    DEVICE void fill_the_rest() const {
#pragma unroll 1
        for (int step = 1; warp == 1 && step < min(steps, p.stages); step++) {
            request(step, step);
            __syncwarp();
        }
    }

    DEVICE void start_filling() const {
        if (warp == 0) request(0, 0);
        __syncwarp();
        if (!p.rows) return;
        if (threadIdx.x < S::tile_m)
            store_shared(row_index(threadIdx.x),
                         min(uint32_t(p.rows[min(row + int(threadIdx.x), end_row - 1)]), p.last_row));
        __syncthreads();
#pragma unroll 1
        for (int step = 0; step < min(steps, p.stages); step++) gather(step, step);
    }
};
