// A direct kernel's part of the product.
#pragma once

#include "cuda/abi/direct_variants.h"
#include "cuda/kernels/common/prefetch.cuh"
#include "cuda/kernels/epilogue/epilogue.cuh"

// A tile's rows of one operand, over one split-K slice.
template <class T> struct operand_tile {
    const T *first;
    int64_t mn_stride, k_stride;
    int mn_size; // those that exist
    int32_t type;
    uint32_t flags;

    DEVICE bool k_major() const { return flags & TM_K_MAJOR; }
    DEVICE bool has_vectors() const { return flags & TM_VECTORS; }
    DEVICE bool starts_at_vector() const { return uintptr_t(first) % 16 == 0; } // a group may start anywhere
};

// Whether a kernel with this tile adds its split-K slices within a cluster.
DEVICE bool reduces_in_cluster(const tm_product &p, int tile_rows, int tile_cols) {
    return __CUDA_ARCH__ >= 900 && TM_DIRECT_CLUSTER_REDUCES(tile_rows, tile_cols) && p.schedule.reduces_in_cluster;
}

// One work tile.
struct work {
    int64_t row, col, k_begin, k_count;
    int rows, cols; // those that exist
    uint32_t batch, out_batch;

    DEVICE work(const tm_product &p, uint32_t index, int tile_rows, int tile_cols) {
        const bool in_cluster = reduces_in_cluster(p, tile_rows, tile_cols);
        const tm_work_tile tile = tm_locate(&p.schedule, in_cluster ? tm_cluster_work_tile(&p.schedule, index) : index);
        row = int64_t(tile.tile_row) * tile_rows;
        col = int64_t(tile.tile_col) * tile_cols;
        rows = int(lesser<int64_t>(p.m - row, tile_rows));
        cols = int(lesser<int64_t>(p.n - col, tile_cols));
        k_begin = tile.split * p.schedule.slice_k;
        k_count = lesser(p.schedule.slice_k, p.k - k_begin);
        batch = tile.batch;
        out_batch = in_cluster ? batch : tile.out_batch;
    }

    // In a grouped product, and after pdl_wait: takes the listed tile, or the group's range of k. Returns whether there
    // is a tile.
    DEVICE bool enter_group(const tm_product &p, uint32_t index, int tile_rows, int tile_cols) {
        if (!p.groups.list) {
            k_begin = p.groups.bounds[batch];
            k_count = p.groups.bounds[batch + 1] - k_begin;
            return true;
        }
        const tm_listed_tile tile = p.groups.list[index];
        row = tile.row;
        col = int64_t(tile.tile_col) * tile_cols;
        rows = min(tile.end_row - tile.row, tile_rows);
        cols = int(lesser<int64_t>(p.n - col, tile_cols));
        k_begin = 0, k_count = p.k;
        batch = out_batch = tile.group;
        return tile.end_row;
    }

    template <class T> DEVICE operand_tile<T> rows_of(const tm_operand &a) const { return tile_of<T>(a, row, rows); }
    template <class T> DEVICE operand_tile<T> cols_of(const tm_operand &b) const { return tile_of<T>(b, col, cols); }

    template <class T> DEVICE operand_tile<T> tile_of(const tm_operand &operand, int64_t mn, int mn_size) const {
        const T *first = (const T *)operand.data + index_of(operand, batch, mn, k_begin);
        return {first, operand.mn_stride, operand.k_stride, mn_size, operand.type, operand.flags};
    }
};

// This block's work tile once more, so that a main loop need not hold it in registers.
DEVICE work work_afresh(const tm_product &p, int tile_rows, int tile_cols) {
    const uint32_t index = blockIdx.x;
    work w(p, index, tile_rows, tile_cols);
    if (p.groups.bounds) w.enter_group(p, index, tile_rows, tile_cols);
    return w;
}
