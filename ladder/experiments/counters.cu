// Launches rungs 1 to 7 once each, for counters.py to profile. With AS_WRITTEN, shared memory is volatile, which stops
// the compiler from merging neighbouring loads into wider ones.
#include "measure.cuh"

#ifdef AS_WRITTEN
#undef __shared__
#define __shared__ __attribute__((shared)) volatile
#endif
#include "ladder/01_naive_strided.cu"
#include "ladder/02_naive_coalesced.cu"
#include "ladder/03_tiled_strided.cu"
#include "ladder/04_tiled_coalesced.cu"
#include "ladder/05_transposed.cu"
#include "ladder/06_padded.cu"
#include "ladder/07_swizzled.cu"

int main(int argc, char **argv) {
    const int n = argc == 2 ? atoi(argv[1]) : 0;
    if (n < 1 || n > 16384) return fprintf(stderr, "usage: %s N, from 1 to 16384\n", argv[0]), 2;
    open_device();
    const Buffer<float> a((size_t)n * n), b((size_t)n * n), c((size_t)n * n);
    const dim3 grid((n + TILE - 1) / TILE, (n + TILE - 1) / TILE), block(TILE, TILE);
    for (auto kernel :
         {ladder_01_naive_strided_f32, ladder_02_naive_coalesced_f32, ladder_03_tiled_strided_f32,
          ladder_04_tiled_coalesced_f32, ladder_05_transposed_f32, ladder_06_padded_f32, ladder_07_swizzled_f32})
        kernel<<<grid, block>>>(a.data, b.data, c.data, n, n, n);
    CHECK(cudaDeviceSynchronize());
}
