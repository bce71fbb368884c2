// mma.sync on pipeline.cuh's main loop. It sums in f64, to which c64 is widened on its way from the fragments; or f32
// is rounded to tf32 there, whose instruction has the same layout.
//
// A tile lies in shared memory in squares of `Depth` rows. Each keeps the operand's own layout, padded so that a
// fragment's load has no bank conflict. Both layouts' squares have one size, so most offsets are constants. An MN-major
// square needs 32 bytes after each row, and a K-major one an odd multiple of four elements: in f32, twelve leave room
// for both.
//
// A step of the main loop takes `StepRows` of a warp's rows, and `StepK` of k. B's fragments serve all the steps that
// share their k. The instructions add in the order of k, so no size changes a result's bits.
#pragma once

#include "cuda/kernels/direct/pipeline.cuh"
#include "cuda/kernels/ptx/mma_f64.cuh"

template <class T, int Rows, int Cols, int Depth, int WarpsDown, int WarpsAcross, int StepRows, int StepK, bool Tuned>
struct dmma_core {
    using Acc = T;
    static constexpr bool is_tf32 = std::is_same_v<Acc, float>;
    using Sum = std::conditional_t<is_tf32, float, double>;
    static constexpr int rows = Rows, cols = Cols, depth = Depth, slices = 1, slice = 0;
    static constexpr int threads = 32 * WarpsDown * WarpsAcross, parts = is_complex<Acc> ? 2 : 1;
    static constexpr int warp_rows = Rows / WarpsDown, warp_cols = Cols / WarpsAcross;
    static constexpr int steps_down = warp_rows / StepRows, steps = Depth / StepK * steps_down;
    static constexpr int lane_k = StepK / 4, mma_rows = 16 / parts;
    static constexpr int k_major_pitch = (Depth + TM_DMMA_PADDING(sizeof(Acc))) * sizeof(Acc);
    static constexpr int square_bytes = Depth * k_major_pitch;
    static constexpr int a_bytes = Rows / Depth * square_bytes, b_bytes = Cols / Depth * square_bytes;
    static constexpr int copy_parts = Tuned ? 4 : 3;
    static constexpr bool wants_mbarriers = Tuned, has_dense_loops = Tuned, is_mn_major = false;
    static constexpr bool has_vector_loop = sizeof(Acc) < 16 && !has_dense_loops, has_b_parts_apart = false;
    static_assert(Rows % Depth == 0 && Cols % Depth == 0 && Depth / StepK % 2 == 0);
    using pitches = tile_pitches<Depth, square_bytes>;
    using staging = staged_accumulators<Acc, 1, Rows, Cols, is_tf32 ? 32 : 64, threads>;

    struct fragments {
        Acc a[2][StepRows / 8][lane_k], b[2][warp_cols / 8][lane_k];
    };

    Sum acc[warp_rows / mma_rows][warp_cols / 8][4] = {};
    int row = first_row() + threadIdx.x % 32 / 4, col = first_col() + threadIdx.x % 4 * 2; // of the first accumulator
    pitches a_pitches, b_pitches;
    uint32_t a_offset, b_offset;
    uint32_t acc_flags, b_sign; // conj(a) b is conj(a conj(b))

    DEVICE static pitches pitches_of(bool k_major, int) {
        if (k_major) return {k_major_pitch, sizeof(Acc)};
        return {sizeof(Acc), Depth * sizeof(Acc) + 32};
    }

    DEVICE static int first_row() { return threadIdx.x / 32 / WarpsAcross * warp_rows; }
    DEVICE static int first_col() { return threadIdx.x / 32 % WarpsAcross * warp_cols; }

    DEVICE explicit dmma_core(const tm_product &p)
        : acc_flags(p.a.flags), b_sign((p.a.flags ^ p.b.flags) & TILEMM_CONJUGATE ? 0x80000000U : 0) {}

