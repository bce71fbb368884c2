// Rung 9: rung 8, moving 16 bytes with each load and store (float4, uint4 or double2).
//
// A vector is a run of neighbouring elements, so this changes who holds what. In f32, lane x of rung 8 owns columns
// x, x + 16, x + 32 and so on. Here it owns 4 x to 4 x + 3, and the four that lie 64 further on.
#include "vectors.h"

__device__ __forceinline__ void walk_in_vectors(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k,
                                                SHARED Tiles *tiles, bool at_once) {
    Vector sum[SIDE][SIDE / WIDTH] = {{{{0}}}};
    for (int start = 0; start < k; start += DEPTH) {
        stash(tiles,
              fetch(a, b, m, n, k, start, at_once)); // global memory to registers, and at once on to shared memory
        __syncthreads();
        multiply_tiles(tiles, sum);
        __syncthreads();
    }
    store_sums(c, m, n, sum);
}

KERNEL(ladder_09_vector_loads)(GLOBAL const T *a, GLOBAL const T *b, GLOBAL T *c, int m, int n, int k) {
    __shared__ Tiles tiles;
    if (suits_vectors(a, k) && suits_vectors(b, n))
        walk_in_vectors(a, b, c, m, n, k, &tiles, true);
    else
        walk_in_vectors(a, b, c, m, n, k, &tiles, false);
}
