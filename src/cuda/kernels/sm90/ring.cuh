// What all warps of the Hopper kernel share: the places in shared memory that hopper.cu maps.
#pragma once

#include "cuda/abi/grouped.h"
#include "cuda/abi/variants.h"
#include "cuda/kernels/common/scheme.cuh"
#include "cuda/kernels/sm90/deferred_store.cuh"

DEVICE uint32_t shared_base() {
    extern __shared__ __align__(1024) uint8_t shared[];
    return shared_address(shared);
}

// A scheme that splits in the kernel gives up some stages for B's planes.
template <class Scheme, int TileM, int TileN, int Stages, bool IsGrouped = false> struct shape : Scheme {
    static constexpr bool is_grouped = IsGrouped;
    static constexpr bool reads_mn_major = Scheme::reads_mn_major && !(IsGrouped && TM_GROUPED_K_MAJOR_ONLY(TileN));
    static constexpr bool fuses = IsGrouped && Scheme::method == TM_METHOD_NATIVE; // rows by index
    static constexpr bool has_gate = fuses && TileN >= 128 && (!Scheme::is_integer || Scheme::input::is_quantised);
    static constexpr bool transposes_a = Scheme::id == TM_SCHEME_tf32;
    static constexpr bool transposes_d = !IsGrouped && (transposes_a || Scheme::splits_itself);
    static constexpr bool reduces_in_cluster = !IsGrouped && TM_HOPPER_CLUSTER_REDUCES(TileN);
    static constexpr bool repeats_quickly = // see quick_finish.cuh; the other kernels lack the registers
        !IsGrouped && !Scheme::input::is_quantised && TM_HOPPER_REPEATS_QUICKLY(TileN);
    static constexpr int tile_m = TileM, tile_n = TileN, consumers = TileM / 64, acc_count = TileN / 2;
    static constexpr int b_offset = TileM * 128, stage_bytes = TM_HOPPER_STAGE_BYTES(TileM, TileN);
    static constexpr int plane_bytes = Scheme::splits_itself ? TileN * 128 : 0;
    static constexpr int stages = (Stages * stage_bytes - 3 * plane_bytes) / stage_bytes;
    static constexpr int planes_offset = stages * stage_bytes, buffers_offset = Stages * stage_bytes;
    static constexpr int bias_offset = buffers_offset + consumers * 8 * chunk_bytes,
                         bias_bytes = TileN > 128 ? 1024 : 512;
    static constexpr int barriers_offset = bias_offset + consumers * bias_bytes;
    static constexpr int reader_warps = 4 * consumers + (Scheme::splits_itself ? 4 : 0); // of a stage
    static constexpr int dealt_offset = TM_HOPPER_SHARED_BYTES(TileM, TileN, Stages);
    static_assert(Stages + 2 <= TM_DEALT_TILES);
    static constexpr int producer_warp = 4 * consumers + (Scheme::splits_itself ? 4 : 0);
    static constexpr int copying_warps = consumers;             // of an operand that TMA cannot read
    using widened = shape<bf16x3_scheme, TileM, TileN, Stages>; // has the same ring and barriers
    static_assert(barriers_offset + 16 * Stages <= TM_HOPPER_SHARED_BYTES(TileM, TileN, Stages));
    static_assert(Stages % Scheme::planes == 0);
    static_assert((TileM / 2 + TM_MAX_CLUSTER_SPLITS) * (8 * TileN + 64) <= buffers_offset,
                  "the cluster reduction's slots");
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

template <class S> DEVICE bool uses_cp_async(const tm_hopper_product &launch, bool is_b) {
    if constexpr (S::is_grouped) return S::fuses && !is_b && extended(launch).rows;
    const tm_product &p = launch.planes.product;
    return S::has_cp_async_path && !((is_b ? p.b : p.a).flags & TM_VECTORS);
}

template <class S> DEVICE int gate_of(const tm_hopper_product &launch) {
    return S::has_gate ? extended(launch).gate : TILEMM_GATE_NONE;
}

// The row of A, and of its scales, from which a row of the product is made.
template <class S> DEVICE uint32_t stored_row(const tm_hopper_product &launch, int row) {
    if (!S::fuses || !extended(launch).rows) return row;
    return min(uint32_t(extended(launch).rows[row]), extended(launch).last_row);
}

// A cluster that shares loads is two, four or eight blocks, ranked down its columns. Blocks one above the other share
// B; blocks side by side share A.
struct cluster {
    uint32_t rows, cols;

    DEVICE explicit cluster(const tm_hopper_product &launch)
        : rows(launch.b_fetch.multicast_width), cols(launch.a_fetch.multicast_width) {}
    DEVICE uint32_t blocks() const { return rows * cols; }
    DEVICE uint32_t my_row() const { return blockIdx.x & (rows - 1); }
    DEVICE uint32_t my_col() const { return blockIdx.x >> rows / 2 & (cols - 1); }
    DEVICE uint32_t index() const { return blockIdx.x >> (rows / 2 + cols / 2); }
    DEVICE uint32_t work_stride() const { return gridDim.x >> (rows / 2 + cols / 2); }
};

// Every warp calls this once, when it has prepared all that it can without the barriers and the operands.
DEVICE void start_together(const tm_hopper_product &launch) {
    sync_block();
    if (cluster(launch).blocks() > 1) cluster_sync();
}

// Tells the producers that this warp has read a stage: lane 0 this block's, and later lanes its partners'.
struct releaser {
    uint32_t to_partner;
    bool has_partner;

    DEVICE releaser(const tm_hopper_product &launch, uint32_t base) {
        const uint32_t lane = thread_index() % 32;
        to_partner = opaque(address_in_block(base, cluster_rank() ^ lane % TM_MAX_CLUSTER) - base);
        has_partner = lane < cluster(launch).blocks();
    }
    DEVICE void release(uint32_t empty, bool wanted = true) const {
        barrier_arrive_in_cluster(empty + to_partner, has_partner && wanted);
    }
};
