// The pass after a quantised product that ran as a plain one; see lowering/quantised.c. A thread takes four sums.
#include "cuda/abi/lowering.h"
#include "cuda/kernels/common/blocks.cuh"
#include "cuda/kernels/epilogue/neighbours.cuh"

DEVICE uint32_t sum_at(const tm_view &sums, uint32_t batch, uint32_t row, uint32_t col) {
    return sums.type ? ((const uint32_t *)sums.data)[index_of(sums, batch, row, col)] : 0;
}

DEVICE void rescale_piece(const tm_rescale &p, piece_place at) {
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

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) rescale(const __grid_constant__ tm_rescale p) {
    pdl_wait_then_launch_dependents();
    if (my_support_thread() >= p.pieces.count) return;
    rescale_piece(p, piece_place(p.pieces, my_support_thread()));
}

// The first group whose end lies past the row, or `count`. All of a warp calls this, and its first lane has the lowest
// row.
DEVICE int group_of(int row, const int32_t *ends, int count) {
    const int lane = threadIdx.x % 32, lowest_row = __shfl_sync(~0U, row, 0);
    int group = count;
    for (int first = 0; first < count && __any_sync(~0U, group == count); first += 32) {
        int end = first + lane < count ? ends[first + lane] : 0;
        if (!__any_sync(~0U, end > lowest_row)) continue;
        for (int distance = 1; distance < 32; distance *= 2) end = max(end, __shfl_up_sync(~0U, end, distance));
        int at = 0;
        for (int step = 16; step; step /= 2)
            if (__shfl_sync(~0U, end, at + step - 1) <= row) at += step;
        if (__shfl_sync(~0U, end, at) > row) group = min(group, first + at);
    }
    return group;
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS)
    rescale_groups(const __grid_constant__ tm_rescale_groups launch) {
    const tm_rescale &p = launch.common;
    pdl_wait_then_launch_dependents();
    piece_place at(p.pieces, min(my_support_thread(), p.pieces.count - 1));
    const int group = group_of(launch.first_row + int(at.down), launch.ends, launch.end_group);
    if (my_support_thread() >= p.pieces.count || group < launch.first_group) return;
    at.batch = group - launch.first_group;
    if (group < launch.end_group) return rescale_piece(p, at);
    if (!launch.has_last_group) return;
    tm_epilogue past_end = p.out;
    past_end.bias.type = TILEMM_ABSENT;
    past_end.alpha = {};
    float zeros[4] = {};
    neighbours_epilogue(past_end, tm_meta{}, false, 0, at.down, 4 * at.across, p.n, zeros);
}
