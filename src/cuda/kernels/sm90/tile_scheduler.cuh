// The Hopper kernel's walk over work tiles. Every warp role has its own tile_scheduler, and all give the same tiles.
#pragma once

#include "cuda/kernels/common/channels.cuh"
#include "cuda/kernels/sm90/ring.cuh"

// This block's share of one work tile, whose tiles are whole clusters.
template <class S> struct work {
    tm_work_tile tile;
    int row, col, k, k_steps, steps; // a step is a stage, and the last may have less than four k-steps
    int end_row, end_k;              // of its group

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
        end_row = int(p.m), end_k = int(p.k);
    }

    // An empty range still takes a k-step, of zeros.
    DEVICE void cut_k(int first, int end) {
        k = first, end_k = end;
        k_steps = uint32_t(max(end - first, 1) + S::tile_k / 4 - 1) / (S::tile_k / 4);
        steps = uint32_t(k_steps + 3) / 4;
    }

    DEVICE work(const tm_hopper_product &launch, const tm_listed_tile &listed)
        : tile{0, 0, listed.group, 0, 0, listed.group}, row(listed.row + cluster(launch).my_row() * S::tile_m),
          col((listed.tile_col * cluster(launch).cols + cluster(launch).my_col()) * S::tile_n),
          end_row(listed.end_row) {
        cut_k(0, int(launch.planes.product.k));
    }

    // With a gate, the product's n is D's, and a tile makes half as many columns as it takes from B. These two are
    // about B's column at this place in the tile. Past the edge, that is the last.
    DEVICE bool has_column(const tm_hopper_product &launch, int at) const {
        const int n = int(launch.planes.product.n), gate = gate_of<S>(launch);
        return gate == TILEMM_GATE_HALVES ? col / 2 + at % (S::tile_n / 2) < n : col + at < (gate ? 2 * n : n);
    }

    DEVICE int column(const tm_hopper_product &launch, int at) const {
        const int n = int(launch.planes.product.n), gate = gate_of<S>(launch);
        if (gate == TILEMM_GATE_HALVES)
            return min(col / 2 + at % (S::tile_n / 2), n - 1) + (at < S::tile_n / 2 ? 0 : n);
        return min(col + at, (gate ? 2 * n : n) - 1);
    }
};

// Persistent: each cluster takes every so-manyth work tile, and has at least one. The blocks of a split-K cluster take
// the slices of one tile, and no further ones.
template <class S> struct even_scheduler {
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

// The same walk, over what `list_tiles` left, if there are groups; that must have been waited for. The producers are
// ahead, so the consumers find each entry in the L1 cache. The shuffles tell the compiler that all lanes agree.
template <class S> struct group_scheduler {
    const tm_hopper_product &launch;
    uint32_t index = cluster(launch).index();

    DEVICE const tm_product &product() const { return launch.planes.product; }
    DEVICE static int uniform(int value) { return __shfl_sync(~0U, value, 0); }

    DEVICE bool has_tile() const {
        const tm_listed_tile *list = product().groups.list;
        return index < product().schedule.work_tiles && (!list || uniform(list[index].end_row));
    }

    DEVICE work<S> current() const {
        const tm_groups &groups = product().groups;
        if (groups.list) {
            const tm_listed_tile tile = groups.list[index];
            return work<S>(launch, {uniform(tile.row), uniform(tile.end_row), uint32_t(uniform(tile.tile_col)),
                                    uint32_t(uniform(tile.group))});
        }
        work<S> w(launch, index);
        if (S::reads_mn_major && groups.bounds)
            w.cut_k(uniform(groups.bounds[w.tile.batch]), uniform(groups.bounds[w.tile.batch + 1]));
        return w;
    }

    DEVICE bool next() { return index += cluster(launch).work_stride(), has_tile(); }
};

template <class S> using tile_scheduler = std::conditional_t<S::is_grouped, group_scheduler<S>, even_scheduler<S>>;
