// wmma in any type, a tile of C for each warp; for ../test_ptx.py.
#include <mma.h>

using namespace nvcuda;

// A by columns, so that fragments are loaded both ways.
template <class Stored, class Factor, class Sum, int SIDE, int DEPTH>
__global__ void fragments(const Stored *a, const Stored *b, Sum *c, int m, int n, int k) {
    wmma::fragment<wmma::matrix_a, SIDE, SIDE, DEPTH, Factor, wmma::col_major> from_a;
    wmma::fragment<wmma::matrix_b, SIDE, SIDE, DEPTH, Factor, wmma::col_major> from_b;
    wmma::fragment<wmma::accumulator, SIDE, SIDE, DEPTH, Sum> sums;
    wmma::fill_fragment(sums, 0);
    for (int i = 0; i < k; i += DEPTH) {
        wmma::load_matrix_sync(from_a, a + i * m + blockIdx.y * SIDE, m);
        wmma::load_matrix_sync(from_b, b + blockIdx.x * SIDE * k + i, k);
        wmma::mma_sync(sums, from_a, from_b, sums);
    }
    wmma::store_matrix_sync(c + (blockIdx.y * n + blockIdx.x) * SIDE, sums, n, wmma::mem_row_major);
}
