// Rung 11: rung 10, with cp.async copying from global to shared memory, past the registers. CUDA only.
//
// No register holds the data on its way, so there is no first use to stall at: the thread says when to wait. Before
// compute capability 8.0 the same calls copy at once.
#include <cuda_pipeline_primitives.h>

#include "vectors.h"

__device__ void start_copy(Vector *to, const T *matrix, int rows, int columns, int row, int column) {
    if (row < rows && column < columns)
        __pipeline_memcpy_async(to, matrix + (long)row * columns + column, sizeof(Vector));
    else
        *to = Vector{};
}

__device__ void start_copies(Tiles *tiles, const T *a, const T *b, int m, int n, int k, int start) {
    if (!suits_vectors(a, k) || !suits_vectors(b, n)) return stash(tiles, fetch(a, b, m, n, k, start, false));
    for (int i = 0; i < COPIES; i++) {
        const Place in_a = place_in_tile(i, DEPTH), in_b = place_in_tile(i, SPAN);
        start_copy(&tiles->a[in_a.row][in_a.vector], a, m, k, blockIdx.y * SPAN + in_a.row,
                   start + in_a.vector * WIDTH);
        start_copy(&tiles->b[in_b.row][in_b.vector], b, k, n, start + in_b.row,
                   blockIdx.x * SPAN + in_b.vector * WIDTH);
    }
    __pipeline_commit();
}

KERNEL(ladder_11_async_copies)(const T *a, const T *b, T *c, int m, int n, int k) {
    __shared__ Tiles tiles[2];
    Vector sum[SIDE][SIDE / WIDTH] = {};
    start_copies(&tiles[0], a, b, m, n, k, 0);
    for (int start = 0, current = 0; start < k; start += DEPTH, current ^= 1) {
        __pipeline_wait_prior(0); // this thread's copies have landed
        __syncthreads();          // so have everyone's, and nobody still reads the other tiles
        start_copies(&tiles[current ^ 1], a, b, m, n, k, start + DEPTH);
        multiply_tiles(&tiles[current], sum); // the copies are in flight meanwhile
    }
    store_sums(c, m, n, sum);
}
