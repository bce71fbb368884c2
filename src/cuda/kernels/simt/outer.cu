// A k of a few terms, whose time is that of storing D: a sum of outer products, by multiply-adds in the order of k. A
// warp makes a tile of up to 32 rows, one row at a time. Each lane holds one row of A, which it hands to the others,
// and B's columns for 16 bytes of D. No shared memory.
//
// Rows of D may start anywhere within a sector, but every `period`th row starts at the same place. So a warp takes such
// rows, and moves its columns along until they start on sectors. What that leaves at the start of the rows goes to the
// lanes that it pushes past the last tile.
#include "cuda/kernels/direct/direct.cuh"

template <class T> struct outer_tile {
    using Acc = std::conditional_t<sizeof(T) == 2, float, T>;
    static constexpr int run = 16 / sizeof(T), period = TM_SECTOR_BYTES / sizeof(T), depth = TM_OUTER_MOST_K;

    const tm_product &p;
    uint32_t batch;
    int row, row_step, end_row; // this warp's
    int col, wrap;              // this lane's first column, and where columns start again from 0
    Acc a[depth], b[depth][run];

    // The last tiles down may be fewer than a period. They then take turns among themselves.
    DEVICE outer_tile(const tm_product &product, uint32_t index, int tile_rows) : p(product) {
        const tm_work_tile tile = tm_locate(&p.schedule, index);
        const int first_row = tile.tile_row / period * period * tile_rows;
        batch = tile.batch;
        row = first_row + tile.tile_row % period;
        end_row = min(first_row + period * tile_rows, int(p.m));
        row_step = (end_row - first_row + tile_rows - 1) / tile_rows;
        const uintptr_t start = uintptr_t(p.out.d.data) / sizeof(T) + index_of(p.out.d, batch, row, 0);
        col = (tile.tile_col * 32 + threadIdx.x % 32) * run + int(-start % period);
        wrap = p.schedule.tile_cols * 32 * run;
    }

    DEVICE int col_of(int j) const { return col + j < wrap ? col + j : col + j - wrap; }

    // What lies outside is read from the edge, and not used.
    DEVICE void load() {
        const int my_row = min(row + int(threadIdx.x % 32) * row_step, end_row - 1);
        const T *from_a = (const T *)p.a.data + index_of(p.a, batch, my_row, 0), *from_b[run];
#pragma unroll
        for (int j = 0; j < run; j++)
            from_b[j] = opaque((const T *)p.b.data + index_of(p.b, batch, min(col_of(j), int(p.n) - 1), 0));
        T of_a[depth], of_b[depth][run];
        pdl_wait_then_launch_dependents();
#pragma unroll
        for (int k = 0; k < depth && k < int(p.k); k++) {
            of_a[k] = from_a[k * p.a.k_stride];
#pragma unroll
            for (int j = 0; j < run; j++) of_b[k][j] = from_b[j][k * p.b.k_stride];
        }
#pragma unroll
        for (int k = 0; k < depth && k < int(p.k); k++) {
            a[k] = Acc(of_a[k]);
#pragma unroll
            for (int j = 0; j < run; j++) b[k][j] = Acc(of_b[k][j]);
        }
    }

    DEVICE vector<T, run> row_of(int lane) const {
        Acc acc[run] = {};
#pragma unroll
        for (int k = 0; k < depth && k < int(p.k); k++) {
            const Acc x = __shfl_sync(~0U, a[k], lane);
#pragma unroll
            for (int j = 0; j < run; j++) acc[j] = multiply_add(x, b[k][j], acc[j]);
        }
        apply_epilogue(p.out, acc, plain_only());
        vector<T, run> results;
#pragma unroll
        for (int j = 0; j < run; j++) results.at[j] = T(acc[j]);
        return results;
    }

    DEVICE void multiply() {
        T *to = (T *)p.out.d.data + index_of(p.out.d, batch, row, col);
        const int64_t step = opaque(row_step * p.out.d.row_stride);
        load();
#pragma unroll 1
        for (int lane = 0; row < end_row; lane++, row += row_step, to += step) {
            const vector<T, run> results = row_of(lane);
            if (col + run <= int(p.n) && uintptr_t(to) % 16 == 0) {
                *(vector<T, run> *)to = results;
            } else if (col < int(p.n) || col + run > wrap) {
#pragma unroll
                for (int j = 0; j < run; j++)
                    if (col_of(j) < int(p.n)) to[col_of(j) - col] = results.at[j];
            }
        }
    }
};

template <class T> DEVICE void multiply_tile(const tm_product &p, int tile_rows) {
    prefetch_operands(p);
    const uint32_t index = blockIdx.x * (TM_OUTER_THREADS / 32) + __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (index >= p.schedule.work_tiles) return pdl_wait_then_launch_dependents();
    if constexpr (std::is_same_v<T, half>)
        if (p.a.type == TILEMM_BF16) return outer_tile<nv_bfloat16>(p, index, tile_rows).multiply();
    outer_tile<T>(p, index, tile_rows).multiply();
}

using stored_16bit = half;
using stored_f32 = float;
using stored_f64 = double;

#define ENTRY(type, rows, blocks)                                                                                      \
    extern "C" __global__ void __launch_bounds__(TM_OUTER_THREADS, blocks)                                             \
        outer_##type##_##rows(const __grid_constant__ tm_product p) {                                                  \
        multiply_tile<stored_##type>(p, rows);                                                                         \
    }
TM_OUTER_VARIANTS(ENTRY)
