// The Hopper kernel's walk over work tiles. Every warp role has its own tile_scheduler, and all give the same tiles.
#pragma once

#include "cuda/kernels/common/channels.cuh"
#include "cuda/kernels/ptx/store_async.cuh"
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

    // Steps are whole, and filled up with zeros. An empty range still takes one.
    DEVICE void cut_k(int first, int end) {
        k = first, end_k = end;
        steps = uint32_t(max(end - first, 1) + S::tile_k - 1) / S::tile_k;
        k_steps = 4 * steps;
    }

    DEVICE work(const tm_hopper_product &launch, const tm_listed_tile &listed)
        : tile{0, 0, listed.group, 0, 0, listed.group}, row(listed.row + cluster(launch).my_row() * S::tile_m),
          col((listed.tile_col * cluster(launch).cols + cluster(launch).my_col()) * S::tile_n),
          end_row(listed.end_row) {
        k = 0, end_k = int(launch.planes.product.k);
        k_steps = uint32_t(end_k + S::tile_k / 4 - 1) / (S::tile_k / 4);
        steps = uint32_t(k_steps + 3) / 4;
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

// The same walk, unless `list_tiles` has left a list; that must have been waited for. Listed tiles take uneven times,
// so each cluster claims the next when it is ready for one. That also keeps tiles that share operands together in time.
// B's producer in the first block does it, and deals the entry to every warp of the cluster through a ring of slots,
// which is longer than it can be ahead. The shuffles tell the compiler that all lanes agree.
template <class S> struct group_scheduler {
    const tm_hopper_product &launch;
    uint32_t index = product().groups.list ? 0 : cluster(launch).index(); // with a list, the tiles that it has had

    DEVICE const tm_product &product() const { return launch.planes.product; }
    DEVICE static int uniform(int value) { return __shfl_sync(~0U, value, 0); }
    DEVICE uint32_t slot() const { return shared_base() + S::dealt_offset + index % TM_DEALT_TILES * 32; }
    DEVICE uint32_t dealt() const { return slot() + 16; } // a barrier

    DEVICE void init() {
        for (index = 0; index < TM_DEALT_TILES; index++) barrier_init(dealt(), 1);
    }

    DEVICE bool has_first() const {
        const tm_listed_tile *list = product().groups.list;
        return !list || uniform(list[cluster(launch).index()].end_row);
    }

    // The entry after the last is empty, and counts the claims.
    DEVICE void deal(bool is_first) const {
        const cluster c(launch);
        tm_listed_tile *list = const_cast<tm_listed_tile *>(product().groups.list);
        const uint32_t end = product().schedule.work_tiles;
        if (list && !c.my_row() && !c.my_col() && elect_one_lane()) {
            const uint32_t claimed = is_first ? c.index() : c.work_stride() + atomicAdd(&list[end].group, 1);
            const uint4 entry = claimed < end ? *(const uint4 *)&list[claimed] : uint4{};
            store_shared(slot(), entry);
            barrier_arrive_in_cluster(dealt(), true);
            for (uint32_t rank = 1; rank < c.blocks(); rank++)
                store_and_arrive_in_block(address_in_block(slot(), rank), entry, address_in_block(dealt(), rank));
        }
        __syncwarp();
    }

    DEVICE void deal_first() const { deal(true); }

    DEVICE tm_listed_tile entry() const {
        barrier_wait(dealt(), index / TM_DEALT_TILES % 2);
        const tm_listed_tile tile = load_shared<tm_listed_tile>(slot());
        return {uniform(tile.row), uniform(tile.end_row), uint32_t(uniform(tile.tile_col)),
                uint32_t(uniform(tile.group))};
    }

    DEVICE work<S> current() const {
        const tm_groups &groups = product().groups;
        if (groups.list) return work<S>(launch, entry());
        work<S> w(launch, index);
        if (S::reads_mn_major && groups.bounds)
            w.cut_k(uniform(groups.bounds[w.tile.batch]), uniform(groups.bounds[w.tile.batch + 1]));
        return w;
    }

    template <bool Deals = false> DEVICE bool next() {
        if (!product().groups.list) return (index += cluster(launch).work_stride()) < product().schedule.work_tiles;
        index++;
        if (Deals) deal(false);
        return entry().end_row;
    }
};

template <class S> using tile_scheduler = std::conditional_t<S::is_grouped, group_scheduler<S>, even_scheduler<S>>;
