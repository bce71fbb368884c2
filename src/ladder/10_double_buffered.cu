// Rung 10: rung 9, fetching the next tiles into registers while it multiplies the current ones.
//
// The code is sequential, but a load does not wait for its data: the warp stalls only at the first instruction that
// uses the register. So the loads go first, the multiply-adds next, and the first use last. With two sets of tiles,
// the stores cannot disturb a warp that is still multiplying, so one barrier a step is enough.
#include "vectors.h"

__device__ __forceinline__ void walk_prefetching(GLOBAL const T *a, GLOBAL const T *b, int m, int n, int k,
                                                 SHARED Tiles *tiles, Vector sum[SIDE][SIDE / WIDTH], bool at_once) {
    stash(&tiles[0], fetch(a, b, m, n, k, 0, at_once));
    __syncthreads();
    for (int start = 0, current = 0; start < k; start += DEPTH, current ^= 1) {
        const Share next = fetch(a, b, m, n, k, start + DEPTH, at_once); // only starts the loads
        multiply_tiles(&tiles[current], sum);                            // they are in flight meanwhile
        stash(&tiles[current ^ 1], next);                                // the first use, and the wait
        __syncthreads();
    }
}

KERNEL(ladder_10_double_buffered)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ Tiles tiles[2];
    Vector sum[SIDE][SIDE / WIDTH] = {{{{0}}}};
    const bool at_once = suits_vectors(a, k) && suits_vectors(b, n);
    if (ON_GPU && at_once) // a loop of its own, free of branches: see load_vector
        walk_prefetching(a, b, m, n, k, tiles, sum, true);
    else
        walk_prefetching(a, b, m, n, k, tiles, sum, at_once);
    store_sums(c, m, n, sum);
}
