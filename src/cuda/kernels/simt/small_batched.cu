// Small batched products: very small matrices, however many, and very short k: any type and strides, by multiply-adds
// in the order of k. Four threads make a 4 x 4 tile, a column each, straight from global memory. No shared memory and
// no barrier.
#include "cuda/abi/direct_variants.h"
#include "cuda/kernels/direct/direct.cuh"

constexpr int mn_size = TM_SMALL_BATCHED_SIDE;

// `Type` pins the type of the elements, so that no branch stands between their loads; 0 leaves it to the operands.
template <class Acc, int Type>
DEVICE void add_column(tm_operand a, tm_operand b, const work &w, int col, Acc (&acc)[mn_size]) {
    constexpr int together = sizeof(Acc) > 8 ? 2 : 4;
    if (Type) a.type = b.type = Type;
    int64_t a_index = index_of(a, w.batch, w.row, w.k_begin), b_index = index_of(b, w.batch, w.col + col, w.k_begin);
#pragma unroll 1
    for (int64_t k_left = w.k_count; k_left > 0; k_left -= together) {
        Acc x[together][mn_size], y[together];
#pragma unroll
        for (int k = 0; k < together; k++) { // past the end, the last k is read again and not used
            y[k] = load_element<Acc>(b, b_index);
#pragma unroll
            for (int i = 0; i < mn_size; i++)
                x[k][i] = load_element<Acc>(a, a_index + lesser(i, w.rows - 1) * a.mn_stride);
            if (k + 1 < k_left) a_index += a.k_stride, b_index += b.k_stride;
        }
#pragma unroll
        for (int k = 0; k < together; k++)
#pragma unroll
            for (int i = 0; i < mn_size; i++) acc[i] = k < k_left ? multiply_add(x[k][i], y[k], acc[i]) : acc[i];
    }
}

template <class Acc> DEVICE void multiply(const tm_product &p) {
    prefetch_operands(p);
    const uint32_t index = blockIdx.x * (TM_SMALL_BATCHED_THREADS / mn_size) + threadIdx.x / mn_size;
    const int col = threadIdx.x % mn_size;
    const work w(p, index, mn_size, mn_size);
    pdl_wait_then_launch_dependents();
    if (index >= p.schedule.work_tiles || col >= w.cols) return;
    constexpr bool is_float = std::is_same_v<Acc, float>;
    Acc acc[mn_size] = {};
    if (is_float && p.a.type == TILEMM_F32) {
        add_column<Acc, TILEMM_F32>(p.a, p.b, w, col, acc);
    } else if (is_float && p.a.type == TILEMM_F16) {
        add_column<Acc, TILEMM_F16>(p.a, p.b, w, col, acc);
    } else if (std::is_same_v<Acc, uint32_t> && p.a.type == TILEMM_I32) {
        add_column<Acc, TILEMM_I32>(p.a, p.b, w, col, acc);
    } else {
        add_column<Acc, is_float ? TILEMM_BF16 : 0>(p.a, p.b, w, col, acc);
    }
    finish_line(p.out, {w.out_batch, w.row, w.col + col, 1, 0, w.rows}, acc);
}

#define ENTRY(name, Acc, types)                                                                                        \
    extern "C" __global__ void __launch_bounds__(TM_SMALL_BATCHED_THREADS)                                             \
        small_batched_##name(const __grid_constant__ tm_product p) {                                                   \
        multiply<Acc>(p);                                                                                              \
    }
TM_GENERAL_VARIANTS(ENTRY)
