// The Hopper kernel's consumers for residues. Bytes leave straight from registers, so no store is deferred.
#pragma once

#include "cuda/kernels/epilogue/residues.cuh"
#include "cuda/kernels/sm90/native_loop.cuh"

struct nothing_deferred {
    DEVICE bool is_empty() const { return true; }
    DEVICE void send_chunk() {}
};

template <class S> DEVICE void consume_residues(const tm_hopper_product &launch, ring<S> r, uint32_t warp) {
    const tm_product &p = launch.planes.product;
    const bool is_whole = residue_planes(p) == 1;
    native_loop<S> loop({launch, r, warp / 4}, 0);
    nothing_deferred out;
    tile_scheduler<S> tiles{launch};
    do {
        const work<S> w = tiles.current();
        acc_array_of<S> acc;
#pragma unroll
        for (int i = 0; i < S::acc_count; i++) acc[i] = 0;
        is_whole ? loop.template run<0>(acc, w, out) : loop.template run<3>(acc, w, out); // signed; unsigned
        store_residues(acc, p, {int(w.tile.batch), w.row + int(warp) * 16, w.col}, w.tile.group, is_whole);
    } while (tiles.next());
}
