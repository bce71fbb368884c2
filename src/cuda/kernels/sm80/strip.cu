// f64 with a short k, where storing D takes as long as computing it. Each warp keeps 16 rows of A in registers and
// walks along its strip of D, storing 16 columns at a time while the other warps multiply. Only B is read twice.
//
// Shared memory: a ring of stages, each all of k for 32 columns of B, in B's own layout and padded against bank
// conflicts. One barrier a stage: after it the stage is whole, and the one before it is free to refill.
#include "cuda/kernels/direct/direct.cuh"

constexpr int depth = TM_STRIP_DEPTH, stage_cols = TM_STRIP_STAGE_COLS, stages = TM_STRIP_STAGES;
constexpr int stage_bytes = TM_STRIP_SHARED_BYTES / stages, step_cols = 16;

template <bool KMajor> struct strip {
    static constexpr int threads = TM_STRIP_THREADS;
    static constexpr int mn_pitch = KMajor ? (depth + 4) * 8 : 8, k_pitch = KMajor ? 8 : (stage_cols + 4) * 8;
    using acc_array = double[step_cols / 8][4];

    const tm_product &p;
    const work &w;
    uint32_t ring;
    int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, k_count = int(w.k_count);
    const double *b = w.cols_of<double>(p.b).first;
    double *d = opaque((double *)p.out.d.data + index_of(p.out.d, w.batch, w.row + row, w.col + threadIdx.x % 4 * 2));
    double a[depth / 4][2];

    // Threads lie along B's fast direction, with a pair of elements each. Whatever lies outside B becomes zeros.
    DEVICE void request(int col, int stage) const {
        constexpr int pairs = (KMajor ? depth : stage_cols) / 2, pass_rows = threads / pairs;
        const int slow = threadIdx.x / pairs, fast = threadIdx.x % pairs * 2;
        const int mn = KMajor ? slow : fast, k = KMajor ? fast : slow;
        const int64_t slow_stride = KMajor ? p.b.mn_stride : p.b.k_stride;
        const double *from = opaque(b + (KMajor ? col + slow : slow) * slow_stride + (KMajor ? fast : col + fast));
        const uint32_t to = ring + stage * stage_bytes + mn * mn_pitch + k * k_pitch;
        if (col < w.cols) {
#pragma unroll
            for (int i = 0; i < stage_cols * depth / 2 / pairs; i += pass_rows, from += pass_rows * slow_stride)
                copy_async<16>(to + i * (KMajor ? mn_pitch : k_pitch), from,
                               col + mn + (KMajor ? i : 0) < w.cols && k + (KMajor ? 0 : i) < k_count);
        }
        copies_commit();
    }

    DEVICE void load_a() {
        const operand_tile<double> source = w.rows_of<double>(p.a);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int my_row = row + 8 * half, first_k = threadIdx.x % 4, room = my_row < w.rows ? k_count : 0;
            const double *from = source.first + my_row * source.mn_stride + first_k * source.k_stride;
#pragma unroll
            for (int i = 0; i < depth / 4; i++, from += 4 * source.k_stride) {
                uint32_t words[2];
                load_if<8>(first_k + 4 * i < room, from, words);
                a[i][half] = __hiloint2double(words[1], words[0]);
            }
        }
    }

    DEVICE void multiply(acc_array &acc, int stage, int col) const {
        const uint32_t mine =
            ring + stage * stage_bytes + (col + threadIdx.x % 32 / 4) * mn_pitch + threadIdx.x % 4 * k_pitch;
#pragma unroll
        for (int i = 0; i < depth / 4; i++) {
            if (i % 4 == 0 && 4 * i >= k_count) break;
#pragma unroll
            for (int j = 0; j < step_cols / 8; j++)
                mma_f64(acc[j], a[i][0], a[i][1], load_shared<double>(mine + 8 * j * mn_pitch + 4 * i * k_pitch));
        }
    }

    DEVICE void store(acc_array &acc, int col) const {
        for (auto &fragment : acc) apply_epilogue(p.out, fragment, plain_only());
        const int cols_left = w.cols - col - threadIdx.x % 4 * 2;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            double *to = d + 8 * half * p.out.d.row_stride + col;
#pragma unroll
            for (int j = 0; j < step_cols / 8; j++) {
                const double2 pair = {acc[j][2 * half], acc[j][2 * half + 1]};
                if (row + 8 * half < w.rows && 8 * j < cols_left) *(double2 *)(to + 8 * j) = pair;
            }
        }
    }

    DEVICE void walk() {
        pdl_wait_then_launch_dependents();
#pragma unroll 1
        for (int stage = 0; stage < stages - 1; stage++) request(stage * stage_cols, stage);
        load_a();
#pragma unroll 1
        for (int col = 0, stage = 0; col < w.cols; col += stage_cols, stage = (stage + 1) % stages) {
            copies_wait<stages - 2>();
            __syncthreads();
            request(col + (stages - 1) * stage_cols, (stage + stages - 1) % stages);
#pragma unroll 1
            for (int step = 0; step < stage_cols; step += step_cols) {
                acc_array acc = {};
                multiply(acc, stage, step);
                store(acc, col + step);
            }
        }
    }
};

extern "C" __global__ void __launch_bounds__(TM_STRIP_THREADS, TM_STRIP_BLOCKS)
    strip_f64(const __grid_constant__ tm_product p) {
    extern __shared__ uint4 shared[];
    const work w(p, blockIdx.x, TM_STRIP_ROWS, TM_STRIP_COLS);
    if (p.b.flags & TM_K_MAJOR) return strip<true>{p, w, shared_address(shared)}.walk();
    strip<false>{p, w, shared_address(shared)}.walk();
}
