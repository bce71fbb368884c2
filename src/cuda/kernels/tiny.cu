// Very small matrices, however many, and very short k: any type and strides, by multiply-adds in the order of k.
// Four threads make a 4 x 4 tile, a column each, straight from global memory. No shared memory and no barrier.
#include "direct.cuh"
#include "direct_variants.h"

constexpr int lines = TM_TINY_LINES;

// `Type` pins the type of the elements, so that no branch stands between their loads; 0 leaves it to the operands.
template <class Sum, int Type>
DEVICE void add_column(tm_operand a, tm_operand b, const work &w, int col, Sum (&sums)[lines]) {
    constexpr int together = sizeof(Sum) > 8 ? 2 : 4;
    if (Type) a.type = b.type = Type;
    int64_t a_index = index_of(a, w.batch, w.row, w.k_begin), b_index = index_of(b, w.batch, w.col + col, w.k_begin);
#pragma unroll 1
    for (int64_t k_left = w.k_count; k_left > 0; k_left -= together) {
        Sum x[together][lines], y[together];
#pragma unroll
        for (int k = 0; k < together; k++) { // past the end, the last k is read again and not used
            y[k] = load_element<Sum>(b, b_index);
#pragma unroll
            for (int i = 0; i < lines; i++)
                x[k][i] = load_element<Sum>(a, a_index + lesser(i, w.rows - 1) * a.line_stride);
            if (k + 1 < k_left) a_index += a.k_stride, b_index += b.k_stride;
        }
#pragma unroll
        for (int k = 0; k < together; k++)
#pragma unroll
            for (int i = 0; i < lines; i++) sums[i] = k < k_left ? multiply_add(x[k][i], y[k], sums[i]) : sums[i];
    }
}

template <class Sum> DEVICE void multiply(const tm_product &p) {
    const uint32_t index = blockIdx.x * (TM_TINY_THREADS / lines) + threadIdx.x / lines;
    const int col = threadIdx.x % lines;
    const work w(p, index, lines, lines);
    wait_for_earlier_kernels();
    if (index >= p.schedule.units || col >= w.cols) return;
    constexpr bool is_float = std::is_same_v<Sum, float>;
    Sum sums[lines] = {};
    if (is_float && p.a.type == TILEMM_F32) {
        add_column<Sum, TILEMM_F32>(p.a, p.b, w, col, sums);
    } else if (is_float && p.a.type == TILEMM_F16) {
        add_column<Sum, TILEMM_F16>(p.a, p.b, w, col, sums);
    } else if (std::is_same_v<Sum, uint32_t> && p.a.type == TILEMM_I32) {
        add_column<Sum, TILEMM_I32>(p.a, p.b, w, col, sums);
    } else {
        add_column<Sum, is_float ? TILEMM_BF16 : 0>(p.a, p.b, w, col, sums);
    }
    finish_column(p.out, w.out_batch, w.row, w.col + col, 1, w.rows, sums);
}

#define ENTRY(name, Sum, types)                                                                                        \
    extern "C" __global__ void __launch_bounds__(TM_TINY_THREADS) tiny_##name(const __grid_constant__ tm_product p) {  \
        multiply<Sum>(p);                                                                                              \
    }
TM_GENERAL_VARIANTS(ENTRY)
