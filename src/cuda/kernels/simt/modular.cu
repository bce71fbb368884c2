// A product with a modulus by plain multiply-adds, for what is too small or too thin to repay residues, and for sm_75.
// A thread makes one element, whose sum has 192 bits and is reduced once.
//
// Shared memory: a square of A and one of B, reduced. A barrier before they are read, and one after.
#include "cuda/abi/residue_params.h"
#include "cuda/kernels/direct/direct.cuh"
#include "cuda/kernels/epilogue/modular.cuh"

constexpr int side = TM_MODULAR_SIDE;

// A thread's element of each square of one operand. Neighbouring threads read neighbours in memory.
struct square_reader {
    const tm_operand &x;
    int mn, k;
    int64_t index, k_left;

    DEVICE square_reader(const tm_operand &x_, const work &w, int64_t first_mn, int mn_size)
        : x(x_), mn(x.flags & TM_K_MAJOR ? threadIdx.x / side : threadIdx.x % side),
          k(x.flags & TM_K_MAJOR ? threadIdx.x % side : threadIdx.x / side),
          index(index_of(x, w.batch, first_mn + mn, k)), k_left(mn < mn_size ? w.k_count - k : 0) {}

    DEVICE int64_t next() {
        const int64_t value = k_left > 0 ? load_integer(x, index) : 0;
        index += side * x.k_stride;
        k_left -= side;
        return value;
    }
};

extern "C" __global__ void __launch_bounds__(side *side, 4) modular(const __grid_constant__ tm_modular_product launch) {
    __shared__ uint64_t a[side][side + 1], b[side][side + 1];
    const tm_product &p = launch.product;
    const tm_modulus &modulus = launch.modulus;
    const work w(p, blockIdx.x, side, side);
    const int row = threadIdx.x / side, col = threadIdx.x % side;
    square_reader a_reader(p.a, w, w.row, w.rows), b_reader(p.b, w, w.col, w.cols);
    pdl_wait_then_launch_dependents();

    tm_u128 sum = 0;
    uint64_t carries = 0;
    int64_t next_a = a_reader.next(), next_b = b_reader.next();
#pragma unroll 1
    for (int64_t k = 0; k < w.k_count; k += side) {
        a[a_reader.k][a_reader.mn] = tm_add_multiple(0, modulus.one.low, next_a);
        b[b_reader.k][b_reader.mn] = tm_add_multiple(0, modulus.one.low, next_b);
        next_a = a_reader.next(), next_b = b_reader.next();
        __syncthreads();
#pragma unroll
        for (int first = 0; first < side && row < w.rows; first += 4) {
            tm_u128 four = 0; // each is below 2^126
#pragma unroll
            for (int l = first; l < first + 4; l++) four += tm_u128(a[l][row]) * b[l][col];
            sum += four;
            carries += sum < four;
        }
        __syncthreads();
    }
    if (row >= w.rows || col >= w.cols) return;
    const uint64_t upper = tm_wide_multiple(modulus.one, tm_u128(carries) << 64 | sum >> 64);
    finish_modular(p.out, modulus, w.batch, w.row + row, w.col + col, p.n, {tm_u128(upper) << 64 | uint64_t(sum)});
}
