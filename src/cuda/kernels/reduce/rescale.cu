// The pass after a quantised product that ran as a plain one; see quantised/lowering.c. A thread takes four sums.
#include "cuda/kernels/common/blocks.cuh"
#include "cuda/kernels/epilogue/neighbours.cuh"

DEVICE uint32_t sum_at(const tm_view &sums, uint32_t batch, uint32_t row, uint32_t col) {
    return sums.type ? ((const uint32_t *)sums.data)[index_of(sums, batch, row, col)] : 0;
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) rescale(const __grid_constant__ tm_rescale p) {
    pdl_wait_then_launch_dependents();
    if (my_support_thread() >= p.pieces.count) return;
    const piece_place at(p.pieces, my_support_thread());
    const uint32_t row = at.down, first_col = 4 * at.across;
    uint32_t sums[4];
    load_if<16>(p.products.type, (const uint32_t *)p.products.data + index_of(p.products, at.batch, row, first_col),
                sums);
    if (p.a_zeros.view.type | p.b_zeros.view.type) { // the integers wrap on the way, but the true sum fits
        const uint32_t a_zero = zero_at(p.a_zeros, index_of_row(p.a_zeros, at.batch, row));
        const uint32_t centred_row = sum_at(p.of_rows, at.batch, row, 0) - p.k * a_zero;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32_t col = min(first_col + i, p.n - 1);
            sums[i] -= a_zero * sum_at(p.of_cols, at.batch, 0, col) +
                       centred_row * zero_at(p.b_zeros, index_of_row(p.b_zeros, at.batch, col));
        }
    }
    const float a_scale = scale_at(p.a_scales, index_of_row(p.a_scales, at.batch, row));
    float x[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float b_scale = scale_at(p.b_scales, index_of_row(p.b_scales, at.batch, min(first_col + i, p.n - 1)));
        const float sum = p.products.type == TILEMM_I32 ? float(int(sums[i])) : from_bits<float>(sums[i]);
        x[i] = times(sum, times(a_scale, b_scale));
    }
    neighbours_epilogue(p.out, tm_meta{}, false, at.batch, row, first_col, p.n, x);
}