    DEVICE void take_layouts(bool a_k_major, bool b_k_major) {
        a_pitches = pitches_of(a_k_major, Rows), b_pitches = pitches_of(b_k_major, Cols);
        const int mn = threadIdx.x % 32 / 4, k = threadIdx.x % 4;
        a_offset = opaque(a_pitches.offset(first_row() + mn, k));
        b_offset = opaque(b_pitches.offset(first_col() + mn, k) + a_bytes);
    }

    template <int Count> DEVICE static void load(Acc (&to)[Count][lane_k], uint32_t from, pitches tile, int mn, int k) {
#pragma unroll
        for (int i = 0; i < Count; i++)
#pragma unroll
            for (int q = 0; q < lane_k; q++) to[i][q] = load_shared<Acc>(from + tile.offset(mn + 8 * i, k + 4 * q));
    }

    DEVICE void load(fragments &f, uint32_t stage, int step) const {
        const int down = step % steps_down, along = step / steps_down;
        load(f.a[step % 2], stage + a_offset, a_pitches, down * StepRows, along * StepK);
        if (down == 0) load(f.b[along % 2], stage + b_offset, b_pitches, 0, along * StepK);
    }

    template <class A, class B> DEVICE static void mma(Sum (&sums)[4], const A &a, const B &b) {
        if constexpr (is_tf32) {
            const auto rounded = [](float x) { return rounded_to_tf32(bits_of(x)); };
            const uint32_t rows[] = {rounded(a[0]), rounded(a[1]), rounded(a[2]), rounded(a[3])};
            const uint32_t cols[] = {rounded(b[0]), rounded(b[1])};
            mma_tf32(sums, rows, cols);
        } else {
            mma_f64(sums, a, b);
        }
    }

    // Of a complex product, an instruction's upper eight rows are real parts and its lower eight imaginary ones. So an
    // element of A is a fragment as it was loaded, for B's real parts; and once multiplied by i, for the others.
    DEVICE void multiply(const fragments &f, int step) {
#pragma unroll
        for (int i = 0; i < StepRows / mma_rows; i++) {
            Sum a[2 * parts * lane_k];
#pragma unroll
            for (int q = 0; q < lane_k; q++) {
                if constexpr (is_complex<Acc>) {
                    const double x = f.a[step % 2][i][q].x, y = f.a[step % 2][i][q].y;
                    a[4 * q] = x, a[4 * q + 1] = y;
                    a[4 * q + 2] = with_sign_flipped(y, b_sign ^ 0x80000000U);
                    a[4 * q + 3] = with_sign_flipped(x, b_sign);
                } else {
                    a[2 * q] = f.a[step % 2][2 * i][q], a[2 * q + 1] = f.a[step % 2][2 * i + 1][q];
                }
            }
#pragma unroll
            for (int j = 0; j < warp_cols / 8; j++) {
                Sum b[parts * lane_k];
#pragma unroll
                for (int q = 0; q < lane_k; q++) {
                    const Acc loaded = f.b[step / steps_down % 2][j][q];
                    if constexpr (is_complex<Acc>) {
                        b[2 * q] = loaded.x, b[2 * q + 1] = loaded.y;
                    } else {
                        b[q] = loaded;
                    }
                }
                mma(acc[step % steps_down * (StepRows / mma_rows) + i][j], a, b);
            }
        }
    }

    // Calls use(rows down, columns across, accumulators), counted from `row` and `col`.
    template <class Use> DEVICE void each_vector(Use use) const {
#pragma unroll
        for (int i = 0; i < warp_rows / 8; i++)
#pragma unroll
            for (int j = 0; j < warp_cols / 8; j++) {
                vector<Acc, 2> pair;
#pragma unroll
                for (int e = 0; e < 2; e++) {
                    if constexpr (is_complex<Acc>) { // adding zero mends the sign of a conjugated zero
                        using Part = decltype(Acc::x);
                        const Acc sum = {Part(acc[i][j][e]), Part(acc[i][j][2 + e])};
                        pair.at[e] = plus(as_flagged(sum, acc_flags), Acc{});
                    } else {
                        pair.at[e] = acc[i / 2][j][i % 2 * 2 + e];
                    }
                }
                use(8 * i, 8 * j, pair);
            }
    }
};
