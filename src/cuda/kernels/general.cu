// The general kernel: any type, size and stride, by plain multiply-adds in the order of k.
// Given a record, it redoes only the elements whose row or column the planes could not hold.
//
// Shared memory: 16 k of 64 lines, for A and for B, as sums. One barrier after they are written, one after they are
// read.
#include "finish.cuh"
#include "record.cuh"

constexpr int tile_lines = 64, tile_k = 16, threads = 256;
constexpr int spacing = 16, per_thread = tile_lines / spacing; // a thread owns every 16th row and column

template <class Sum> using tile = Sum[tile_k][tile_lines + 1];

// One thread's share of a tile, on its way from global to shared memory. Lanes run along the operand's fast direction.
template <class Sum> struct fetch {
    Sum values[per_thread];

    DEVICE static int2 line_and_k(const tm_operand &operand, int i) {
        const int at = threadIdx.x + i * threads;
        return operand.flags & TM_ALONG_K ? int2{at / tile_k, at % tile_k} : int2{at % tile_lines, at / tile_lines};
    }

    DEVICE void load(const tm_operand &operand, int64_t batch, int64_t line, int64_t lines, int64_t k, int64_t k_end) {
#pragma unroll
        for (int i = 0; i < per_thread; i++) {
            const int2 at = line_and_k(operand, i);
            const bool inside = line + at.x < lines && k + at.y < k_end;
            values[i] = inside ? load_element<Sum>(operand, index_of(operand, batch, line + at.x, k + at.y)) : Sum{};
        }
    }

    DEVICE void store(const tm_operand &operand, tile<Sum> &to) const {
#pragma unroll
        for (int i = 0; i < per_thread; i++) {
            const int2 at = line_and_k(operand, i);
            to[at.y][at.x] = values[i];
        }
    }
};

DEVICE bool tile_has_unsplit(const tm_product &p, int64_t batch, int64_t row, int64_t col) {
    const int line = threadIdx.x % tile_lines;
    return __syncthreads_or(is_unsplit(p.record, batch, lesser(row + line, p.m - 1), lesser(col + line, p.n - 1)));
}

template <class Sum> DEVICE void multiply_tile(const tm_product &p, tm_unit unit, bool redo) {
    __shared__ tile<Sum> a_tile, b_tile;
    const int64_t row = int64_t(unit.tile_row) * tile_lines, col = int64_t(unit.tile_col) * tile_lines;
    if (redo && !tile_has_unsplit(p, unit.batch, row, col)) return;
    const int64_t k_begin = unit.split * p.schedule.run_k, k_end = lesser(k_begin + p.schedule.run_k, p.k);
    const int my_row = threadIdx.x / spacing, my_col = threadIdx.x % spacing;

    Sum sums[per_thread][per_thread] = {};
    fetch<Sum> a = {}, b = {};
    for (int64_t k = k_begin - tile_k; k < k_end; k += tile_k) { // loads run one tile ahead
        a.load(p.a, unit.batch, row, p.m, k + tile_k, k_end);
        b.load(p.b, unit.batch, col, p.n, k + tile_k, k_end);
        if (k >= k_begin) {
#pragma unroll 4
            for (int step = 0; step < tile_k; step++)
#pragma unroll
                for (int i = 0; i < per_thread; i++)
#pragma unroll
                    for (int j = 0; j < per_thread; j++)
                        sums[i][j] = multiply_add(a_tile[step][my_row + i * spacing],
                                                  b_tile[step][my_col + j * spacing], sums[i][j]);
        }
        __syncthreads();
        a.store(p.a, a_tile);
        b.store(p.b, b_tile);
        __syncthreads();
    }

    Sum results[per_thread * per_thread]; // indexed at run time, so that the epilogue's code stands once
#pragma unroll
    for (int i = 0; i < per_thread * per_thread; i++) results[i] = sums[i / per_thread][i % per_thread];
#pragma unroll 1
    for (int i = 0; i < per_thread * per_thread; i++) {
        const int64_t r = row + my_row + i / per_thread * spacing, c = col + my_col + i % per_thread * spacing;
        if (r < p.m && c < p.n && (!redo || is_unsplit(p.record, unit.batch, r, c)))
            finish(p.out, unit.out_batch, r, c, results[i]);
    }
}

template <class Sum> DEVICE void multiply(const tm_product &p) {
    wait_for_earlier_kernels();
    const bool redo = p.record.a.words;
    if (redo && !any_unsplit(p.record)) return;
    for (uint32_t index = blockIdx.x; index < p.schedule.units; index += gridDim.x)
        multiply_tile<Sum>(p, tm_locate(&p.schedule, index), redo);
}

#define ENTRY(name, Sum, types)                                                                                        \
    extern "C" __global__ void __launch_bounds__(threads) general_##name(const __grid_constant__ tm_product p) {       \
        multiply<Sum>(p);                                                                                              \
    }
#include "variants.h"
TM_GENERAL_VARIANTS(ENTRY)
