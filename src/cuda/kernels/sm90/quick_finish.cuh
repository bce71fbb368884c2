// A short way out for a tile whose epilogue is at most alpha, a bias row and a gate. A kernel's code comes from L2 as
// it is first run, so each jump over an option that is off would cost a short product about 45 ns. A block's last tile
// takes this way. So does every wide tile whose main loop is too short to hide a deferred store.
#pragma once

#include "cuda/kernels/ptx/exit.cuh"
#include "cuda/kernels/sm90/bias_row.cuh"
#include "cuda/kernels/sm90/gate.cuh"

template <class S> struct bias_row_places {
    consumer_places<S> all;

    template <class Use> DEVICE void each(const tm_view &, Use use) const { all.each_of_row(use); }
};

template <class S> DEVICE bool is_last_tile(const tile_scheduler<S> &tiles) {
    return tiles.index + cluster(tiles.launch).work_stride() >= tiles.launch.planes.product.schedule.work_tiles;
}

template <class S, class Store> DEVICE bool ends_quickly(const tile_scheduler<S> &tiles, const Store &out) {
    const int which = tiles.launch.quick_tiles;
    const bool is_one_of_all = S::repeats_quickly && which == TM_QUICK_EVERY_TILE;
    return __builtin_expect(is_one_of_all || (which && is_last_tile<S>(tiles) && out.is_empty()), true);
}

// Seen is the shape with the accumulators' type. Calls store(results, their place).
template <class Seen, class S, class Acc, class Store>
DEVICE void finish_quickly(const tm_hopper_product &launch, Acc (&x)[S::acc_count], const bias_row<S> &bias,
                           uint32_t shared_row, fragment_place at, Store store) {
    const tm_product &p = launch.planes.product;
    pin(x);
    tm_epilogue lean = {};
    lean.bias.type = p.out.bias.type;
    lean.alpha = p.out.alpha;
    if (lean.bias.type) bias.share(p, shared_row, thread_index() / 128);
    apply_epilogue(lean, x, bias_row_places<Seen>{{{p, at}, shared_row}});
    with_any_gate<S>(launch, x, at, store);
}
