// The Hopper kernel's walk over work tiles. Every warp role has its own tile_scheduler, and all give the same tiles.
#pragma once

#include "cuda/kernels/common/channels.cuh"
#include "cuda/kernels/sm90/ring.cuh"

// This block's share of one work tile, whose tiles are whole clusters.
template <class S> struct work {
    tm_work_tile tile;
    int row, col, k, k_steps, steps; // a step is a stage, and the last may have less than four k-steps

    DEVICE work(const tm_hopper_product &launch, uint32_t index)
        : tile(tm_locate(&launch.planes.product.schedule, index)) {
        const tm_product &p = launch.planes.product;
        const cluster c(launch);
        if (S::planes > 1 && launch.fold.rows) tile = tm_unfold(launch.fold, tile);
        row = ((launch.rasters_along_n ? tile.tile_col : tile.tile_row) * c.rows + c.my_row()) * S::tile_m;
        col = ((launch.rasters_along_n ? tile.tile_row : tile.tile_col) * c.cols + c.my_col()) *
              (S::tile_n - launch.overlap_cols);
        if (col && col + launch.overlap_cols >= int(p.n)) col += launch.overlap_cols; // it only fills up a cluster
        k = tile.split * int(p.schedule.slice_k);
        k_steps = uint32_t(min(int(p.schedule.slice_k), int(p.k) - k) + S::tile_k / 4 - 1) / (S::tile_k / 4);
        steps = uint32_t(k_steps + 3) / 4;
    }
};

// Persistent: each cluster takes every so-manyth work tile, and has at least one. The blocks of a split-K cluster take
// the slices of one tile, and no further ones.
template <class S> struct tile_scheduler {
    const tm_hopper_product &launch;
    uint32_t index =
        schedule().reduces_in_cluster ? tm_cluster_work_tile(&schedule(), blockIdx.x) : cluster(launch).index();

    DEVICE const tm_schedule &schedule() const { return launch.planes.product.schedule; }
    DEVICE work<S> current() const { return work<S>(launch, index); }
    DEVICE bool next() { return (index += cluster(launch).work_stride()) < work_tiles(); }

    // The device decides how many planes of residues there are.
    DEVICE uint32_t work_tiles() const {
        if constexpr (S::has_residues)
            return residue_planes(launch.planes.product) * schedule().batch.value * schedule().tiles.value;
        return schedule().work_tiles;
    }
};
