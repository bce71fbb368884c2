// The gate, after a product that left both parts in memory; see lowering/unfused.c. A thread makes four elements of D.
#include "cuda/abi/lowering.h"
#include "cuda/kernels/common/blocks.cuh"
#include "cuda/kernels/epilogue/neighbours.cuh"

constexpr int width = TM_GATED_COLS;

// The rows of the parts are aligned, and padded to 16 elements.
template <class Acc> DEVICE void gate_piece(const tm_gate_parts &p) {
    pdl_wait_then_launch_dependents();
    if (my_support_thread() >= p.pieces.count) return;
    const piece_place at(p.pieces, my_support_thread());
    const uint32_t col = width * at.across, inside = min(p.cols - col, width);
    const Acc *row = (const Acc *)p.parts.data + index_of(p.parts, at.batch, at.down, 0);
    Acc x[width], others[width];
    if (p.gate == TILEMM_GATE_INTERLEAVED) {
        const auto pairs = *(const vector<Acc, 2 * width> *)(row + 2 * col);
#pragma unroll
        for (int i = 0; i < width; i++) x[i] = pairs.at[2 * i], others[i] = pairs.at[2 * i + 1];
    } else {
        const auto gates = *(const vector<Acc, width> *)(row + col);
        vector<Acc, width> rest;
        if (p.cols % width == 0) {
            rest = *(const vector<Acc, width> *)(row + p.cols + col);
        } else {
#pragma unroll
            for (uint32_t i = 0; i < width; i++) rest.at[i] = row[p.cols + col + min(i, inside - 1)];
        }
#pragma unroll
        for (int i = 0; i < width; i++) x[i] = gates.at[i], others[i] = rest.at[i];
    }
    if (p.activation) activate_each(p.activation, x);
#pragma unroll
    for (int i = 0; i < width; i++) x[i] = times(x[i], others[i]);
    const int64_t index = index_of(p.d, at.batch, at.down, col);
    if (p.d.flags & TM_VECTORS && inside == width) return store_all(p.d, index, x);
#pragma unroll
    for (uint32_t i = 0; i < width; i++)
        if (i < inside) store_element(p.d, index + i * p.d.col_stride, x[i]);
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) gate_f32(const __grid_constant__ tm_gate_parts p) {
    gate_piece<float>(p);
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) gate_f64(const __grid_constant__ tm_gate_parts p) {
    gate_piece<double>(p);
}
