// Rung 9: rung 8, moving 16 bytes with each load and store (float4, uint4 or double2).
//
// A vector is a run of neighbouring elements, so this changes who holds what. In f32, lane x of rung 8 owns columns
// x, x + 16, x + 32 and so on. Here it owns 4 x to 4 x + 3, and the four that lie 64 further on.
#include "vectors.h"

__device__ __forceinline__ void walk_in_vectors(GLOBAL const T *a, GLOBAL const T *b, int m, int n, int k,
                                                SHARED Tiles *tiles, Vector sum[SIDE][SIDE / WIDTH], bool at_once) {
    for (int start = 0; start < k; start += DEPTH) {
        const Share next = fetch(a, b, m, n, k, start, at_once); // from global memory to registers
        stash(tiles, next);                                      // and on to shared memory, which waits
        __syncthreads();
        multiply_tiles(tiles, sum);
        __syncthreads();
    }
}

KERNEL(ladder_09_vector_loads)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ Tiles tiles;
    Vector sum[SIDE][SIDE / WIDTH] = {{{{0}}}};
    const bool at_once = suits_vectors(a, k) && suits_vectors(b, n);
    if (ON_GPU && at_once) // a loop of its own, free of branches: see load_vector
        walk_in_vectors(a, b, m, n, k, &tiles, sum, true);
    else
        walk_in_vectors(a, b, m, n, k, &tiles, sum, at_once);
    store_sums(c, m, n, sum);
}
