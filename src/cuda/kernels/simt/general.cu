// The general kernel: any type, size and stride, by plain multiply-adds in the order of k.
//
// Shared memory: 16 k of 64 rows, for A and for B, as accumulators. One barrier after they are written, one after they
// are read.
#include "cuda/kernels/direct/work.cuh"

constexpr int tile_mn = 64, tile_k = 16, threads = 256;
constexpr int spacing = 16, per_thread = tile_mn / spacing; // a thread owns every 16th row and column

template <class Acc> using shared_tile = Acc[tile_k][tile_mn + 1];

// One thread's share of a tile, on its way from global to shared memory. Lanes run along the operand's fast direction.
template <class Acc> struct fetch {
    Acc values[per_thread];

    DEVICE static int2 mn_and_k(const tm_operand &operand, int i) {
        const int at = threadIdx.x + i * threads;
        return operand.flags & TM_K_MAJOR ? int2{at / tile_k, at % tile_k} : int2{at % tile_mn, at / tile_mn};
    }

    DEVICE void load(const tm_operand &operand, int64_t batch, int64_t mn, int64_t mn_size, int64_t k, int64_t k_end) {
#pragma unroll
        for (int i = 0; i < per_thread; i++) {
            const int2 at = mn_and_k(operand, i);
            const bool inside = mn + at.x < mn_size && k + at.y < k_end;
            values[i] = inside ? load_element<Acc>(operand, index_of(operand, batch, mn + at.x, k + at.y)) : Acc{};
        }
    }

    DEVICE void store(const tm_operand &operand, shared_tile<Acc> &to) const {
#pragma unroll
        for (int i = 0; i < per_thread; i++) {
            const int2 at = mn_and_k(operand, i);
            to[at.y][at.x] = values[i];
        }
    }
};

template <class Acc> DEVICE void multiply_tile(const tm_product &p, const work &w) {
    __shared__ shared_tile<Acc> a_tile, b_tile;
    const int64_t k_end = w.k_begin + w.k_count;
    const int my_row = threadIdx.x / spacing, my_col = threadIdx.x % spacing;

    Acc acc[per_thread][per_thread] = {};
    fetch<Acc> a = {}, b = {};
    for (int64_t k = w.k_begin - tile_k; k < k_end; k += tile_k) { // loads run one tile ahead
        a.load(p.a, w.batch, w.row, w.row + w.rows, k + tile_k, k_end);
        b.load(p.b, w.batch, w.col, p.n, k + tile_k, k_end);
        if (k >= w.k_begin) {
#pragma unroll 4
            for (int step = 0; step < tile_k; step++)
#pragma unroll
                for (int i = 0; i < per_thread; i++)
#pragma unroll
                    for (int j = 0; j < per_thread; j++)
                        acc[i][j] = multiply_add(a_tile[step][my_row + i * spacing], b_tile[step][my_col + j * spacing],
                                                 acc[i][j]);
        }
        __syncthreads();
        a.store(p.a, a_tile);
        b.store(p.b, b_tile);
        __syncthreads();
    }

    Acc results[per_thread * per_thread]; // indexed at run time, so that the epilogue's code stands once
#pragma unroll
    for (int i = 0; i < per_thread * per_thread; i++) results[i] = acc[i / per_thread][i % per_thread];
#pragma unroll 1
    for (int i = 0; i < per_thread * per_thread; i++) {
        const int row = my_row + i / per_thread * spacing, col = my_col + i % per_thread * spacing;
        if (row < w.rows && col < w.cols) finish_element(p.out, w.out_batch, w.row + row, w.col + col, results[i]);
    }
}

template <class Acc> DEVICE void multiply(const tm_product &p) {
    pdl_wait_then_launch_dependents();
    for (uint32_t index = blockIdx.x; index < p.schedule.work_tiles; index += gridDim.x) {
        work w(p, index, tile_mn, tile_mn);
        if (!p.groups.bounds || w.enter_group(p, index, tile_mn, tile_mn)) multiply_tile<Acc>(p, w);
    }
}

#define ENTRY(name, Acc, types)                                                                                        \
    extern "C" __global__ void __launch_bounds__(threads) general_##name(const __grid_constant__ tm_product p) {       \
        multiply<Acc>(p);                                                                                              \
    }
TM_GENERAL_VARIANTS(ENTRY)
