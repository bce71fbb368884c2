// Applies a small lower triangle to X in place, or solves with it by substitution: the leaves of trmm and trsm.
//
// Shared memory holds the triangle by columns, with the diagonal's reciprocals in a solve. A warp keeps its columns of
// X in registers, a row in every 32 for each lane. At step j, row j goes to all lanes, which update the rows below it.
#include "cuda/kernels/common/numbers.cuh"

template <class Acc> DEVICE Acc broadcast(Acc x, int lane) {
    if constexpr (is_complex<Acc>) {
        return {broadcast(x.x, lane), broadcast(x.y, lane)};
    } else {
        return __shfl_sync(~0U, x, lane);
    }
}

// A complex number is scaled first, so that its square cannot overflow.
template <class Acc> DEVICE Acc reciprocal(Acc x) {
    if constexpr (is_complex<Acc>) {
        if (x.y == 0) return {1 / x.x, 0};
        const auto scale = fmax(fabs(x.x), fabs(x.y)), real = x.x / scale, imag = x.y / scale;
        const auto norm = real * real + imag * imag;
        return {real / norm / scale, -imag / norm / scale};
    } else {
        return 1 / x;
    }
}

template <int Rows> DEVICE int place_of(int row, int col) { return col * (2 * Rows - 1 - col) / 2 + row; }

// A solve subtracts, so it keeps the elements below the diagonal negated.
template <class Acc, int Rows> DEVICE void load_triangle(const tm_substitute &p, Acc *triangle) {
    constexpr int count = Rows * Rows / TM_SUPPORT_THREADS, together = 64 / sizeof(Acc);
    const bool by_columns = llabs(p.triangle.row_stride) < llabs(p.triangle.col_stride);
    const Acc one = {1}, sign = {p.solves ? -1.0F : 1.0F};
#pragma unroll 1
    for (int first = 0; first < count; first += together) {
        Acc values[together];
#pragma unroll
        for (int pass = 0; pass < 2; pass++)
#pragma unroll
            for (int i = 0; i < together; i++) {
                const int at = (first + i) * TM_SUPPORT_THREADS + threadIdx.x;
                const int row = by_columns ? at % Rows : at / Rows, col = by_columns ? at / Rows : at % Rows;
                if (col >= row || row >= p.rows) continue;
                if (pass == 0) values[i] = load_element<Acc>(p.triangle, index_of(p.triangle, 0, row, col));
                if (pass == 1) triangle[place_of<Rows>(row, col)] = times(sign, values[i]);
            }
    }
    const int row = threadIdx.x;
    if (row >= p.rows) return;
    const Acc value = p.has_unit_diagonal ? one : load_element<Acc>(p.triangle, index_of(p.triangle, 0, row, row));
    triangle[place_of<Rows>(row, row)] = p.solves ? reciprocal(value) : value;
}

// A solve goes down, and passes on each finished row. A product goes up, and passes on each row as it was.
template <bool Solves, class Acc, int Held, int Cols>
DEVICE void sweep(const Acc *triangle, int rows, Acc (&x)[Held][Cols]) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int turn = 0; turn < Held; turn++) {
        const int held = Solves ? turn : Held - 1 - turn, steps = lesser(rows - 32 * held, 32);
#pragma unroll 2
        for (int step = 0; step < steps; step++) {
            const int owner = Solves ? step : steps - 1 - step, j = 32 * held + owner;
            const Acc *column = triangle + place_of<32 * Held>(0, j), diagonal = column[j];
            Acc passed[Cols];
#pragma unroll
            for (int c = 0; c < Cols; c++) {
                const Acc before = broadcast(x[held][c], owner), after = times(diagonal, before);
                passed[c] = Solves ? after : before;
                if (lane == owner) x[held][c] = after;
            }
#pragma unroll
            for (int h = held; h < Held; h++) {
                const int row = 32 * h + lane;
                if (h == held && lane <= owner) continue;
                const Acc factor = column[row]; // past the last row it is anything, and so is the unstored result
#pragma unroll
                for (int c = 0; c < Cols; c++) x[h][c] = multiply_add(factor, passed[c], x[h][c]);
            }
        }
    }
}

template <class Acc> DEVICE void substitute(const tm_substitute &p) {
    constexpr int rows = TM_SUBSTITUTE_ROWS(sizeof(Acc)), held = rows / 32, cols = TM_SUBSTITUTE_WARP_COLS;
    __shared__ Acc triangle[rows * (rows + 1) / 2];
    const int lane = threadIdx.x % 32;
    const int64_t first_col = (int64_t(blockIdx.x) * (TM_SUPPORT_THREADS / 32) + threadIdx.x / 32) * cols;
    const auto each_element = [&](auto use) {
#pragma unroll
        for (int i = 0; i < held * cols; i++) {
            const int h = i / cols, c = i % cols;
            if (32 * h + lane < p.rows && first_col + c < p.cols)
                use(h, c, index_of(p.x, 0, 32 * h + lane, first_col + c));
        }
    };
    Acc x[held][cols] = {};
    pdl_launch_dependents_and_wait();
    each_element([&](int h, int c, int64_t index) { x[h][c] = load_element<Acc>(p.x, index); });
    load_triangle<Acc, rows>(p, triangle);
    __syncthreads();
    if (first_col >= p.cols) return;
    p.solves ? sweep<true>(triangle, p.rows, x) : sweep<false>(triangle, p.rows, x);
    each_element([&](int h, int c, int64_t index) { store_element(p.x, index, x[h][c]); });
}

#define ENTRY(name, Acc, Type)                                                                                         \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) name(tm_substitute p) {                           \
        p.triangle.type = p.x.type = Type; /* so that loads need not ask */                                            \
        substitute<Acc>(p);                                                                                            \
    }
ENTRY(substitute_f32, float, TILEMM_F32)
ENTRY(substitute_f64, double, TILEMM_F64)
ENTRY(substitute_c64, float2, TILEMM_C64)
ENTRY(substitute_c128, double2, TILEMM_C128)
